"""The libraries that only some files need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: object) -> Iterator[None]:
    """Turn a failed import into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs the {extra} extra: pip install ".[{extra}]" in the checkout'
        ) from error
