"""The sizes past which basisfit refuses, before it allocates."""

MAX_INPUTS = 500
MAX_OUTPUTS = 200
MAX_TERMS = 5_000
MAX_LEVELS = 100_000
MAX_MODEL_BYTES = 1 << 30
