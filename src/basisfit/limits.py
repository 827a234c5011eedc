"""The sizes past which basisfit refuses, before it allocates."""

MAX_INPUTS = 500
MAX_OUTPUTS = 200
MAX_CLASSES = 200
MAX_TERMS = 5_000
MAX_LEVELS = 100_000
MAX_FORMULA_LENGTH = 20_000  # characters
MAX_SUGGESTED = 2_000  # rows in one batch
MAX_DESIGN_POINTS = 50_000_000  # rows times inputs
MAX_DRAWN = 200_000_000  # numbers in one sample: draws, times rows or functions
MAX_MODEL_BYTES = 1 << 30
