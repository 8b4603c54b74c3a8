// A flat colour where it is widespread: the kernels of gpuseg/backends/numpy/surround.py.
//
// A thread takes one block of 4 x 4 pixels. boxed moves 2 P + 1 bytes a pixel: for three planes, a
// floor of 0.002 ns. The other two read their neighbours' single bytes from the cache.
#include "common.cuh"

constexpr int BLOCK = 4;

struct Block {
    i64 index;
    int rows, columns, row, column;

    __device__ __forceinline__ Block(int rows, int columns)
        : index(thread_index()), rows(rows), columns(columns), row(index / columns),
          column(index % columns) {}

    // The place of its row y of pixels, in runs of BLOCK.
    __device__ __forceinline__ i64 run(int y) const {
        return ((i64)row * BLOCK + y) * columns + column;
    }

    // Calls visit(value) for the blocks within `radius`, and stops after a row in which it is true.
    template <class Visit>
    __device__ __forceinline__ bool any_around(const u8* grid, int radius, Visit visit) const {
        const int left = max(column - radius, 0), right = min(column + radius, columns - 1);
        bool found = false;
        for (int y = max(row - radius, 0); !found && y <= min(row + radius, rows - 1); ++y)
            for (int x = left; x <= right; ++x) found |= visit(grid[(i64)y * columns + x]);
        return found;
    }
};

__global__ void boxed(const i16* __restrict__ planes,  // (count, BLOCK * rows, BLOCK * columns)
                      const u8* __restrict__ valid,    // like one of them, or null for all
                      const i16* __restrict__ box,     // (2, count)
                      int count, int rows, int columns,
                      u8* __restrict__ inside,    // like a plane
                      u8* __restrict__ shares) {  // (rows, columns)
    const Block block(rows, columns);
    if (block.row >= rows) return;
    u32 flags[BLOCK];  // a byte for each pixel
#pragma unroll
    for (int y = 0; y < BLOCK; ++y)
        flags[y] = valid ? ((const u32*)valid)[block.run(y)] : 0x01010101;
#pragma unroll 1
    for (int p = 0; p < count; ++p) {
        const auto* plane = (const Run<i16, BLOCK>*)planes + (i64)p * rows * BLOCK * columns;
        const int low = box[p];
        const u32 span = box[count + p] - low;
#pragma unroll
        for (int y = 0; y < BLOCK; ++y) {
            const auto values = plane[block.run(y)];
#pragma unroll
            for (int x = 0; x < BLOCK; ++x)
                if ((u32)(values.at[x] - low) > span) flags[y] &= ~(1u << 8 * x);
        }
    }
    int share = 0;  // with 16 pixels, their count
#pragma unroll
    for (int y = 0; y < BLOCK; ++y)
        ((u32*)inside)[block.run(y)] = flags[y], share += __popc(flags[y]);
    shares[block.index] = (u8)share;
}

__global__ void widespread(const u8* __restrict__ shares,  // (rows, columns)
                           int rows, int columns, int radius, int least,
                           u8* __restrict__ wide) {  // the same
    const Block block(rows, columns);
    if (block.row >= rows) return;
    int excess = 0;
    block.any_around(shares, radius, [&](int share) { return excess += share - least, false; });
    wide[block.index] = excess >= 0;
}

__global__ void trim(const u8* __restrict__ shares, const u8* __restrict__ wide,  // (rows, columns)
                     int rows, int columns, int radius,
                     u8* __restrict__ inside) {  // (BLOCK * rows, BLOCK * columns)
    const Block block(rows, columns);
    if (block.row >= rows || !shares[block.index] || wide[block.index]) return;
    if (block.any_around(wide, radius, [](int flag) { return flag != 0; })) return;
#pragma unroll
    for (int y = 0; y < BLOCK; ++y) ((u32*)inside)[block.run(y)] = 0;
}
