"""NumPy's `.npy`, whose header has no place for tags."""

from typing import BinaryIO

import numpy as np

from gpuseg.io.tile_store import TileStore


def write(file: BinaryIO, raster: TileStore, fingerprint: str | None) -> None:
    """Write by rows. A memory map would end the process, not raise, when the disk is full."""
    header = {"descr": raster.dtype.str, "fortran_order": False, "shape": raster.shape[:2]}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in raster.rows():
        file.write(rows.data)
    if fingerprint:  # as a second array, which `numpy.load` of a path does not look for
        np.save(file, np.array(fingerprint))
