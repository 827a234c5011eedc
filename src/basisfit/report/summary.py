"""The facts of a fit in words, for a terminal, a notebook or a page."""

import textwrap
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from basisfit.report.facts import Facts
from basisfit.report.wording import counted, length, listed, near_one, number, percent, printable, shortened

_WIDTH, _MARGIN = 100, 15
_METHODS = {"shrinkage": "averaged shrunken projections", "projection": "one selected projection"}
_KINDS = {"number": "Numbers", "date": "Dates", "label": "Categories"}
_LIMITS = {
    "noise": "limited by the noise: more rows would show more detail, if there is any",
    "stability": "limited by the stability test, which refused a larger model that scored better",
    "terms": "limited by the budget of terms: the data hold more detail",
    "precision": "limited by rounding: the fit is exact",
    "rows": "limited by the number of rows, which seem free of noise: suggest says where to add some",
    "fixed": "fixed beforehand",
}
_PARAMETERS = {
    "frailty": "frailty",
    "power": "variance power",
    "freedom": "degrees of freedom",
}
_USELESS = -0.05  # an R² out of sample that chance does not explain: the mean itself scores a little below 0

Line = tuple[str, str]


class Contribution(NamedTuple):
    """A line of the table of shares. An interaction has no `total`."""

    label: str
    first: float
    total: float | None
    first_error: float | None = None
    total_error: float | None = None


