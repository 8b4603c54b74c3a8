"""Small images and label maps, for the tests of the writers and the command line."""

import csv
import json
import warnings
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from scipy.ndimage import uniform_filter

from gpuseg.base.streams import LabelStream
from gpuseg.base.windows import cover

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}


def blobs(shape, size=25, values=(0, 1, 2, 3), seed=0):
    """Winding regions about `size` pixels across."""
    noise = np.random.default_rng(seed).random((len(values), *shape), np.float32)
    return np.array(values, np.uint8)[uniform_filter(noise, (1, size, size)).argmax(0)]


def streamed(labels, tall, wide=None):
    def tiles():
        return ((window, labels[window.slices]) for window in cover(labels.shape, tall, wide))

    return LabelStream(labels.shape, int(labels.max()), tiles)


def never_started(shape):
    def tiles():
        raise AssertionError("labelling began")

    return LabelStream(shape, 2, tiles)


@contextmanager
def dataset(path, *args, **options):
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(path, *args, **options) as opened,
    ):
        yield opened


def save_scene(path, values, names=(), **profile):
    bands = np.moveaxis(np.atleast_3d(values), 2, 0)
    size = {"count": len(bands), "height": values.shape[0], "width": values.shape[1]}
    with dataset(path, "w", driver="GTiff", dtype=values.dtype, **size, **profile) as scene:
        scene.write(bands)
        for band, name in enumerate(names, 1):
            scene.set_band_description(band, name)
    return path


def read_labels(path):
    if path.suffix == ".npy":
        return np.load(path)
    with dataset(path) as opened:
        return opened.read(1)


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_features(path):
    return json.loads(path.read_text())["features"]


def contents(folder):
    """Every file under a folder, hidden ones too, with its bytes."""
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
