// Class costs and class statistics: the kernels of gpuseg/backends/numpy/gaussians.py.
//
// class_costs: a thread keeps a few sites' features in registers and walks through the classes, so
// that each weight it loads serves them all. A site moves 2 (d + K) bytes and takes K d (d + 7) / 2
// float operations: at d = 28 and K = 24, 11,800 of them, a floor of 0.4 ns at 30 T a second.
//
// class_statistics: a block serves one class, as moments.cuh describes. A site costs K bytes more.
#include "gaussians.cuh"
#include "moments.cuh"

template <int D, int S>
__global__ void __launch_bounds__(THREADS)
class_costs(const short* __restrict__ features,  // (d, n), d <= D
            long long n, int count,
            const float4* __restrict__ maps, int stride, int d,
            const short* __restrict__ table, int last,
            short* __restrict__ costs) {  // (count, n)
    const Gaussians classes{maps, stride, d, table, last};
    const long long first = (long long)blockIdx.x * (THREADS * S) + threadIdx.x;
    if (first >= n) return;
    float x[S][D];
#pragma unroll
    for (int j = 0; j < D; ++j)
#pragma unroll
        for (int s = 0; s < S; ++s)
            x[s][j] = j < d && first + s * THREADS < n ? features[j * n + first + s * THREADS] : 0;
    for (int k = blockIdx.y; k < count; k += gridDim.y) {
        int cost[S];
        gaussian_costs(classes, k, x, cost);
#pragma unroll
        for (int s = 0; s < S; ++s)
            if (first + s * THREADS < n) costs[k * n + first + s * THREADS] = (short)cost[s];
    }
}

__global__ void __launch_bounds__(THREADS)
class_statistics(const short* __restrict__ features,         // (d, n)
                 const unsigned char* __restrict__ weights,  // (K, n)
                 long long n, int d,
                 long long* __restrict__ moments) {  // (K, d + 1, d + 1), zeroed
    add_moments(features, [&](long long site) { return weights[blockIdx.y * n + site]; }, n, d,
                moments + blockIdx.y * (d + 1) * (d + 1));
}
