"""Counter-based random numbers: the twin of kernels/random.cuh.

A draw is a hash of where it is used, so it depends neither on the order of work nor on the tiling.
"""

from functools import cache

import numpy as np

from gpuseg.base.arrays import Array

GUMBEL_BITS = 12  # the table's length; it resolves probabilities down to about 1 in 10,000
GUMBEL_ONE = 256  # the table's unit


def random_bits(key: Array | int, counter: Array | int) -> Array:
    """Hash 32-bit keys and counters, broadcast together, to uint32.

    The result is a key again: chain calls for more counters, as in (row, column, label).
    """
    with np.errstate(over="ignore"):
        bits = np.asarray(counter).astype(np.uint32) * np.uint32(0x9E3779B9)
        bits = bits + np.asarray(key).astype(np.uint32)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's finaliser
            bits ^= bits >> shift
            bits *= np.uint32(factor)
    return bits ^ (bits >> 16)


def random_key(seed: int, *counters: int) -> int:
    """The key of one use of the seed, such as (level, sweep), to pass to an operation."""
    key = random_bits(seed, 1)
    for counter in counters:
        key = random_bits(key, counter)
    return int(key)


def random_below(bits: Array, bound: int) -> Array:
    """Turn random bits into int64 values in 0..bound-1, for a bound up to 2**31."""
    return (bits.astype(np.int64) * bound) >> 32


@cache
def gumbel_table() -> Array:
    """Quantiles of the Gumbel distribution, as int32 in units of 1 / GUMBEL_ONE.

    Index it with the top GUMBEL_BITS of a draw. The label with the greatest score + T * draw is
    chosen with probability proportional to exp(score / T), with no exponential to compute.
    """
    shares = (np.arange(1 << GUMBEL_BITS) + 0.5) / (1 << GUMBEL_BITS)
    return np.rint(-np.log(-np.log(shares)) * GUMBEL_ONE).astype(np.int32)
