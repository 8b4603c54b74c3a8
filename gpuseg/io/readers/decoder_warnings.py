"""Damage that a decoder only logs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_listening = threading.local()


@contextmanager
def decoder_warnings(name: str, signs: tuple[str, ...]) -> Iterator[list[str]]:
    """Collect this thread's messages to the logger `name` that hold a sign, and print none."""
    logging.getLogger(name).addFilter(_note)  # once; it passes all else on
    found: list[str] = []
    before, vars(_listening)[name] = vars(_listening).get(name), (signs, found)
    try:
        yield found
    finally:
        vars(_listening)[name] = before


def _note(record: logging.LogRecord) -> bool:
    listener = vars(_listening).get(record.name)
    if listener and any(sign in record.getMessage() for sign in listener[0]):
        listener[1].append(record.getMessage())
    return not listener
