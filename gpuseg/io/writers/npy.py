"""NumPy's `.npy`, whose header has no place for tags."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from gpuseg.base.stacks import Axis, sizes
from gpuseg.io.tile_store import TileStore


def write(
    file: BinaryIO, planes: Sequence[TileStore], axes: Sequence[Axis], fingerprint: str | None
) -> None:
    """Write by rows. A memory map would end the process, not raise, when the disk is full."""
    shape = (*sizes(axes), *planes[0].shape[:2])
    header = {"descr": planes[0].dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in (rows for plane in planes for rows in plane.rows()):
        file.write(rows.data)
    if fingerprint:  # as a second array, which `numpy.load` of a path does not look for
        np.save(file, np.array(fingerprint))
