// Labels at twice the resolution: the kernels of gpuseg/backends/numpy/refine.py.
//
// contest: a thread copies one parent's label to its children and, if it is contested, finds its
// rival and adds it to a list. Over three stages that is 2 bytes and 10 operations a pixel: a floor
// of 0.0007 ns. The other kernels stride over that list, whose length never leaves the device, and
// whose order does not matter.
//
// weigh: a thread describes one child and finds its two costs. sweep: a thread updates the four
// children of one parent. With a boundary every 80 pixels, they take about 35 operations a pixel
// between them: a floor of 0.002 ns.
#include "gaussians.cuh"
#include "texture.cuh"

constexpr int MAX_PLANES = 8;
constexpr int CERTAIN = 255;

// The `Sites` of the twin, over a grid of height x width parents.
template <int STEP>
struct Sites {
    static constexpr int ENERGIES = STEP ? RESPONSES : 0, ROOM = ENERGIES + MAX_PLANES;
    const i16* __restrict__ means;   // (count, 2 * height, 2 * width)
    const i16* __restrict__ pixels;  // (2 * height * STEP, 2 * width * STEP), or null
    int count, height, width;

    __device__ __forceinline__ void describe(i64 parent, int child, float (&x)[ROOM]) const {
        const int row = parent / width * 2 + child / 2, column = parent % width * 2 + child % 2;
        if constexpr (STEP > 0) {
            int energies[RESPONSES];
            const Plane plane{pixels, 2 * height * STEP, 2 * width * STEP};
            brightness_energies<STEP>(plane, row * STEP, column * STEP, energies);
#pragma unroll
            for (int i = 0; i < RESPONSES; ++i) x[i] = energies[i];
        }
#pragma unroll
        for (int p = 0; p < MAX_PLANES; ++p)
            x[ENERGIES + p] = p < count ? means[((i64)p * 2 * height + row) * 2 * width + column] : 0;
    }
};

__device__ __forceinline__ i64 thread_count() { return (i64)gridDim.x * blockDim.x; }

// The place of neighbour i (0..8) of a parent, clamped to the grid.
__device__ __forceinline__ i64 around(int row, int column, int i, int height, int width) {
    return (i64)min(max(row + i / 3 - 1, 0), height - 1) * width +
           min(max(column + i % 3 - 1, 0), width - 1);
}

template <int STEP>
__global__ void describe(const i16* __restrict__ means, const i16* __restrict__ pixels,  // see Sites
                         int count, int height, int width,
                         const i64* __restrict__ parents, i64 n,
                         i16* __restrict__ features) {  // (d, 4, n)
    const i64 index = thread_index();
    if (index >= 4 * n) return;
    const Sites<STEP> sites{means, pixels, count, height, width};
    float x[sites.ROOM];
    sites.describe(parents[index % n], index / n, x);
#pragma unroll
    for (int j = 0; j < sites.ROOM; ++j)
        if (j < sites.ENERGIES + count) features[j * 4 * n + index] = (i16)x[j];
}

__global__ void contest(const u8* __restrict__ labels,  // (height, width)
                        int height, int width,
                        u8* __restrict__ rivals,    // (height, width): a parent's own if none
                        i64* __restrict__ parents,  // the list
                        u64* __restrict__ length,
                        u8* __restrict__ finer) {  // (2 * height, 2 * width)
    const int column = blockIdx.y * blockDim.x + threadIdx.x;
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (column >= width || row >= height) return;
    int theirs[9], differences = 0;
#pragma unroll
    for (int i = 0; i < 9; ++i) theirs[i] = labels[around(row, column, i, height, width)];
    const int own = theirs[4];
#pragma unroll
    for (int i = 0; i < 9; ++i) differences |= theirs[i] ^ own;
    const i64 parent = (i64)row * width + column;
    u16* pairs = (u16*)finer + parent + (i64)row * width;
    pairs[0] = pairs[width] = (u16)(own * 0x101);
    int best = 255 - own;  // votes times 256, plus 255 less the label
    if (differences) {
#pragma unroll
        for (int i = 0; i < 9; ++i) {
            int votes = 0;
#pragma unroll
            for (int j = 0; j < 9; ++j) votes += theirs[j] == theirs[i];
            if (theirs[i] != own) best = max(best, votes * 256 + 255 - theirs[i]);
        }
        parents[atomicAdd(length, 1ULL)] = parent;
    }
    rivals[parent] = (u8)(255 - (best & 255));
}

template <int STEP>
__global__ void weigh(const i16* __restrict__ means, const i16* __restrict__ pixels,  // see Sites
                      int count, int height, int width,
                      const u8* __restrict__ labels, const u8* __restrict__ rivals,
                      const i64* __restrict__ parents, const u64* __restrict__ length,
                      const float4* __restrict__ maps, int stride, int d,  // see Gaussians
                      const i16* __restrict__ table, int last, int limit,
                      i16* __restrict__ gains) {  // (length, 4)
    const Sites<STEP> sites{means, pixels, count, height, width};
    const Gaussians classes{maps, stride, d, table, last};
    for (i64 index = thread_index(); index < 4 * (i64)*length; index += thread_count()) {
        const i64 parent = parents[index / 4];
        float x[sites.ROOM];
        sites.describe(parent, index % 4, x);
        int gain = 0;
#pragma unroll 1
        for (int side = 0; side < 2; ++side)
            gain = gaussian_cost(classes, (side ? labels : rivals)[parent], x) - gain;
        gains[index] = (i16)min(max(gain, -limit), limit);
    }
}

__global__ void sweep(const u8* __restrict__ labels, const u8* __restrict__ rivals,
                      int height, int width,
                      const i64* __restrict__ parents, const u64* __restrict__ length,
                      const i16* __restrict__ gains, int weight,
                      const u32* __restrict__ before,  // (height, width) bytes of belief; null for 0
                      u32* __restrict__ after,         // the same, or null in the last sweep
                      u8* __restrict__ finer) {
    const int TAPS[7] = {0, 3, 3, 4, 3, 3, 0};
    for (i64 index = thread_index(); index < (i64)*length; index += thread_count()) {
        const i64 parent = parents[index];
        const int row = parent / width, column = parent % width;
        const int own = labels[parent], rival = rivals[parent];
        const auto side = [=](int label) { return (label == rival) - (label == own); };
        int field[4] = {};
#pragma unroll
        for (int i = 0; i < 9; ++i) {
            const i64 place = around(row, column, i, height, width);
            const int resting = side(labels[place]), slope = side(rivals[place]) - resting;
            const u32 beliefs = before && slope ? before[place] : 0;
#pragma unroll
            for (int theirs = 0; theirs < 4; ++theirs) {
                const int pull = CERTAIN * resting + slope * (int)(beliefs >> 8 * theirs & 255);
                const int y = i / 3 * 2 + theirs / 2 + 1, x = i % 3 * 2 + theirs % 2 + 1;
#pragma unroll
                for (int child = 0; child < 4; ++child)
                    field[child] += TAPS[y - child / 2] * TAPS[x - child % 2] * pull;
            }
        }
        u32 beliefs = 0;
#pragma unroll
        for (int child = 0; child < 4; ++child) {
            const int belief = 128 + (field[child] * weight >> 16) + gains[4 * index + child];
            beliefs |= (u32)min(max(belief, 0), CERTAIN) << 8 * child;
            if (!after && belief > 128)
                finer[(2 * (i64)row + child / 2) * 2 * width + 2 * column + child % 2] = (u8)rival;
        }
        if (after) after[parent] = beliefs;
    }
}
