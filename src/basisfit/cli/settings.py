"""From the text of the method's options to its settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from basisfit.bases import Basis, BSpline, Cosine, Hermite, Laguerre, Legendre, Trigonometric
from basisfit.cli.shared import assignment, flag, numbers
from basisfit.errors import BasisfitError
from basisfit.estimators.on_files import named
from basisfit.estimators.options import Inputs, likelihood_of, projection_options, shrinkage_options, timed_input
from basisfit.estimators.output import Settings

_BASES: dict[str, Callable[..., Basis]] = {
    family.name: family for family in (Hermite, Laguerre, Legendre, Trigonometric, Cosine, BSpline)
}


def fit_settings(projecting: bool, robust: bool, options: Mapping[str, Any], inputs: Inputs) -> Settings:
    parsed = {name: _parsed(name, value, inputs) for name, value in options.items()}
    if projecting:
        return Settings(projection_options(inputs, **parsed), robust)
    likelihood = likelihood_of(parsed.pop("family", "auto"))
    return Settings(shrinkage_options(inputs, **parsed), robust, likelihood=likelihood)


def _parsed(name: str, value: Any, inputs: Inputs) -> Any:
    match name:
        case "basis":
            return _bases(value, inputs)
        case "period":
            return _periods(value, inputs)
        case "shape":
            return _shapes(value, inputs)
        case "coordinates":
            return [named(column, list(inputs)) for column in value]
        case "family":
            return value.lower().replace("-", "_")
        case "trend" | "stability":
            return None if value.lower() == "none" else value.lower().replace("-", "_")
        case "noise_variance" | "dimensions" | "max_dimensions" if value != "slope":
            found = numbers(value, flag(name), float if name == "noise_variance" else int)
            return found if found[1:] else found[0]
    return value


def _bases(texts: Sequence[str], inputs: Inputs) -> dict[str, Basis | None]:
    chosen = {column: basis_of(text) for column, text in (assignment(text, list(inputs)) for text in texts)}
    default = {name: chosen.get(None) for name, kind in inputs.items() if kind != "label"}
    return default | {column: basis for column, basis in chosen.items() if column is not None}


def basis_of(text: str) -> Basis | None:
    name, _, place = text.lower().partition(":")
    ends = numbers(place, "--basis") if place else []
    if name not in ("auto", *_BASES) or len(ends) not in (0, 2):
        raise BasisfitError(f"--basis takes one of {', '.join(_BASES)}, alone or as in legendre:0,1, not {text!r}")
    return None if name == "auto" else _BASES[name](*ends)


def _shapes(texts: Sequence[str], inputs: Inputs) -> dict[str, str]:
    numeric, shapes = [name for name, kind in inputs.items() if kind != "label"], dict[str, str]()
    for column, text in (assignment(text, list(inputs)) for text in texts):
        if column is None and len(numeric) != 1:
            raise BasisfitError(f"say which input has the shape, as in --shape COLUMN={text}")
        name = column or numeric[0]
        shapes[name] = f"{shapes.get(name, '')} {text.lower()}"
    return shapes


def _periods(texts: Sequence[str], inputs: Inputs) -> dict[str, list[float]]:
    periods: dict[str, list[float]] = {}
    for column, text in (assignment(text, list(inputs)) for text in texts):
        name = column or timed_input(inputs, f"--period COLUMN={text}")
        periods.setdefault(name, []).extend(numbers(text, "--period"))
    return periods
