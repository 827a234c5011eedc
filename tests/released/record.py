"""Save files of the present format with their answers, before a release: python tests/released/record.py VERSION

`tests/test_released.py` asks every later release the same questions.
"""

import json
import sys
from pathlib import Path

import numpy as np

import basisfit as bf

FOLDER = Path(__file__).parent
QUERIES = 6


def answers(model, queries, box):
    """Everything that must stay as it was, by name. `box` is two corners, and its numbers are differentiated in."""
    found = dict(zip(("mean", "std"), model.predict(queries, return_std=True), strict=True))
    found |= {kind: model.predict_interval(queries, 0.9, kind) for kind in ("confidence", "prediction")}
    found |= {"supported": model.is_supported(queries), "noise": model.noise_std(queries)}
    found |= model.components(queries)
    for name in (name for name in box[0] if box[0][name] != box[1][name]):
        for order in (1, 2):
            found[f"derivative {order} in {name}"] = model.derivative(queries, name, order, return_std=True)
        found[f"interval of the derivative in {name}"] = model.derivative_interval(queries, name)
    found["integral"] = model.integrate(*box, return_std=True)
    return {name: np.array(values, float).tolist() for name, values in found.items()}


def drawn_answers(model, queries):
    """Those that come from random draws, and need only agree roughly."""
    lower, upper = model.predict_interval(queries, kind="simultaneous")
    return {"band": (upper - lower).tolist(), "sobol": model.sobol_indices().total.tolist()}


def facts(model):
    kept = ("name", "rows", "rmse", "r_squared", "validation", "noise_level", "noise_gaussian", "serial_correlation")
    kept += ("group_noise_level", "cycles", "effective_dimension", "limit", "selection", "notes")
    summary = model.summary().to_dict()
    outputs = [{key: output[key] for key in kept} for output in summary["outputs"]]
    return {key: summary[key] for key in ("method", "rows", "weight", "group", "notes")} | {"outputs": outputs}


def cases(rng, n=300):
    """Name, estimator, inputs, response, and further arguments of `fit`."""
    a, b, c = rng.uniform(size=(3, n))
    noise, shop, kind = rng.normal(size=n), np.arange(n) % 50, rng.choice(["p", "q", "r"], n)
    shops, effects = np.char.add("s", shop.astype(str)), rng.normal(size=50)[shop]
    days, steps = np.datetime64("2020-01-01") + np.arange(n), np.arange(n)
    serial = np.convolve(rng.normal(size=n + 19), 0.6 ** np.arange(20), "valid")
    small = {"max_terms": 40}
    yield "cycles", bf.BasisRegressor(**small), {"day": days}, np.sin(2 * np.pi * steps / 7) + a / 9 + serial / 5, {}
    yield "turned", bf.BasisRegressor(**small), {"a": a, "b": b, "c": c}, np.sin(6 * (a + b - c)) + noise / 20, {}
    yield "map", bf.BasisRegressor(coordinates=["a", "b"], **small), {"a": a, "b": b}, np.sin(4 * a * b) + noise / 9, {}
    gapped = {"a": np.where(steps % 9, a, np.nan), "b": b, "kind": np.where(steps % 11, kind, "")}
    yield "gaps", bf.BasisRegressor(**small), gapped, np.where(steps % 9, a, 3) + b * (kind == "p") + noise / 9, {}
    yield "levels", bf.BasisRegressor(**small), {"a": a, "shop": shops}, np.sin(5 * a) + effects + noise / 5, {}
    yield "groups", bf.BasisRegressor(**small), {"a": a}, np.sin(5 * a) + effects / 2 + noise / 5, {"groups": shops}
    outputs = {"u": np.abs(a - 0.4) + noise * (0.01 + a / 5), "v": 50 * a * a + rng.standard_t(3, n)}
    yield "outputs", bf.BasisRegressor(**small), {"a": a}, outputs, {"sample_weight": 1 + b}
    skewed = np.exp(2 * rng.normal(size=n))
    yield "stacked", bf.BasisRegressor(), {"a": skewed, "b": b}, np.log1p(skewed) * b + noise * (0.1 + b), {}
    wild = np.where(steps == 7, 60, np.sin(3 * a) * b + noise * (0.02 + a / 5) + (kind == "q"))
    yield "selected", bf.ProjectionRegressor(), {"a": a, "b": b, "kind": kind}, wild, {}
    yield "exact", bf.BasisRegressor(), {"a": a, "b": b}, a * b + a**3, {}


def listed(column):
    values = column.astype(str) if column.dtype.kind == "M" else column
    return [None if value != value else value for value in values.tolist()]


def record(version):
    for name, estimator, X, y, arguments in cases(np.random.default_rng(0)):
        model, stem = estimator.fit(X, y, **arguments), f"v{version}-{name}"
        model.save(FOLDER / f"{stem}.model.json")
        queries = {key: listed(column[:QUERIES]) for key, column in X.items()}
        for key, column in X.items():  # the last row lies beyond the data, or has an unseen label
            queries[key][-1] = {"M": "2021-03-01", "U": "new"}.get(column.dtype.kind, 1.3)
        corners = {"M": ("2020-02-01", "2020-05-09"), "f": (0.1, 0.8)}
        box = [{key: corners.get(c.dtype.kind, [str(c[1])] * 2)[end] for key, c in X.items()} for end in (0, 1)]
        recorded = {"queries": queries, "box": box, "answers": answers(model, queries, box)}
        recorded |= {"drawn": drawn_answers(model, queries), "facts": facts(model)}
        if name in ("gaps", "levels", "outputs", "stacked", "selected", "exact"):
            statistics = bf.Statistics(model).add(X, y, **arguments)
            statistics.save(FOLDER / f"{stem}.statistics.json")
            recorded["refit"] = np.array(statistics.refit().predict(queries, return_std=True)).tolist()
        (FOLDER / f"{stem}.answers.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    record(int(sys.argv[1]))
