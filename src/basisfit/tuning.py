"""The constants of the default estimator that were set by simulation.

`benchmarks/tuning.py --constants` moves each one down and up, and prints what that does to error and coverage.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    widest_margin: float = 0.28  # in widths of an input: how far beyond the data its functions keep varying

    # The mixture that is a curve's prior.
    temperature: float = 1.15  # flattens the weights of its members a little, since none is exactly right
    feature_size: float = 1.5  # the prior standard deviation of a step, kink or bump, in spreads of y
    tame_error: float = 0.5  # in ranges of the fit: the largest standard error that a smooth prior may leave

    # The prior of products. Scarcity is its number of margins for each row.
    parsimony: float = 2.0  # how fast, with scarcity, complexity costs more and margins are pooled
    pooled_margins: float = 4.0  # many margins count as this times the root of their number, since they are pooled
    fence: float = 2.0  # in interquartile ranges: values beyond it enter products on a logarithmic scale
    interaction_variance: float = 2.0  # the most that all interactions together may have beforehand, where y has 1
    rows_for_weak_main_effects: float = 2500.0  # with more, main effects too have many weakly determined functions

    # The search. A function's merit is its prior variance over the variance of its least-squares coefficient.
    merit_to_add: float = 0.015
    merit_to_keep: float = 0.003
    evidence_for_a_curve: float = 2.0  # the log Bayes factor at which a main effect gets the mixture as its prior

    # Radial functions.
    costly_interactions: float = 0.006  # their effective dimension for each row, from which radial functions are tried
    costly_fit: float = 0.08  # or that of the whole fit
    linear_reach: float = 2.0  # in robust standard deviations: beyond it, distances along a number are logarithmic
    offered_centres: float = 2.0  # rows for each centre that can be afforded, among which the best spread are kept
    redundancy: float = 0.01  # of the noise variance: a centre is idle if the others leave less of it unexplained
    length_spread: float = 1.0  # the prior standard deviation of the log lengths about their mean

    # Stacking. Each candidate pays for parameters that its leverages do not show, which also steadies the shares.
    hidden_parameters: float = 3.0
    hidden_in_features: float = 7.0  # the places and widths that were searched, where a curve has features
    hidden_in_weights: float = 2.0  # the noise function, where a fit is weighted by one
    cost_of_choice: float = 1.0  # for each unit of log odds against its terms
    cost_of_fitting: float = 0.5  # for each number inside its functions that was fitted to y
    selection_optimism: float = 0.5  # noise variances for each degree of freedom in products, beyond the usual two
    score_optimism: float = 0.4  # the same in the summary's score, as degrees of freedom
    share_ridge: float = 0.25  # in standard errors of the difference between two losses
    least_share: float = 0.08  # a candidate that would get less is not worth its size and time

    # Likelihoods other than the Gaussian.
    excess_deviance: float = 8.0  # what fitting one row may seem to gain, beyond its whole deviance
    settled: float = 0.2  # the squared step of Fisher scoring, in standard errors, after which the next is negligible
    chosen_in_deviance: float = 0.8  # what a number fitted inside the functions adds to a deviance
    deviance_ridge: float = 1.0  # as `share_ridge`
    moved_predictor: float = 1.0  # the mean square by which a search must move the predictor, to be made again
    tolerated_error: float = (
        0.2  # the further squared error, over the Gaussian fit's, of a family that the rows bear out
    )
    # What a fit leaves out.
    omitted_ridge: float = 0.2  # on the simple functions of each input, which keeps their errors finite on few rows
    weak_inputs: float = 3.0  # up to so many inputs, each may well have an effect too weak to see
    omitted_waves: float = 0.3  # the probability that such an effect is not straight
    unseen_bias: float = 1.5  # the squared bias on many rows, over the part that cells of the inputs show
    turning_error: float = 2.0  # the error variance that each number in a turned axis adds on many rows, as dimensions

    hopeless_evidence: float = 8.0  # by which noise must beat a first exact process, for no other to be tried
    # Suggesting rows.
    roughness_power: float = 0.25  # of the squared fourth differences, by which errors are scaled up
    suggested_drift: float = 0.1  # the share of the drift's variance that counts, as a row removes only what is near it
    suggested_noise: float = 0.1  # that of the noise variance: in a simulator it is misfit, which a row does remove

    drift: float = 1.5  # the standard error for each width of distance from the data, in spreads of the signal


TUNING = Tuning()
