"""A whole model as tables, so that a few rows cost one compiled call rather than dozens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, Integers, packed
from basisfit.likelihoods import Link
from basisfit.model.model import Model
from basisfit.model.tables import TOLERANCE, table_of
from basisfit.spaces.axis import Axis
from basisfit.spaces.tensor import TensorSpace
from basisfit.tables.encoding import Input


@dataclass(frozen=True, eq=False)
class Lookup:
    """The arguments of `kernels.look_up`."""

    tables: tuple[Integers, Floats, Floats, Floats, Integers, Floats]
    links: tuple[Link, ...]  # of each output

    @classmethod
    def of(cls, models: Sequence[Model], inputs: Sequence[Input]) -> "Lookup | None":
        """None if an input is not a plain number, a space is no tensor product, or tables would lose accuracy."""
        if any(column.kind != "number" or column.gaps for column in inputs):
            return None
        axes: list[Axis] = []
        terms: list[list[int]] = []  # the output, then the places of the factors among all the axes' functions
        coefficients: list[float] = []
        tolerance = TOLERANCE
        for output, model in enumerate(models):
            terms.append([output])
            coefficients.append(model.centre)
            for block in model.blocks:
                sums, rest, joint = block.folded
                if not isinstance(rest, TensorSpace):
                    return None
                starts = sum(map(len, axes)) + np.cumsum([0, *map(len, (*sums, *rest.axes))])
                terms += [[output, start + 1] for start in starts[: len(sums)]]
                terms += [[output, *(starts[len(sums) : -1] + term)[term > 0]] for term in rest.terms]
                coefficients += [*[model.scale] * len(sums), *model.scale * joint]
                axes += [*sums, *rest.axes]
                tolerance = min(tolerance, TOLERANCE / (1 + np.abs(joint).sum()))
        # Each row marks where an axis starts among the directions, the edges, the pieces and the functions.
        starts = np.array([[0, 0, 0, 1]] * (len(axes) + 1))
        directions, edges, pieces = ([packed(np.empty(shape))] for shape in ((0, 3), 0, 0))
        for a, axis in enumerate(axes):
            if (table := table_of(axis, inputs, tolerance)) is None:
                return None
            coordinate = axis.coordinate
            directions.append(np.column_stack([coordinate.columns, coordinate.centres, coordinate.weights]))
            edges.append(table[0])
            pieces.append(table[1].ravel())
            starts[a + 1] = np.add(starts[a], [len(directions[-1]), len(edges[-1]), len(pieces[-1]), len(axis)])
        width = max(map(len, terms))
        padded = np.array([term + [0] * (width - len(term)) for term in terms])
        joined = np.concatenate(directions), np.concatenate(edges), np.concatenate(pieces)
        return cls((starts, *joined, padded, packed(coefficients)), tuple(m.likelihood.link for m in models))

    def __call__(self, X: Floats) -> Floats | None:
        """(outputs, rows) predictions for (rows, inputs), or None if a row lies beyond the tables."""
        values = np.zeros((len(self.links), len(X)))
        kernels.look_up(packed(X), *self.tables, values)
        if values.item(0) != values.item(0):
            return None
        for output, link in enumerate(self.links):
            if not link.plain:
                values[output] = link.mean(values[output])
        return values
