"""The terms of a model as a table, and as a formula."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import Model, Stated
from basisfit.model.terms import FittedTerm, f_test, fitted_terms
from basisfit.tables.encoding import Encoding
from basisfit.terms.formula import quoted

Record = dict[str, Any]

_NOTABLE = 0.1  # the effective dimension from which a term that was found is worth naming
_LARGEST_NAMED = 3  # inputs in a term; `auto()` stands for larger ones
_SETTLED = 0.999  # how far the rows determine an unpenalised coefficient that is not aliased with another


def term_records(model: Model, encoding: Encoding) -> Iterator[Record]:
    """First those of the formula, and then those that were found, which have no test as the same rows chose them."""
    for term, dimension in _dimensions(model, encoding):
        if isinstance(term, FittedTerm):
            yield _record(_found_label(term, model, encoding), dimension)
        elif term.kind == "plain":
            yield from _plain(term, model)
        else:
            yield _record(term.label, dimension, term.p_value)


def fitted_formula(model: Model, encoding: Encoding) -> str:
    """That of the terms which the model has. Given back, it fits them again."""
    terms = [term for term, _ in _dimensions(model, encoding)]
    found = [term for term in terms if isinstance(term, FittedTerm)]
    named = [term for term in found if len(term.inputs) <= _LARGEST_NAMED]
    labels = [term.label for term in model.stated] + [_found_label(term, model, encoding) for term in named]
    return " + ".join(labels + ["auto()"] * (len(named) < len(found))) or "1"


def _record(
    term: str, dimension: float | None, p_value: float | None = None, estimate: float | None = None, error: Any = None
) -> Record:
    return {
        "term": term,
        "estimate": estimate,
        "std_error": error,
        "effective_dimension": dimension,
        "p_value": p_value,
    }


def _dimensions(model: Model, encoding: Encoding) -> Iterator[tuple[Stated | FittedTerm, float | None]]:
    """A plain term takes its own coefficients from its set of inputs, and leaves any curve there to another."""
    fitted = {term.inputs: term for term in fitted_terms(model, encoding)}
    left = {inputs: term.dimension for inputs, term in fitted.items()}
    for term in (term for term in model.stated if term.kind == "plain" and term.sets[0] in left):
        left[term.sets[0]] = max((left[term.sets[0]] or 0) - len(term.coefficients), 0)
    for term in model.stated:
        sets = [term.sets[0], *([(_group(term, model),)] if term.kind == "re" else term.sets[1:])]
        yield term, None if term.kind == "plain" else sum(left.pop(own, 0) or 0 for own in sets)
    if not model.fixed:
        yield from ((fitted[own], size) for own, size in left.items() if size is None or size >= _NOTABLE)


def _group(term: Stated, model: Model) -> int:
    return next((factor.column for factor in model.factors if factor.column in term.sets[0]), -1)


def _found_label(term: FittedTerm, model: Model, encoding: Encoding) -> str:
    groups = [factor.column for factor in model.factors if not factor.group and factor.column in term.inputs]
    if not groups:
        return term.label
    columns = dict.fromkeys([groups[0], *term.inputs])
    return f"re({', '.join(quoted(encoding.inputs[column].name) for column in columns)})"


def _plain(term: Stated, model: Model) -> Iterator[Record]:
    """The whole term and, if it has labels, each of its coefficients."""
    mean, covariance, known = _coefficients(term, model)
    errors, each = np.sqrt(covariance.diagonal()), []
    for name, value, error, settled in zip(term.coefficients, mean.tolist(), errors.tolist(), known, strict=True):
        p_value = f_test((value / max(error, 1e-150 * abs(value), 1e-300)) ** 2, 1, term.freedom)
        each.append(_record(name, 1.0, p_value, value, error) if settled else _record(name, None))
    tested = known & (errors > 0)
    if len(each) == 1:
        yield each[0] | {"term": term.label}
    elif rank := int(np.count_nonzero(tested)):
        scores, sizes = mean[tested], errors[tested]
        correlations = covariance[np.ix_(tested, tested)] / np.outer(sizes, sizes)
        statistic = float(scores / sizes @ np.linalg.lstsq(correlations, scores / sizes)[0])
        yield _record(term.label, float(rank), f_test(statistic, rank, term.freedom))
    else:
        yield _record(term.label, None)
    yield from (record for record in each if record["term"] != term.label)


def _coefficients(term: Stated, model: Model) -> tuple[Floats, Floats, np.ndarray]:
    """Their mean and covariance over the members, on the scale of the link, and whether the rows determine each."""
    count = len(term.coefficients)
    means, covariance, known = np.zeros((len(model.members), count)), np.zeros((count, count)), np.ones(count, bool)
    for mean, member in zip(means, model.members, strict=True):
        own, block = member.unpenalised[term.first : term.first + count], member.block
        if len(own) < count or block.root is None or member.determined is None:  # y is constant
            return means[0], covariance, ~known
        mean[:], root = block.coefficients[own] / member.share, block.root[own].astype(float)
        covariance += root @ root.T
        known &= member.determined[own] > _SETTLED
    shares = np.array([member.share for member in model.members])
    mean, unit = shares @ means, model.scale * term.unit
    covariance += (means - mean).T * shares @ (means - mean)
    return unit * mean, unit**2 * covariance, known
