"""The arguments of the operations that make pixel classes."""

from typing import NamedTuple

from gpuseg.base.arrays import Array

MAX_COLOURS = 4  # mixes of planes that are denoised together
MAX_AXES = MAX_COLOURS + 1  # with clutter; the kernels keep them in registers
TOP_COLOUR = 4095  # so that the sums of a denoising pass fit in 16 bits
MAX_STEP = 8
TOP_PEAK = 1023


class Pass(NamedTuple):
    """One pass of denoising. Distances between colours are sums of absolute differences."""

    step: int  # how many pixels away the eight neighbours are
    noise: int  # two opposite neighbours this close to a pixel are both averaged with it
    contrast: int  # a pixel further than this from both is a thin thing, which they leave alone
    sharpen: bool  # unless it lies between them: then it is a mixed pixel, and joins the closer


class Centres(NamedTuple):
    """Host arrays: colours, and the class of the pixels that are nearest to each."""

    colours: Array  # (n, P) int16 in 0..TOP_COLOUR
    classes: Array  # (n,) uint8
