// Scores of sites, interpolated: the kernels of gpuseg/backends/numpy/scores.py. A thread takes one
// pixel, and finds the four sites round it in the cache.
//
// double_scores and of_labels: 2.5 and 3 bytes a result, and about 30 operations.
//
// cheapest: a pixel of P planes moves 2 P + 1 bytes. A class takes 12 operations to interpolate
// and P (P + 7) / 2 + 8 for each component, which are skipped where the sites' costs alone decide.
// leads: the same, with the colours always weighed, and twice.
#include "common.cuh"
#include "gaussians.cuh"

constexpr int NO_KEY = 1 << 30;  // a key is a total times 256, plus its class

// The four sites round a pixel, and their weights. A site is 1 << shift pixels a side.
struct Corners {
    i64 sites, upper, lower;
    int left, right, down, across, shift;

    __device__ __forceinline__ Corners(i64 pixel, int height, int width, int shift)
        : sites((i64)height * width), shift(shift + 1) {
        const int site = 1 << shift, row = pixel / (width << shift);
        const int y = 2 * row + 1 + site, x = 2 * (pixel - (i64)row * (width << shift)) + 1 + site;
        const int below = y >> (shift + 1), after = x >> (shift + 1);
        upper = (i64)max(below - 1, 0) * width, lower = (i64)min(below, height - 1) * width;
        left = max(after - 1, 0), right = min(after, width - 1);
        down = y & (2 * site - 1), across = x & (2 * site - 1);
    }

    __device__ __forceinline__ int of(const i16* __restrict__ scores, int k) const {
        const i16* plane = scores + k * sites;
        const int whole = 1 << shift;
        const int top = plane[upper + left] * (whole - across) + plane[upper + right] * across;
        const int bottom = plane[lower + left] * (whole - across) + plane[lower + right] * across;
        return (top * (whole - down) + bottom * down) >> 2 * shift;
    }
};

// The least two of some keys.
struct BestTwo {
    int first = NO_KEY, second = NO_KEY;

    __device__ __forceinline__ void add(int key) {
        second = min(second, max(first, key)), first = min(first, key);
    }
    __device__ __forceinline__ int lead() const { return (second >> 8) - (first >> 8); }
};

__global__ void double_scores(const i16* __restrict__ scores,  // (gridDim.y, height, width)
                              int height, int width,
                              i16* __restrict__ doubled) {  // (gridDim.y, 2 height, 2 width)
    const i64 pixel = thread_index(), n = 4 * (i64)height * width;
    if (pixel >= n) return;
    doubled[blockIdx.y * n + pixel] = (i16)Corners(pixel, height, width, 1).of(scores, blockIdx.y);
}

__global__ void of_labels(const i16* __restrict__ scores,  // (K, height, width)
                          int height, int width, int shift,
                          const u8* __restrict__ labels,  // (height << shift, width << shift)
                          i16* __restrict__ own) {        // the same
    const i64 pixel = thread_index();
    if (pixel >= (i64)height * width << 2 * shift) return;
    own[pixel] = (i16)Corners(pixel, height, width, shift).of(scores, labels[pixel]);
}

// The classes of `cheapest` if Result is u8, and the `leads` if it is i16.
template <int P, class Result>
__global__ void weigh(const i16* __restrict__ costs,  // (count, height, width)
                      int height, int width, int shift,
                      const i16* __restrict__ colours,  // (d, height << shift, width << shift)
                      int limit, int count,
                      const int* __restrict__ starts,  // (count + 1,): of the classes' components
                      const float4* maps, int stride, int d, const i16* table, int last,
                      Result* __restrict__ result) {  // (height << shift, width << shift)
    constexpr bool LEADS = sizeof(Result) == 2;
    const i64 pixel = thread_index(), n = (i64)height * width << 2 * shift;
    if (pixel >= n) return;
    const Corners corners(pixel, height, width, shift);
    BestTwo coarse;
    if constexpr (!LEADS) {
        for (int k = 0; k < count; ++k) coarse.add(corners.of(costs, k) * 256 + k);
        if (coarse.lead() > limit) {
            result[pixel] = (u8)coarse.first;
            return;
        }
    }
    const Gaussians classes{maps, stride, d, table, last};
    float x[P];
#pragma unroll
    for (int p = 0; p < P; ++p) x[p] = p < d ? colours[p * n + pixel] : 0;
    const auto cost_of = [&](int k) {
        int cost = NO_KEY;
        for (int i = starts[k]; i < starts[k + 1]; ++i) cost = min(cost, gaussian_cost(classes, i, x));
        return cost;
    };
    int least = NO_KEY, unlimited = NO_KEY;
    for (int k = 0; k < count; ++k) {
        const int cost = cost_of(k);
        least = min(least, cost);
        if constexpr (!LEADS) unlimited = min(unlimited, (corners.of(costs, k) + cost) * 256 + k);
    }
    if constexpr (LEADS) {
        BestTwo totals;
        for (int k = 0; k < count; ++k) {
            const int excess = min(cost_of(k) - least, limit);
            totals.add((corners.of(costs, k) + excess) * 256 + k);
        }
        result[pixel] = (i16)totals.lead();
    } else {  // the least of the limited totals is the lesser of the least of each kind
        result[pixel] = (u8)min(unlimited - least * 256, coarse.first + limit * 256);
    }
}
