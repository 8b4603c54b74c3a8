import socket

import numpy as np
import pytest
import tifffile

import gpuseg
from gpuseg.base.windows import Window
from gpuseg.pipeline import cluster

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def image():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:300, :421]
    kinds = (y // 110 + x // 150) % 3
    means, spreads = (
        np.array([[60, 90, 60], [130, 130, 130], [190, 150, 200]]),
        np.array([4, 25, 9]),
    )
    noise = rng.normal(size=(300, 421, 3)) * spreads[kinds][..., None]
    return (means[kinds] + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model(image):
    return gpuseg.fit(image, 3)


@pytest.fixture(scope="module")
def labels(image, model):
    return model.predict(image)


@pytest.fixture(scope="module")
def hole(image):
    keep = np.ones(image.shape[:2], bool)
    keep[100:180, 120:300] = False
    return keep


@pytest.mark.parametrize(
    ("chunks", "tile"),
    [(-1, None), ((37, 53, 2), 200), (((1, 0, 299), (400, 21), 1), 128), ((150, -1, 3), 333)],
)
def test_any_chunking_gives_the_same_labels(image, labels, chunks, tile):
    lazy = gpuseg.segment(da.from_array(image, chunks), 3, tile=tile)
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (labels.shape, np.uint8)
    np.testing.assert_array_equal(lazy.compute(), labels)


@pytest.mark.parametrize("axis", [0, 1])
def test_channels_on_another_axis(image, model, labels, axis):
    moved = da.moveaxis(da.from_array(image, (90, 200, 2)), 2, axis)
    np.testing.assert_array_equal(model.predict(moved, channel_axis=axis, tile=256), labels)


def test_a_grey_image(image):
    lazy = gpuseg.segment(da.from_array(image[..., 0], 99), 3, tile=256)
    np.testing.assert_array_equal(lazy, gpuseg.segment(image[..., 0], 3))


def test_every_kind_of_mask(image, model, hole):
    expected, lazy = model.predict(image, mask=hole), da.from_array(image, (128, 100, 1))
    hidden = np.zeros(image.shape, bool)
    hidden[..., 1] = ~hole
    for found in (
        model.predict(lazy, mask=hole, tile=256),
        model.predict(lazy, mask=da.from_array(hole, 70), tile=256),
        model.predict(image, mask=da.from_array(hole, 70), tile=256),
        model.predict(da.ma.masked_array(lazy, hidden), tile=256),
    ):
        np.testing.assert_array_equal(found, expected)


def test_predict_is_lazy_and_patches_share_their_chunks(image, model):
    from gpuseg.base.dask_source import DaskSource

    computed = []

    def count(block):
        computed.append(block.shape)
        return block

    lazy = da.from_array(image, (150, 421, 3)).map_blocks(count, meta=image[:0])
    model.predict(lazy)
    assert not computed
    windows = [Window(top, 5, top + 40, 45) for top in range(0, 260, 20)]
    for window, patch in zip(windows, DaskSource(lazy).read_many(windows), strict=True):
        np.testing.assert_array_equal(patch.values, image[window.slices])
    assert len(computed) == 2


def test_unknown_chunk_sizes(image):
    lazy = da.from_array(image[..., 0], 100)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpuseg.segment(lazy[lazy[:, 0] > 0])


def test_the_last_window_of_over_two_billion_pixels(image, model):
    from gpuseg.base.sources import ArraySource

    class Repeated(ArraySource):
        def read(self, window):
            return self.arrange(repeat(*window.slices))

    def repeat(rows, columns):
        down, across = np.arange(rows.start, rows.stop), np.arange(columns.start, columns.stop)
        return image[down % 300][:, across % 421]

    def block(block_info):
        return repeat(*(slice(*span) for span in block_info[None]["array-location"][:2]))

    shape, last = (47_200, 47_300, 3), Window(47_000, 47_100, 47_200, 47_300)
    chunks = da.core.normalize_chunks((1000, 1000, 3), shape)
    lazy = model.predict(da.map_blocks(block, chunks=chunks, meta=image[:0]), tile=1024)
    source = Repeated(np.broadcast_to(np.uint8(0), shape))
    backend = gpuseg.backends.get()
    expected = backend.download(model.labeller.label(source, last, backend))
    assert lazy.size > 2**31
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(lazy[last.slices].compute(), expected)


def local_cluster(workers, processes):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def workers():
    with local_cluster(2, processes=True) as started:
        yield started


@pytest.fixture
def opened(image, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(64, 64), compression="zlib")
    return gpuseg.open(tmp_path / "a.tif")


def test_a_dask_array_on_a_cluster(workers, image, hole):
    with distributed.Client(workers):
        lazy = gpuseg.segment(da.from_array(image, (128, 128, 2)), 3, mask=hole, tile=256)
        np.testing.assert_array_equal(lazy.compute(), gpuseg.segment(image, 3, mask=hole))


def test_workers_that_cannot_see_the_file(workers, model, opened):
    stream = cluster.stream(model, opened, workers.scheduler_address)
    opened.path.unlink()
    with pytest.raises(OSError, match=r"cannot see .*a\.tif"):
        list(stream)


def test_tiles_come_in_order_and_survive_a_lost_worker(workers, model, labels, opened):
    found, windows = np.zeros_like(labels), []
    for window, part in cluster.stream(model, opened, workers.scheduler_address, tile=128):
        found[window.slices] = part
        windows.append(window)
        assert len(workers.scheduler.tasks) <= 8  # of 12 tiles, with the job and those let go
        if len(windows) == 2:
            workers.workers[0].process.process._process.kill()
    assert windows == sorted(windows)
    np.testing.assert_array_equal(found, labels)


def test_a_scheduler_with_no_workers_and_then_none_at_all(model, opened, monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.1)
    with local_cluster(0, processes=False) as empty:
        with pytest.raises(ConnectionError, match="no workers"):
            list(cluster.stream(model, opened, empty.scheduler_address))
        empty.scale(1)
        monkeypatch.setattr(cluster, "WORKER_SECONDS", 60)
        tiles = iter(cluster.stream(model, opened, empty.scheduler_address, tile=128))
        next(tiles)
    with pytest.raises(ConnectionError, match="was lost"):
        list(tiles)


def test_an_unreachable_scheduler(model, opened, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:  # ours, and never listening
        held.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="no Dask scheduler answers"):
            cluster.stream(model, opened, f"tcp://127.0.0.1:{held.getsockname()[1]}")
