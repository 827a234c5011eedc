"""The statements of Dussap's talk, computed for any basis and design."""

from basisfit.theory.approximation import (
    Approximation,
    RiskSplit,
    best_approximation,
    design_norm,
    empirical_norm,
    empirical_risk,
)
from basisfit.theory.collections import collection, largest_stable, optimal_bound, optimal_rows_needed, rows_needed
from basisfit.theory.concentration import (
    bernstein_bound,
    chernoff_lower,
    chernoff_upper,
    lemma_bound,
    norm_ratio,
    omega_holds,
)
from basisfit.theory.constants import (
    alpha_limit,
    beta_limit_compact,
    beta_limit_general,
    fixed_model_constants,
    h,
    h_inverse,
    model_sum,
    selection_constant,
)
from basisfit.theory.design import Design
from basisfit.theory.risk_bounds import (
    Bound,
    baraud_bound,
    compact_oracle_bound,
    empirical_oracle_bound,
    empirical_risk_bound,
    general_oracle_bound,
    prediction_bound,
)
from basisfit.theory.setting import Setting

__all__ = [
    "Approximation",
    "Bound",
    "Design",
    "RiskSplit",
    "Setting",
    "alpha_limit",
    "baraud_bound",
    "bernstein_bound",
    "best_approximation",
    "beta_limit_compact",
    "beta_limit_general",
    "chernoff_lower",
    "chernoff_upper",
    "collection",
    "compact_oracle_bound",
    "design_norm",
    "empirical_norm",
    "empirical_oracle_bound",
    "empirical_risk",
    "empirical_risk_bound",
    "fixed_model_constants",
    "general_oracle_bound",
    "h",
    "h_inverse",
    "largest_stable",
    "lemma_bound",
    "model_sum",
    "norm_ratio",
    "omega_holds",
    "optimal_bound",
    "optimal_rows_needed",
    "prediction_bound",
    "rows_needed",
    "selection_constant",
]
