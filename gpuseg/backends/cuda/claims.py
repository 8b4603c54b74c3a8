"""Launch kernels/claims.cu. See `gpuseg.backends.numpy.claims`."""

import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims

KERNELS = ("claim",)


def claim(labels: Array, colours: Array, pixels: Array | None, claims: Claims) -> None:
    if tables := _tables(claims):
        sizes = np.int64(labels.size), np.int32(labels.shape[1]), np.int32(len(colours))
        launch_over(labels.size, "claims", "claim", labels, colours, pixels, *sizes, *tables)


@packed_once
def _tables(claims: Claims) -> tuple[object, ...]:
    """The kernel's last arguments, or none if no class may claim."""
    if not claims.allowed.any():
        return ()
    classes = len(claims.allowed)
    # No class claims from itself, so every row has room for its closing -1.
    claimants = -np.sort(np.where(claims.allowed, -np.arange(classes), 1), 1).astype(np.int16)
    return resident(np.stack([claims.low, claims.high], 2)), resident(claimants), np.int32(classes)
