"""What basisfit raises and warns about."""

from collections.abc import Iterator
from contextlib import contextmanager


class BasisfitError(ValueError):
    """Bad data, settings or files. The message is one line that names the cause and the remedy."""


class StabilityWarning(UserWarning):
    """A model of fixed dimension failed its stability test."""


@contextmanager
def numerical_failures() -> Iterator[None]:
    """Report a breakdown of the arithmetic in words that a user can act on."""
    from numpy.linalg import LinAlgError

    try:
        yield
    except (LinAlgError, ArithmeticError, AssertionError) as error:
        raise BasisfitError(
            f"the arithmetic broke down on these data ({error or type(error).__name__}): look for extreme values "
            "or weights, and please report it as a fault of basisfit"
        ) from error
