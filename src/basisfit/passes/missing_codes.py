"""Numbers such as -999 that stand for a missing value."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.tables.encoding import as_numbers, without_codes
from basisfit.tables.table import Batch

Codes = Mapping[str, tuple[float, ...]]

_NINES = [float("9" * whole + decimals) for whole in range(2, 10) for decimals in ("", ".9", ".99", ".999")]
_FILL_VALUES = [32767.0, 32768.0, 65535.0, 2147483647.0, 2147483648.0, 1e20, 1e30, 9.96921e36, 1e38, 3.4028235e38]
# Codes are matched in single precision, where a long run of nines would be a round number.
_USUAL = np.array(
    [*(code for code in _NINES if np.float32(code) != np.float32(10.0 ** round(np.log10(code)))), *_FILL_VALUES],
    np.float32,
)
_FAR = 3.0  # times the range of all other values


def is_code(values: Floats) -> np.ndarray:
    """Whether each number is one that instruments and surveys write for no reading."""
    with np.errstate(over="ignore"):
        return np.isin(np.abs(values).astype(np.float32), _USUAL)


def is_isolated(code: float, low: float, high: float) -> bool:
    """Whether a code is far from values that range from low to high, or is alone below zero."""
    return low < high and (max(low - code, code - high) > _FAR * (high - low) or code <= -999 < 0 <= low)


def suspected_codes(sampled: Floats, low: float, high: float) -> tuple[float, ...]:
    """The codes among a column's sample and extremes that the rest of the sample is far from."""
    if not is_code(np.array([low, high])).any():
        return ()
    values = np.unique(np.append(sampled[~np.isnan(sampled)], [low, high]))
    others = values[~(coded := is_code(values))]
    return tuple(code for code in values[coded].tolist() if len(others) and is_isolated(code, others[0], others[-1]))


def blanked(batch: Batch, codes: Codes) -> Batch:
    gaps = {name: without_codes(as_numbers(batch.columns[name], name), own) for name, own in codes.items()}
    return replace(batch, columns={**batch.columns, **gaps}) if codes else batch
