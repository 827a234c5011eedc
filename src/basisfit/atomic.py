"""Writing a file so that it is either whole or untouched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends without an error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file() and not target.is_dir():
        yield Path(path)  # a device or a pipe must be written to, not replaced
        return
    scratch = target.with_name(f".{uuid4().hex[:12]}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.filename in (None, str(scratch), scratch):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)
