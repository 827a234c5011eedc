"""The upgrade from format 1 to format 2, on plain JSON.

Format 1 left some things unsaid. A model's blocks were its members, one for each share, then level effects (a vector
for a root), the outliers' share (no axes), the tails (no root) and further errors (no coefficients). Products ended
with their constant. Beyond the data, errors grew by 1.5 times the signal's spread for each width.
"""

import base64
from typing import Any

import msgspec
import numpy as np

from basisfit.saving import format2
from basisfit.saving.arrays import array_of, array_record

Json = dict[str, Any]
_GAUSSIAN = {"name": "gaussian", "link": {"type": "identity"}}


def upgraded_fit(fit: Json) -> Json:
    projection, columns = fit["method"] == "projection", len(fit["support"]["spreads"])
    return fit | {"models": [_model(model, projection, columns) for model in fit["models"]]} | _support(fit)


def upgraded_pool(content: Json) -> Json:
    old, totals = content["frozen"], content["sums"]
    if totals is not None:
        outputs = [
            [
                [
                    _space_sums(part, _prior(model, place, old["method"] == "projection"))
                    for place, part in enumerate(parts)
                ]
                for parts in powers
            ]
            for model, powers in zip(old["models"], totals["outputs"], strict=True)
        ]
        weight = float(_read(outputs[0][0][-1]["plain"]["gram"])[0, 0])
        totals = totals | {"outputs": outputs, "weight": weight, "unbounded": [False] * len(outputs)}
    return {"frozen": upgraded_fit(old), "totals": totals}


def _model(model: Json, projection: bool, columns: int) -> Json:
    shares, blocks = model["shares"], model["blocks"]
    roles: dict[str, list[Json]] = {"members": [], "levels": [], "offsets": [], "tails": [], "errors": []}
    for place, (share, block) in enumerate(zip(shares, blocks[: len(shares)], strict=True)):
        prior, size = _prior(model, place, projection), block["coefficients"]["shape"][0]
        priors = {"products": [["products", size - 1]], "curve": [["curve", size]], "": []}[prior]
        block = _block(block, reverse=prior == "products")
        roles["members"].append({"block": block, "share": share, "priors": priors, "determined": None})
    for block in blocks[len(shares) :]:
        if block["root"] is None:
            role = "tails"
        elif len(block["root"]["shape"]) == 1:
            role = "levels"
        else:
            role = "errors" if block["space"]["axes"] else "offsets"
        roles[role].append(_block(block))
    noise = model["noise"]
    if noise["shape"] is not None:
        noise = noise | {"shape": noise["shape"] | {"block": _block(noise["shape"]["block"])}}
    drift = 1.5 * max(max(model["quality"]["r_squared"], 0) ** 0.5, noise["level"])
    kept = {name: value for name, value in model.items() if name not in ("blocks", "shares")}
    return kept | roles | _support(model) | {"noise": noise, "drift": [drift] * columns, "likelihood": _GAUSSIAN}


def _prior(model: Json, place: int, projection: bool) -> str:
    """That of a member, or "" for least squares."""
    if projection or model["limit"] == "precision" or place >= len(model["shares"]):
        return ""
    space = model["blocks"][place]["space"]
    terms = array_of(msgspec.convert(space["terms"], format2.Indices))
    if not terms.any():
        return ""
    if not terms[-1].any():
        return "products"
    lone = len(space["axes"]) == 1 and space["axes"][0]["basis"]["basis"] == "spline" and not space["axes"][0]["mixing"]
    return "curve" if lone and terms.all() else ""


def _block(block: Json, reverse: bool = False) -> Json:
    order = slice(None, None, -1 if reverse else 1)
    axes = [axis | {"basis": _basis(axis["basis"])} for axis in block["space"]["axes"]]
    terms = array_of(msgspec.convert(block["space"]["terms"], format2.Indices))
    space = {"type": "tensor", "axes": axes, "terms": _written(terms[order])}
    upgraded = {"space": space, "coefficients": _written(_read(block["coefficients"])[order])}
    if block["root"] is not None:
        root = _read(block["root"])
        upgraded |= {"deviations": _written(root)} if root.ndim == 1 else {"root": _written(root[order, order])}
    return upgraded


def _basis(basis: Json) -> Json:
    return {"name": basis["basis"], "fields": {name: value for name, value in basis.items() if name != "basis"}}


def _support(owner: Json) -> Json:
    if (support := owner["support"]) is None:
        return {}
    pairs = [pair | {"distances": _written(_read(pair["distances"]))} for pair in support["pairs"]]
    return {"support": support | {"pairs": pairs}}


def _space_sums(part: Json, prior: str) -> Json:
    if prior != "products":
        return part
    plain, totals = part["plain"], part["totals"]
    plain = plain | {"gram": _written(_read(plain["gram"])[::-1, ::-1]), "cross": _written(_read(plain["cross"])[::-1])}
    if totals is not None:  # a column for each function, then those of y and the weights
        totals = _written(np.hstack([_read(totals)[:, -3::-1], _read(totals)[:, -2:]]))
    return part | {"plain": plain, "totals": totals}


def _read(array: Json) -> np.ndarray:
    """Format 1 kept the lower triangle of a square, where format 2 keeps the upper."""
    if not array.get("lower"):
        return array_of(msgspec.convert(array, format2.Numbers))
    numbers, (size, _) = np.frombuffer(base64.b64decode(array["float32"], validate=True), "<f4"), array["shape"]
    if size * (size + 1) // 2 != len(numbers):
        raise ValueError("a triangle does not match its shape")
    square = np.zeros((size, size), np.float32)
    square[np.tri(size, dtype=bool)] = numbers
    return square


def _written(array: np.ndarray) -> Any:
    return msgspec.to_builtins(array_record(array))
