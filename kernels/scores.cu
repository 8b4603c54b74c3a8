// Scores of sites, and their interpolation: the kernels of gpuseg/backends/numpy/scores.py.
//
// smoothed: a block takes a patch of one plane through both blurs in shared memory. A feature
// moves 4 or 10 bytes and takes about 50 operations.
//
// beliefs: a thread projects a few sites' features into registers, and walks through the components
// as class_costs does. Its own costs come back from the cache for the softmax.
//
// surprised: a block halves and blurs a patch of one class's beliefs in shared memory, and a thread
// then writes 2 x 2 sites. A site moves 4.5 bytes and takes about 40 operations.
//
// Below, a thread takes one pixel, and finds the four sites round it in the cache.
// of_labels: 3 bytes a result, and about 30 operations.
//
// cheapest: a pixel of P planes moves 2 P + 1 bytes. A class takes 12 operations to interpolate
// and P (P + 7) / 2 + 8 for each component, which are skipped where the sites' costs alone decide.
// leads: the same, with the colours always weighed, and twice.
#include "common.cuh"
#include "gaussians.cuh"

constexpr int WIDE = 32, TALL = 8;  // threads of a block that takes a patch
constexpr int CERTAIN = 127;
constexpr int MAX_SCORE = 1023;
constexpr float MAX_FEATURE = 2047.0f;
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

// A block's patch of a grid with RIM more all round, where the grid's edges repeat outwards.
template <int RIM>
struct Patch {
    int at[TALL + 2 * RIM][WIDE + 2 * RIM];

    // The binomial mean round a site, which is counted from the patch's corner.
    template <int RADIUS>
    __device__ __forceinline__ int blurred(int y, int x) const {
        const auto tap = [](int i) { return i == 0 ? 4 * RADIUS - 2 : abs(i) == RADIUS ? 1 : 4; };
        int sum = 1 << (4 * RADIUS - 1);
#pragma unroll
        for (int i = -RADIUS; i <= RADIUS; ++i)
#pragma unroll
            for (int j = -RADIUS; j <= RADIUS; ++j)
                sum += tap(i) * tap(j) * at[RIM + y + i][RIM + x + j];
        return sum >> 4 * RADIUS;
    }
};

// Where a block's patch lies.
struct Place {
    int height, width, top, left;

    __device__ __forceinline__ Place(int height, int width) : height(height), width(width) {
        const int across = (width + WIDE - 1) / WIDE;
        top = blockIdx.x / across * TALL, left = blockIdx.x % across * WIDE;
    }

    // Sets each site to value(row, column) of the nearest site of the grid.
    template <int RIM, class Value>
    __device__ __forceinline__ void fill(Patch<RIM>& patch, Value value) const {
        constexpr int PITCH = WIDE + 2 * RIM, SITES = (TALL + 2 * RIM) * PITCH;
        for (int i = threadIdx.y * WIDE + threadIdx.x; i < SITES; i += TALL * WIDE)
            patch.at[i / PITCH][i % PITCH] = value(min(max(top - RIM + i / PITCH, 0), height - 1),
                                                   min(max(left - RIM + i % PITCH, 0), width - 1));
        __syncthreads();  // the patch is whole
    }

    // The rounded mean of the 2 x 2 values that a site covers in a plane of twice the resolution.
    __device__ __forceinline__ int halved(const i16* plane, int row, int column) const {
        const i16* upper = plane + (i64)row * 4 * width + 2 * column;
        return (upper[0] + upper[1] + upper[2 * width] + upper[2 * width + 1] + 2) >> 2;
    }
};

__global__ void __launch_bounds__(WIDE * TALL)
smoothed(const i16* __restrict__ fine, int count,  // (count, 2 height, 2 width)
         const i16* __restrict__ coarse,           // (gridDim.y - count, height, width)
         int height, int width,
         i16* __restrict__ result) {  // (gridDim.y, height, width)
    __shared__ Patch<2> raw;
    __shared__ Patch<1> once;
    const Place place(height, width);
    const i64 n = (i64)height * width;
    const int plane = blockIdx.y;
    place.fill(raw, [&](int row, int column) -> int {
        if (plane < count) return place.halved(fine + 4 * n * plane, row, column);
        return coarse[(plane - count) * n + (i64)row * width + column];
    });
    place.fill(once, [&](int y, int x) { return raw.blurred<1>(y - place.top, x - place.left); });
    const int row = place.top + threadIdx.y, column = place.left + threadIdx.x;
    if (row >= height || column >= width) return;
    result[plane * n + (i64)row * width + column] = (i16)once.blurred<1>(threadIdx.y, threadIdx.x);
}

