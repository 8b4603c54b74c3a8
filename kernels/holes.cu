// Invalid pixels, by blocks: the kernels of gpuseg/backends/numpy/holes.py.
//
// shares and fill: a thread takes one block, and reads its flags RUN at a time: 1 byte a pixel.
// Only in a block that is partly valid does fill go on to the planes. flood: a thread takes RUN
// columns of one block, and writes them only if it is empty. hide: a thread takes RUN pixels.
#include "common.cuh"

constexpr int MAX_DEPTH = 15;  // halvings of a block

template <int SIDE, int RUN>
__device__ __forceinline__ int share_of(const Run<u8, RUN> (&rows)[RUN], int y, int x, int gain) {
    if constexpr (SIDE == 1) {
        return rows[y].at[x] * gain;
    } else {
        int sum = 3;
#pragma unroll
        for (int i = 0; i < 4; ++i)
            sum += share_of<SIDE / 2>(rows, y + i / 2 * SIDE / 2, x + i % 2 * SIDE / 2, gain);
        return sum >> 2;
    }
}

template <int RUN>
__global__ void shares(const u8* __restrict__ finer,  // (rows * RUN, columns * RUN), times `gain`
                       i64 blocks, int columns, int gain,
                       u8* __restrict__ found) {  // (rows, columns)
    const i64 block = thread_index();
    if (block >= blocks) return;
    const auto* first = (const Run<u8, RUN>*)finer + block + block / columns * (RUN - 1) * columns;
    Run<u8, RUN> rows[RUN];
#pragma unroll
    for (int y = 0; y < RUN; ++y) rows[y] = first[(i64)y * columns];
    found[block] = (u8)share_of<RUN>(rows, 0, 0, gain);
}

template <int RUN>
__global__ void hide(const i16* __restrict__ planes,  // (count, runs * RUN)
                     const u8* __restrict__ valid,    // (runs * RUN,), or null for all
                     const u8* __restrict__ hidden,   // (runs * RUN,)
                     int count, i64 runs, i16* __restrict__ result, u8* __restrict__ kept) {
    const i64 run = thread_index();
    if (run >= runs) return;
    Run<u8, RUN> flags = ((const Run<u8, RUN>*)hidden)[run], before = {};
    if (valid) before = ((const Run<u8, RUN>*)valid)[run];
#pragma unroll
    for (int i = 0; i < RUN; ++i) flags.at[i] = !flags.at[i] && (!valid || before.at[i]);
    ((Run<u8, RUN>*)kept)[run] = flags;
    for (i64 at = run; at < count * runs; at += runs) {
        Run<i16, RUN> values = ((const Run<i16, RUN>*)planes)[at];
#pragma unroll
        for (int i = 0; i < RUN; ++i) values.at[i] *= flags.at[i];
        ((Run<i16, RUN>*)result)[at] = values;
    }
}

// Every other bit of a place in Z order: its column, or from the next bit on its row.
__device__ __forceinline__ int unzip(u32 bits) {
    bits &= 0x55555555;
    bits = (bits | bits >> 1) & 0x33333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff;
    return (bits | bits >> 8) & 0xffff;
}

// Walks a block in Z order, so that a square ends just after its quarters. It then gives its mean
// to those of them that are empty, and passes it up.
__device__ __forceinline__ void fill_block(i16* plane, const u8* valid, i64 width, int side) {
    int sums[MAX_DEPTH], held[MAX_DEPTH];  // for the open square of each size; a bit for a quarter
    for (int place = 0; place < side * side; ++place) {
        const i64 last = unzip(place >> 1) * width + unzip(place);
        int mean = valid[last] ? plane[last] : -1;
        for (int depth = 0, size = 1; size < side; ++depth, size *= 2) {
            const int quarter = place >> 2 * depth & 3;
            if (quarter == 0) sums[depth] = held[depth] = 0;
            if (mean >= 0) sums[depth] += mean, held[depth] |= 1 << quarter;
            if (quarter < 3) break;
            if (!held[depth]) continue;
            mean = sums[depth] / __popc(held[depth]);
            for (int i = 0; i < 4; ++i) {
                if (held[depth] >> i & 1) continue;
                i16* end = plane + last - (1 - i / 2) * size * width - (1 - i % 2) * size;
                for (int y = 0; y < size; ++y)
                    for (int x = 0; x < size; ++x) end[-y * width - x] = (i16)mean;
            }
        }
    }
}

template <int RUN>
__global__ void fill(i16* __restrict__ planes,  // (count, height, width)
                     int count, int height, int width, int side,
                     const u8* __restrict__ valid) {  // (height, width)
    const int columns = width / side;
    const i64 block = thread_index(), top = block / columns * side;
    if (top >= height) return;
    const i64 corner = top * width + block % columns * side;
    int known = 0;
    for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; x += RUN) {
            const auto flags = *(const Run<u8, RUN>*)(valid + corner + (i64)y * width + x);
#pragma unroll
            for (int i = 0; i < RUN; ++i) known += flags.at[i];
        }
    if (known == 0 || known == side * side) return;
    for (int p = 0; p < count; ++p)
        fill_block(planes + (i64)p * height * width + corner, valid + corner, width, side);
}

template <int RUN>
__global__ void flood(i16* __restrict__ planes,  // (count, height, width)
                      int count, int height, int width, int side,
                      const u8* __restrict__ weights,    // (height / side, width / side)
                      const i16* __restrict__ around) {  // `count` of the same
    const int runs = width / RUN, rows = height / side, columns = width / side;
    const i64 row = thread_index() / runs;
    if (row >= rows) return;
    const int left = thread_index() % runs * RUN;
    const i64 block = row * columns + left / side;
    if (weights[block]) return;
    for (i64 p = 0; p < count; ++p) {
        Run<i16, RUN> means;
#pragma unroll
        for (int i = 0; i < RUN; ++i) means.at[i] = around[p * rows * columns + block];
        for (int y = 0; y < side; ++y)
            *(Run<i16, RUN>*)(planes + (p * height + row * side + y) * width + left) = means;
    }
}
