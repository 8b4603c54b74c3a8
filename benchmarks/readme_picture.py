"""Draw the README's picture: a stained section and a mosaic, each beside its classes."""

import numpy as np
from PIL import Image
from skimage import data

import gpuseg
from benchmarks.machine import ROOT
from gpuseg import scenes
from gpuseg.palette import PALETTE

SIDE, GAP = 300, 6

if __name__ == "__main__":
    images = data.immunohistochemistry(), scenes.mosaic((512, 512), 5, 8)[0]
    panels = [panel for image in images for panel in (image, PALETTE[gpuseg.segment(image), :3])]
    sheet = Image.new("RGB", (len(panels) * (SIDE + GAP) - GAP, SIDE), "white")
    for index, panel in enumerate(panels):
        small = Image.fromarray(np.asarray(panel, np.uint8)).resize((SIDE, SIDE))
        sheet.paste(small, (index * (SIDE + GAP), 0))
    sheet.save(ROOT / "docs" / "images" / "demo.jpg", quality=85)