@dataclass(frozen=True, repr=False)
class Summary:
    """What was fitted, how well, and what matters. It prints as text, and shows as HTML in a notebook."""

    facts: Facts

    def to_dict(self) -> Facts:
        """The same facts as plain data, with None for what is undefined."""
        return deepcopy(self.facts)

    @property
    def title(self) -> str:
        outputs = self.facts["response"] or listed([output["name"] for output in self.facts["outputs"]], 3)
        inputs = [column["name"] for column in self.facts["inputs"]]
        named = " and ".join(inputs) if len(inputs) < 3 else counted(len(inputs), "input")
        return printable(f"{outputs} as a function of {named}")

    @property
    def method(self) -> str:
        return _METHODS[self.facts["method"]]

    def data_lines(self, most: int = 12) -> Iterator[Line]:
        """`most` bounds each list of columns."""
        facts = self.facts
        dropped = f" of {facts['rows_read']:,}; {facts['rows_dropped']:,} dropped" * bool(facts["rows_dropped"])
        yield "Rows", f"{facts['rows']:,} used{dropped}"
        for kind, heading in _KINDS.items():
            if columns := [_described(column) for column in facts["inputs"] if column["kind"] == kind]:
                yield heading, listed(columns, most)
        yield from ((role.title() + "s", facts[role]) for role in ("weight", "group") if facts[role])
        if facts["exposure"]:
            yield "Exposure", f"{facts['exposure']}; the fit is for one unit of it"
        if facts["classes"]:
            yield "Classes", listed([str(label) for label in facts["classes"]], most)
        if facts["left_out"]:
            yield "Left out", listed([f"{name} ({why})" for name, why in facts["left_out"].items()], 2 * most)
        yield from (("Note", note) for note in facts["notes"])

    def output_lines(self, output: Facts) -> Iterator[Line]:
        if output["rows"] != self.facts["rows"]:
            yield "Rows", f"{output['rows']:,} have this output"
        if self.facts["method"] != "projection":
            yield "Family", _family(output)
            yield "Formula", output["formula"]
        if shapes := [f"{' and '.join(one['shape'])} in {one['input']}" for one in output["shapes"]]:
            yield "Shape", "; ".join(shapes)
        if output["rmse"] is not None and output["r_squared"] is not None:
            figures = f"RMSE {number(output['rmse'])}, R-squared {near_one(output['r_squared'])}"
            if (explained := output["deviance_explained"]) is not None:
                figures = f"{explained:.1%} of the deviance explained, {figures}"
            yield "Out of sample", f"{figures} ({output['validation']})"
        if groups := output["calibration"]:
            pairs = ", ".join(f"{number(group['predicted'], 2)} ({number(group['observed'], 2)})" for group in groups)
            yield "Calibration", f"predicted (and observed) means, from the lowest rows to the highest: {pairs}"
        if useless := (output["deviance_explained"] or output["r_squared"] or 0) < _USELESS:
            scheme = output["validation"]
            yield "Check", f"out of sample ({scheme}), the fit predicts no better than the mean of {output['name']}"
        if output["forecasts"]:
            yield (
                "Forecasts",
                _forecasts(output, "date" if "date" in {one["kind"] for one in self.facts["inputs"]} else "number"),
            )
        yield from (("Check", failed) for failed in output["checks"])
        if noise := _noise(output):
            yield "Noise", noise
        if ratios := output["ratios"]:
            each = (
                f"{number(one['ratio'])} for {one['input']} ({one['at']} against {one['against']})" for one in ratios
            )
            yield "Odds ratios" if output["link"] == "logit" else "Ratios", "; ".join(each)
        kinds = {column["name"]: column["kind"] for column in self.facts["inputs"]}
        for cycle in output["cycles"]:
            yield "Cycle", f"along {cycle['input']}, with a period of {length(cycle['period'], kinds[cycle['input']])}"
        yield "Dimension", f"{output['effective_dimension']:,.1f} effective{_largest_terms(output)}"
        if not (useless and output["limit"] == "noise"):
            yield "Resolution", _LIMITS[output["limit"]]
        if chosen := output["selection"]:
            yield "Selected", f"{chosen['family']}, m = {listed([str(m) for m in chosen['dimensions']])}"
        if output["contributions"][0]["total"] is None:
            yield "Shares", "undefined, since the fitted function is constant"
        elif shares := [
            f"{one['input']} {one['share']:.0%}" for one in output["importances"] if (one["share"] or 0) >= 0.01
        ]:
            yield "Importances", f"{listed(shares, 8)} (dependent inputs split the credit)"
        for name in output["determined_by"]:
            yield (
                "Note",
                f"{name} alone explains most of {output['name']}; keep it unless it is itself an outcome",
            )
        yield from (("Note", note) for note in output["notes"])

    def contributions(self, output: Facts, most: int = 10) -> list[Contribution]:
        """Inputs by their total share, the small ones on one line, and then the largest interactions."""
        entries = output["contributions"]
        if len(entries) == 1 or entries[0]["total"] is None:
            return []
        kept = min(most, sum(entry["total"] >= 0.005 for entry in entries))
        kept += len(entries) == kept + 1
        lines = [
            Contribution(
                listed(entry["inputs"], most) + " (dependent, so taken together)" * (len(entry["inputs"]) > 1),
                *map(entry.get, ("first_order", "total", "first_order_error", "total_error")),
            )
            for entry in entries[:kept]
        ]
        if rest := entries[kept:]:
            names = [name for entry in rest for name in entry["inputs"]]
            label = listed(names) if len(names) < 5 else counted(len(names), "other input")
            largest = max(entry["first_order"] for entry in rest)
            lines.append(Contribution(f"{label} (the largest of their shares)", largest, rest[0]["total"]))
        for pair in output["interactions"][:5]:
            sides = [side[0] if len(side) == 1 else f"({listed(side, 2)})" for side in pair["inputs"]]
            lines.append(Contribution(" with ".join(sides), pair["share"], None, pair.get("share_error")))
        return lines

    def tests(self, output: Facts) -> list[tuple[str, ...]]:
        """The table of terms, under its headings, if there is a formula."""
        if not output["stated"]:
            return []
        link = {"log": "log ratio", "logit": "log odds ratio"}.get(output["link"], "estimate")
        return [("term", link, "std. error", "dimension", "p-value"), *map(_tested, output["terms"])]

    def __str__(self) -> str:
        lines = [*textwrap.wrap(f"{self.title}, by {self.method}", _WIDTH), *_aligned(self.data_lines())]
        for output in self.facts["outputs"]:
            lines += ["", shortened(output["name"], _WIDTH), *_aligned(self.output_lines(output))]
            lines += _columns(self.tests(output))
            lines += _table(self.contributions(output))
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from basisfit.report.html import render

        return render("summary.html", summary=self)


