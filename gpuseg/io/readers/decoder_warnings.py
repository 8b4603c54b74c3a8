"""Damage that a decoder only logs, and has no setting to raise."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_listening = threading.local()


@contextmanager
def decoder_warnings(package: str, signs: tuple[str, ...]) -> Iterator[list[str]]:
    """Collect the messages that hold a sign, of those that a package logs from this thread."""
    logger = logging.getLogger(package)
    logger.addFilter(_note)  # once; it passes all else on
    if logger.handlers:  # only then, as a first handler would silence Python's last resort
        logger.addHandler(_from_modules)
    found: list[str] = []
    before, vars(_listening)[package] = vars(_listening).get(package), (signs, found)
    try:
        yield found
    finally:
        vars(_listening)[package] = before


def _note(record: logging.LogRecord) -> bool:
    listener = vars(_listening).get(record.name.partition(".")[0])
    if listener and any(sign in record.getMessage() for sign in listener[0]):
        listener[1].append(record.getMessage())
    return not listener


class _FromModules(logging.Handler):
    """What a package's modules log reaches its handlers, but not its filters."""

    def emit(self, record: logging.LogRecord) -> None:
        _note(record)


_from_modules = _FromModules(logging.WARNING)
