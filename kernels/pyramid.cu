// Planes at half the resolution: the kernels of gpuseg/backends/numpy/pyramid.py.
//
// halve: a thread reads WIDE words, of two values each, from each of two rows, and writes WIDE
// means. That is 2.5 bytes and 1 operation for each value read. halvings: a thread takes 8 x 8
// values to three sizes. For three planes that is 8 bytes a pixel: a floor of 0.003 ns.
#include "pyramid.cuh"

template <int WIDE>
__global__ void halve(const i16* __restrict__ planes,  // (2 * rows, 2 * runs * WIDE)
                      i64 count,                       // rows * runs
                      int runs,
                      i16* __restrict__ halved) {  // (rows, runs * WIDE)
    const i64 index = thread_index();
    if (index >= count) return;
    const auto* first = (const Run<u32, WIDE>*)planes + index + index / runs * runs;
    const Run<u32, WIDE> upper = first[0], lower = first[runs];
    Run<u16, WIDE> means;
#pragma unroll
    for (int i = 0; i < WIDE; ++i)
        means.at[i] = (u16)(((upper.at[i] + lower.at[i]) * 0x10001u + (2u << 16)) >> 18);
    ((Run<u16, WIDE>*)halved)[index] = means;
}

__global__ void halvings(const i16* __restrict__ planes,  // (8 * rows, 8 * runs)
                         i64 rows, int runs,
                         i16* halves, i16* quarters, i16* eighths) {  // the last may be null
    const i64 row = thread_index() / runs;
    if (row >= rows) return;
    const int column = thread_index() % runs;
    const Square place{{nullptr, halves, quarters, eighths}, row, column, runs, 0};
    Run<u16, 8> square[8];
#pragma unroll
    for (int y = 0; y < 8; ++y)
        square[y] = ((const Run<u16, 8>*)planes)[(8 * row + y) * runs + column];
    Halver<8> halver;
#pragma unroll
    for (int y = 0; y < 8; ++y) {
        int run[8];
#pragma unroll
        for (int x = 0; x < 8; ++x) run[x] = square[y].at[x];
        halver.put(run, y, 0, place);
    }
}
