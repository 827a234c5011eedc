"""A second pass, for a sample that no order of the rows can change."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from basisfit.passes.keys import Keys
from basisfit.passes.missing_codes import Codes, blanked
from basisfit.passes.profile import Profile, used_rows
from basisfit.passes.runner import Runner
from basisfit.passes.sample import SAMPLE_ROWS, Picked, Sample
from basisfit.tables.encoding import Roles
from basisfit.tables.table import Part, Table


def resampled(profile: Profile, table: Table, roles: Roles, runner: Runner) -> Profile:
    """The profile with its sample drawn by keys, where the rows outnumber the sample and keys tell them apart."""
    if profile.rows <= SAMPLE_ROWS:
        return profile
    ends = {name: (found.low, found.high) for name, found in profile.ranges.items()}
    kinds = table.kinds
    inputs = {name: None if kinds[name] == "label" else ends[name] for name in roles.inputs}
    outputs = {name: None if roles.classify else ends[name] for name in roles.outputs}
    if (keys := Keys.telling(inputs, outputs, profile.sample.picked().batch(), profile.rows)) is None:
        return profile
    ceiling = 0.97 * SAMPLE_ROWS / profile.rows  # short of the limit, which could part two rows of one key
    sample = runner(table.parts(roles.names), partial(_keyed_part, roles, profile.codes, keys, ceiling), add)
    return replace(profile, sample=sample, keys=keys)


def _keyed_part(roles: Roles, codes: Codes, keys: Keys, ceiling: float, part: Part, index: int) -> Sample:
    sample = Sample()
    for batch in (blanked(batch, codes) for batch in part()):
        found = keys.of_batch(batch)
        rows = np.flatnonzero((found < ceiling) & used_rows(batch, roles, drop_missing=True))
        sample += Sample((Picked.of(batch, rows, found[rows]),))
    return sample.joined()
