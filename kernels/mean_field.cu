// Mean-field smoothing: the kernels of gpuseg/backends/numpy/mean_field.py.
//
// evidence, beliefs and winners: a thread takes one cell through every class; passes after the
// first find their values in the cache. blur: a thread walks down RUN rows of one column of one
// plane, and keeps the last rows' sums in registers.
//
// A class of a cell moves 4 to 6 bytes in each, with 10 to 40 operations. The eight launches that
// smooth 12 classes move 7 bytes a pixel: a floor of 0.002 ns.
#include "common.cuh"

constexpr int CERTAIN = 127;
constexpr int WEIGHT_SHIFT = 6;
constexpr int REACH = 127;
constexpr int RUN = 16;

__global__ void evidence(const i16* __restrict__ costs,  // (count, cells)
                         i64 cells, int count, int limit,
                         const u8* __restrict__ trust,  // (cells,), or null
                         i16* __restrict__ excess) {    // (count, cells)
    const i64 cell = thread_index();
    if (cell >= cells) return;
    int least = costs[cell];
    for (int k = 1; k < count; ++k) least = min(least, (int)costs[k * cells + cell]);
    const int share = trust ? trust[cell] : 16;
    for (int k = 0; k < count; ++k)
        excess[k * cells + cell] = (i16)(min(costs[k * cells + cell] - least, limit) * share >> 4);
}

template <int RADIUS>
__global__ void blur(const i16* __restrict__ planes,  // (gridDim.y, height, width)
                     int height, int width,
                     i16* __restrict__ means) {  // the same
    constexpr int SPAN = 2 * RADIUS + 1;
    const int TAPS[5] = {1, 2 * RADIUS, RADIUS == 1 ? 1 : 6, 4, 1};
    const i64 index = thread_index(), plane = (i64)blockIdx.y * height * width;
    const int top = index / width * RUN, column = index % width;
    if (top >= height) return;
    int columns[SPAN], sums[SPAN] = {};
#pragma unroll
    for (int i = 0; i < SPAN; ++i) columns[i] = min(max(column + i - RADIUS, 0), width - 1);
#pragma unroll
    for (int y = -RADIUS; y < RUN + RADIUS; ++y) {
        const i16* row = planes + plane + (i64)min(max(top + y, 0), height - 1) * width;
        int across = 0, total = 1 << (4 * RADIUS - 1);
#pragma unroll
        for (int i = 0; i < SPAN; ++i) across += TAPS[i] * row[columns[i]];
#pragma unroll
        for (int i = 0; i < SPAN; ++i) {
            sums[i] = i + 1 < SPAN ? sums[i + 1] : across;
            total += TAPS[i] * sums[i];
        }
        const int done = top + y - RADIUS;
        if (y >= RADIUS && done < height)
            means[plane + (i64)done * width + column] = (i16)(total >> 4 * RADIUS);
    }
}

// One cell's scores.
struct Scores {
    const i16* __restrict__ support;
    const i16* __restrict__ against;  // or null
    i64 cells, cell;
    int weight;

    __device__ __forceinline__ int operator[](int k) const {
        const i64 at = k * cells + cell;
        return (support[at] * weight >> WEIGHT_SHIFT) - (against ? against[at] : 0);
    }

    // The best score, times 256, plus 255 less its class.
    __device__ __forceinline__ int best(int count) const {
        int key = -(1 << 30);
        for (int k = 0; k < count; ++k) key = max(key, (*this)[k] * 256 + 255 - k);
        return key;
    }
};

__device__ __forceinline__ int falloff(int trail) {
    const int rest = max(REACH - trail, 0), squared = rest * rest >> 7;
    return squared * squared >> 7;
}

__global__ void beliefs(const i16* __restrict__ support,  // (count, cells)
                        const i16* __restrict__ against,  // the same, or null
                        i64 cells, int count, int weight,
                        i16* __restrict__ shares) {  // (count, cells)
    const Scores scores{support, against, cells, thread_index(), weight};
    if (scores.cell >= cells) return;
    const int best = scores.best(count) >> 8;
    int total = 0;
    for (int k = 0; k < count; ++k) total += falloff(best - scores[k]);
    const int scale = (CERTAIN << 8) / total;
    for (int k = 0; k < count; ++k)
        shares[k * cells + scores.cell] = (i16)(falloff(best - scores[k]) * scale >> 8);
}

__global__ void winners(const i16* __restrict__ support,  // (count, cells)
                        const i16* __restrict__ against,  // the same, or null
                        i64 cells, int count, int weight,
                        u8* __restrict__ labels) {  // (cells,)
    const Scores scores{support, against, cells, thread_index(), weight};
    if (scores.cell < cells) labels[scores.cell] = (u8)(255 - (scores.best(count) & 255));
}
