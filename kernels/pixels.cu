// Pixel classes: the kernels of gpuseg/backends/numpy/pixels.py. A thread takes one pixel.
//
// denoise: its eight neighbours come from the cache. A pixel of P planes moves 4 P bytes and takes
// about 30 P + 50 operations: for three planes, a floor of 0.005 ns.
//
// nearest: a pixel moves 2 P + 1 bytes, and takes P + 3 operations for each centre.
//
// despeckle: 2 bytes and about 25 operations, as few pixels are specks.
#include "common.cuh"

constexpr int MAX_COLOURS = 4;

// The rows or columns before, at and after `at`, clamped to the image.
struct Line {
    int at[3];
    __device__ __forceinline__ Line(int middle, int step, int length)
        : at{max(middle - step, 0), middle, min(middle + step, length - 1)} {}
};

template <int P>
__global__ void denoise(const i16* __restrict__ planes,  // (P, height, width)
                        int height, int width, int step, int noise, int contrast, int sharpen,
                        i16* __restrict__ result) {  // (P, height, width)
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width) return;
    const i64 n = (i64)height * width;
    const Line columns(x, step, width);
    for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height; y += gridDim.y * blockDim.y) {
        const Line rows(y, step, height);
        const i64 pixel = (i64)y * width + x;
        int own[P], tenths[P];
#pragma unroll
        for (int p = 0; p < P; ++p) own[p] = planes[p * n + pixel], tenths[p] = 10 * own[p] + 5;
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {  // the first four of nine places, and their opposites
            const i64 first = (i64)rows.at[pair / 3] * width + columns.at[pair % 3];
            const i64 second = (i64)rows.at[2 - pair / 3] * width + columns.at[2 - pair % 3];
            int a[P], b[P], to_a = 0, to_b = 0, apart = 0;
#pragma unroll
            for (int p = 0; p < P; ++p) {
                a[p] = planes[p * n + first] - own[p], b[p] = planes[p * n + second] - own[p];
                to_a = __sad(a[p], 0, to_a), to_b = __sad(b[p], 0, to_b);
                apart = __sad(a[p], b[p], apart);
            }
            const int further = max(to_a, to_b);
            const int counts = min(to_a, to_b) <= contrast || (sharpen && apart > further);
            const int lean = further > noise ? (to_a < to_b) - (to_a > to_b) : 0;
#pragma unroll
            for (int p = 0; p < P; ++p)
                tenths[p] += counts * (1 + lean) * a[p] + counts * (1 - lean) * b[p];
        }
#pragma unroll
        for (int p = 0; p < P; ++p) result[p * n + pixel] = (i16)((u32)tenths[p] / 10);
    }
}

template <int P>
__global__ void nearest(const i16* __restrict__ planes,  // (P, n)
                        i64 n,
                        const int4* __restrict__ weights,  // (count,): -2 times each centre
                        const int* __restrict__ squares,   // (count,): its squared length
                        const u8* __restrict__ classes,    // (count,)
                        int count,
                        u8* __restrict__ labels) {  // (n,)
    const i64 pixel = thread_index();
    if (pixel >= n) return;
    int x[MAX_COLOURS] = {};
#pragma unroll
    for (int p = 0; p < P; ++p) x[p] = planes[p * n + pixel];
    int least = 1 << 30, best = 0;
    for (int k = 0; k < count; ++k) {
        const int4 w = weights[k];
        const int distance = squares[k] + w.x * x[0] + w.y * x[1] + w.z * x[2] + w.w * x[3];
        if (distance < least) least = distance, best = k;
    }
    labels[pixel] = classes[best];
}

__global__ void despeckle(const u8* __restrict__ labels,  // (height, width)
                          int height, int width,
                          u8* __restrict__ result) {  // (height, width)
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width) return;
    const Line columns(x, 1, width);
    for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height; y += gridDim.y * blockDim.y) {
        const Line rows(y, 1, height);
        int label = labels[(i64)y * width + x], theirs[8], alike = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const int place = i + (i >= 4);
            theirs[i] = labels[(i64)rows.at[place / 3] * width + columns.at[place % 3]];
            alike += theirs[i] == label;
        }
        if (alike <= 1) {
            int key = 0;  // votes times 256, plus 255 less the label
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                int votes = 0;
#pragma unroll
                for (int j = 0; j < 8; ++j) votes += theirs[j] == theirs[i];
                key = max(key, votes * 256 + 255 - theirs[i]);
            }
            label = 255 - (key & 255);
        }
        result[(i64)y * width + x] = (u8)label;
    }
}
