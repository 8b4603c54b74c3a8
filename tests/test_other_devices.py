"""Other libraries' tensors, arrays on another GPU, and images that are uploaded ahead."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuseg
from gpuseg import scenes
from gpuseg.base.arrays import adopted, all_to_host
from gpuseg.io.inputs import as_source
from gpuseg.pipeline import tiles
from gpuseg.pipeline.prefetch import prefetched
from gpuseg.pipeline.remote import DeviceChoice

pytestmark = pytest.mark.unchecked
IMAGE = scenes.mosaic((72, 100), 2)[0]
MASK = scenes.regions(IMAGE.shape[:2], 4, 4) != 1


class Tensor:
    """As Torch's: it has a dtype of its own, and only DLPack gives its values."""

    dtype = "its own"

    def __init__(self, array, error=None):
        self.array, self.shape, self.error = array, array.shape, error

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.error:
            raise self.error
        return self.array.__dlpack__(**options)


@pytest.fixture(scope="module")
def model():
    return gpuseg.fit(IMAGE, 2, scale=8, backend="numpy")


def test_tensors_become_arrays_over_the_same_memory(backend):
    array = backend.upload(IMAGE.copy())
    found = adopted(Tensor(array))
    array[0] = 7
    assert type(found) is type(array)
    assert_array_equal(backend.download(found), backend.download(array))
    for other in (array, "scene.tif", [[1]], None):
        assert adopted(other) is other


def test_a_tensor_that_will_not_be_shared_says_why(backend):
    tensor = Tensor(backend.upload(IMAGE), BufferError("use tensor.detach()"))
    with pytest.raises(ValueError, match=r"the Tensor cannot be read: use tensor\.detach"):
        adopted(tensor)


@pytest.mark.parametrize("wrap", [Tensor, lambda array: array])
def test_an_image_on_another_gpu_is_labelled_on_the_current_one(cuda, gpu, model, wrap):
    with cuda.xp.cuda.Device(1):
        image, mask = cuda.xp.asarray(IMAGE), cuda.xp.asarray(MASK.astype(int))
    with pytest.raises(ValueError, match="different from the current device"):
        image + 1
    assert_array_equal(all_to_host([image[:2, :3], image[5:, 1:]])[1], IMAGE[5:, 1:])
    labels = model.predict(adopted(wrap(image)), mask=adopted(wrap(mask)), tile=64, backend="cuda")
    assert labels.device.id == 0
    assert_array_equal(labels.get(), model.predict(IMAGE, mask=MASK, backend="numpy"))


def test_dask_tasks_use_the_gpu_that_was_current_when_they_were_made(cuda, gpu, model, monkeypatch):
    da = pytest.importorskip("dask.array")
    seen, label = set(), tiles.Labeller.label

    def spy(self, source, window, backend):
        seen.add((backend.device, backend.xp.cuda.runtime.getDevice()))
        return label(self, source, window, backend)

    expected = model.predict(IMAGE, backend="numpy")
    monkeypatch.setattr(tiles.Labeller, "label", spy)
    with cuda.xp.cuda.Device(1):
        lazy = model.predict(da.from_array(IMAGE, 50), tile=64, backend="cuda")
    assert_array_equal(lazy.compute(scheduler="threads"), expected)
    assert seen == {(1, 1)}


def test_a_worker_in_another_process_keeps_to_its_own_gpu(cuda, gpu, monkeypatch):
    with cuda.xp.cuda.Device(1):
        placement = pickle.loads(pickle.dumps(DeviceChoice.here("cuda")))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(placement.backend).result().device == 1
    monkeypatch.setattr("os.getpid", lambda: -1)
    assert placement.backend().device == 0


@pytest.mark.parametrize("mask", [None, MASK])
@pytest.mark.parametrize("room", [True, False])
def test_a_prefetched_image_gives_the_same_host_labels(cuda, model, monkeypatch, mask, room):
    def no_room(array):
        raise MemoryError

    monkeypatch.setattr(cuda, "least_tile", 32)
    source, upload = as_source(IMAGE.transpose(2, 0, 1), mask, 0), cuda.upload
    monkeypatch.setattr(cuda, "upload", upload if room else no_room)
    with prefetched(source, cuda) as ready:
        values = ready.read(tiles.Window(0, 0, 2, 2)).values
        monkeypatch.setattr(cuda, "upload", upload)
        labels = tiles.label_image(model.labeller, ready, 64, cuda)
    assert isinstance(values, np.ndarray) != room and isinstance(labels, np.ndarray)
    assert_array_equal(labels, model.predict(IMAGE, mask=mask, backend="numpy"))


def test_only_a_large_image_in_memory_that_leaves_room_is_prefetched(cuda, gpu, monkeypatch):
    def taken(image, backend=cuda):
        with prefetched(source := as_source(image), backend) as ready:
            return ready is not source

    assert not taken(IMAGE)
    monkeypatch.setattr(cuda, "least_tile", 32)
    assert taken(IMAGE)
    assert not taken(np.ma.masked_equal(IMAGE, 0)) and not taken(cuda.upload(IMAGE))
    assert not taken(np.zeros((500, 500)), gpuseg.backends.get("numpy"))
    gpu.memory = gpu.used + 2 * IMAGE.nbytes
    assert not taken(IMAGE)


def test_the_crf_splits_a_tile_that_runs_out_of_memory(backend, monkeypatch):
    image, refused = np.tile(IMAGE, (2, 3, 1)), []
    expected = gpuseg.segment(image, method="crf", scale=16, backend="numpy")
    describe = backend.blocks.describe

    def short_of_memory(cells, grid, *others):
        if cells.side == 2 and cells.squares is not None and cells.sums.shape[2] > 70:  # in a tile
            refused.append(cells.sums.shape)
            raise MemoryError
        return describe(cells, grid, *others)

    monkeypatch.setattr(backend.blocks, "describe", short_of_memory)
    assert_array_equal(
        gpuseg.segment(image, method="crf", scale=16, backend=backend.name), expected
    )
    assert len(refused) > 1
