// A Potts field over class costs: the kernels of gpuseg/backends/numpy/icm.py.
//
// sweeps: a block keeps a patch of labels in shared memory through up to MAX_SWEEPS sweeps, with a
// rim that each half sweep leaves one site narrower. Costs come from the cache after the first. A
// site moves 2 K + 2 bytes, and a sweep takes about 12 K operations, or 30 K with heat.
// most_likely and energies: a thread takes one site, 2 K and 6 K bytes. enlarge: a thread labels
// one pixel from the four sites round it, and reads energies only where their labels differ: a byte
// and about 40 operations.
#include "common.cuh"
#include "random.cuh"

constexpr int GUMBEL_SHIFT = 8;
constexpr int MAX_SWEEPS = 4;
constexpr int SIDE = 64, THREADS = 512;  // of a block of `sweeps`, without its rim

// As in gpuseg/base/operands/icm.py.
struct Field {
    int weight, potts, heat;
    u32 key;
};

struct Fields {
    Field at[MAX_SWEEPS];
};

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

__global__ void most_likely(const i16* __restrict__ costs,   // (count, n)
                            const u8* __restrict__ weights,  // (n,), or null
                            int count, i64 n,
                            u8* __restrict__ labels) {  // (n,)
    const i64 site = thread_index();
    if (site >= n) return;
    int least = 1 << 30;  // a cost times 256, plus its label
    for (int k = 0; k < count; ++k) least = min(least, costs[k * n + site] * 256 + k + 1);
    labels[site] = weights && !weights[site] ? 0 : (u8)least;
}

__global__ void __launch_bounds__(THREADS)
sweeps(const i16* __restrict__ costs,  // (count, height, width)
       const u8* __restrict__ labels,  // (height, width)
       int count, int height, int width, Fields fields, int n_sweeps,
       const int* __restrict__ gumbel, int origin_row, int origin_column,
       u8* __restrict__ result) {  // (height, width)
    __shared__ u8 patch[(SIDE + 4 * MAX_SWEEPS) * (SIDE + 4 * MAX_SWEEPS)];
    const int across = (width + SIDE - 1) / SIDE, rim = 2 * n_sweeps, pitch = SIDE + 2 * rim;
    const int top = blockIdx.x / across * SIDE - rim, left = blockIdx.x % across * SIDE - rim;
    const i64 n = (i64)height * width;
    const auto inside = [&](int y, int x) { return y >= 0 && y < height && x >= 0 && x < width; };
    for (int i = threadIdx.x; i < pitch * pitch; i += THREADS) {
        const int row = top + i / pitch, column = left + i % pitch;
        patch[i] = inside(row, column) ? labels[(i64)row * width + column] : 0;
    }
#pragma unroll
    for (int half = 0; half < 2 * MAX_SWEEPS; ++half) {
        if (half == rim) break;
        __syncthreads();  // the other colour is whole; only it is read, and only this one written
        const Field field = fields.at[half / 2];
        const int edge = half + 1, pairs = pitch / 2 - edge;
        for (int i = threadIdx.x; i < 2 * pairs * pairs; i += THREADS) {
            const int y = edge + i / pairs, row = top + y;
            const int odd = (origin_row + row + origin_column + left + edge + half) & 1;
            const int x = edge + 2 * (i % pairs) + odd, column = left + x;
            u8* label = patch + y * pitch + x;
            if (*label == 0) continue;
            const Neighbours around(label, y, x, pitch, pitch);
            const i16* cost = costs + (i64)row * width + column;
            const u32 line = random_bits(field.key, origin_row + row);
            const u32 key = random_bits(line, origin_column + column);
            int least = 0, best = 0;
            for (int k = 0; k < count; ++k) {
                int energy = field.weight * cost[k * n] - field.potts * around.with(k + 1);
                if (const int heat = field.heat)
                    energy -= heat * random_gumbel(random_bits(key, k), gumbel) >> GUMBEL_SHIFT;
                if (k == 0 || energy < least) least = energy, best = k + 1;
            }
            *label = (u8)best;
        }
    }
    __syncthreads();  // the last half sweep is whole
    for (int i = threadIdx.x; i < SIDE * SIDE; i += THREADS) {
        const int y = rim + i / SIDE, x = rim + i % SIDE;
        if (inside(top + y, left + x))
            result[(i64)(top + y) * width + left + x] = patch[y * pitch + x];
    }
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
