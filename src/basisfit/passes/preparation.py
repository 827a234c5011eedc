"""From a profile to one data for each output."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.passes.copies import merge_copies
from basisfit.passes.data import Data, Variables
from basisfit.passes.jobs import Layout, Response
from basisfit.passes.levels import Factor
from basisfit.passes.profile import Profile
from basisfit.passes.sample import Picked
from basisfit.passes.screening import drop_values, gross_outliers
from basisfit.passes.sums import Rows, orthonormalised
from basisfit.spaces.clock import Clock
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.tables.encoding import Encoding, Input, Roles
from basisfit.tables.table import Kind
from basisfit.tables.zones import SEVERAL_ZONES, offset_changes

INTERACTING_LEVELS = 40  # a category with more levels has a main effect only
_NAMED_ROWS = 5
_CLOCK_REACH = 11_000  # days after the data, for which a model knows when the clocks change
_NOTED_COPIES = 1.05  # fewer copies for each row change no error visibly


@dataclass(frozen=True)
class Prepared:
    data: Data
    unscreened: Data | None  # with the outliers, if there are any
    rows: int
    notes: tuple[str, ...]
    outliers: str = ""  # where they are


class Preparation:
    """What all outputs share: the sample, the encoding and the variables."""

    def __init__(self, profile: Profile, roles: Roles, kinds: dict[str, Kind], zones: Mapping[str, str] = {}) -> None:
        self.profile, self.picked = profile, profile.sample.picked()
        self.batch = self.picked.batch()
        self.encoding = profile.encoding(roles.inputs, kinds, self.batch)
        group = None if roles.group is None else profile.encoding([roles.group], kinds, self.batch).inputs[0]
        self.layout = Layout(
            self.encoding, group, roles.weight, profile.weight / profile.rows, roles.exposure, roles.time
        )
        self.x, self.weights = self.layout.read(self.batch)
        self.variables, self.notes = _variables(self.x, self.encoding, profile.rows == len(self.batch))
        clocks = {j: _clock(self.encoding.inputs[j], zones) for j in self.variables.dates}
        self.variables = replace(
            self.variables,
            clocks=clocks,
            weighted=roles.weight is not None,
            order=len(self.encoding.sources) if roles.time else None,
        )
        for name, codes in profile.codes.items():
            written = " and ".join(f"{code:.10g}" for code in codes)
            self.notes.append(f"{written} in {name} is far from all other values, and was taken to mean missing")

    def _factors(self, every_category: bool) -> tuple[Factor, ...]:
        """The categories that get one effect per level outside the dense space, and the group."""
        factors = [
            Factor(column, found.level_count)
            for column, found in enumerate(self.encoding.inputs)
            if found.level_count > (1 if every_category else INTERACTING_LEVELS)
        ]
        group = self.layout.group
        return (
            *factors,
            *([] if group is None else [Factor(len(self.x) - 1, group.level_count, group=True)]),
        )

    def response(self, name: str, label: str | None = None) -> Response:
        codes = self.profile.codes.get(name, ())
        return Response(name, missing_codes=codes, exposure=self.layout.exposure, label=label)

    def prepare(
        self, response: Response, place: int, screen: bool, centred: bool, every_category: bool, additive: bool
    ) -> Prepared:
        """The data of output number `place`. With `screen`, copies are merged and gross outliers set aside.

        Only where the noise is `additive` can outliers be told by their size, or y be standardised.
        """
        name = response.name
        count = self.profile.rows - self.profile.ranges[name].missing
        rows, used = response.usable(self.batch, self.x, self.weights)
        if not len(rows):
            raise BasisfitError(f"column {name!r} has too few values to fit: choose another response")
        complete, copies, notes = count == len(rows), 1.0, []
        sources = np.flatnonzero(used)
        if screen:
            merged = merge_copies(rows, count, together=complete or self.profile.keys is not None)
            if merged.per_row > _NOTED_COPIES:
                worth = f"{count / merged.per_row:,.0f} independent ones"
                notes.append(f"many rows are copies of others: all keep their weight, but they count as {worth}")
            # Merging has already made one row of each set of copies in a complete sample.
            copies = merged.per_row * (len(merged.rows) / len(rows) if complete else 1)
            rows, sources = merged.rows, sources[merged.sources]
        order = _canonical_order(rows)
        rows, sources = rows[order], sources[order]
        outliers, places = (
            self._outliers(response, place, rows, sources, complete) if screen and additive else (np.empty(0), [])
        )
        clean = drop_values(outliers, rows).y if places else rows.y
        centre = float(clean.mean() if clean.min() < clean.max() else clean[0]) if centred else 0.0
        size = float(np.abs(clean - centre).max()) or abs(centre) or 1.0  # first, so that squares cannot overflow
        scale = size * (float(np.sqrt(np.mean(((clean - centre) / size) ** 2))) or 1.0)
        centre, scale = (centre, scale) if additive else (0.0, 1.0)
        rows = replace(rows, y=(rows.y - centre) * (1 / scale))
        data = Data(
            rows,
            len(rows) if complete else count,
            self.variables if len(sources) == len(used) else self._variables_on(sources),
            replace(response, centre=centre, scale=scale),
            complete,
            self._factors(every_category),
            copies=copies,
            keys=self.profile.keys,
        )
        if not places:
            return Prepared(data, None, count, tuple(notes))
        more = f" and {len(places) - _NAMED_ROWS} more" if len(places) > _NAMED_ROWS else ""
        where = ", ".join(places[:_NAMED_ROWS]) + more + ("" if complete else ", and perhaps others outside the sample")
        screened = data.then(partial(drop_values, (outliers - centre) * (1 / scale)))
        return Prepared(screened, data, count, tuple(notes), where)

    def _variables_on(self, used: Integers) -> Variables:
        """For an output with gaps or copies. An input's range shrinks where the output stops well short of its end."""
        marginals = {}
        for column, whole in self.variables.marginals.items():
            own = self.x[column, used]
            first, last = np.quantile(self.x[column], [0.01, 0.99])
            ends = whole.ends[0] if own.min() <= first else own.min(), whole.ends[1] if own.max() >= last else own.max()
            marginals[column] = Marginal(Coordinate((column,)), self.x[:, used], ends)
        smooth = tuple(column for column in self.variables.smooth if len(marginals[column].distinct) > 1)
        dates = tuple(column for column in self.variables.dates if column in smooth)
        return replace(self.variables, marginals=marginals, smooth=smooth, dates=dates)

    def _outliers(
        self, response: Response, place: int, rows: Rows, sources: np.ndarray, complete: bool
    ) -> tuple[Floats, list[str]]:
        """Their y and where they are. Rows at the extremes of y are examined even if the sample lacks them."""
        picks = [self.picked] * len(rows)
        if not complete:
            ends = Picked.lowest(self.profile.extremes[2 * place : 2 * place + 2], 10**6)
            batch = ends.batch()
            further, used = response.usable(batch, *self.layout.read(batch))
            fresh = ~np.isin(further.y, rows.y)
            further, sources = further[fresh], np.append(sources, np.flatnonzero(used)[fresh])
            picks += [ends] * len(further)
            rows += further
        flagged = gross_outliers(rows, self.encoding)
        # Outliers are dropped by value, so a value that sound rows share is not one.
        found = [
            row
            for row in flagged.tolist()
            if np.sum(rows.y == rows.y[row]) <= 2 * np.sum(rows.y[flagged] == rows.y[row])
        ]
        found.sort(key=lambda row: picks[row].numbers[sources[row]])
        return rows.y[found], [picks[row].place(sources[row]) for row in found]


