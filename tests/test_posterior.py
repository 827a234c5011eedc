"""The solvers against dense formulas, and against each other."""

import numpy as np
import pytest
from scipy.special import logsumexp

from basisfit.passes.sums import Rows, Sums, accumulate
from basisfit.posterior import spectral
from basisfit.posterior.curve_family import SmoothPrior
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.posterior.dense import Centred, Dense
from basisfit.posterior.prior import Ridge, Unpenalised
from basisfit.posterior.solve import evidence_alone, solve
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.tensor import TensorSpace
from basisfit.tuning import TUNING


def sums_of(design, y):
    whole = np.column_stack([np.ones(len(y)), design])
    return Sums(len(y), whole.T @ whole, whole.T @ y, y @ y)


def dense_posterior(design, y, covariance):
    """The log restricted likelihood, and the posterior mean of the coefficients, with a flat constant."""
    design, y = design - design.mean(axis=0), y - y.mean()
    marginal = np.eye(len(y)) + design @ covariance @ design.T
    solved = np.linalg.solve(marginal, y)
    evidence = -np.linalg.slogdet(marginal)[1] / 2 - (len(y) - 1) / 2 * np.log(y @ solved)
    return evidence, covariance @ design.T @ solved


@pytest.mark.parametrize("fixed", [[], [1, 3]])
def test_a_mixture_equals_the_sum_over_its_members(rng, fixed):
    design, y = rng.dirichlet(np.ones(9), 40), rng.normal(size=40)
    root, shapes = rng.normal(size=(9, 4)), rng.normal(size=(9, 6))
    rows = spectral.PseudoRows(Sums(40, design.T @ design, design.T @ y, y @ y), np.eye(9))
    spectrum = spectral.Spectrum(rows, SmoothPrior(root, 0.0), 1.0)
    mixture = spectral.Mixture(
        spectral.Scan(rows, spectrum, spectral.Dictionary(rows, shapes, np.zeros(6)), np.arange(5)), fixed
    )
    smooth = root @ root.T / np.sum(((design - design.mean(axis=0)) @ root) ** 2)
    members = [
        dense_posterior(design, y, scale * smooth + shapes[:, [*fixed, entry]] @ shapes[:, [*fixed, entry]].T)
        for scale in spectrum.scales[:5]
        for entry in range(6)
        if entry not in fixed
    ]
    logs = np.array([evidence for evidence, _ in members]) / TUNING.temperature
    np.testing.assert_allclose(
        mixture.mean(), np.exp(logs - logsumexp(logs)) @ [mean for _, mean in members], atol=1e-7
    )
    assert mixture.evidence + np.log(8) == pytest.approx(TUNING.temperature * logsumexp(logs))


def test_the_dense_solver_equals_the_formula(rng):
    design, y, logs = rng.normal(1, size=(30, 7)), rng.normal(size=30), rng.normal(size=7)
    evidence, mean = dense_posterior(design, y, np.diag(np.exp(logs)))
    assert evidence_alone(sums_of(design, y), logs) + np.log(30) / 2 == pytest.approx(evidence)
    posterior = Dense(Centred.of(sums_of(design, y)), logs, np.eye(7))
    np.testing.assert_allclose(posterior.mean(), [np.mean(y - design @ mean), *mean])
    precision = sums_of(design, y).gram + np.diag([0, *np.exp(-logs)])
    np.testing.assert_allclose(posterior.root() @ posterior.root().T, np.linalg.inv(precision))


def test_the_error_from_the_prior_follows_the_slope_of_the_fit(rng):
    design, y, logs, loadings = (rng.normal(size=size) for size in ((30, 7), 30, 7, (7, 3)))
    sums = Centred.of(sums_of(design, y))
    posterior = Dense(sums, logs, loadings)
    moved = [Dense(sums, logs + 1e-6 * loading, loadings).mean() for loading in loadings.T]
    slopes = (np.array(moved) - posterior.mean()).T / 1e-6
    precision = np.eye(3) + (loadings.T * posterior.determined**2) @ loadings / 2
    root = posterior.parameter_root()
    np.testing.assert_allclose(root @ root.T, slopes @ np.linalg.solve(precision, slopes.T), atol=1e-7)
    assert posterior.parameter_log_determinant == pytest.approx(np.linalg.slogdet(precision)[1])


def test_unpenalised_terms_beside_a_ridge_equal_generalised_least_squares(rng):
    design, root = rng.normal(size=(60, 9)), rng.normal(size=(6, 4))
    y = design @ rng.normal(size=9) + rng.normal(size=60)
    posterior, (_, ridge) = solve([Unpenalised(3), Ridge(6, root)], sums_of(design, y), 20)
    free, shrunk = np.column_stack([np.ones(60), design[:, :3]]), design[:, 3:] @ root
    precision = np.linalg.inv(np.eye(60) + np.exp(ridge.log_scale) * shrunk @ shrunk.T)
    expected = np.linalg.solve(free.T @ precision @ free, free.T @ precision @ y)
    np.testing.assert_allclose(posterior.mean[:4], expected, atol=1e-6)


@pytest.mark.parametrize("truth", [np.sin, np.sign, np.abs])
def test_a_curve_beside_an_idle_term_equals_the_spectral_solver(rng, truth):
    x = rng.uniform(-2, 2, (1, 400))
    y, marginal = truth(x[0]) + 0.2 * rng.normal(size=400), Marginal(Coordinate((0,)), x)
    spline = marginal.spline(60)
    space = TensorSpace.of(Axis(marginal.clamped, spline, spline.size))
    prior, design = CurvePrior(space.axes[0], marginal), space.design(x).T
    alone = solve([prior], accumulate(space, Rows(x, y, np.ones(400))), 0)[0]
    joint = solve([prior, Ridge(1)], sums_of(np.column_stack([design, np.zeros(400)]), y), 0)[0]
    whole = np.column_stack([np.ones(400), design, np.zeros(400)])
    np.testing.assert_allclose(whole @ joint.mean, design @ alone.mean, atol=1e-6)
    assert (joint.evidence, joint.noise_variance) == pytest.approx((alone.evidence, alone.noise_variance))
    variance = np.sum((whole @ joint.root) ** 2, 1) + np.sum((whole @ joint.prior_root) ** 2, 1) / joint.noise_variance
    np.testing.assert_allclose(variance, np.sum((design @ alone.root) ** 2, axis=1), rtol=1e-3)
