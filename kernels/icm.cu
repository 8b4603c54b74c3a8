// A Potts field over class costs: the kernels of gpuseg/backends/numpy/icm.py.
//
// half_sweep: a thread relabels one site of the launch's colour. A whole sweep moves 4 K + 4 bytes
// a site and takes about 12 K operations, or 30 K with heat. energies: a thread writes one site's,
// 6 K bytes. enlarge: a thread labels one pixel from the four sites round it, and reads energies
// only where their labels differ: a byte and about 40 operations. At K = 8 and one site in 16
// pixels, the floors are 0.001 ns a pixel for each of the first two and 0.003 ns for enlarge.
#include "common.cuh"
#include "random.cuh"

constexpr int GUMBEL_SHIFT = 8;

// A site's four neighbours' labels, with 0 beyond the edges.
struct Neighbours {
    int above, below, left, right;

    __device__ Neighbours(const u8* site, int row, int column, int height, int width)
        : above(row > 0 ? site[-width] : 0),
          below(row + 1 < height ? site[width] : 0),
          left(column > 0 ? site[-1] : 0),
          right(column + 1 < width ? site[1] : 0) {}

    __device__ int with(int label) const {
        return (above == label) + (below == label) + (left == label) + (right == label);
    }
};

__global__ void energies(const i16* __restrict__ costs,  // (count, height, width)
                         const u8* __restrict__ labels,  // (height, width)
                         int count, int height, int width, int weight, int potts,
                         int* __restrict__ result) {  // (count, height, width)
    const i64 n = (i64)height * width, site = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (site >= n) return;
    const Neighbours around(labels + site, site / width, site % width, height, width);
    for (int k = 0; k < count; ++k)
        result[k * n + site] = weight * costs[k * n + site] - potts * around.with(k + 1);
}

// Only sites of one colour are written, and only those of the other are read: there is no race.
__global__ void half_sweep(const i16* __restrict__ costs,  // (count, height, width)
                           u8* labels,                     // (height, width)
                           int count, int height, int width, int weight, int potts,
                           int heat, u32 key, const int* __restrict__ gumbel,
                           int top, int left, int colour) {
    const i64 n = (i64)height * width, index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    const int pairs = (width + 1) / 2, row = index / pairs;
    const int column = 2 * (index % pairs) + ((row + top + left + colour) & 1);
    const i64 site = (i64)row * width + column;
    if (row >= height || column >= width || labels[site] == 0) return;
    const Neighbours around(labels + site, row, column, height, width);
    key = random_bits(random_bits(key, top + row), left + column);
    int least = 0, best = 0;
    for (int k = 0; k < count; ++k) {
        int energy = weight * costs[k * n + site] - potts * around.with(k + 1);
        if (heat) energy -= heat * random_gumbel(random_bits(key, k), gumbel) >> GUMBEL_SHIFT;
        if (k == 0 || energy < least) least = energy, best = k + 1;
    }
    labels[site] = (u8)best;
}

__global__ void enlarge(const int* __restrict__ energies,  // (K, height, width)
                        const u8* __restrict__ labels,     // (height, width)
                        int height, int width, int bits,   // a site is 1 << bits pixels a side
                        u8* __restrict__ pixels) {         // (height << bits, width << bits)
    const int side = 1 << bits, x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width << bits) return;
    const int step = gridDim.y * blockDim.y;
    for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height << bits; y += step) {
        // The corners are the centres of the sites round the pixel, from the top left.
        i64 place[4];
        int label[4];
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
            const int row = min(max(((y - side / 2) >> bits) + corner / 2, 0), height - 1);
            const int column = min(max(((x - side / 2) >> bits) + corner % 2, 0), width - 1);
            place[corner] = (i64)row * width + column;
            label[corner] = labels[place[corner]];
        }
        int best = label[0];
        if (label[1] != best || label[2] != best || label[3] != best) {
            const int down = 2 * ((y + side / 2) & (side - 1)) + 1;
            const int across = 2 * ((x + side / 2) & (side - 1)) + 1;
            i64 least = 1LL << 62;
#pragma unroll
            for (int candidate = 0; candidate < 4; ++candidate) {
                if (label[candidate] == 0) continue;
                const int* plane = energies + (label[candidate] - 1) * ((i64)height * width);
                i64 sum = 0;
#pragma unroll
                for (int corner = 0; corner < 4; ++corner) {
                    const int share = (corner / 2 ? down : 2 * side - down) *
                                      (corner % 2 ? across : 2 * side - across);
                    if (label[corner]) sum += (i64)share * plane[place[corner]];
                }
                least = min(least, 256 * sum + label[candidate]);
            }
            best = least & 255;
        }
        pixels[(i64)y * (width << bits) + x] = (u8)best;
    }
}
