"""The classes of a classifier."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from basisfit.arrays import Floats

LabelType = Literal["text", "integer", "number", "boolean"]


@dataclass(frozen=True)
class Classes:
    """The `labels` of the column `name`. Two have one model, of the second. More have one each, against the rest."""

    name: str
    labels: tuple[str, ...]
    type: LabelType = "text"

    @classmethod
    def of(cls, name: str, labels: Sequence[str]) -> "Classes":
        """From text, in the type that all the labels are the plain spelling of."""
        if set(labels) == {"False", "True"}:
            return cls(name, ("False", "True"), "boolean")
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels):
            return cls(name, tuple(sorted(labels, key=int)), "integer")
        return cls(name, tuple(sorted(labels)))

    def __post_init__(self) -> None:
        if len(set(self.values.tolist())) < max(len(self.labels), 2):
            raise ValueError("a classifier needs two or more distinct labels")

    @property
    def modelled(self) -> tuple[str, ...]:
        return self.labels[len(self.labels) == 2 :]

    @property
    def values(self) -> np.ndarray:
        """The labels in the type that they had."""
        if self.type == "boolean":
            return np.array([label == "True" for label in self.labels])
        if self.type == "text":
            return np.array(self.labels, object)
        return np.array([*map(int if self.type == "integer" else float, self.labels)])

    def probabilities(self, means: Floats) -> Floats:
        """From the first axis running over the models, to its running over the classes."""
        return np.concatenate([1 - means, means]) if len(self.labels) == 2 else means
