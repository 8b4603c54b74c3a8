"""Progress bars, which show only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    step: str, total: int, unit: str, wanted: bool
) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the work done."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm  # only now, as it takes as long to load as a small image to label

    with tqdm(None, step, total, False, unit=unit, unit_scale=unit == "px") as bar:
        yield bar.update
