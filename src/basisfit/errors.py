"""What basisfit raises and warns about."""


class BasisfitError(ValueError):
    """Bad data, settings or files. The message is one line that names the cause and the remedy."""


class StabilityWarning(UserWarning):
    """A model of fixed dimension failed its stability test."""
