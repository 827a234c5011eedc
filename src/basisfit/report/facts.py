"""What there is to say about a fit, as plain data that JSON can hold."""

from dataclasses import asdict
from typing import Any

import numpy as np

from basisfit.answers.components import cycle_blocks
from basisfit.answers.draws import Draws
from basisfit.answers.effects import partial_dependence
from basisfit.answers.population import Population
from basisfit.answers.sensitivity import group_names, shares
from basisfit.answers.shapley import importances
from basisfit.answers.targets import noise_std
from basisfit.answers.terms import fitted_formula, term_records
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.report.wording import value_of
from basisfit.tables.encoding import Input

Facts = dict[str, Any]
_MOST_RATIOS, _LEAST_RATIO = 5, 1.02


def facts_of(fit: Fit, with_errors: bool = False) -> Facts:
    """Standard errors of the contributions take longer."""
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
            "exposure": fit.layout.exposure,
            "classes": fit.classes and fit.classes.values.tolist(),
            "response": fit.classes and fit.classes.name,
            "left_out": fit.left_out,
            "notes": fit.notes,
            "outputs": [_output(model, population, with_errors) for model in fit.models],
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


def _ratios(model: Model, population: Population) -> list[Facts]:
    """Between the highest and the lowest of each input's partial dependence, over the middle 90% of the rows."""
    fit, sizes, x, found = population.fit, population.influence(model), population.sample(), []
    for source in np.argsort(-sizes, kind="stable")[: min(_MOST_RATIOS, np.count_nonzero(sizes > 1e-18))].tolist():
        column, spread = fit.encoding.inputs[source], fit.support.spreads[source]
        own = [c for c, origin in enumerate(fit.encoding.sources) if origin == source]
        values = np.unique(spread.at(np.linspace(0.05, 0.95, 37)))
        grid = np.pad(values[None], ((0, len(own) - 1), (0, 0)))
        effects = model.scale * partial_dependence(Draws(model, len(x)), x, own, grid)[0]
        ends = values[[effects.argmax(), effects.argmin()]]
        high, low = column.shown(ends) if column.kind == "label" else (value_of(column, end, 3) for end in ends)
        ratios = model.likelihood.link.ratios(float(model(x).mean()), effects)
        if ratios.max() > _LEAST_RATIO * ratios.min():
            found.append({"input": column.name, "ratio": ratios.max() / ratios.min(), "at": high, "against": low})
    return found


def _output(model: Model, population: Population, with_errors: bool) -> Facts:
    noise, inputs, fit = model.noise, population.fit.encoding.inputs, population.fit.of_one(model)
    found, errors = shares(model, population, True, with_errors)
    names = group_names(population)
    contributions = [
        {"inputs": names[g], "first_order": found.first[g], "total": found.total[g]}
        | ({"first_order_error": errors.first[g], "total_error": errors.total[g]} if with_errors else {})
        for g in np.argsort(-found.total, kind="stable")
    ]
    interactions = [
        {"inputs": [names[i], names[j]], "share": found.pairs[i, j]}
        | ({"share_error": errors.pairs[i, j]} if with_errors else {})
        for i, j in np.argwhere(np.triu(found.pairs) >= 0.01)
    ]
    uneven = None if noise.shape is None else np.quantile(noise_std(fit, population.sample()), [0.05, 0.95])
    shared = np.sqrt(np.mean(model.group_std(population.sample()) ** 2)) if fit.layout.group else 0.0
    likelihood, quality = model.likelihood, model.quality
    return {
        "name": model.name,
        "rows": model.rows,
        "family": likelihood.name,
        "link": likelihood.link.name,
        "family_parameters": likelihood.parameters,
        "bounds": likelihood.link.bounds,
        "dispersion": model.linearisation.dispersion * (fit.layout.mean_weight if noise.known else 1.0),
        "dispersion_known": noise.known,
        "deviance": quality.deviance,
        "deviance_explained": quality.deviance_explained,
        "calibration": [{"predicted": predicted, "observed": found} for predicted, found in quality.calibration],
        "forecasts": [{"ahead": ahead, "rmse": error} for ahead, error in quality.forecasts],
        "ratios": [] if not likelihood.link.ratio else _ratios(model, population),
        "rmse": model.quality.rmse,
        "r_squared": model.quality.r_squared,
        "validation": model.quality.scheme,
        "noise_level": noise_std(fit, population.sample()).mean()
        if likelihood.link.ratio
        else np.hypot(model.typical_noise_variance**0.5, shared),
        "noise_varies": [] if noise.scatter is None else noise.scatter.varying,
        "noise_range": None if uneven is None else list(uneven),
        "noise_gaussian": noise.quantiles is None,
        "serial_correlation": noise.serial and noise.serial.correlation,
        "group_noise_level": shared,
        "group_curves": sorted(
            {inputs[f.along.coordinate.columns[0]].name for f in model.factors if f.group and f.along}
        ),
        "cycles": [{"input": inputs[column].name, "period": period} for column, period in cycle_blocks(model)],
        "effective_dimension": model.dimension,
        "formula": fitted_formula(model, fit.encoding) if fit.method == "shrinkage" else None,
        "stated": [term.label for term in model.stated],
        "shapes": [{"input": inputs[one.column].name, "shape": one.words} for one in model.constraints],
        "terms": list(term_records(model, fit.encoding)),
        "limit": model.limit,
        "contributions": contributions,
        "importances": [
            {"input": name, "share": share}
            for name, share in (importances(model, population) if any(len(group) > 1 for group in names) else ())
        ],
        "interactions": sorted(interactions, key=lambda pair: -pair["share"]),
        "determined_by": [name for name in model.determined_by if population.fit.encoding.kinds[name] != "date"],
        "selection": model.selection and asdict(model.selection),
        "checks": model.checks,
        "notes": model.notes,
    }
