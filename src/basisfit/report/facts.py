"""What there is to say about a fit, as plain data that JSON can hold."""

from dataclasses import asdict
from typing import Any

import numpy as np

from basisfit.answers.components import cycle_blocks
from basisfit.answers.population import Population
from basisfit.answers.sensitivity import group_names, shares
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.terms import fitted_terms
from basisfit.report.wording import value_of
from basisfit.tables.encoding import Input

Facts = dict[str, Any]


def facts_of(fit: Fit, quick: bool = True) -> Facts:
    """Unless `quick`, contributions are more precise and have standard errors."""
    population, rows = Population(fit), max(model.rows for model in fit.models)
    facts: Facts = _plain(
        {
            "method": fit.method,
            "rows": rows,
            "rows_read": fit.rows_read,
            "rows_dropped": fit.rows_read - rows,
            "inputs": [_input(column) for column in fit.encoding.inputs],
            "weight": fit.layout.weight,
            "group": fit.layout.group and fit.layout.group.name,
            "left_out": fit.left_out,
            "notes": fit.notes,
            "outputs": [_output(model, population, quick) for model in fit.models],
        }
    )
    return facts


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _input(column: Input) -> Facts:
    facts = {"name": column.name, "kind": column.kind, "gaps": column.gaps}
    if column.kind == "label":
        return facts | {"levels": len(column.levels)}
    ends = (column.low, column.high)
    return facts | {"range": [value_of(column, end) for end in ends] if column.kind == "date" else ends}


def _output(model: Model, population: Population, quick: bool) -> Facts:
    noise, inputs = model.noise, population.fit.encoding.inputs
    found, errors = shares(model, population, quick)
    names = group_names(population)
    contributions = [
        {"inputs": names[g], "first_order": found.first[g], "total": found.total[g]}
        | ({} if quick else {"first_order_error": errors.first[g], "total_error": errors.total[g]})
        for g in np.argsort(-found.total, kind="stable")
    ]
    interactions = [
        {"inputs": [names[i], names[j]], "share": found.pairs[i, j]}
        | ({} if quick else {"share_error": errors.pairs[i, j]})
        for i, j in np.argwhere(np.triu(found.pairs) >= 0.01)
    ]
    uneven = None if noise.shape is None else np.quantile(noise(population.sample()), [0.05, 0.95])
    return {
        "name": model.name,
        "rows": model.rows,
        "rmse": model.quality.rmse,
        "r_squared": model.quality.r_squared,
        "validation": model.quality.scheme,
        "noise_level": model.scale * np.hypot(noise.level, noise.group_level),
        "noise_range": None if uneven is None else list(model.scale * uneven),
        "noise_gaussian": noise.quantiles is None,
        "serial_correlation": noise.serial and noise.serial.correlation,
        "group_noise_level": model.scale * noise.group_level,
        "cycles": [{"input": inputs[column].name, "period": period} for column, period in cycle_blocks(model)],
        "effective_dimension": model.dimension,
        "terms": [
            {"term": t.label, "effective_dimension": t.dimension} for t in fitted_terms(model, population.fit.encoding)
        ],
        "limit": model.limit,
        "contributions": contributions,
        "interactions": sorted(interactions, key=lambda pair: -pair["share"]),
        "determined_by": [name for name in model.determined_by if population.fit.encoding.kinds[name] != "date"],
        "selection": model.selection and asdict(model.selection),
        "notes": model.notes,
    }