def _described(column: Facts) -> str:
    details = [counted(column["levels"], "level")] if column["kind"] == "label" else []
    details += ["some missing"] * column["gaps"]
    return f"{column['name']} ({', '.join(details)})" if details else str(column["name"])


def _largest_terms(output: Facts) -> str:
    """Where most of the effective dimension lies, if there is more than one term and no table of them."""
    terms = [] if output["stated"] else output["terms"]
    notable = sorted(
        (t for t in terms if (t["effective_dimension"] or 0) >= 0.5), key=lambda t: -t["effective_dimension"]
    )
    sizes = [f"{shortened(term['term'], 40)} {term['effective_dimension']:,.1f}" for term in notable]
    return f": {listed(sizes, 5)}" * (len(sizes) > 1)


def _forecasts(output: Facts, kind: str) -> str:
    errors = ", ".join(f"{number(one['rmse'])} at {length(one['ahead'], kind)} ahead" for one in output["forecasts"])
    scale = f" on the {output['link']} scale" * (output["link"] != "identity")
    return f"RMSE{scale} {errors} (rolling origins)"


def _family(output: Facts) -> str:
    parts = [output["family"].replace("_", " ") + f", with a {output['link']} link" * (output["link"] != "identity")]
    own = output["family_parameters"]
    parts += [f"{words} {number(own[name])}" for name, words in _PARAMETERS.items() if name in own]
    ends = zip(("at least", "at most"), output["bounds"], strict=True)
    if limits := [f"{side} {number(end)}" for side, end in ends if end is not None]:
        parts.append(f"the mean is {' and '.join(limits)}")
    return "; ".join(parts)


def _noise(output: Facts) -> str:
    linked = output["link"] != "identity"
    parts = [f"standard deviation {number(output['noise_level'])}"]
    if linked:
        parts = [] if output["dispersion_known"] else [f"dispersion {number(output['dispersion'])}"]
    if output["noise_range"]:
        parts.append("uneven, from {} to {}".format(*map(number, output["noise_range"])))
    if output["serial_correlation"]:
        parts.append(f"serially correlated ({output['serial_correlation']:.2f} between neighbours)")
    if shared := output["group_noise_level"]:
        parts.append(
            f"groups differ by {number(shared)} on the link's scale"
            if linked
            else f"{number(shared)} of it shared within groups"
        )
    if curves := output["group_curves"]:
        parts.append(f"each group has its own slope or curve along {' and '.join(curves)}")
    if varying := output["noise_varies"]:
        parts.append(f"its {' and '.join(varying)} change{'s' * (len(varying) == 1)} with the inputs")
    if not output["noise_gaussian"]:
        parts.append(
            "not Gaussian" if output["family"] == "gaussian" else "quantiles follow the rows, where the family misses"
        )
    return "; ".join(parts)


def _aligned(lines: Iterator[Line]) -> Iterator[str]:
    for label, text in lines:
        first, later = f"  {label:{_MARGIN}}", " " * (_MARGIN + 2)
        yield textwrap.fill(
            printable(text), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )


def _tested(term: Facts) -> tuple[str, ...]:
    estimate, error, size, p = (term[key] for key in ("estimate", "std_error", "effective_dimension", "p_value"))
    return (
        term["term"],
        "" if estimate is None else number(estimate, 4),
        "" if error is None else number(error),
        "aliased" if size is None else f"{size:,.1f}",
        "" if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}",
    )


def _columns(rows: list[tuple[str, ...]]) -> Iterator[str]:
    names = [shortened(row[0], _WIDTH - 60) for row in rows]
    yield from [""] * bool(rows)
    for name, (_, *figures) in zip(names, rows, strict=True):
        yield f"  {name:{max(map(len, names))}}{figures[0]:>16}{''.join(f'{one:>12}' for one in figures[1:])}".rstrip()


def _table(contributions: list[Contribution]) -> Iterator[str]:
    if contributions:
        yield f"\n  alone  total  {'share of the fitted variance':>29}"
    for label, first, total, *_ in contributions:
        figures = f"  {percent(first):>5}  {'' if total is None else percent(total):>5}   "
        yield textwrap.fill(printable(label), _WIDTH, initial_indent=figures, subsequent_indent=" " * len(figures))
