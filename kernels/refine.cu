// Labels at twice the resolution: the kernels of gpuseg/backends/numpy/refine.py.
//
// split: a block takes TALL x WIDE parents through a whole stage in shared memory, and keeps the
// result for those at least `sweeps` from its rim. It lists the contested ones, in an order that
// does not matter; a thread then weighs one child of the list at a time, and sweeps one parent. So
// only the labels reach memory: 1.6 bytes a pixel over three stages, beside the planes near
// boundaries.
//
// describe: a thread finds one child's features, for the fit.
#include "gaussians.cuh"
#include "texture.cuh"

constexpr int MAX_PLANES = 8;
constexpr int CERTAIN = 255;
constexpr int TALL = 32, WIDE = 64, THREADS = 256;

// The `Children` of the twin, over a grid of height x width parents, with room for PLANES.
template <int STEP, int PLANES = MAX_PLANES>
struct Children {
    static constexpr int ENERGIES = STEP ? RESPONSES : 0, ROOM = ENERGIES + PLANES;
    const i16* __restrict__ means;   // (count, 2 * height, 2 * width)
    const i16* __restrict__ pixels;  // (2 * height * STEP, 2 * width * STEP), or null
    int count, height, width;

    __device__ __forceinline__ void describe(int top, int left, int child, float (&x)[ROOM]) const {
        const int row = 2 * top + child / 2, column = 2 * left + child % 2;
        if constexpr (STEP > 0) {
            int energies[RESPONSES];
            const Plane plane{pixels, 2 * height * STEP, 2 * width * STEP};
            brightness_energies<STEP>(plane, row * STEP, column * STEP, energies);
#pragma unroll
            for (int i = 0; i < RESPONSES; ++i) x[i] = energies[i];
        }
#pragma unroll
        for (int p = 0; p < PLANES; ++p)
            x[ENERGIES + p] =
                p < count ? means[((i64)p * 2 * height + row) * 2 * width + column] : 0;
    }
};

template <int STEP>
__global__ void describe(const i16* __restrict__ means,
                         const i16* __restrict__ pixels,  // see Children
                         int count, int height, int width, const i64* __restrict__ parents, i64 n,
                         i16* __restrict__ features) {  // (d, 4, n)
    const i64 index = thread_index();
    if (index >= 4 * n) return;
    const Children<STEP> sites{means, pixels, count, height, width};
    float x[sites.ROOM];
    const i64 parent = parents[index % n];
    sites.describe(parent / width, parent % width, index / n, x);
#pragma unroll
    for (int j = 0; j < sites.ROOM; ++j)
        if (j < sites.ENERGIES + count) features[j * 4 * n + index] = (i16)x[j];
}

// The commonest other label among the nine round a contested parent; ties go to the lowest.
__device__ __forceinline__ int rival_of(const u8* parent) {
    int theirs[9], best = 0;  // votes times 256, plus 255 less the label
#pragma unroll
    for (int i = 0; i < 9; ++i) theirs[i] = parent[(i / 3 - 1) * WIDE + i % 3 - 1];
#pragma unroll
    for (int i = 0; i < 9; ++i) {
        int votes = 0;  // from here on, which is all of them where the label first comes
#pragma unroll
        for (int j = i; j < 9; ++j) votes += j != 4 && theirs[j] == theirs[i];
        if (theirs[i] != theirs[4]) best = max(best, votes * 256 + 255 - theirs[i]);
    }
    return 255 - (best & 255);
}

// A byte of the result is not 0 where that of `words[0]` has another label among its neighbours.
__device__ __forceinline__ u32 differences(const u32* words) {
    u32 found = 0;
#pragma unroll
    for (int y = -1; y <= 1; ++y) {
        const u32* row = words + y * (WIDE / 4);
        found |= (row[0] ^ words[0]) | (__funnelshift_r(row[-1], row[0], 24) ^ words[0]) |
                 (__funnelshift_r(row[0], row[1], 8) ^ words[0]);
    }
    return found;
}

// The new beliefs of the parent at `place`, a byte for each child. `down` and `across` lead to its
// neighbours, and stay put at the grid's edge.
__device__ __forceinline__ u32 swept(const u8* labels, const u8* rivals, const u32* before,
                                     int place, const int (&down)[3], const int (&across)[3],
                                     const Run<i16, 4> gains, int weight) {
    const int own = labels[place], rival = rivals[place];
    const auto side = [=](int label) { return (label == rival) - (label == own); };
    int lines[2][6];  // for the left and the right children: sums along each row of finer sites
#pragma unroll
    for (int y = 0; y < 3; ++y) {
        int pulls[6];  // an upper child's in the low half and a lower one's in the high half
#pragma unroll
        for (int x = 0; x < 3; ++x) {
            const int at = place + down[y] + across[x], resting = side(labels[at]);
            pulls[2 * x] = pulls[2 * x + 1] = resting * (CERTAIN * 0x10001);
            const int slope = side(rivals[at]) - resting;
            pulls[2 * x] += slope * (int)(before[at] & 0x00ff00ff);
            pulls[2 * x + 1] += slope * (int)(before[at] >> 8 & 0x00ff00ff);
        }
#pragma unroll
        for (int x = 0; x < 2; ++x) {  // the twin's TAPS are 3, 3, 4, 3, 3
            const int* p = pulls + x;
            const int both = 3 * (p[0] + p[1] + p[2] + p[3] + p[4]) + p[2];
            lines[x][2 * y] = (i16)both, lines[x][2 * y + 1] = (both + 0x8000) >> 16;
        }
    }
    u32 beliefs = 0;
#pragma unroll
    for (int child = 0; child < 4; ++child) {
        const int* p = lines[child % 2] + child / 2;
        const int field = 3 * (p[0] + p[1] + p[2] + p[3] + p[4]) + p[2];
        const int belief = 128 + (field * weight >> 16) + gains.at[child];
        beliefs |= (u32)min(max(belief, 0), CERTAIN) << 8 * child;
    }
    return beliefs;
}

