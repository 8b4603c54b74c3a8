// Planes at half the resolution: the kernel of gpuseg/backends/numpy/pyramid.py.
//
// A thread reads WIDE words, of two values each, from each of two rows, and writes WIDE means.
// That is 2.5 bytes and 1 operation for each value read. Halving three planes from the pixels down
// to the cells moves 10 bytes a pixel: a floor of 0.003 ns.
#include "common.cuh"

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
