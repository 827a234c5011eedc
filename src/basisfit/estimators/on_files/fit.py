"""Fitting from files."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from basisfit.errors import BasisfitError
from basisfit.estimators.fitting import Settings, fit_models
from basisfit.estimators.on_files.arguments import Names, Paths, listed
from basisfit.estimators.options import Inputs
from basisfit.model.fit import Fit
from basisfit.passes import cluster
from basisfit.passes.runner import Runner, Threads
from basisfit.projection.estimator import Search
from basisfit.projection.options import Projection
from basisfit.tables.encoding import Roles
from basisfit.tables.files import FileTable, ReadOptions, choose_inputs, open_table
from basisfit.tables.files.progress import Progress, progress_bar
from basisfit.tables.names import shown
from basisfit.tables.table import Kind
from basisfit.terms.structure import Structure


@dataclass(frozen=True)
class Columns:
    """What the user said about the columns of a table, in their own spelling."""

    y: Names
    x: Names | None = None
    weight: str | None = None
    group: str | None = None
    exclude: Names = ()
    category: Names = ()

    def open(self, paths: Paths, options: ReadOptions) -> FileTable:
        labels: dict[str, Kind] = dict.fromkeys([*listed(self.category), *listed(self.group)], "label")
        return open_table(listed(paths), options, labels, [*listed(self.y), *listed(self.weight)])

    def roles(self, table: FileTable) -> tuple[Roles, dict[str, str]]:
        """The roles under the table's own names, and why each other column was left out."""

        def resolved(names: Names | None) -> list[str]:
            return list(dict.fromkeys(map(table.resolve, listed(names))))

        y, x, exclude = resolved(self.y), resolved(self.x), resolved(self.exclude)
        weight, group = resolved(self.weight), resolved(self.group)
        resolved(self.category)  # `open` passes over a mistyped one
        taken = [*y, *weight, *group]
        if x:
            inputs = [name for name in x if name not in exclude]
            left_out = {name: "not chosen" for name in table.kinds if name not in (*inputs, *taken)}
        else:
            inputs, left_out = choose_inputs(table, taken, exclude)
        if not inputs:
            reasons = "".join(f"; {name!r} is {why}" for name, why in list(left_out.items())[:8])
            raise BasisfitError(f"No column is left to be an input{reasons}. Name one with --x.")
        return Roles(tuple(inputs), tuple(y), next(iter(weight), None), next(iter(group), None)), left_out


def fit_table(
    table: FileTable,
    columns: Columns,
    method: Callable[[Inputs], Structure | Projection],
    robust: bool = False,
    progress: bool | Progress = True,
    scheduler: str | None = None,
) -> tuple[Fit, tuple[Search | None, ...]]:
    """`method` makes the settings once the inputs are known. Rows with no response are left out."""
    roles, left_out = columns.roles(table)
    settings = Settings(method({name: table.kinds[name] for name in roles.inputs}), robust, drop_missing=True)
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
