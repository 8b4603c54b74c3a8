"""What the commands say: results on stdout, and one line on stderr for each notice or error."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuseg.backends.base import BackendError

EXPECTED = (ValueError, OSError, ImportError, BackendError)


def _printable(text: str) -> str:
    """With escapes for the bytes of a file name that is not UTF-8, and what the output lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(_printable(f"gpuseg: {text}"), file=sys.stderr, flush=True)


def result(text: str) -> None:
    print(_printable(text), flush=True)


def notice(text: object) -> None:
    say(f"note: {text}")


def failure(error: Exception, subject: Path | None = None) -> None:
    """Report an error, with the file that it concerns unless it names that itself."""
    text = explained(error)
    named = subject is None or _printable(subject.name) in _printable(text)
    say(f"error: {text}" if named else f"error: {subject}: {text}")


def explained(error: Exception) -> str:
    """An error in one line, unless its traceback is wanted."""
    if os.environ.get("GPUSEG_TRACEBACK"):
        raise error
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory: try a smaller --tile or a coarser --level. {error}".strip()
    if isinstance(error, EXPECTED):
        return str(error)
    return f"{type(error).__name__}: {error} (set GPUSEG_TRACEBACK=1 to see where)"


@contextmanager
def plain_notices() -> Iterator[None]:
    """Print each warning once, without the source line that raised it."""
    said = set()

    def show(message: Warning | str, *origin: object, **more: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            notice(message)

    # tifffile logs its doubts about a damaged file, and the error that follows says enough.
    logger, silence = logging.getLogger("tifffile"), logging.NullHandler()
    logger.addHandler(silence)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(silence)
