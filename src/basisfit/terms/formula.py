"""Formulas as users write them. Python's parser finds their structure, and nothing in them is ever evaluated."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NoReturn

from basisfit.errors import BasisfitError
from basisfit.limits import MAX_FORMULA_LENGTH, MAX_TERMS

Kind = Literal["plain", "s", "te", "re"]

_SIGNS = r"+\-*/^:~,()=|`'\""
_NAME = re.compile(rf"`(?:[^`]|``)+`|'[^']+'|\"[^\"]+\"|[^{_SIGNS}\s](?:[^{_SIGNS}]*[^{_SIGNS}\s])?")
_SMOOTHS = ("s", "te", "ti")
_TERMS = "a term is a column, a:b, a*b, factor(a), s(a), s(a, by=b), te(a, b), re(group), re(group, a) or auto()"
_ADVICE = {
    "k": "the size of a smooth comes from the data: leave k out",
    "bs": "leave bs out: random effects are re(group), and cycles have the option period",
    "offset": "an offset is given as the exposure, and not its logarithm",
}
_CONTEXT = 40  # characters, on each side of a mistake


@dataclass(frozen=True)
class Name:
    """A column as it was typed, from `start` to `stop` in the formula."""

    text: str
    start: int
    stop: int
    factor: bool = False  # whether it is to be read as labels


@dataclass(frozen=True)
class Written:
    """One term. The first name of `re` is the group."""

    kind: Kind
    names: tuple[Name, ...]
    by: Name | None = None


@dataclass(frozen=True)
class Formula:
    text: str
    responses: tuple[str, ...] = ()
    terms: tuple[Written, ...] = ()
    auto: bool = False  # whether the search may add terms

    @classmethod
    def parse(cls, text: str) -> "Formula":
        if not isinstance(text, str):
            raise BasisfitError(f"formula must be text, such as 'dose + s(age)', not {text!r:.60}")
        if len(text) > MAX_FORMULA_LENGTH:
            raise BasisfitError(f"the formula has over {MAX_FORMULA_LENGTH:,} characters: leave some terms to auto()")
        return _Parser(cls(text)).formula()

    @property
    def names(self) -> list[Name]:
        return [name for term in self.terms for name in (*term.names, term.by) if name is not None]

    @property
    def factors(self) -> list[str]:
        """The columns that are to be read as labels, whatever they hold."""
        return [name.text for name in self.names if name.factor]

    def refuse(self, start: int, stop: int, problem: str) -> NoReturn:
        text, first, last = re.sub(r"\s", " ", self.text), max(start - _CONTEXT, 0), stop + _CONTEXT
        marked = f"{'...' * bool(first)}{text[first:start]}>>{text[start:stop]}<<{text[stop:last]}"
        raise BasisfitError(f"formula, at character {start + 1} ({marked}{'...' * (last < len(text))}): {problem}")


NO_FORMULA = Formula("", auto=True)  # which leaves every term to the search


def quoted(name: str) -> str:
    """A column's name as a formula can hold it."""
    bare = _NAME.fullmatch(name) and name[0] not in "`'\"" and name not in ("0", "1")
    return name if bare else "`" + name.replace("`", "``") + "`"


