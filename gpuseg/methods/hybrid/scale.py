"""Choose the size of a cell from the image."""

from gpuseg.methods.base import Sampler

SCALES = (2, 4, 8, 16, 32, 64)


def choose(sampler: Sampler, mixing, backend) -> int:
    return 8
