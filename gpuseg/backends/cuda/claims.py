"""Launch kernels/claims.cu. See `gpuseg.backends.numpy.claims`."""

import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims

KERNELS = ("claim",)


def claim(labels: Array, colours: Array, pixels: Array | None, claims: Claims) -> None:
    if not claims.allowed.any():
        return
    classes = len(claims.allowed)
    # No class claims from itself, so every row has room for its closing -1.
    claimants = -np.sort(np.where(claims.allowed, -np.arange(classes), 1), 1).astype(np.int16)
    boxes = resident(np.stack([claims.low, claims.high], 2))
    sizes = np.int64(labels.size), np.int32(labels.shape[1]), np.int32(len(colours))
    tables = boxes, resident(claimants), np.int32(classes)
    launch_over(labels.size, "claims", "claim", labels, colours, pixels, *sizes, *tables)