class _Parser:
    """Each name is masked by an identifier of its own length, so that places in the tree are places in the text."""

    def __init__(self, blank: Formula) -> None:
        self._blank, self._auto = blank, False
        masked = _NAME.sub(lambda name: "x" * len(name[0]), blank.text)
        self._masked = re.sub(r"\s", " ", masked).replace(":", "@")

    def formula(self) -> Formula:
        if quote := re.search("[`'\"]", self._masked):
            self._blank.refuse(*quote.span(), "this quotation mark is never closed")
        tilde = self._masked.find("~")
        left = self._summands(0, tilde) if self._masked[: max(tilde, 0)].strip() else []
        responses = tuple(self._name(node).text for node in left)
        terms = tuple(term for node in self._summands(tilde + 1, len(self._masked)) for term in self._terms(node))
        return replace(self._blank, responses=responses, terms=terms, auto=self._auto)

    def _summands(self, start: int, stop: int) -> list[ast.expr]:
        source = self._masked[start:stop]
        if not source.strip():
            self._blank.refuse(start, stop, f"there is no term; {_TERMS}")
        opened: list[int] = []
        for bracket in re.finditer("[()]", source):
            if bracket[0] == "(":
                opened.append(start + bracket.start())
            elif not opened:
                self._blank.refuse(start + bracket.start(), start + bracket.end(), "this bracket was never opened")
            else:
                opened.pop()
        if opened:
            self._blank.refuse(opened[-1], opened[-1] + 1, "this bracket is never closed")
        try:
            tree = ast.parse(f"(\n{' ' * start}{source})", mode="eval").body  # the brackets allow an indent
        except SyntaxError as error:
            place = int(min(max((error.offset or 1) - 1, start), stop - 1))
            self._blank.refuse(place, place + 1, f"a term or a + is missing, or a sign is out of place; {_TERMS}")
        except (RecursionError, MemoryError):
            self._blank.refuse(start, start + 1, "it is too intricate: leave some terms to auto()")
        return _operands(tree, ast.Add)

    def _terms(self, node: ast.expr) -> list[Written]:
        if (function := self._function(node)) not in (None, "factor", "C"):
            assert isinstance(node, ast.Call)
            return list(self._call(node, function))
        if self._text(node) == "1":
            return []
        if self._text(node) == "0":
            self._refuse(node, "every model has a constant: leave this out")
        return [Written("plain", names) for names in self._products(node)]

    def _products(self, node: ast.expr) -> list[tuple[Name, ...]]:
        """As in R, a:b is the product alone, and a*b is a + b + a:b."""
        if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add | ast.Mult | ast.MatMult):
            return [(self._name(node),)]
        sides = [self._products(side) for side in _operands(node, type(node.op))]
        if isinstance(node.op, ast.Add):
            return [names for side in sides for names in side]
        found = sides[0]
        for side in sides[1:]:
            if len(found) * len(side) > MAX_TERMS:
                self._refuse(node, f"this makes over {MAX_TERMS:,} terms: leave some to auto()")
            crossed = [first + second for first in found for second in side]
            found = [*found, *side, *crossed] if isinstance(node.op, ast.Mult) else crossed
        return found

    def _call(self, node: ast.Call, function: str | None) -> Iterator[Written]:
        if function not in ("auto", "re", *_SMOOTHS):
            self._refuse(node.func, _ADVICE.get(function or "", f"{_TERMS}. Make anything else a column of its own"))
        by = None
        for keyword in node.keywords:
            word = self._blank.text[keyword.col_offset :].partition("=")[0].strip()
            if word != "by" or function != "s" or by is not None:
                self._refuse(keyword, _ADVICE.get(word, "the only option is one by=, in s()"))
            by = self._name(keyword.value)
        names = [self._name(argument) for argument in node.args]
        if bool(names) == (function == "auto") or (by is not None and len(names) > 1):
            self._refuse(node, _TERMS)
        for first, second in combinations([*names, *filter(None, [by])], 2):
            if first.text == second.text:
                self._blank.refuse(second.start, second.stop, "this column is in the term twice")
        if function == "auto":
            self._auto = True
        elif function == "re":
            yield Written("re", (replace(names[0], factor=True), *names[1:]))
        else:
            yield Written("te" if names[1:] else "s", tuple(names), by)

    def _name(self, node: ast.expr) -> Name:
        if isinstance(node, ast.Call) and self._function(node) in ("factor", "C") and len(node.args) == 1:
            if node.keywords:
                self._refuse(node.keywords[0], "factor() takes one column, and no option")
            return replace(self._name(node.args[0]), factor=True)
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            self._refuse(node, f"{_TERMS}. A name with signs in it goes between backticks")
        if not isinstance(node, ast.Name):
            self._refuse(node, "a column's name belongs here. Make anything else a column of its own")
        text = self._text(node)
        text = text[1:-1].replace("``", "`") if text[0] in "`'\"" else text
        return Name(text, node.col_offset, node.end_col_offset or 0)

    def _function(self, node: ast.expr) -> str | None:
        return self._text(node.func) if isinstance(node, ast.Call) else None

    def _text(self, node: ast.expr) -> str:
        return self._blank.text[node.col_offset : node.end_col_offset]

    def _refuse(self, node: ast.expr | ast.keyword, problem: str) -> NoReturn:
        self._blank.refuse(node.col_offset, node.end_col_offset or 0, problem)


def _operands(node: ast.expr, operator: type[ast.operator]) -> list[ast.expr]:
    """Those of a chain such as a + b + c, which may be too long for recursion."""
    found = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        found.append(node.right)
        node = node.left
    return [node, *reversed(found)]
