// Pixel classes: the kernels of gpuseg/backends/numpy/pixels.py.
//
// denoise: a thread takes RUN pixels of a column, `step` apart, so that each is the next one's
// neighbour. A pixel of P planes moves 4 P bytes, and instructions set the floor.
//
// peaks: a thread takes RUN pixels of a column. Each moves 4 bytes.
//
// nearest: a thread takes RUN pixels. Each moves 2 P + 1 bytes, and takes P + 3 operations a
// centre.
//
// despeckle: a thread takes RUN pixels of a column. Each moves 2 bytes, and few are specks.
#include "common.cuh"

constexpr int TOP_PEAK = 1023;
constexpr int RUN = 4;  // pixels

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
    const int x = blockIdx.y * blockDim.x + threadIdx.x,
              line = blockIdx.x * blockDim.y + threadIdx.y;
    const int top = line / step * step * (RUN - 1) + line;
    if (x >= width || top >= height) return;
    const i64 n = (i64)height * width;
    const Line columns(x, step, width);
    int values[RUN + 2][3][P];
#pragma unroll
    for (int i = 0; i < RUN + 2; ++i) {
        const u16* row =
            (const u16*)planes + (i64)min(max(top + (i - 1) * step, 0), height - 1) * width;
#pragma unroll
        for (int j = 0; j < 3 * P; ++j)
            values[i][j % 3][j / 3] = (row + j / 3 * n)[columns.at[j % 3]];
    }
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        const int(&own)[P] = values[i + 1][1];
        int tenths[P] = {}, given = 0;
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {  // the first four of nine places, with opposites
            const int(&a)[P] = values[i + pair / 3][pair % 3];
            const int(&b)[P] = values[i + 2 - pair / 3][2 - pair % 3];
            int to_a = 0, to_b = 0, apart = 0;
#pragma unroll
            for (int p = 0; p < P; ++p) {
                to_a = __sad(a[p], own[p], to_a), to_b = __sad(b[p], own[p], to_b);
                apart = __sad(a[p], b[p], apart);
            }
            const int further = max(to_a, to_b);
            const int both = (min(to_a, to_b) <= contrast) | (sharpen & (apart > further)) ? 2 : 0;
            const int of_a = (further <= noise) | (to_a == to_b) ? both >> 1
                             : to_a < to_b                       ? both
                                                                 : 0;
            given += both;
#pragma unroll
            for (int p = 0; p < P; ++p) tenths[p] += of_a * a[p] + (both - of_a) * b[p];
        }
        if (top + i * step >= height) return;
        u16* out = (u16*)result + (i64)(top + i * step) * width + x;
#pragma unroll
        for (int p = 0; p < P; ++p)  // the product divides by 10, exactly below 81920
            out[p * n] = (u16)((u32)(tenths[p] + (10 - given) * own[p] + 5) * 52429u >> 19);
    }
}

// The 3 x 3 values round each of RUN pixels down from (top, x), which start 3 apart.
template <class T>
__device__ __forceinline__ void load_column(const T* __restrict__ plane, int height, int width,
                                            int top, int x, int (&values)[3 * (RUN + 2)]) {
    const Line columns(x, 1, width);
#pragma unroll
    for (int i = 0; i < RUN + 2; ++i) {
        const T* row = plane + (i64)min(max(top + i - 1, 0), height - 1) * width;
#pragma unroll
        for (int j = 0; j < 3; ++j) values[3 * i + j] = row[columns.at[j]];
    }
}

__global__ void peaks(const i16* __restrict__ plane,  // (height, width)
                      int height, int width, int gain,
                      i16* __restrict__ result) {  // (height, width)
    const int x = blockIdx.y * blockDim.x + threadIdx.x;
    const int top = (blockIdx.x * blockDim.y + threadIdx.y) * RUN;
    if (x >= width || top >= height) return;
    int values[3 * (RUN + 2)];
    load_column(plane, height, width, top, x, values);
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        const int* nine = values + 3 * i;
        int least = TOP_PEAK;
#pragma unroll
        for (int j = 0; j < 4; ++j) least = min(least, abs(2 * nine[4] - nine[j] - nine[8 - j]));
        if (top + i < height) result[(i64)(top + i) * width + x] = (i16)min(gain * least, TOP_PEAK);
    }
}

struct alignas(16) Centre {
    int square;      // of its length
    int weights[7];  // -2 times its colour
};

template <int P>
__global__ void nearest(const i16* __restrict__ planes,  // (P, n)
                        i64 n,
                        const Centre* __restrict__ centres,  // (count,)
                        const u8* __restrict__ classes,      // (count,)
                        int count,
                        u8* __restrict__ labels) {  // (n,)
    const i64 first = thread_index() + (i64)blockIdx.x * blockDim.x * (RUN - 1);
    int x[RUN][P], least[RUN], best[RUN] = {};
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        const i64 pixel = min(first + i * blockDim.x, n - 1);
        least[i] = 1 << 30;
#pragma unroll
        for (int p = 0; p < P; ++p) x[i][p] = planes[p * n + pixel];
    }
#pragma unroll 1
    for (int k = 0; k < count; ++k) {
        const Centre centre = centres[k];
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            int distance = centre.square;
#pragma unroll
            for (int p = 0; p < P; ++p) distance += centre.weights[p] * x[i][p];
            if (distance < least[i]) least[i] = distance, best[i] = k;
        }
    }
#pragma unroll
    for (int i = 0; i < RUN; ++i)
        if (first + i * blockDim.x < n) labels[first + i * blockDim.x] = classes[best[i]];
}

// The commonest of eight labels, a byte each. Few pixels need it, so it is kept out of the others'
// way.
__device__ __noinline__ int commonest(u64 theirs) {
    int key = 0;  // votes times 256, plus 255 less the label
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        const int label = theirs >> 8 * i & 255;
        int votes = 0;  // from here on, which is all of them where the label first comes
#pragma unroll
        for (int j = i; j < 8; ++j) votes += (int)(theirs >> 8 * j & 255) == label;
        key = max(key, votes * 256 + 255 - label);
    }
    return 255 - (key & 255);
}

__global__ void despeckle(const u8* __restrict__ labels,  // (height, width)
                          int height, int width,
                          u8* __restrict__ result) {  // (height, width)
    const int x = blockIdx.y * blockDim.x + threadIdx.x;
    const int top = (blockIdx.x * blockDim.y + threadIdx.y) * RUN;
    if (x >= width || top >= height) return;
    int values[3 * (RUN + 2)];
    load_column(labels, height, width, top, x, values);
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        const int* nine = values + 3 * i;
        int label = nine[4], alike = 0;
#pragma unroll
        for (int j = 0; j < 8; ++j) alike += nine[j + (j >= 4)] == label;
        if (alike <= 1) {
            u64 theirs = 0;
#pragma unroll
            for (int j = 0; j < 8; ++j) theirs |= (u64)nine[j + (j >= 4)] << 8 * j;
            label = commonest(theirs);
        }
        if (top + i < height) result[(i64)(top + i) * width + x] = (u8)label;
    }
}
