"""The schema of format 2. Once it is released, a change to it needs a new format and an upgrade.

`docs/model-file.md` says what the fields mean.
"""

from typing import Any, Literal

import msgspec


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A field that is not known is refused, since it could change what the others mean."""


class Numbers(Record):
    """`values` in row order, or little-endian `float32` in base64: with `upper`, from the diagonal on."""

    shape: tuple[int, ...]
    values: list[float] | None = None
    float32: str | None = None
    upper: bool = False


class Indices(Record):
    shape: tuple[int, ...]
    values: list[int]


class Basis(Record):
    name: str
    fields: dict[str, Any]


class Bend(Record):
    low: float
    high: float
    below: float
    above: float
    bounded: bool


class Clock(Record):
    part: Literal["time", "weekday", "monthday"]
    changes: tuple[float, ...]
    offsets: tuple[float, ...]


class Coordinate(Record):
    columns: tuple[int, ...]
    centres: tuple[float, ...]
    weights: tuple[float, ...]
    bends: tuple[Bend, ...]
    excess: bool
    clock: Clock | None = None


class Axis(Record):
    coordinate: Coordinate
    basis: Basis
    size: int
    mixing: Numbers | None


class TensorSpace(Record, tag="tensor"):
    axes: tuple[Axis, ...]
    terms: Indices


class RadialSpace(Record, tag="radial"):
    features: TensorSpace
    centres: Numbers
    profile: Literal["matern", "gaussian"]


class JoinedSpace(Record, tag="joined"):
    spaces: tuple[TensorSpace | RadialSpace, ...]


Space = TensorSpace | RadialSpace | JoinedSpace


class Block(Record):
    space: Space
    coefficients: Numbers
    root: Numbers | None = None
    deviations: Numbers | None = None


class Member(Record):
    block: Block
    share: float
    priors: tuple[tuple[str, int], ...]
    determined: Numbers | None


class Factor(Record):
    column: int
    levels: int
    ratio: float
    group: bool
    along: Axis | None = None


class Shape(Record):
    block: Block
    low: float
    high: float
    slack: float


class Serial(Record):
    column: int
    step: float
    correlation: float
    within: int | None = None


class Scatter(Record):
    location: float
    spread: Shape
    skew: Shape
    centre: float


class Identity(Record, tag="identity"):
    low: float | None = None
    high: float | None = None


class Log(Record, tag="log"):
    ceiling: float


class Logit(Record, tag="logit"):
    low: float
    high: float
    shift: float
    gain: float


class Likelihood(Record):
    name: str
    link: Identity | Log | Logit
    parameters: dict[str, float] = {}


class Noise(Record):
    level: float
    freedom: float
    shape: Shape | None
    quantiles: Numbers | None
    group_level: float
    serial: Serial | None
    scatter: Scatter | None = None
    known: bool = False
    design_effect: float = 1.0


class Quality(Record):
    scheme: str
    rmse: float
    r_squared: float
    deviance: float | None = None
    deviance_explained: float | None = None
    calibration: tuple[tuple[float, float], ...] = ()
    forecasts: tuple[tuple[float, float], ...] = ()


class Selection(Record):
    family: str
    shape: str
    dimensions: tuple[int, ...]
    noise_variance: float
    ranks: tuple[int, ...]
    criteria: tuple[float, ...]
    admitted: tuple[bool, ...]


class Spread(Record):
    quantiles: Numbers | None
    shares: Numbers | None
    gaps: tuple[tuple[float, float], ...]
    width: float
    reach: tuple[float, float]


class Pair(Record):
    first: int
    second: int
    distances: Numbers


class Phases(Record):
    column: int
    clock: Clock
    period: float
    unseen: tuple[tuple[float, float], ...]


class Support(Record):
    spreads: tuple[Spread, ...]
    pairs: tuple[Pair, ...]
    correlations: Numbers
    phases: tuple[Phases, ...] = ()


class Stated(Record):
    label: str
    kind: Literal["plain", "s", "te", "re"]
    sets: tuple[tuple[int, ...], ...]
    p_value: float | None = None
    coefficients: tuple[str, ...] = ()
    first: int = 0
    unit: float = 1.0
    freedom: float = 1.0


class Constraint(Record):
    column: int
    slope: int = 0
    curvature: int = 0


class Model(Record):
    name: str
    centre: float
    scale: float
    members: tuple[Member, ...]
    levels: tuple[Block, ...]
    offsets: tuple[Block, ...]
    tails: tuple[Block, ...]
    errors: tuple[Block, ...]
    factors: tuple[Factor, ...]
    noise: Noise
    drift: tuple[float, ...]
    rows: int
    dimension: float
    limit: Literal["noise", "stability", "terms", "precision", "fixed", "rows"]
    quality: Quality
    selection: Selection | None
    determined_by: tuple[str, ...]
    notes: tuple[str, ...]
    support: Support | None
    likelihood: Likelihood
    missing_codes: tuple[float, ...] = ()
    bias: float = 0.0
    checks: tuple[str, ...] = ()
    information: float = 1.0
    stated: tuple[Stated, ...] = ()
    fixed: bool = False
    constraints: tuple[Constraint, ...] = ()
    corrections: tuple[Block, ...] = ()


class Input(Record):
    name: str
    kind: Literal["number", "date", "label"]
    levels: tuple[str, ...]
    low: float
    high: float
    gaps: bool
    fill: float
    missing_codes: tuple[float, ...] = ()


class Encoding(Record):
    inputs: tuple[Input, ...]


class Layout(Record):
    encoding: Encoding
    group: Input | None
    weight: str | None
    mean_weight: float
    exposure: str | None = None
    time: str | None = None


class Spelling(Record):
    missing: tuple[str, ...]
    decimal: str
    dates: str
    comma_separated: bool
    units: dict[str, str]
    zones: dict[str, str] = {}
    origins: dict[str, int] = {}


class Classes(Record):
    name: str
    labels: tuple[str, ...]
    type: Literal["text", "integer", "number", "boolean"]


class Fit(Record):
    """The content of a model file."""

    method: Literal["shrinkage", "projection"]
    layout: Layout
    support: Support
    models: tuple[Model, ...]
    rows_read: int
    notes: tuple[str, ...]
    left_out: dict[str, str]
    named: bool
    flat: bool
    robust: bool
    spelling: Spelling
    classes: Classes | None = None


class Sums(Record):
    count: float
    gram: Numbers
    cross: Numbers
    squares: float


class SpaceSums(Record):
    plain: Sums
    totals: Numbers | None
    places: Indices | None
    overlap: Numbers | None


class Totals(Record):
    outputs: tuple[tuple[tuple[SpaceSums, ...], ...], ...]
    histograms: tuple[Numbers, ...]
    ends: Numbers
    products: Numbers
    weight: float
    unbounded: tuple[bool, ...]


class Pool(Record):
    """The content of a statistics file."""

    frozen: Fit
    totals: Totals | None
