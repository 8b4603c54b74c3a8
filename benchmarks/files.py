"""What files cost beside arrays: `python -m benchmarks.files [--large]`.

Each time is the better of two runs in this process. `--large` gives the peak memory of a whole
Sentinel-2 product and a CT stack, and needs 3 GB in the temporary folder.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import PIL.Image
import psutil
import rasterio
import skimage.data
import tifffile

import gpuseg
from gpuseg.cli import main, segment

PICTURE = skimage.data.immunohistochemistry()


def mirrored(side: int, shift: int = 0) -> np.ndarray:
    picture = np.roll(PICTURE, shift, 0)
    return np.pad(picture, [(0, side - len(picture))] * 2 + [(0, 0)], "symmetric")


def save(name: str, values: np.ndarray, metres: int = 10, **options: Any) -> str:
    bands = np.atleast_3d(values).transpose(2, 0, 1)
    profile = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    profile |= {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, 4e5, 0, -metres, 5e6)}
    with rasterio.open(name, "w", dtype=bands.dtype, tiled=True, **profile, **options) as file:
        file.write(bands)
    return name


def command(text: str) -> Callable[[], object]:
    return partial(main, f"segment {text} --overwrite -q".split())


def seconds(work: Callable[[], object]) -> np.ndarray:
    """Wall and CPU time, the latter with that of worker processes."""
    runs = []
    for _ in range(2):
        start = np.array([time.perf_counter(), sum(os.times()[:4])])
        work()
        runs.append([time.perf_counter(), sum(os.times()[:4])] - start)
    return np.min(runs, 0)


def show(case: str, reference: np.ndarray, work: Callable[[], object]) -> None:
    wall, cpu = reference / seconds(work)
    print(f"{case:62}{wall:6.2f} by the clock{cpu:6.2f} by CPU time", flush=True)


def rates() -> None:
    image = mirrored(8192)
    files = save("plain.tif", image), save("deflate.tif", image, compress="deflate")
    for scale in (1, 8):
        in_memory = seconds(partial(gpuseg.segment, image, scale=scale))
        for name in files:
            run = command(f"{name} -o out.tif --scale {scale}")
            show(f"{name} to GeoTIFF at scale {scale}, against memory", in_memory, run)
    bands = np.dstack([mirrored(4096, 99 * n) for n in range(2)]) * np.uint16(40)
    names = [save(f"B{n}.tif", bands[..., n], compress="deflate") for n in range(6)]
    one = seconds(command(f"{save('six.tif', bands, compress='deflate')} -o out.tif"))
    show("six band files, against one TIFF", one, command(f"{' '.join(names)} --stack -o out.tif"))
    Path("small").mkdir()
    for n in range(200):
        PIL.Image.fromarray(mirrored(512, 2 * n)).save(f"small/{n:03}.png", compress_level=1)
    gpuseg.fit(PICTURE).save("model")
    for case, options in (("a fit each", ""), ("one model", "--model model")):
        run = command(f"small -o labels {options}")
        with mock.patch.object(segment, "SMALL_BYTES", 0):
            in_turn = seconds(run)
        show(f"200 PNGs of 512 x 512 with {case}, against one by one", in_turn, run)


def memory() -> None:
    names = []
    for n, metres in enumerate([10] * 4 + [20] * 6):
        band = mirrored(109_800 // metres, 99 * (n // 3))[..., n % 3] * np.uint16(40)
        blocks = {"blockxsize": 1024, "blockysize": 1024, "compress": "deflate", "zlevel": 1}
        names.append(save(f"P_B{n}.tif", band, metres, **blocks))
    planes = (mirrored(2048, n)[..., 0] for n in range(512))
    stack = {"shape": (512, 2048, 2048), "dtype": "uint8", "metadata": {"axes": "ZYX"}}
    tifffile.imwrite("ct.tif", planes, imagej=True, **stack)
    for case, inputs in (("10980 x 10980 x 10", [*names, "--stack"]), ("512 planes", ["ct.tif"])):
        words = ["-m", "gpuseg", "segment", *inputs, "-o", "large.tif", "--overwrite"]
        with subprocess.Popen([sys.executable, *words]) as child:
            peak, process = 0, psutil.Process(child.pid)
            while child.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
        print(f"{case}: a peak of {peak / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        memory() if large else rates()
