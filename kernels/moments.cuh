// The moments of one class, as `class_statistics` in gpuseg/backends/numpy/gaussians.py has them.
//
// A block lists the sites that have any weight, stages their features in shared memory, and each
// thread adds some of them to one 4 x 4 tile of the moments. Each costs 2 d bytes and about
// (d + 5)^2 / 2 wide multiplications: at d = 28, a floor of 0.04 ns.
#pragma once

constexpr int THREADS = 256;
constexpr int SCANNED = 8 * THREADS;  // sites whose weights a block reads at a time
constexpr int STAGED = 128;           // members whose features it holds at a time
constexpr int QUADS = 9;              // int4s that hold 32 features and a 1; odd, so banks differ
constexpr int TILES = QUADS * (QUADS + 1) / 2;

// Four entries of a site's features with a 1 appended, and zeros beyond.
__device__ __forceinline__ int4 feature_quad(const short* __restrict__ site, long long n, int d,
                                             int quad) {
    int x[4];
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
        const int j = 4 * quad + lane;
        x[lane] = j < d ? site[j * n] : j == d;
    }
    return make_int4(x[0], x[1], x[2], x[3]);
}

// All the blocks along x call this together, with a weight in 0..255 for each site.
template <class Weight>
__device__ __forceinline__ void add_moments(const short* __restrict__ features,  // (d, n)
                                            Weight weight_of, long long n, int d,
                                            long long* __restrict__ moments) {  // (d + 1, d + 1)
    __shared__ int n_members;
    __shared__ int members[SCANNED];  // 256 * place in the scan + weight
    __shared__ int4 staged[STAGED][QUADS];
    __shared__ unsigned long long totals[16][TILES];

    // Tiles cover the lower triangle. Threads with the same tile share out the members.
    const int quads = d / 4 + 1, tiles = quads * (quads + 1) / 2;
    const int tile = threadIdx.x % tiles, share = threadIdx.x / tiles, shares = THREADS / tiles;
    int row = 0, column = tile;
    while (column > row) column -= ++row;
    long long sums[4][4] = {};
    if (share == 0)
        for (int entry = 0; entry < 16; ++entry) totals[entry][tile] = 0;

    const long long step = (long long)gridDim.x * SCANNED;
    for (long long start = (long long)blockIdx.x * SCANNED; start < n; start += step) {
        if (threadIdx.x == 0) n_members = 0;
        int weight[SCANNED / THREADS];
#pragma unroll
        for (int i = 0; i < SCANNED / THREADS; ++i) {
            const long long site = start + i * THREADS + threadIdx.x;
            weight[i] = site < n ? weight_of(site) : 0;
        }
        __syncthreads();  // the list is empty
#pragma unroll
        for (int i = 0; i < SCANNED / THREADS; ++i)
            if (weight[i])
                members[atomicAdd(&n_members, 1)] = (i * THREADS + threadIdx.x) << 8 | weight[i];
        __syncthreads();  // the list is whole
        const int listed = n_members;
        for (int done = 0; done < listed; done += STAGED) {
            const int batch = min(STAGED, listed - done), slot = threadIdx.x % STAGED;
            if (slot < batch) {
                const short* site = features + start + (members[done + slot] >> 8);
                for (int quad = threadIdx.x / STAGED; quad < quads; quad += THREADS / STAGED)
                    staged[slot][quad] = feature_quad(site, n, d, quad);
            }
            __syncthreads();  // the batch is staged
            for (int m = share; m < batch && share < shares; m += shares) {
                const int w = members[done + m] & 255;
                const int4 p = staged[m][row], q = staged[m][column];
                const int a[4] = {w * p.x, w * p.y, w * p.z, w * p.w}, b[4] = {q.x, q.y, q.z, q.w};
#pragma unroll
                for (int entry = 0; entry < 16; ++entry)
                    sums[entry / 4][entry % 4] += (long long)a[entry / 4] * b[entry % 4];
            }
            __syncthreads();  // the batch is used up
        }
        if (listed == 0) __syncthreads();  // everyone has read the count before it is reset
    }

#pragma unroll
    for (int entry = 0; entry < 16; ++entry)
        if (sums[entry / 4][entry % 4])
            atomicAdd(&totals[entry][tile], (unsigned long long)sums[entry / 4][entry % 4]);
    __syncthreads();  // the block's totals are whole
    auto* out = (unsigned long long*)moments;
    for (int entry = share; entry < 16 && share < shares; entry += shares) {
        const int i = 4 * row + entry / 4, j = 4 * column + entry % 4;
        const unsigned long long total = totals[entry][tile];
        if (total == 0) continue;  // as is every entry past the 1
        atomicAdd(out + i * (d + 1) + j, total);
        if (row != column) atomicAdd(out + j * (d + 1) + i, total);
    }
}
