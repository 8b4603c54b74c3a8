// What the kernels on grids of sites share. Features are planes (depth, sites) of i16, and a grid
// has fewer than 2**31 sites.
#pragma once
#include "common.cuh"

// The disparity whose square this is: the same float32 root as NumPy's, rounded down.
__device__ __forceinline__ int root(int squared) { return int(sqrtf(float(squared))); }

// The disparity of two sites, each given by its first feature and the size of its planes.
__device__ __forceinline__ int disparity(
    const i16* ours, i64 our_plane, const i16* theirs, i64 their_plane, int depth
) {
    int squared = 0;
    for (int i = 0; i < depth; ++i) {
        const int step = ours[i * our_plane] - theirs[i * their_plane];
        squared += step * step;
    }
    return root(squared);
}

// Function k of a `Linear` (gpuseg/base/operands/grids.py) at one site.
__device__ __forceinline__ i64 evaluate(
    const int* weights, const i64* offsets, int k, const i16* site, i64 plane, int depth
) {
    i64 value = offsets[k];
    for (int i = 0; i < depth; ++i) value += i64(weights[k * depth + i]) * site[i * plane];
    return value;
}
