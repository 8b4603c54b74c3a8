// Magnitudes of complex filters: the kernel of gpuseg/backends/numpy/gabor.py.
//
// A block stages its window of the plane in shared memory. A thread takes ROWS places of one column
// and sums all the filters there at once, so each weight it loads serves ROWS pixels and each pixel
// 2 F weights. The sums are whole numbers of one power of two, so float32 is exact.
//
// A place moves 2 (stride^2 + F) bytes and takes 2 F n^2 FMAs. The default bank has F = 8, n = 12
// and a place for 2.7 pixels: 830 FMAs a pixel, a floor of 0.03 ns at 30 T a second.
#include "common.cuh"

constexpr int WIDE = 32, TALL = 8;  // threads of a block
constexpr int ROWS = 4, MAX_JOBS = 4;
constexpr int MAX_SIZE = 34, MAX_STRIDE = 2;
constexpr float MAX_MAGNITUDE = 8191.0f;

// The place in 0..length-1 that shows at `place` when the edges are mirrors.
__device__ __forceinline__ int mirrored(int place, int length) {
    while (place < 0 || place >= length) place = place < 0 ? -1 - place : 2 * length - 1 - place;
    return place;
}

// Every filter's real and imaginary weight at one place, aligned for the widest loads.
template <int F>
struct alignas(F > 1 ? 16 : 8) Weights {
    float real[F], imaginary[F];
};

// Of one plane under some filters.
struct Sizes {
    int height, width, stride, size, count;
    int halving;  // 1 for the means of 2 x 2 places, else 0
};

struct Jobs {
    Sizes at[MAX_JOBS];
};

// This block's job's. The jobs lie along y.
template <class T>
__device__ __forceinline__ T* own(T* first, T* second, T* third, T* fourth) {
    return blockIdx.y == 0 ? first : blockIdx.y == 1 ? second : blockIdx.y == 2 ? third : fourth;
}

// A job has a plane (height, width), filters (size, size) that are scaled and zero from `count` on,
// and a result (count, height / stride, width / stride), or half that each way.
template <int F>
__global__ void __launch_bounds__(WIDE * TALL)
magnitudes(const Jobs jobs,
           const i16* plane0, const Weights<F>* filters0, i16* result0,
           const i16* plane1, const Weights<F>* filters1, i16* result1,
           const i16* plane2, const Weights<F>* filters2, i16* result2,
           const i16* plane3, const Weights<F>* filters3, i16* result3) {
    const i16* __restrict__ plane = own(plane0, plane1, plane2, plane3);
    const Weights<F>* __restrict__ filters = own(filters0, filters1, filters2, filters3);
    i16* __restrict__ result = own(result0, result1, result2, result3);
    const auto [height, width, stride, size, count, halving] = jobs.at[blockIdx.y];
    __shared__ float window[(TALL * ROWS - 1) * MAX_STRIDE + MAX_SIZE]
                           [(WIDE - 1) * MAX_STRIDE + MAX_SIZE];
    const int rows = height / stride, columns = width / stride, margin = (size - stride) / 2;
    const int across = (columns + WIDE - 1) / WIDE;
    const int top = blockIdx.x / across * (TALL * ROWS), left = blockIdx.x % across * WIDE;
    if (top >= rows) return;  // the grid is that of the largest job

    for (int y = threadIdx.y; y < (TALL * ROWS - 1) * stride + size; y += TALL) {
        const i16* line = plane + (i64)mirrored(top * stride - margin + y, height) * width;
        for (int x = threadIdx.x; x < (WIDE - 1) * stride + size; x += WIDE)
            window[y][x] = line[mirrored(left * stride - margin + x, width)];
    }
    __syncthreads();  // the window is whole
    const int row = top + threadIdx.y * ROWS, column = left + threadIdx.x;
    if (row >= rows) return;  // a whole warp

    float real[ROWS][F] = {}, imaginary[ROWS][F] = {};
    for (int y = 0; y < size; ++y)
        for (int x = 0; x < size; ++x) {
            const Weights<F> weights = *filters++;
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const float pixel =
                    window[(threadIdx.y * ROWS + r) * stride + y][threadIdx.x * stride + x];
#pragma unroll
                for (int f = 0; f < F; ++f) {
                    real[r][f] = fmaf(weights.real[f], pixel, real[r][f]);
                    imaginary[r][f] = fmaf(weights.imaginary[f], pixel, imaginary[r][f]);
                }
            }
        }

    const bool writes = column < columns && !(column & halving);
#pragma unroll
    for (int f = 0; f < F; ++f) {
        if (f >= count) break;
        int above = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const float power = __fadd_rn(__fmul_rn(real[r][f], real[r][f]),
                                          __fmul_rn(imaginary[r][f], imaginary[r][f]));
            int value = (int)fminf(__fsqrt_rn(power), MAX_MAGNITUDE);
            if (halving && r % 2 == 0) {
                above = value;
                continue;
            }
            if (halving)
                value = (value + above + __shfl_xor_sync(FULL_WARP, value + above, 1) + 2) >> 2;
            const i64 line = ((i64)f * rows + row + r) >> halving;
            if (writes && row + r < rows)
                result[line * (columns >> halving) + (column >> halving)] = (i16)value;
        }
    }
}
