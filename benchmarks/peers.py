"""The peers. The timed ones give (fit seconds, predictions, seconds to predict all queries, seconds for one)."""

import subprocess
import tempfile
import time
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from problems import timed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

READ = """
suppressMessages(library(mgcv)); a <- commandArgs(TRUE); setwd(a[1]); p <- as.integer(a[2])
read <- function(f, k) as.data.frame(matrix(readBin(f, "double", file.size(f) / 8), ncol = k, byrow = TRUE))
d <- read("train", p + 1); q <- read("queries", p); names(d)[p + 1] <- "y"
run <- function(call) eval(parse(text = call))
"""
TIMED = """
timed <- function(call) { times <- c()
  while (!length(times) || (sum(times) < 2 && length(times) < 200)) {
    start <- Sys.time(); value <- call(); times <- c(times, as.numeric(Sys.time() - start, units = "secs")) }
  list(value = value, seconds = median(if (length(times) > 1) times[-1] else times)) }
fit <- timed(function() run(a[3])); all <- timed(function() predict(fit$value, q))
one <- timed(function() predict(fit$value, q[1, , drop = FALSE]))
writeBin(c(fit$seconds, all$seconds, one$seconds, as.numeric(all$value)), "out")
"""
PREDICTED = """
guess <- function(call) tryCatch(
  as.numeric(predict(run(call), q, type = "response")), error = function(e) rep(NaN, nrow(q)))
writeBin(as.numeric(sapply(a[-(1:2)], guess)), "out")
"""
ESTIMATED = """
fit <- run(a[3]); found <- predict(fit, q, type = "response", se.fit = TRUE)
writeBin(as.numeric(c(summary(fit)$p.table[2, 1:2], found$fit, found$se.fit)), "out")
"""
ONCE = """
seconds <- system.time(fit <- run(a[3]))[["elapsed"]]
writeBin(c(seconds, as.numeric(predict(fit, q, type = "response"))), "out")
"""


def _r(script, calls, X, y, queries):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).tofile(Path(folder, "train"))
        np.ascontiguousarray(queries).tofile(Path(folder, "queries"))
        Path(folder, "fit.R").write_text(READ + script)
        command = ["Rscript", Path(folder, "fit.R"), folder, str(X.shape[1]), *calls]
        subprocess.run(command, check=True, capture_output=True)
        return np.fromfile(Path(folder, "out"))


def _mgcv(call, X, y, queries):
    out = _r(TIMED, [call], X, y, queries)
    return out[0], out[3:], out[1], out[2]


def _bam_call(inputs, family="gaussian"):
    terms = "+".join(f"s(V{j + 1}, k={40 if inputs == 1 else 20}, bs='cr')" for j in range(inputs))
    return f"bam(y ~ {'te(V1, V2, k=10)' if inputs == 2 else terms}, {family}, data=d, discrete=TRUE, nthreads=2)"


def bam(X, y, queries):
    return _mgcv(_bam_call(X.shape[1]), X, y, queries)


def adaptive_mgcv(X, y, queries):
    return _mgcv("gam(y ~ s(V1, k=40, bs='ad'), data=d, method='REML')", X, y, queries)


def with_family(family, X, y, queries):
    """Untimed means from mgcv, with a generous basis and its smoothing by REML."""
    terms = "s(V1, k=30, bs='cr')" if X.shape[1] == 1 else "te(V1, V2, k=8)"
    call = f"gam(y ~ {terms}, family={family}, data=d, method='REML')"
    return _r(PREDICTED, [call], X, y, queries)


def with_formula(terms, family, X, y):
    """From mgcv: the first coefficient with its standard error, and the means at X with theirs."""
    out = _r(ESTIMATED, [f"gam(y ~ {terms}, family={family}, data=d, method='REML')"], X, y, X)
    return out[:2], out[2:].reshape(2, -1)


def in_python(make, X, y, queries):
    with warnings.catch_warnings(action="ignore"):
        model, fitting = timed(lambda: make().fit(X, y))
        predictions, predicting = timed(lambda: model.predict(queries), 1)
        return fitting, np.asarray(predictions), predicting, timed(lambda: model.predict(queries[:1]), 0.2)[1]


def _gamrs(X, family="gaussian"):
    from gamrs import CrTerm, Gam, TeTerm

    inputs, size = X.shape[1], 40 if X.shape[1] == 1 and len(X) > 1000 else 20
    return Gam(terms=[TeTerm((0, 1))] if inputs == 2 else [CrTerm(j, size) for j in range(inputs)], family=family)


def gamrs(X, y, queries):
    return in_python(lambda: _gamrs(X), X, y, queries)


def _lightgbm(X, family):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(objective={"gaussian": "l2", "binomial": "binary"}.get(family, family), verbose=-1)


def _python_once(make, X, y, queries, family):
    with warnings.catch_warnings(action="ignore"):
        model, start = make(X, family), time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start, np.asarray(model.predict(queries))


def _bam_once(X, y, queries, family):
    out = _r(ONCE, [_bam_call(X.shape[1], family)], X, y, queries)
    return out[0], out[1:]


FITTED_ONCE = {"bam": _bam_once, "gamrs": partial(_python_once, _gamrs), "LightGBM": partial(_python_once, _lightgbm)}


def _boosting():
    return HistGradientBoostingRegressor(random_state=0)


def _gaussian_process(inputs):
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(inputs), nu=2.5) + kernels.WhiteKernel(0.1)
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


def boosting(X, y, queries):
    return in_python(_boosting, X, y, queries)


def gaussian_process(X, y, queries):
    return in_python(lambda: _gaussian_process(X.shape[1]), X, y, queries)


def accurate(X, y, queries):
    """Untimed predictions of default, tuned and adaptive or tensor mgcv, a Gaussian process and boosting."""
    (rows, inputs), names = X.shape, [f"V{j + 1}" for j in range(X.shape[1])]

    def mains(size, kind):
        sizes = [min(size, len(np.unique(x)) - 1) for x in X.T]
        return "+".join(f"s({v}, k={k}, bs='{kind}')" if k > 2 else v for v, k in zip(names, sizes, strict=True))

    size = min(40, rows // (2 * inputs))
    calls = [f"gam(y ~ {mains(10, 'tp')}, data=d)", f"bam(y ~ {mains(size, 'cr')}, data=d)"]
    pairs = list(combinations(names, 2))
    if inputs == 1:
        calls.append(f"gam(y ~ {mains(size, 'ad')}, data=d, method='REML')")
    elif inputs == 2:
        calls.append(f"bam(y ~ te(V1, V2, k={min(14, int((rows / 1.5) ** 0.5))}), data=d)")
    elif (k := min(6, int((min(rows / 2, 300) / len(pairs)) ** 0.5) + 1)) > 2 and inputs < 7:
        joint = "+".join(f"ti({a}, {b}, k={k})" for a, b in pairs)
        calls.append(f"bam(y ~ {mains(min(size, 15), 'cr')} + {joint}, data=d)")
    process = _gaussian_process(inputs).fit(X[:600], y[:600])  # tuned on some rows, then conditioned on more
    process[-1].set_params(kernel=process[-1].kernel_, optimizer=None).fit(process[0].transform(X[:4000]), y[:4000])
    splines = _r(PREDICTED, calls, X, y, queries).reshape(len(calls), -1)
    return [*splines, process.predict(queries), _boosting().fit(X, y).predict(queries)]
