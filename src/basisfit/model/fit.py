"""Everything that a fit leaves behind, which is what a model file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from basisfit.errors import BasisfitError
from basisfit.model.classes import Classes
from basisfit.model.lookup import Lookup
from basisfit.model.model import Model
from basisfit.model.support import Support
from basisfit.model.tables import Tabulated
from basisfit.passes.jobs import Layout
from basisfit.tables.encoding import Encoding
from basisfit.tables.spelling import Spelling

Method = Literal["shrinkage", "projection"]


@dataclass(frozen=True)
class Fit:
    method: Method
    layout: Layout
    support: Support
    models: tuple[Model, ...]  # one for each output
    rows_read: int
    notes: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # columns that were not used, with the reason
    named: bool = True  # whether the inputs had names, by which they are then matched
    flat: bool = True  # whether one output gives a vector rather than a column
    robust: bool = False  # whether rows far from the fit were left out
    spelling: Spelling = field(default_factory=Spelling)
    classes: Classes | None = None

    def __post_init__(self) -> None:
        columns = len(self.encoding.sources)
        blocks = [block for model in self.models for block in model.error_blocks]
        blocks += [model.noise.shape.block for model in self.models if model.noise.shape]
        used = [column for block in blocks for axis in block.space.axes for column in axis.coordinate.columns]
        used += [c for model in self.models for f in model.factors if f.along for c in f.along.coordinate.columns]
        used += [constraint.column for model in self.models for constraint in model.constraints]
        used += [column for model in self.models for term in model.stated for own in term.sets for column in own]
        numeric = [column.kind != "label" for column in self.encoding.inputs]
        supports = [self.support, *(model.support for model in self.models if model.support)]
        described = {tuple(spread.quantiles is not None for spread in support.spreads) for support in supports}
        if not self.models or not numeric or len(self.encoding.kinds) < len(numeric):
            raise ValueError("a fit needs an output, and inputs with distinct names")
        if max(used, default=0) >= columns or described != {(*numeric, *[False] * (columns - len(numeric)))}:
            raise ValueError("the model refers to inputs that it does not describe")
        scatters = [scatter for model in self.models if (scatter := model.noise.scatter)]
        axes = [axis for s in scatters for shape in (s.spread, s.skew) for axis in shape.block.space.axes]
        if any(column > columns for axis in axes for column in axis.coordinate.columns):
            raise ValueError("the noise refers to inputs that the model does not describe")
        if any(len(model.drift) != columns for model in self.models):
            raise ValueError("a model needs a drift for each column")
        if self.classes and len(self.classes.modelled) != len(self.models):
            raise ValueError("the classes do not match their models")
        if not all(model.members and model.scale > 0 and model.information > 0 for model in self.models):
            raise ValueError("a model needs a member, and a positive scale")

    @property
    def encoding(self) -> Encoding:
        return self.layout.encoding

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models)

    @property
    def normalised(self) -> bool:
        """Whether the models' means are divided by their sum, as those of three or more classes are."""
        return self.classes is not None and len(self.models) > 1

    def of_one(self, model: Model) -> "Fit":
        """With only one of its outputs. That of a class is then a regression on yes or no."""
        return replace(self, models=(model,), support=model.support or self.support, flat=True, classes=None)

    def match_outputs(self, columns: Sequence[str], named: bool) -> tuple[str, ...]:
        """The column of a new y for each output: by name if both sides have names, and otherwise by position."""
        if named and set(self.outputs) <= set(columns):
            return self.outputs
        stems = [name.rstrip("_") for name in self.outputs]
        if named and stems not in (["y"], [f"y{j}" for j in range(len(stems))]):
            raise BasisfitError(
                f"y has the columns {list(columns)[:30]}, but the model's outputs are {list(self.outputs)}: "
                "rename them, or pass an array in the model's order"
            )
        if len(columns) != len(stems):
            raise BasisfitError(f"y has {len(columns)} columns: give one for each of {list(self.outputs)}")
        return tuple(columns)

    @cached_property
    def lookup(self) -> Lookup | None:
        return None if self.normalised else Lookup.of(self.models, self.encoding.inputs)

    @cached_property
    def tabulated(self) -> list[Tabulated]:
        return [Tabulated(model, self.encoding.inputs) for model in self.models]
