"""A model as labelled terms: one for each set of inputs, however many members have functions of it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from basisfit.model.model import Model
from basisfit.spaces.block import Block
from basisfit.tables.encoding import Encoding
from basisfit.terms.formula import quoted

_MANY = 1e8  # degrees of freedom, with which F is χ²


@dataclass(frozen=True)
class FittedTerm:
    """The blocks add up to the term, in units of the model's scale."""

    label: str
    inputs: tuple[int, ...]
    blocks: tuple[Block, ...]
    dimension: float | None  # effective; a file of format 1 does not hold it


def fitted_terms(model: Model, encoding: Encoding) -> list[FittedTerm]:
    """Main effects first. The constant is not among them."""
    pieces = [(m.block, None if m.determined is None else m.share * m.determined) for m in model.members]
    pieces += [(block, np.zeros(len(block.space))) for block in (*model.tails, *model.corrections)]
    for block, factor in zip(model.levels, (f for f in model.factors if not f.group), strict=True):
        assert block.deviations is not None
        shrunk = block.deviations.astype(float) ** 2 * factor.ratio / max(model.noise.level**2, 1e-300)
        pieces.append((block, np.clip(1 - shrunk, 0, 1)))
    blocks: dict[tuple[int, ...], list[Block]] = defaultdict(list)
    dimensions: dict[tuple[int, ...], float] = defaultdict(float)
    sources = np.array(encoding.sources)
    for block, determined in pieces:
        patterns, owners = np.unique(block.space.involves(len(sources)), axis=0, return_inverse=True)
        for place in np.flatnonzero(patterns.any(axis=1)):
            inputs, own = tuple(np.unique(sources[patterns[place]]).tolist()), owners.ravel() == place
            blocks[inputs].append(Block(block.space.subspace(own), block.coefficients[own]))
            dimensions[inputs] += np.nan if determined is None else float(determined[own].sum())
    return [
        FittedTerm(_label(inputs, encoding), inputs, tuple(blocks[inputs]), None if np.isnan(size) else size)
        for inputs, size in sorted(dimensions.items(), key=lambda pair: (len(pair[0]), pair[0]))
    ]


def _label(inputs: tuple[int, ...], encoding: Encoding) -> str:
    """As a formula would have it."""
    names = ", ".join(quoted(encoding.inputs[j].name) for j in inputs)
    if len(inputs) > 1:
        return f"te({names})"
    return names if encoding.inputs[inputs[0]].kind == "label" else f"s({names})"


def f_test(statistic: float, rank: int, freedom: float) -> float:
    """The p-value of a χ² statistic whose noise variance has these degrees of freedom."""
    from scipy.special import chdtrc, fdtrc

    return float(fdtrc(rank, freedom, statistic / rank) if freedom < _MANY else chdtrc(rank, statistic))
