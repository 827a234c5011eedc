"""Fitting from files."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from basisfit.errors import BasisfitError
from basisfit.estimators.fitting import fit_models
from basisfit.estimators.on_files.arguments import Names, Paths, listed
from basisfit.estimators.options import Inputs
from basisfit.estimators.output import Settings
from basisfit.model.fit import Fit
from basisfit.passes import cluster
from basisfit.passes.runner import Runner, Threads
from basisfit.projection.estimator import Search
from basisfit.tables.encoding import Roles
from basisfit.tables.files import FileTable, ReadOptions, choose_inputs, open_table
from basisfit.tables.files.progress import Progress, progress_bar
from basisfit.tables.names import match, shown
from basisfit.tables.table import Kind, Labels
from basisfit.terms.formula import NO_FORMULA, Formula
from basisfit.terms.named import column_of


@dataclass(frozen=True)
class Columns:
    """What the user said about the columns of a table, in their own spelling."""

    y: Names
    x: Names | None = None
    weight: str | None = None
    group: str | None = None
    exclude: Names = ()
    category: Names = ()
    exposure: str | None = None
    classify: bool | None = False  # None decides by what the response holds
    time: str | None = None
    formula: Formula = NO_FORMULA

    def with_formula(self, formula: Formula) -> "Columns":
        """Its left side names the response, and what it names is an input."""
        given, left = listed(self.y), list(formula.responses)
        if not (given or left):
            raise BasisfitError("name the response: with --y or y=, or left of a ~ in the formula")
        if given and left and [match(name, left) for name in given] != left:
            raise BasisfitError(f"the formula's response is {left}, but y is {given}: give it only once")
        return replace(self, y=given or left, category=[*listed(self.category), *formula.factors], formula=formula)

    def open(self, paths: Paths, options: ReadOptions) -> FileTable:
        labels: dict[str, Kind] = dict.fromkeys([*listed(self.category), *listed(self.group)], "label")
        labels |= dict.fromkeys(listed(self.y) if self.classify else (), "label")
        return open_table(
            listed(paths), options, labels, [*listed(self.y), *listed(self.weight), *listed(self.exposure)]
        )

    def roles(self, table: FileTable) -> tuple[Roles, dict[str, str]]:
        """The roles under the table's own names, and why each other column was left out."""

        def resolved(names: Names | None) -> list[str]:
            return list(dict.fromkeys(map(table.resolve, listed(names))))

        y, x, exclude = resolved(self.y), resolved(self.x), resolved(self.exclude)
        weight, group, exposure = resolved(self.weight), resolved(self.group), resolved(self.exposure)
        formula = self.formula
        named = list(dict.fromkeys(column_of(formula, name, table.kinds) for name in formula.names))
        resolved(self.category)  # `open` passes over a mistyped one
        time = resolved(self.time)
        taken = [*y, *weight, *group, *exposure, *time]
        if x or (named and not formula.auto):
            inputs = [name for name in x if name not in exclude and (formula.auto or not named)]
            left_out = {name: "not chosen" for name in table.kinds if name not in (*inputs, *taken)}
        else:
            inputs, left_out = choose_inputs(table, taken, exclude)
        inputs += [name for name in named if name not in inputs]
        left_out = {name: why for name, why in left_out.items() if name not in named}
        if not inputs:
            reasons = "".join(f"; {name!r} is {why}" for name, why in list(left_out.items())[:8])
            raise BasisfitError(f"No column is left to be an input{reasons}. Name one with --x.")
        classify = any(_holds_classes(table, name) for name in y) if self.classify is None else self.classify
        extras = [next(iter(names), None) for names in (weight, group, exposure, time)]
        return Roles(tuple(inputs), tuple(y), extras[0], extras[1], extras[2], classify, extras[3]), left_out


def _holds_classes(table: FileTable, name: str) -> bool:
    """Whether a column has labels other than true and false, which are the numbers 1 and 0."""
    if table.kinds[name] != "label":
        return False
    columns = (batch.columns[name] for part in table.parts([name]) for batch in part())
    return any(isinstance(column, Labels) and set(column.names) - {"False", "True"} for column in columns)


def fit_table(
    table: FileTable,
    columns: Columns,
    settings_for: Callable[[Inputs], Settings],
    progress: bool | Progress = True,
    scheduler: str | None = None,
) -> tuple[Fit, tuple[Search | None, ...]]:
    """`settings_for` makes the settings once the inputs are known. Rows with no response are left out."""
    roles, left_out = columns.roles(table)
    settings = replace(settings_for({name: table.kinds[name] for name in roles.inputs}), drop_missing=True)
    settings = replace(settings, zones=table.reader.spelling(roles.inputs).zones)
    with progress_bar(progress) as listener, ExitStack() as stack:
        runner: Runner = Threads(listener)
        if scheduler is not None:
            runner = stack.enter_context(cluster.connected(scheduler, listener))
        fit, searches = fit_models(table, roles, settings, runner)
    spelling = table.reader.spelling(roles.inputs)
    notes = (*table.notes, *spelling.notes, *_lookalikes(fit), *fit.notes)
    return replace(fit, left_out=left_out, notes=notes, spelling=spelling), searches


def _lookalikes(fit: Fit) -> Iterator[str]:
    """Labels that may be one label typed twice. They stay apart, since Aa and aa can differ."""
    for column in fit.encoding.inputs:
        seen: dict[str, str] = {}
        for label in column.levels:
            first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
            if first != label:
                yield f"{column.name} has both {shown(first)} and {shown(label)}, which count as two labels"
                break
