// Halve a square of N pixels a side down to one, from its rows in order.
#pragma once
#include "common.cuh"

// One plane of a square at every size. Each size keeps its upper row's sums for the lower one.
template <int N>
struct Halver {
    int upper[N / 2] = {};
    Halver<N / 2> coarser;

    // Stores `run` at row y of a plane with `runs` to a row, unless that plane is null, and goes on
    // to the next size.
    __device__ __forceinline__ void put(const int (&run)[N], i16* const* sizes, i64 y, int runs,
                                        int column) {
        if (sizes[0]) store_run(run, (Run<i16, N>*)sizes[0] + y * runs + column);
        if (!sizes[1]) return;
        int means[N / 2];
#pragma unroll
        for (int i = 0; i < N / 2; ++i) {
            const int pair = run[2 * i] + run[2 * i + 1];
            means[i] = (upper[i] + pair + 2) >> 2, upper[i] = pair;
        }
        if (y & 1) coarser.put(means, sizes + 1, y >> 1, runs, column);
    }
};

template <>
struct Halver<1> {
    __device__ __forceinline__ void put(const int (&run)[1], i16* const* sizes, i64 y, int runs,
                                        int column) {
        sizes[0][y * runs + column] = (i16)run[0];
    }
};
