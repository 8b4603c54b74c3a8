"""Transfers, lanes and tile sizes of the CUDA backend."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import gpuseg
from gpuseg import backends, scenes
from gpuseg.backends.cuda import RESIDENT_TILE, STREAMED_TILE, TILE_STEP, transfer
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import on_device
from gpuseg.io.inputs import as_source
from gpuseg.pipeline import tiles

IMAGE = np.random.default_rng(0).integers(1 << 16, size=(400, 420, 3), dtype=np.uint16)
VIEWS = {
    "whole": IMAGE,
    "small": IMAGE[5:9, ::-7].T,
    "window": IMAGE[3:-5, 7:-2],
    "flipped": IMAGE[::-1, ::-1],
    "planar": np.ascontiguousarray(IMAGE.transpose(2, 0, 1)).transpose(1, 2, 0)[1:],
    "one band": IMAGE[:, :, 1, None],
    "flat": IMAGE.ravel(),
    "broadcast": np.broadcast_to(IMAGE[0], IMAGE.shape),
    "big-endian": IMAGE.astype(">u2"),
    "long double": IMAGE.astype(np.longdouble),
    "mask": IMAGE > 999,
    "empty": IMAGE[:0],
}


@pytest.mark.parametrize("chunk", [1 << 10, 1 << 16, transfer.CHUNK])
@pytest.mark.parametrize("array", VIEWS.values(), ids=VIEWS)
def test_round_trip(cuda, monkeypatch, array, chunk):
    monkeypatch.setattr(transfer, "CHUNK", chunk)
    monkeypatch.setattr(cuda, "_pinned", [])
    device = cuda.upload(array)
    assert on_device(device) and device.flags.c_contiguous
    assert cuda.upload(device) is device
    np.testing.assert_array_equal(cuda.download(device), array)
    np.testing.assert_array_equal(cuda.download(device[1:].T), array[1:].T)
    out = np.zeros((*array.shape, 2), device.dtype)
    cuda.download(device, out[..., 1])
    np.testing.assert_array_equal(out, np.stack([np.zeros_like(array), array], -1))


def test_downloads_do_not_share_memory(cuda):
    first = cuda.download(cuda.upload(IMAGE))
    cuda.download(cuda.upload(~IMAGE)), cuda.download(cuda.upload(~IMAGE))
    np.testing.assert_array_equal(first, IMAGE)


def test_threads_get_streams_of_their_own_which_are_reused(cuda):
    together = Barrier(3)

    def work(offset):
        with cuda.lane():
            device = cuda.upload(IMAGE + offset)
            together.wait()
            np.testing.assert_array_equal(cuda.download(device), IMAGE + offset)
            return id(cuda.xp.cuda.get_current_stream())

    def streams():
        with ThreadPoolExecutor(3) as pool:
            return set(pool.map(work, range(3)))

    first = streams()
    assert len(first) == 3 and id(cuda.xp.cuda.get_current_stream()) not in first
    assert streams() == first


def test_the_callers_gpu_is_used_by_its_worker_threads(cuda, gpu):
    elsewhere = cuda.upload(IMAGE)
    with cuda.xp.cuda.Device(1):
        second = backends.get("cuda")

    def work(image):
        with second.lane():
            return second.upload(image).device.id

    with ThreadPoolExecutor(1) as pool:
        assert list(pool.map(work, [IMAGE, elsewhere])) == [1, 1]
    assert backends.get("cuda") is cuda


def test_tiles_follow_the_free_memory(cuda, gpu):
    gpu.memory = 80 << 30
    assert (cuda.tile_side(3, True), cuda.tile_side(3, False)) == (RESIDENT_TILE, STREAMED_TILE)
    assert cuda.tile_side(200, True) < STREAMED_TILE
    gpu.memory = 4 << 30
    assert TILE_STEP < cuda.tile_side(3, False) < cuda.tile_side(3, True) < RESIDENT_TILE
    gpu.memory = gpu.used
    assert cuda.tile_side(3, True) == TILE_STEP


@pytest.mark.unchecked
def test_running_out_of_memory_gives_smaller_tiles_and_the_same_labels(cuda, gpu):
    image, _ = scenes.mosaic((64, 2048), 2, colour=False)
    model = gpuseg.fit(image[:, ::8], 2, method="mrf-em", backend="numpy")
    expected = model.predict(image, backend="numpy")
    device = cuda.upload(image)
    gpu.reset()
    before = gpu.used
    model.predict(device, tile=2048, backend="cuda")
    gpu.memory = before + int(0.9 * (gpu.peak - before))
    labels = model.predict(device, tile=2048, backend="cuda")
    assert gpu.refused
    np.testing.assert_array_equal(labels.get(), expected)


def test_a_small_host_image_is_one_tile(cuda):
    def count(side):
        return len(tiles.plan(as_source(np.broadcast_to(0, (side, side))), None, 8, cuda))

    assert count(1024) == count(2048) == 1 and count(4096) == cuda.workers


def test_a_table_is_packed_again_only_when_its_values_change(cuda):
    table = np.zeros(1000, np.int16)
    first = resident(table)
    assert resident(table.copy()) is first and resident(table.view(np.uint16)) is not first
    table[-1] = 1
    np.testing.assert_array_equal(resident(table).get(), table)