def _clock(column: Input, zones: Mapping[str, str]) -> Clock:
    if (zone := zones.get(column.name, SEVERAL_ZONES)) == SEVERAL_ZONES:
        return Clock()
    return Clock("time", *offset_changes(zone, column.low - _CLOCK_REACH / 10, column.high + _CLOCK_REACH))


def _canonical_order(rows: Rows) -> Integers:
    """An order that depends on no units, and on the order of neither rows nor columns."""
    order = np.argsort(rows.y)
    if np.all(np.diff(rows.y[order])):
        return order
    centred = rows.x - rows.x.mean(axis=1, keepdims=True)
    standard = centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
    return np.lexsort((np.sin(1 + standard).sum(axis=0).round(9), rows.y))


def _variables(x: Floats, encoding: Encoding, complete: bool) -> tuple[Variables, list[str]]:
    inputs, notes = encoding.inputs, []
    numeric = [j for j, column in enumerate(inputs) if column.kind != "label"]
    marginals = {j: Marginal(Coordinate((j,)), x, (inputs[j].low, inputs[j].high)) for j in numeric}
    constant = [j for j, column in enumerate(inputs) if column.level_count <= 1 and column.low == column.high]
    notes += [f"{inputs[j].name} is constant, and was not used" for j in constant if not inputs[j].gaps]
    smooth = [j for j in numeric if j not in constant]
    if 1 < len(smooth) < x.shape[1] - 2:
        for column, twin in _redundant(x, {j: marginals[j] for j in smooth}).items():
            if twin is None:
                notes.append(f"{inputs[column].name} is redundant: it is a linear combination of earlier inputs")
            else:
                notes.append(f"{inputs[column].name} is redundant: it duplicates {inputs[twin].name}, and was not used")
                smooth.remove(column)
    flags = tuple(j for j in range(len(inputs), len(encoding.sources)) if np.ptp(x[j]) or not complete)
    categories = {
        j: c.level_count for j, c in enumerate(inputs) if 1 < c.level_count <= INTERACTING_LEVELS and c.kind == "label"
    }
    names = [inputs[source].name for source in encoding.sources]
    dates = tuple(j for j in smooth if inputs[j].kind == "date")
    levels = {j: column.level_count for j, column in enumerate(inputs) if column.kind == "label"}
    return Variables(names, encoding.sources, marginals, tuple(smooth), dates, flags, categories, levels=levels), notes


def _redundant(x: Floats, marginals: dict[int, Marginal]) -> dict[int, int | None]:
    """The columns that earlier ones span, each with the one column that it duplicates, if there is one."""
    z, columns = np.array([marginal.linear.project(x) for marginal in marginals.values()]), list(marginals)
    z -= z.mean(axis=1, keepdims=True)
    z /= np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-300)
    correlations = z @ z.T
    spanned = np.flatnonzero((orthonormalised(correlations).diagonal() == 0) & z.any(axis=1)).tolist()
    twins = np.abs(correlations) > 1 - 1e-13
    return {columns[j]: columns[int(twins[j].argmax())] if twins[j, :j].any() else None for j in spanned}
