// Mean-field smoothing: the kernels of gpuseg/backends/numpy/mean_field.py.
//
// A thread takes RUN cells of one column through every class, and blurs as it reads: its
// neighbours come from the cache, and so do its own values in the passes after the first. A class
// of a cell moves 4 to 6 bytes in each launch, and instructions set the floor.
#include "common.cuh"

constexpr int CERTAIN = 127;
constexpr int WEIGHT_SHIFT = 6;
constexpr int REACH = 127;
constexpr int RUN = 4;

// A thread's cells with RADIUS more all round. Edges repeat outwards: a row beyond the grid is read
// from the last, and a column beyond it gives its tap to the last and is not read.
template <int RADIUS>
struct Column {
    static constexpr int TALL = RUN + 2 * RADIUS, WIDE = 1 + 2 * RADIUS;
    i64 cells, first;
    int length;      // how many of its cells lie in the grid
    int rows[TALL];  // as places from its first cell
    int taps[WIDE];

    __device__ __forceinline__ static constexpr int tap(int i) {
        return i == 0 || i == 2 * RADIUS ? 1 : i == RADIUS ? 4 * RADIUS - 2 : 4;
    }

    __device__ __forceinline__ Column(int height, int width) : cells((i64)height * width) {
        const int run = thread_index() / width, x = thread_index() - (i64)run * width,
                  top = run * RUN;
        first = (i64)top * width + x, length = height - top;
#pragma unroll
        for (int i = 0; i < TALL; ++i) rows[i] = min(max(i - RADIUS, -top), length - 1) * width;
#pragma unroll
        for (int i = 0; i < WIDE; ++i) taps[i] = tap(i);
#pragma unroll
        for (int i = 0; i < RADIUS; ++i) {
            const int j = WIDE - 1 - i;
            if (x < RADIUS - i) taps[i + 1] += taps[i], taps[i] = 0;
            if (x >= width - RADIUS + i) taps[j - 1] += taps[j], taps[j] = 0;
        }
    }

    __device__ __forceinline__ int own(int i) const { return rows[RADIUS + i]; }

    // `plane` points at the thread's first cell, here and below.
    template <class T>
    __device__ __forceinline__ int read(const T* plane, int y, int x) const {
        return x == RADIUS || taps[x] ? (plane + rows[y])[x - RADIUS] : 0;
    }

    // The binomial means of value(y, x).
    template <class Value>
    __device__ __forceinline__ void blur(Value value, int (&means)[RUN]) const {
        int across[TALL] = {};
#pragma unroll
        for (int i = 0; i < TALL * WIDE; ++i)
            across[i / WIDE] += taps[i % WIDE] * value(i / WIDE, i % WIDE);
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            int total = (1 << 4 * RADIUS) / 2;
#pragma unroll
            for (int y = 0; y < WIDE; ++y) total += tap(y) * across[i + y];
            means[i] = total >> 4 * RADIUS;
        }
    }

    template <class T>
    __device__ __forceinline__ void blur_plane(const T* plane, int (&means)[RUN]) const {
        blur([&](int y, int x) { return read(plane, y, x); }, means);
    }

    template <class T>
    __device__ __forceinline__ void store(const int (&values)[RUN], T* plane) const {
#pragma unroll
        for (int i = 0; i < RUN; ++i)
            if (i < length) plane[own(i)] = (T)values[i];
    }

    __device__ __forceinline__ void score(const i16* support, int weight, const i16* against, int k,
                                          int (&scores)[RUN]) const {
        blur_plane((const u16*)support + k * cells + first, scores);
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            scores[i] = scores[i] * weight >> WEIGHT_SHIFT;
            if (against) scores[i] -= (against + k * cells + first)[own(i)];
        }
    }
};

