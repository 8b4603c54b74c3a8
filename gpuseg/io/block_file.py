"""Blocks of bytes in a temporary file."""

import os
import tempfile
import threading
from pathlib import Path


class BlockFile:
    """It has no name, so nothing is left behind however the process ends."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self._lock = threading.Lock()

    def append(self, data: bytes) -> int:
        """Add a block, and return its offset."""
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()  # so that a forked process has nothing of it to write again
        return offset

    def fetch(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def close(self) -> None:
        """Give the disk space back. Buffered bytes are dropped, as they may not fit."""
        self._file.raw.close()
