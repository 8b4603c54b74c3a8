"""The limits of complex filters and of their magnitudes."""

from typing import NamedTuple

from gpuseg.base.arrays import Array

MAX_FILTERS = 8  # that the kernel keeps in registers
MAX_SIZE = 34  # of a filter's side, which the kernel's shared memory has room for
FILTER_SUM = 1 << 13  # the most that a filter's weights add up to, signs apart: sums stay exact
MAGNITUDE_SHIFT = 11  # so a magnitude has two bits more than the plane
MAX_MAGNITUDE = (1 << 13) - 1  # four of them add up in int16


class Filtering(NamedTuple):
    """One plane under some filters. The arrays on the backend are C-contiguous."""

    plane: Array  # (h, w) int16 in 0..2047, mirrored beyond its edges
    filters: Array  # on the host, (F, 2, n, n) int16: real and imaginary parts
    stride: int  # 1 or 2. A filter is centred on a block of this side, so n - stride is even
    out: Array  # (F, h / stride, w / stride) int16, or half that each way
