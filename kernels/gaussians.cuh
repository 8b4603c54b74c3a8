// The cost of a site under one class of a `Gaussians` (gpuseg/backends/numpy/gaussians.py).
//
// A class is its affine map, packed by `on_device` in gpuseg/backends/cuda/gaussians.py. Row i is
// its constant and then its i + 1 weights, padded to whole float4s; row 0 keeps the class's offset
// in its third slot. Every sum is a whole number of one power of two, so float32 is exact.
#pragma once

constexpr float MAX_RESIDUAL = 511.0f;
constexpr int TABLE_SHIFT = 5;

// The arguments that `on_device` returns, in its order.
struct Gaussians {
    const float4* maps;  // (K, stride)
    int stride;
    int d;
    const short* table;  // (last + 1,)
    int last;
};

// The costs of S sites under class k. Features from d to D are ignored, but must be finite.
template <int D, int S>
__device__ __forceinline__ void gaussian_costs(const Gaussians& classes, int k,
                                               const float (&x)[S][D], int (&cost)[S]) {
    const float4* __restrict__ map = classes.maps + k * classes.stride;
    const int offset = (int)map[0].z;
    float distance[S] = {};
#pragma unroll
    for (int i = 0; i < D; ++i) {
        if (i > 0 && i >= classes.d) break;
        float residual[S];
#pragma unroll
        for (int first = -1; first <= i; first += 4) {
            const float4 quad = *map++;
            const float weight[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
            for (int lane = 0; lane < 4; ++lane) {
                const int j = first + lane;
#pragma unroll
                for (int s = 0; s < S; ++s) {
                    if (j < 0) residual[s] = weight[lane];
                    else if (j <= i) residual[s] = fmaf(weight[lane], x[s][j], residual[s]);
                }
            }
        }
#pragma unroll
        for (int s = 0; s < S; ++s) {
            const float size = rintf(fminf(fabsf(residual[s]), MAX_RESIDUAL));
            distance[s] = fmaf(size, size, distance[s]);
        }
    }
#pragma unroll
    for (int s = 0; s < S; ++s)
        cost[s] = offset + classes.table[min((int)distance[s] >> TABLE_SHIFT, classes.last)];
}

// The cost of one site under class k, which may differ from thread to thread.
template <int D>
__device__ __forceinline__ int gaussian_cost(const Gaussians& classes, int k, const float (&x)[D]) {
    float site[1][D];
#pragma unroll
    for (int j = 0; j < D; ++j) site[0][j] = x[j];
    int cost[1];
    gaussian_costs(classes, k, site, cost);
    return cost[0];
}