template <int D, int S>
__global__ void __launch_bounds__(WIDE * TALL, 1)
beliefs(const i16* __restrict__ features, int depth,  // (depth, n)
        i64 n,
        const float4* __restrict__ affine,  // (depth + 1, D / 4), or null if depth is d
        const u8* __restrict__ trust,       // (n,), or null
        int count, const int* __restrict__ starts,  // (count + 1,): of the classes' components
        const float4* maps, int stride, int d, const i16* table, int last,
        i16* __restrict__ shares) {  // (count, n); it holds the costs at first
    const i64 first = thread_index() * S;
    if (first >= n) return;
    const int sites = min(n - first, (i64)S);
    const auto read = [&](int j, int s) { return s < sites ? features[j * n + first + s] : 0; };
    float x[S][D] = {};
    for (int j = 0; affine && j <= depth; ++j) {
        float value[S];
#pragma unroll
        for (int s = 0; s < S; ++s) value[s] = j < depth ? read(j, s) : 1;
#pragma unroll
        for (int i = 0; i < D; i += 4) {
            const float4 quad = affine[(j * D + i) / 4];
            const float weight[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
            for (int m = 0; m < 4 * S; ++m)
                x[m / 4][i + m % 4] = fmaf(weight[m % 4], value[m / 4], x[m / 4][i + m % 4]);
        }
    }
#pragma unroll
    for (int i = 0; i < D; ++i)
#pragma unroll
        for (int s = 0; s < S; ++s) {
            if (affine) x[s][i] = fminf(fmaxf(rintf(x[s][i]), -MAX_FEATURE), MAX_FEATURE);
            else if (i < d) x[s][i] = read(i, s);
        }

    const Gaussians classes{maps, stride, d, table, last};
    int least[S], own[S], cost[S];
#pragma unroll
    for (int s = 0; s < S; ++s) least[s] = NO_KEY;
    for (int k = 0; k < count; ++k) {
#pragma unroll
        for (int s = 0; s < S; ++s) own[s] = NO_KEY;
        for (int i = starts[k]; i < starts[k + 1]; ++i) {
            gaussian_costs(classes, i, x, cost);
#pragma unroll
            for (int s = 0; s < S; ++s) own[s] = min(own[s], cost[s]);
        }
#pragma unroll
        for (int s = 0; s < S; ++s) {
            least[s] = min(least[s], own[s]);
            if (s < sites) shares[k * n + first + s] = (i16)own[s];
        }
    }
#pragma unroll
    for (int s = 0; s < S; ++s) {
        if (s >= sites) break;
        i16* site = shares + first + s;
        const auto odds = [&](int k) {
            const int rest = max(CERTAIN + least[s] - site[k * n], 0), squared = rest * rest >> 7;
            return squared * squared >> 7;
        };
        int total = 0;
        for (int k = 0; k < count; ++k) total += odds(k);
        const int gain = (CERTAIN << 8) / total, share = trust ? trust[first + s] : 16;
        for (int k = 0; k < count; ++k) site[k * n] = (i16)((odds(k) * gain >> 8) * share >> 4);
    }
}

__global__ void __launch_bounds__(WIDE * TALL)
surprised(const i16* __restrict__ shares,   // (gridDim.y, 2 height, 2 width)
          const i16* __restrict__ tables,   // (gridDim.y, 2, CERTAIN + 1)
          const i16* __restrict__ coarser,  // (gridDim.y, height, width), or null
          int height, int width,
          i16* __restrict__ scores) {  // as `shares`
    __shared__ Patch<3> halves;
    __shared__ Patch<1> totals;
    const Place place(height, width);
    const i64 plane = blockIdx.y * ((i64)height * width);
    const i16 *own = tables + blockIdx.y * 2 * (CERTAIN + 1), *around = own + CERTAIN + 1;
    place.fill(halves, [&](int y, int x) { return place.halved(shares + 4 * plane, y, x); });
    place.fill(totals, [&](int y, int x) {
        const int before = coarser ? coarser[plane + (i64)y * width + x] : 0;
        return min(before + around[halves.blurred<2>(y - place.top, x - place.left)], MAX_SCORE);
    });
    const int row = place.top + threadIdx.y, column = place.left + threadIdx.x;
    if (row >= height || column >= width) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const auto &near = totals.at[threadIdx.y + 1], &far = totals.at[threadIdx.y + i / 2 * 2];
        const int here = threadIdx.x + 1, there = threadIdx.x + i % 2 * 2;
        const int doubled = (9 * near[here] + 3 * (near[there] + far[here]) + far[there]) >> 4;
        const i64 site = 4 * plane + (i64)(2 * row + i / 2) * 2 * width + 2 * column + i % 2;
        scores[site] = (i16)min(doubled + own[shares[site]], MAX_SCORE);
    }
}

__global__ void of_labels(const i16* __restrict__ scores,  // (K, height, width)
                          int height, int width, int shift,
                          const u8* __restrict__ labels,  // (height << shift, width << shift)
                          i16* __restrict__ own) {        // the same
    const i64 pixel = thread_index();
    if (pixel >= (i64)height * width << 2 * shift) return;
    own[pixel] = (i16)Corners(pixel, height, width, shift).of(scores, labels[pixel]);
}

// The labels of `cheapest` if Result is u8, and the `leads` if it is i16.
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
            result[pixel] = (u8)(coarse.first + 1);
            return;
        }
    }
    const Gaussians classes{maps, stride, d, table, last};
    float x[P];
#pragma unroll
    for (int p = 0; p < P; ++p) x[p] = p < d ? colours[p * n + pixel] : 0;
    const auto cost_of = [&](int k) {
        int cost = NO_KEY;
        for (int i = starts[k]; i < starts[k + 1]; ++i)
            cost = min(cost, gaussian_cost(classes, i, x));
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
        result[pixel] = (u8)(min(unlimited - least * 256, coarse.first + limit * 256) + 1);
    }
}
