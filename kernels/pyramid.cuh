// Halve a square of N pixels a side down to one, from its rows in order.
#pragma once
#include "common.cuh"

// Where a square lies in the planes of each size from its own down.
struct Square {
    i16* sizes[4];  // those of no interest are null
    i64 row;        // among the squares
    int column, columns;
    i64 plane;  // squares
};

template <int N>
struct Halver {
    static constexpr int SIZE = N == 8 ? 0 : N == 4 ? 1 : N == 2 ? 2 : 3;
    int upper[(N + 1) / 2] = {};  // the last row's sums of pairs, with the rounding
    Halver<N / 2> coarser;

    // Takes row y of the square in plane p.
    __device__ __forceinline__ void put(const int (&run)[N], int y, int p, const Square& square) {
        const i64 place = (square.row * N + y) * square.columns + square.column;
        if (square.sizes[SIZE])
            store_run(run, (Run<i16, N>*)square.sizes[SIZE] + p * N * square.plane + place);
        if constexpr (N > 1) {
            int means[N / 2];
#pragma unroll
            for (int i = 0; i < N / 2; ++i) {
                const int pair = run[2 * i] + run[2 * i + 1];
                means[i] = (upper[i] + pair) >> 2, upper[i] = pair + 2;
            }
            if (y & 1) coarser.put(means, y >> 1, p, square);
        }
    }
};

template <>
struct Halver<0> {};
