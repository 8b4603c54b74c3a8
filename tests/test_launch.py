"""The launch helper's guards, and that the intrinsics mean the same emulated and on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpuseg.backends import BackendError
from gpuseg.backends.cuda import launch

FILL = "__global__ void kernel(int* out, int value) { if (out) out[threadIdx.x] = value; }"


@pytest.mark.parametrize(
    ("grid", "block"),
    [((0,), (4,)), ((), (4,)), ((1, 65536), (4,)), ((2**31,), (4,)), ((1,), (64, 32))],
)
def test_empty_and_oversized_launches_are_refused(run_source, grid, block):
    with pytest.raises(ValueError, match=r"grid|block"):
        run_source(FILL, grid, block, None, np.int32(1))


@pytest.mark.parametrize("value", [1, 1.0, True, np.ones(1, np.int32)])
def test_python_numbers_and_host_arrays_are_refused(run_source, value):
    with pytest.raises(TypeError, match="argument 1 must be"):
        run_source(FILL, (1,), (4,), None, value)


def test_a_strided_array_has_to_be_declared(cuda, run_source):
    out = cuda.xp.zeros(8, np.int32)
    with pytest.raises(ValueError, match="argument 0 is not C-contiguous"):
        run_source(FILL, (1,), (1,), out[2::2], np.int32(7))
    run_source(FILL, (1,), (1,), launch.Strided(out[2::2]), np.int32(7))
    assert out.tolist() == [0, 0, 7, 0, 0, 0, 0, 0]


def test_an_array_on_another_gpu_is_refused(cuda, gpu, run_source):
    with cuda.xp.cuda.Device(1):
        out = cuda.xp.zeros(4, np.int32)
    with pytest.raises(ValueError, match="on GPU 1, not on GPU 0"):
        run_source(FILL, (1,), (4,), out, np.int32(1))


def test_a_compiler_error_is_a_backend_error(run_source):
    with pytest.raises(BackendError, match=r"(?s)does not compile.*undeclared"):
        run_source("__global__ void kernel() { undeclared(); }", (1,), (1,))


def test_options_change_with_the_headers(run_source, tmp_path):
    before = launch.options()
    (tmp_path / "common.cuh").write_text("// edited")
    assert launch.options() != before


def test_threads_share_one_compilation_of_the_instance_they_need(cuda, monkeypatch):
    compiled, real = [], launch._compile
    monkeypatch.setattr(launch, "_compiled", {})
    monkeypatch.setattr(launch, "_compile", lambda *key: compiled.append(key) or real(*key))

    def work(value):
        with cuda.lane():
            values, one = cuda.upload(np.full((40, 40, 1), value, np.uint8)), np.ones(1, np.float32)
            return cuda.download(cuda.quantise.quantise(values, None, -one, one, (40, 40))[0])

    with ThreadPoolExecutor(4) as pool:
        for value, levels in enumerate(pool.map(work, range(16))):
            assert (levels == value + 1).all()
    assert compiled == [("quantise", "quantise_packed<u8, 1>")]


def test_structs_constants_and_large_dynamic_shared_memory(cuda, run_source):
    code = """
    struct Line { int slope; short offset; };
    __constant__ int signs[2] = {1, -1};
    template <int N> __global__ void reverse(Line line, int* out) {
        extern __shared__ __align__(16) int values[];
        for (int i = threadIdx.x; i < N; i += blockDim.x) values[i] = line.slope * i + line.offset;
        __syncthreads();
        for (int i = threadIdx.x; i < N; i += blockDim.x) out[i] = signs[i % 2] * values[N - 1 - i];
    }"""
    line = np.array((3, 5), np.dtype([("slope", "i4"), ("offset", "i2")], align=True))[()]
    out = cuda.xp.empty(15000, np.int32)
    run_source(code, (1,), (96,), line, out, kernel="reverse<15000>", shared=out.nbytes)
    expected = (3 * np.arange(15000) + 5)[::-1] * np.tile([1, -1], 7500)
    np.testing.assert_array_equal(out.get(), expected)


def evaluate(cuda, run_source, expressions, threads):
    """The value (threads,) of each C++ expression of the thread index t."""
    lines = "\n".join(f"out[{i} * {threads} + t] = {each};" for i, each in enumerate(expressions))
    code = f"__global__ void kernel(i64* out) {{ const int t = threadIdx.x;\n{lines} }}"
    out = cuda.xp.empty((len(expressions), threads), np.int64)
    run_source(code, (1,), (threads,), out)
    return dict(zip(expressions, out.tolist(), strict=True))


def test_arithmetic_intrinsics(cuda, run_source):
    expected = {
        "__byte_perm(0x33221100, 0x77665544, 0x0527)": 0x00552277,
        "__funnelshift_r(0x33221100, 0x77665544, 40)": 0x44332211,
        "__funnelshift_l(0x33221100, 0x77665544, 8)": 0x66554433,
        "__dp4a(0x01ff0203, 0x01020304, 100)": 100 + 1 - 2 + 6 + 12,
        "__dp4a(0x01ff0203u, 0x01020304u, 100u)": 100 + 1 + 510 + 6 + 12,
        "__dp2a_lo(0x0100ffff, 0x050403fe, 0)": 2 + 768,
        "__dp2a_hi(0x0100ffff, 0x050403fe, 0)": -4 + 1280,
        "__sad(-3, 4, 1u) + 100 * __usad(3u, 9u, 0u)": 608,
        "__vadd2(0x0001ffff, 0x00010001)": 0x00020000,
        "__vsub2(0x00050000, 0x00010001)": 0x0004FFFF,
        "__vabs2(0xfffe0003)": 0x00020003,
        "__vabsdiffs2(0xfffe0003, 0x00030001)": 0x00050002,
        "__vmaxs2(0xfffe0003, 0x00030001)": 0x00030003,
        "__vaddss2(0x7fff8000, 0x0001ffff)": 0x7FFF8000,
        "__vsubus4(0x01020304, 0x02020202)": 0x00000102,
        "__vcmpeq4(0x01020304, 0x01000300)": 0xFF00FF00,
        "__vsadu4(0x01020304, 0xff000000)": 263,
        "__umulhi(0x80000000u, 6u)": 3,
        "__clz(t) + 100 * __ffs(8) + 1000 * __popc(0xf0)": 4432,
        "min(-1, 2u) + max(-1ll, -5ll) + abs(-7)": 8,
        "__float2int_rn(2.5f) + 10 * __float2int_rd(-0.5f)": -8,
        "__float2int_rz(3e9f)": 2**31 - 1,
        "__float2uint_rn(-4.0f)": 0,
        "__fmaf_rn(4097.0f, 4097.0f, -16785408.0f)": 1,
        "(4097.0f + t) * 4097.0f - 16785408.0f": 0,  # not fused
        "__float_as_int(__fmul_rn(1e-30f + t, 1e-10f))": 0,  # flushed
        "__fsqrt_rn(49.0f)": 7,
    }
    found = evaluate(cuda, run_source, expected, 1)
    assert {expression: values[0] for expression, values in found.items()} == expected


def test_warp_and_block_intrinsics(cuda, run_source):
    t = np.arange(64)
    expected = {
        "warp_sum(t)": np.repeat([496, 1520], 32),
        "warp_sum(i64(t) << 32)": np.repeat([496, 1520], 32) << 32,
        "__shfl_sync(FULL_WARP, t, 3, 8)": t // 8 * 8 + 3,
        "__shfl_up_sync(FULL_WARP, t, 2)": np.where(t % 32 < 2, t, t - 2),
        "__shfl_down_sync(FULL_WARP, t, 1, 16)": np.where(t % 16 == 15, t, t + 1),
        "__shfl_xor_sync(FULL_WARP, float(t), 5)": t ^ 5,
        "__ballot_sync(FULL_WARP, t % 4 == 0)": np.full(64, 0x11111111),
        "t % 2 ? __ballot_sync(0xaaaaaaaa, t % 32 < 4) : 0": t % 2 * 0b1010,
        "__any_sync(FULL_WARP, t == 40) + 2 * __all_sync(FULL_WARP, t < 40)": np.repeat([2, 1], 32),
        "__match_any_sync(FULL_WARP, t / 16)": np.where(t % 32 < 16, 0xFFFF, 0xFFFF0000),
        "__syncthreads_count(t % 3 == 0)": np.full(64, 22),
        "bool(__syncthreads_or(t == 9))": np.ones(64),
        "bool(__syncthreads_and(t != 9))": np.zeros(64),
    }
    found = evaluate(cuda, run_source, expected, 64)
    assert found == {expression: values.tolist() for expression, values in expected.items()}


def test_atomics(cuda, run_source):
    code = """__global__ void kernel(int* out) {
        const int t = blockIdx.x * blockDim.x + threadIdx.x;
        atomicAdd(out, t), atomicMin(out + 1, -t), atomicOr(out + 2, 1 << t % 5);
        if (atomicCAS(out + 3, 0, 9) == 0) atomicAdd(out + 4, 1);
    }"""
    out = cuda.xp.zeros(5, np.int32)
    run_source(code, (4,), (25,), out)
    assert out.tolist() == [4950, -99, 31, 9, 1]
