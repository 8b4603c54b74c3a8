"""The emulator catches planted bugs, and its `cupy` refuses what CuPy would refuse or mishandle."""

import numpy as np
import pytest
from emulator import KernelError
from scipy import ndimage

from gpuseg.backends import BackendError
from gpuseg.base.arrays import on_device

# Each is the body of a kernel with 2 blocks of 64 threads, 128 ints and 256 dynamic shared bytes.
BUGS = {
    "write past the end": ("out[i + 1] = t;", "out-of-bounds"),
    "read before the start": ("if (i == 0) out[0] = out[-1];", "out-of-bounds"),
    "shared index past the end": ("s[t + 1] = t; __syncthreads(); out[i] = s[1];", "out of range"),
    "dynamic shared past the end": ("extern __shared__ int d[]; d[t + 1] = t;", "out-of-bounds"),
    "misaligned vector": ("if (!i) out[0] = ((const int4*)(out + 1))->y;", "misaligned"),
    "missing barrier": ("s[t] = t; __syncthreads(); s[t] = s[63 - t];", "race"),
    "warp barrier between warps": (
        "s[t] = 0; __syncthreads(); s[t] = t; __syncwarp(); out[i] = s[t ^ 32];",
        "race",
    ),
    "shuffle as a barrier": (
        "s[t] = t; const int u = __shfl_xor_sync(FULL_WARP, t, 1); out[i] = s[u];",
        "race",
    ),
    "blocks write one place": ("out[t] = i;", "race"),
    "sum without an atomic": ("out[0] += t;", "race"),
    "read beside an atomic": ("atomicAdd(out, 1); if (i == 5) out[1] = out[0];", "race"),
    "unwritten shared memory": ("if (t) s[t] = t; __syncthreads(); out[i] = s[0];", "unwritten"),
    "another block's shared memory": (
        "if (!blockIdx.x) s[t] = t; __syncthreads(); out[i] = s[t];",
        "unwritten",
    ),
    "uncleared shared counter": ("atomicAdd(s, 1);", "unwritten"),
    "return before a barrier": ("if (t > 40) return; __syncthreads();", "deadlock"),
    "shuffle in a branch": ("if (t % 2) out[i] = __shfl_sync(FULL_WARP, t, 1);", "deadlock"),
    "two barriers": ("if (t % 2) __syncthreads();\nelse __syncthreads();", "different barriers"),
}


def kernel(body):
    return f"""__global__ void kernel(int* out) {{
        __shared__ int s[64];
        const int t = threadIdx.x, i = 64 * blockIdx.x + t;
        {body}
    }}"""


@pytest.fixture
def run_body(cuda, gpu, run_source):
    def run(body):
        out = cuda.xp.zeros(128, np.int32)
        run_source(kernel(body), (2,), (64,), out, shared=256)
        return out.get()

    return run


@pytest.mark.parametrize(("body", "message"), BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught_in_any_thread_order(run_body, gpu, body, message):
    for gpu.seed in range(4):
        with pytest.raises(KernelError, match=message):
            run_body(body)
    exchanged = run_body("s[t] = i; __syncwarp(); out[i] = s[t ^ 1];")  # nothing is left over
    np.testing.assert_array_equal(exchanged, np.arange(128) ^ 1)


def test_a_fault_names_its_thread_and_line(run_body):
    with pytest.raises(KernelError, match=r"block \(1, 0, 0\), thread 63, at kernel.cu:5"):
        run_body(BUGS["write past the end"][0])


@pytest.mark.unchecked
def test_unchecked_kernels_still_run_in_shuffled_order(run_body, gpu):
    winners = set()
    for gpu.seed in range(4):
        winners.add(int(run_body("out[0] = i;")[0]))
    assert len(winners) > 1
    counted = run_body(
        "s[t] = 0; __syncthreads(); atomicAdd(s, 1); __syncthreads(); out[i] = s[0];"
    )
    assert (counted == 64).all()


@pytest.mark.parametrize("body", ["atomicAdd((float*)out, 1.0f);", "out[i] = expf(t);"])
def test_what_is_not_reproducible_does_not_compile(run_body, body):
    with pytest.raises(BackendError, match="does not compile"):
        run_body(body)


def test_arguments_must_have_the_parameters_types(cuda, gpu, run_source):
    code, out = "__global__ void kernel(int* out, int n) {}", cuda.xp.zeros(1, np.int32)
    for args, message in [
        ((out, np.int64(1)), "must be i4, not i8"),
        ((out, np.float32(1)), "must be i4, not f4"),
        ((out, None), "must be i4, not None"),
        ((out.astype(np.int16), np.int32(1)), r"must be i4\*, not i2\*"),
        ((out,), "takes 2 arguments"),
    ]:
        with pytest.raises(KernelError, match=message):
            run_source(code, (1,), (1,), *args)


def test_host_and_device_arrays_do_not_mix(cuda, gpu):
    device, host = cuda.xp.arange(4), np.arange(4)
    assert on_device(device) and on_device(device.sum()) and on_device(np.int32(2) * device)
    for mistake in (
        lambda: device + host,
        lambda: host + device,
        lambda: np.asarray(device),
        lambda: cuda.xp.maximum(device, host),
        lambda: host[device],
    ):
        with pytest.raises((TypeError, IndexError)):
            mistake()


def test_only_what_cupy_has_is_there(cuda, gpu):
    from emulator import names

    if names.exists("cupy", "busday_count"):
        pytest.skip("CuPy is not installed")
    assert not hasattr(cuda.xp, "busday_count")
    with pytest.raises(TypeError, match="where"):
        cuda.xp.sum(cuda.xp.ones(3), where=True)


def test_waits_for_the_device_are_counted(cuda, gpu):
    values = cuda.xp.arange(9)
    total = (values * 2).sum()
    assert gpu.syncs == 0
    int(total), values.get(), values[values > 3], cuda.xp.flatnonzero(values), total.item()
    assert gpu.syncs == 5


def test_memory_runs_out_and_comes_back(cuda, gpu):
    gpu.memory = gpu.used + 1000
    view = cuda.xp.empty(600, np.uint8)[:10]
    with pytest.raises(MemoryError):
        cuda.xp.zeros(600, np.uint8)
    del view
    assert cuda.xp.zeros(600, np.uint8).size == 600


def test_reusing_a_buffer_under_a_queued_copy_is_caught(cuda, gpu):
    host, stream = np.zeros(4), cuda.xp.cuda.Stream()
    cuda.xp.empty(4).set(host, stream)
    host[0] = 1
    with pytest.raises(KernelError, match="still queued"):
        stream.synchronize()


def test_cupyx_follows_scipy(cuda, gpu):
    from cupyx.scipy.ndimage import uniform_filter

    image = np.random.default_rng(0).random((9, 9))
    smooth = uniform_filter(cuda.upload(image), 3)
    np.testing.assert_array_equal(smooth.get(), ndimage.uniform_filter(image, 3))
