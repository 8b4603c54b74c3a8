"""The colour of each label, the same in every file and picture."""

from colorsys import hsv_to_rgb

import numpy as np

# Far apart in hue and in lightness, for the class counts that most images have.
FIRST = (
    (240, 160, 20),
    (30, 120, 220),
    (20, 165, 100),
    (220, 50, 60),
    (150, 90, 210),
    (240, 230, 70),
    (90, 215, 230),
    (245, 140, 200),
    (135, 80, 40),
    (165, 220, 110),
    (30, 55, 130),
    (190, 190, 190),
)
GOLDEN = (5**0.5 - 1) / 2  # steps of this much keep any number of hues spread out


def _further(index: int) -> list[int]:
    rgb = hsv_to_rgb(index * GOLDEN % 1, (0.9, 0.5)[index % 2], (0.55, 0.95, 0.75)[index % 3])
    return [round(255 * part) for part in rgb]


PALETTE = np.array([(0, 0, 0), *FIRST, *map(_further, range(255 - len(FIRST)))], np.uint8)
"""RGB for the labels 0..255."""
