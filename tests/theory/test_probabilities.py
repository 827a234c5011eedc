"""The identity and the tail bounds against simulation, where they could fail, and the collections."""

import itertools
import math

import numpy as np
import pytest
from scipy import linalg, stats

import basisfit as bf
from basisfit import theory

NORMAL = theory.Setting(bf.Hermite(0, 1), stats.norm())
UNIFORM = theory.Setting(bf.Trigonometric(0, 1), stats.uniform(), "x")  # G = I, and L = K = m for odd m


def grams(setting, m, n, samples=4000):
    values = setting.values(m, setting.design.sample(n * samples, 0)).reshape(samples, n, -1)
    return values.transpose(0, 2, 1) @ values / n


def lowest_eigenvalues(setting, m, n):
    root = np.linalg.inv(np.linalg.cholesky(setting.gram(m)))
    return np.linalg.eigvalsh(root @ grams(setting, m, n) @ root.T)[:, 0]


def test_the_empirical_risk_is_bias_plus_variance():
    x, rng = NORMAL.design.sample(60, 0), np.random.default_rng(1)
    truth, losses = np.cos(2 * x[:, 0]), []
    for _ in range(300):
        fit = bf.ProjectionRegressor(bf.Hermite(0, 1), None, "gram", dimensions=4, noise_variance=1 / 3)
        losses.append(np.mean((fit.fit(x, truth + rng.uniform(-1, 1, 60)).predict(x) - truth) ** 2))
    split = theory.empirical_risk(NORMAL, 4, lambda x: np.cos(2 * x), x, 1 / 3)
    assert split.variance == pytest.approx(4 / 180)
    assert abs(np.mean(losses) - split.total) < 3 * stats.sem(losses) < min(split) / 3


def test_the_rank_replaces_the_dimension_of_a_singular_model():
    assert theory.empirical_risk(NORMAL, 5, np.cos, [0, 0, 1, 1], 2) == pytest.approx((0, 1))
    assert NORMAL.inverse_gram_norm(5, [0, 0, 1, 1]) == theory.norm_ratio(NORMAL, 5, [0, 0, 1, 1]) == math.inf


def test_the_norm_ratio_is_a_generalised_eigenvalue():
    setting = theory.Setting(bf.Hermite(0, 1), [stats.norm(), stats.laplace()])
    x = setting.design.sample(200, 0)
    ratio = linalg.eigvalsh(setting.gram((3, 2)), setting.empirical_gram((3, 2), x))[-1]
    assert theory.norm_ratio(setting, (3, 2), x) == pytest.approx(ratio)
    assert theory.omega_holds(setting, (3, 2), x, 1.001 - 1 / ratio)
    assert not theory.omega_holds(setting, (3, 2), x, 0.999 - 1 / ratio)


@pytest.mark.parametrize(("setting", "m", "n"), [(NORMAL, 3, 80), (UNIFORM, 3, 40)])
def test_the_lemma(setting, m, n):
    frequency = np.mean(lowest_eigenvalues(setting, m, n) < 0.5)
    sharp, plain = (theory.lemma_bound(setting, m, n, 0.5, sharp) for sharp in (True, False))
    assert 0 < frequency < sharp <= plain * (1 + 1e-9) < 1


def test_both_chernoff_tails():
    setting = theory.Setting(bf.Hermite(0, 0.05), stats.norm())  # few rows fall on so narrow a basis
    lowest, radius = lowest_eigenvalues(setting, 2, 300), setting.christoffel(2)
    assert 0 < np.mean(lowest <= 0.4) < theory.chernoff_lower(0.6, 300, radius, 2) < 1
    assert 0 < np.mean(lowest >= 1.4) < theory.chernoff_upper(0.4, 300, radius) < 1


def test_the_chernoff_exponents_are_sharp_for_rare_counts():
    """Zₖ = eⱼeⱼᵀ for a rare, random j. Then λmin is the least of nearly independent Poisson counts."""
    counts = np.random.default_rng(0).multinomial(100_000, [1e-3, 1e-3, 0.998], 200_000)
    lower, upper = theory.chernoff_lower(0.3, 100, 1, 2), theory.chernoff_upper(0.3, 100, 1)
    assert lower == pytest.approx(2 * (math.exp(-0.3) / 0.7**0.7) ** 100)
    assert upper == pytest.approx((math.exp(0.3) / 1.3**1.3) ** 100)
    assert lower / 10 < np.mean(counts[:, :2].min(axis=1) <= 70) < lower < 0.02
    assert upper / 10 < np.mean(counts[:, 0] >= 130) < upper < 0.02


def test_matrix_bernstein():
    deviations = np.abs(np.linalg.eigvalsh(grams(UNIFORM, 3, 60) - np.eye(3))).max(axis=1)
    bound = theory.bernstein_bound(UNIFORM, 3, 60, 0.45)
    assert bound == pytest.approx(3 * math.exp(-30 * 0.45**2 / (3 * 1.3)))
    assert 0 < np.mean(deviations >= 0.45) < bound < 1


def test_the_talks_collection_is_small_unless_the_basis_is_scaled():
    assert theory.collection(NORMAL, 1000, 1, squared=True) == [(1,), (2,), (3,)]
    assert theory.collection(NORMAL, 10**6, 1, squared=True)[-1] == (8,)
    assert theory.collection(NORMAL, 1000, 0.01) == []
    narrow = theory.Setting(bf.Hermite(0, 0.25), stats.norm(), "x")
    t, weights = np.polynomial.hermite.hermgauss(60)
    stretch = math.sqrt(1 + 1 / 32)  # G is a Gaussian integral of polynomials
    values = bf.Hermite(0, 1).values(t / stretch, 40) * np.exp((t / stretch) ** 2 / 2)[:, None]
    gram = values.T * weights @ values / stretch / math.sqrt(2 * math.pi)
    loads = [4 * NORMAL.sup_norm(m) / np.linalg.eigvalsh(gram[:m, :m])[0] for m in (33, 34)]
    assert loads[0] <= 1000 / math.log(1000) < loads[1]
    assert theory.collection(narrow, 1000, 1)[-1] == (33,)
    assert theory.collection(theory.Setting(bf.Hermite(0, 0.25), stats.norm()), 1000, 1)[-1] == (33,)
    ends = [theory.collection(narrow, 1000, 1, x=narrow.design.sample(1000, k))[-1][0] for k in range(9)]
    assert np.median(ends) == 31  # Ĝ stops a little short of G


@pytest.mark.parametrize("squared", [False, True])
def test_collections_of_two_inputs_match_a_closed_form(squared):
    setting = theory.Setting([bf.Legendre(0, 4), bf.Cosine(0, 1)], [stats.uniform(0, 4), stats.uniform()], "x")
    pairs = itertools.product(range(1, 80), repeat=2)
    expected = [(a, b) for a, b in pairs if a * a * (2 * b - 1) * 4**squared <= 500 / math.log(500)]
    assert theory.collection(setting, 500, 1, squared) == expected


def test_planning():
    rows = theory.rows_needed(UNIFORM, 5, 0.9)
    assert rows == math.ceil(5 * math.log(50) / (0.5 - 0.5 * math.log(2)))
    assert theory.lemma_bound(UNIFORM, 5, rows, 0.5) <= 0.1 < theory.lemma_bound(UNIFORM, 5, rows - 1, 0.5)
    assert [theory.largest_stable(UNIFORM, n, 0.9) for n in (rows, rows - 1, 3)] == [(5,), (4,), None]
    with pytest.raises(bf.BasisfitError, match="singular"):
        theory.rows_needed(NORMAL, 200)
