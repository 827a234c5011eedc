"""The templates, in which every name stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from basisfit.report.wording import near_one, number, percent, printable


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("basisfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(near_one=near_one, number=number, percent=percent, printable=printable)
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
