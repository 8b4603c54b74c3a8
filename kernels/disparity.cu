// How far apart sites' features are.
//
// disparities: one thread measures one pair. There are a few hundred, so the launch is the cost.
// project: one thread computes one axis of one top site. With 9 features and sites of 16 pixels
// that is 0.14 bytes and 1.3 operations a pixel: a floor of 0.1 ps at 15 T op/s.
#include "sites.cuh"

constexpr int PROJECT_SHIFT = 12, FEATURE_LIMIT = 4095;  // as in gpuseg/base/operands/grids.py

__global__ void disparities(
    const i16* __restrict__ features,  // (depth, sites)
    int depth, int sites,
    const int* __restrict__ first, const int* __restrict__ second, int pairs,
    int* __restrict__ result           // (pairs,)
) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs) return;
    result[i] = disparity(features + first[i], sites, features + second[i], sites, depth);
}

__global__ void project(
    const i16* __restrict__ features,  // (depth, sites)
    int depth, int sites,
    const int* __restrict__ weights,   // (axes, depth)
    const i64* __restrict__ offsets,   // (axes,)
    i16* __restrict__ result           // (axes, sites)
) {
    const int site = blockIdx.x * blockDim.x + threadIdx.x, axis = blockIdx.y;
    if (site >= sites) return;
    const i64 value = evaluate(weights, offsets, axis, features + site, sites, depth);
    const i64 limit = FEATURE_LIMIT;
    result[i64(axis) * sites + site] = i16(max(-limit, min(value >> PROJECT_SHIFT, limit)));
}