template <int RADIUS>
__global__ void evidence(const i16* __restrict__ costs,  // (count, height, width)
                         int count, int height, int width, int limit,
                         const u8* __restrict__ trust,  // (height, width), or null
                         i16* __restrict__ excess) {    // as `costs`
    const Column<RADIUS> column(height, width);
    if (column.length <= 0) return;
    constexpr int WIDE = Column<RADIUS>::WIDE, AREA = Column<RADIUS>::TALL * WIDE;
    int least[AREA], share[AREA];
#pragma unroll
    for (int i = 0; i < AREA; ++i) {
        least[i] = 1 << 15;
        share[i] = trust ? column.read(trust + column.first, i / WIDE, i % WIDE) : 16;
    }
#pragma unroll 1
    for (i64 at = column.first; at < count * column.cells; at += column.cells) {
#pragma unroll
        for (int i = 0; i < AREA; ++i)
            least[i] = min(least[i], column.read(costs + at, i / WIDE, i % WIDE));
    }
#pragma unroll 1
    for (i64 at = column.first; at < count * column.cells; at += column.cells) {
        int found[AREA], sums[RUN];
#pragma unroll
        for (int i = 0; i < AREA; ++i)
            found[i] =
                min(column.read(costs + at, i / WIDE, i % WIDE) - least[i], limit) * share[i] >> 4;
        column.blur([&](int y, int x) { return found[y * WIDE + x]; }, sums);
#pragma unroll
        for (int i = 0; i < RUN; ++i) sums[i] += RADIUS ? found[(RADIUS + i) * WIDE + RADIUS] : 0;
        column.store(sums, excess + at);
    }
}

template <int RADIUS>
__global__ void blur(const i16* __restrict__ planes,  // (count, height, width)
                     int count, int height, int width,
                     i16* __restrict__ blurred) {  // the same
    const Column<RADIUS> column(height, width);
    if (column.length <= 0) return;
#pragma unroll 1
    for (i64 at = column.first; at < count * column.cells; at += column.cells) {
        int means[RUN];
        column.blur_plane(planes + at, means);
        column.store(means, blurred + at);
    }
}

__device__ __forceinline__ int falloff(int trail) {
    const int rest = max(REACH - trail, 0), squared = rest * rest >> 7;
    return squared * squared >> 7;
}

template <int RADIUS>
__global__ void beliefs(const i16* __restrict__ support,  // (count, height, width)
                        int count, int height, int width, int weight,
                        const i16* __restrict__ against,  // the same, or null
                        i16* __restrict__ shares) {       // the same; it holds the scores at first
    const Column<RADIUS> column(height, width);
    if (column.length <= 0) return;
    int values[RUN], best[RUN], total[RUN] = {};
#pragma unroll
    for (int i = 0; i < RUN; ++i) best[i] = -(1 << 15);
#pragma unroll 1
    for (int k = 0; k < count; ++k) {
        column.score(support, weight, against, k, values);
        column.store(values, shares + k * column.cells + column.first);
#pragma unroll
        for (int i = 0; i < RUN; ++i) best[i] = max(best[i], values[i]);
    }
#pragma unroll 1
    for (i64 at = column.first; at < count * column.cells; at += column.cells) {
#pragma unroll
        for (int i = 0; i < RUN; ++i) total[i] += falloff(best[i] - (shares + at)[column.own(i)]);
    }
#pragma unroll
    for (int i = 0; i < RUN; ++i) total[i] = (CERTAIN << 8) / max(total[i], 1);
#pragma unroll 1
    for (i64 at = column.first; at < count * column.cells; at += column.cells) {
#pragma unroll
        for (int i = 0; i < RUN; ++i)
            values[i] = falloff(best[i] - (shares + at)[column.own(i)]) * total[i] >> 8;
        column.store(values, shares + at);
    }
}

template <int RADIUS>
__global__ void winners(const i16* __restrict__ support,  // (count, height, width)
                        int count, int height, int width, int weight,
                        const i16* __restrict__ against,  // the same, or null
                        u8* __restrict__ labels) {        // (height, width)
    const Column<RADIUS> column(height, width);
    if (column.length <= 0) return;
    int scores[RUN], best[RUN];  // the best score, times 256, plus 255 less its class
#pragma unroll
    for (int i = 0; i < RUN; ++i) best[i] = -(1 << 30);
#pragma unroll 1
    for (int k = 0; k < count; ++k) {
        column.score(support, weight, against, k, scores);
#pragma unroll
        for (int i = 0; i < RUN; ++i) best[i] = max(best[i], scores[i] * 256 + 255 - k);
    }
#pragma unroll
    for (int i = 0; i < RUN; ++i) best[i] = 255 - (best[i] & 255);
    column.store(best, labels + column.first);
}
