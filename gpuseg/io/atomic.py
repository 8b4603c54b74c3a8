"""Write several files so that they all appear, complete, or none does."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpuseg.io.destinations import Inputs, check_destinations, folder_of, sidecars

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class StagedFiles:
    """Files under hidden names, each in the folder that it is meant for."""

    def __init__(self) -> None:
        self.parts: dict[Path, Path] = {}

    @contextmanager
    def create(self, path: Path) -> Iterator[BinaryIO]:
        """Open the file that will become `path`."""
        part = self.parts[path] = _hidden_name(path)
        with blamed_on(path), part.open("x+b") as file:
            if path.exists():
                shutil.copymode(path, part)
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only here

    @contextmanager
    def reserve(self, path: Path) -> Iterator[Path]:
        """A free name for the file or folder that will become `path`, for a library to write."""
        part = self.parts[path] = _hidden_name(path, path.suffix.lower())
        with blamed_on(path):
            yield part
            if path.exists():
                shutil.copymode(path, part)


def _hidden_name(path: Path, suffix: str = "") -> Path:
    return folder_of(path) / f".gpuseg-{secrets.token_hex(8)}.part{suffix}"


def _replace(path: Path, part: Path) -> None:
    """A folder cannot be moved over another, so the old one takes a hidden name first."""
    old = path.rename(_hidden_name(path)) if part.is_dir() and path.exists() else None
    part.replace(path)
    if old:
        _remove(old)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@contextmanager
def staged(paths: Sequence[Path], inputs: Inputs, overwrite: bool) -> Iterator[StagedFiles]:
    """Check `paths`, and move what the block creates into place if it ends without an error."""
    check_destinations(paths, inputs, overwrite)
    staged_files = StagedFiles()
    with unwinding_on_termination():
        try:
            yield staged_files
            check_destinations(list(staged_files.parts), inputs, overwrite)  # hours may have passed
            with _signals_caught([signal.SIGINT, *ENDING_SIGNALS], lambda: None):
                for stale in [old for path in staged_files.parts for old in sidecars(path, inputs)]:
                    stale.unlink(missing_ok=True)
                for path, part in staged_files.parts.items():
                    _replace(Path(os.path.realpath(path)), part)
        finally:
            for part in staged_files.parts.values():
                _remove(part)


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Name the destination in a system error that names no file, such as a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename is not None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Let a signal that would end the process on the spot run `finally` blocks first."""

    def unwind() -> None:
        raise SystemExit(1)

    fatal = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    with _signals_caught(fatal, unwind):
        yield


@contextmanager
def _signals_caught(numbers: Sequence[int], action: Callable[[], None]) -> Iterator[None]:
    """Run `action` when a signal comes, and hand it to its usual handler after the block."""
    caught: list[int] = []

    def handler(number: int, frame: object) -> None:
        caught.append(number)
        action()

    if threading.current_thread() is not threading.main_thread():
        numbers = []  # Python lets only the main thread handle signals
    usual = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) is not None}
    try:
        yield
    finally:
        for number, previous in usual.items():
            signal.signal(number, previous)
        if caught:
            signal.raise_signal(caught[0])