template <int STEP, int PLANES>
__global__ void __launch_bounds__(THREADS, 2) split(
    const i16* __restrict__ means, const i16* __restrict__ pixels,  // see Children
    int count, int height, int width,
    const u8* __restrict__ coarse,                       // (height, width)
    const float4* __restrict__ maps, int stride, int d,  // see Gaussians
    const i16* __restrict__ table, int last, int weight, int limit, int sweeps,
    int raised,             // is added to every label
    u8* __restrict__ finer  // (2 * height, 2 * width)
) {
    constexpr int AREA = TALL * WIDE, ROWS = THREADS / WIDE;
    __shared__ u32 words[AREA / 4 + 2];  // the labels, with a word to spare at either end
    __shared__ u8 rivals[AREA];
    __shared__ u16 list[AREA];
    __shared__ Run<i16, 4> gains[AREA];  // in the list's order
    __shared__ Run<u32, 4> cleared[AREA / 2];  // the beliefs before and after a sweep
    __shared__ int length;
    u8* const labels = (u8*)(words + 1);
    u32* const beliefs = (u32*)cleared;
    const int top = blockIdx.x * (TALL - 2 * sweeps) - sweeps;
    const int left = blockIdx.y * (WIDE - 2 * sweeps) - sweeps;
    const int first = threadIdx.x / WIDE, lane = threadIdx.x % WIDE;
    const auto inside = [=](int y, int x, int rim) {
        return y >= max(rim, -top) && y < min(TALL - rim, height - top) &&
               x >= max(rim, -left) && x < min(WIDE - rim, width - left);
    };

    // A thread loads one column's rows from `first` on, and gives them to their children.
    const u8* const column = coarse + min(max(left + lane, 0), width - 1);
    const int from = max(sweeps, -top),
              to = inside(from, lane, sweeps) ? min(TALL - sweeps, height - top) : 0;
    u16* pairs = (u16*)finer + 2 * (i64)(top + first) * width + left + lane;
#pragma unroll
    for (int i = 0; i < TALL; i += ROWS, pairs += 2 * ROWS * (i64)width) {
        const int y = first + i, own = column[(i64)min(max(top + y, 0), height - 1) * width];
        labels[y * WIDE + lane] = rivals[y * WIDE + lane] = (u8)own;
        if (y >= from && y < to) pairs[0] = pairs[width] = (u16)((own + raised) * 0x101);
    }
#pragma unroll
    for (int i = 0; i < AREA / 2; i += THREADS) cleared[i + threadIdx.x] = {};
    if (threadIdx.x == 0) words[0] = words[AREA / 4 + 1] = length = 0;
    __syncthreads();  // the labels are loaded
#pragma unroll 1
    for (int place = WIDE + 4 * threadIdx.x; place < AREA - WIDE; place += 4 * THREADS) {
        u32 found = differences(words + 1 + place / 4);
#pragma unroll 1
        for (int at = place; found; ++at, found >>= 8)
            if ((found & 255) && inside(at / WIDE, at % WIDE, 1))
                list[atomicAdd(&length, 1)] = (u16)at;
    }
    __syncthreads();  // the list is whole
#pragma unroll 1
    for (int i = threadIdx.x; i < length; i += THREADS)
        rivals[list[i]] = (u8)rival_of(labels + list[i]);
    __syncthreads();  // every rival is known

    const Children<STEP, PLANES> sites{means, pixels, count, height, width};
    const Gaussians classes{maps, stride, d, table, last};
#pragma unroll 1
    for (int i = threadIdx.x; i < 4 * length; i += THREADS) {
        const int place = list[i / 4];
        float x[sites.ROOM];
        sites.describe(top + place / WIDE, left + place % WIDE, i % 4, x);
        int gain = 0;
#pragma unroll 1
        for (int side = 0; side < 2; ++side)
            gain = gaussian_cost(classes, side ? labels[place] : rivals[place], x) - gain;
        gains[i / 4].at[i % 4] = (i16)min(max(gain, -limit), limit);
    }

#pragma unroll 1
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        __syncthreads();  // the gains, or the sweep before, are done
#pragma unroll 1
        for (int i = threadIdx.x; i < length; i += THREADS) {
            const int place = list[i], y = place / WIDE, x = place % WIDE;
            const int down[3] = {top + y > 0 ? -WIDE : 0, 0, top + y + 1 < height ? WIDE : 0};
            const int across[3] = {-(left + x > 0), 0, left + x + 1 < width};
            const u32 found = swept(labels, rivals, beliefs + sweep % 2 * AREA, place, down, across,
                                    gains[i], weight);
            beliefs[(1 - sweep % 2) * AREA + place] = found;
            if (sweep + 1 < sweeps || !inside(y, x, sweeps)) continue;
            const u32 won = __vcmpgtu4(found, 0x80808080);
            const u32 children = ((labels[place] + raised) * 0x01010101u & ~won) |
                                 ((rivals[place] + raised) * 0x01010101u & won);
            pairs = (u16*)finer + 2 * (i64)(top + y) * width + left + x;
            pairs[0] = (u16)children, pairs[width] = (u16)(children >> 16);
        }
    }
}
