// One colour of a checkerboard sweep of the voting pool (Li 2010, eq. 2 to 13).
//
// A block copies a tile of labels from `before` to `after`, and lists the sites that are due in
// shared memory. Then one thread polls the pool of one listed site, with the pool in registers, so
// that warps are full even when only boundaries are due. Distant voters may be of the colour being
// updated, which is why labels are not updated in place.
//
// A site costs 2 label bytes and about 15 operations a half-sweep. A due one with 6 features adds
// about 800 operations and 250 bytes, and 21 scattered 32-byte sectors if it has distant voters.
// With sites of 2 pixels, 5% of them due and no distant voters, a sweep is 4 bytes and 18
// operations a pixel: a floor of 1.3 ps.
#include "random.cuh"
#include "sites.cuh"

constexpr int TILE_WIDTH = 128, TILE_HEIGHT = 32, THREADS = 256;
constexpr int HEAT_SHIFT = 21;  // as in gpuseg/base/operands/pool.py
// The places in a pool after the four neighbours. The random voters follow the most different one.
constexpr int PARENT = 4, UNUSED = 5, FARTHEST = 6;

// The pool's label with the most support, or 0 to leave the site as it is.
template <int SIZE>
__device__ __forceinline__ int elect(
    const int (&labels)[SIZE], const int (&votes)[SIZE], i64 warmth, u32 key, const int* gumbel,
    bool abstain
) {
    int best = 0, most = 0;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) {
        if (!labels[i]) continue;
        int support = 0;
#pragma unroll
        for (int j = 0; j < SIZE; ++j) support += labels[j] == labels[i] ? votes[j] : 0;
        if (warmth) {
            const int noise = random_gumbel(random_bits(~key, labels[i]), gumbel);
            support += int(noise * warmth >> HEAT_SHIFT);
        }
        if (!best || support > most || (support == most && labels[i] < best))
            best = labels[i], most = support;
    }
    return abstain && most < 0 ? 0 : best;
}

template <class Label>
__device__ __forceinline__ bool on_boundary(
    const Label* site, int y, int x, int height, int width
) {
    const auto differs = [&](Label other) { return other && other != *site; };
    return (y > 0 && differs(site[-width])) || (y + 1 < height && differs(site[width])) ||
           (x > 0 && differs(site[-1])) || (x + 1 < width && differs(site[1]));
}

// Up to RANDOM random voters. The fields of Pool and Sweep are described in operands/pool.py.
template <class Label, int RANDOM>
__global__ void __launch_bounds__(THREADS, 2) half_sweep(
    const Label* __restrict__ before, Label* __restrict__ after,  // (height, width)
    int colour, int height, int width,
    const i16* __restrict__ features, int depth,                  // (depth, height, width)
    const int* __restrict__ threshold, int random_voters,
    int* __restrict__ farthest,                                   // (height, width), or null
    const i16* __restrict__ parent_features,                      // (depth, height / 2, width / 2)
    const Label* __restrict__ parent_labels,                      // or null, like the features
    int unused_from, int abstain,
    int number, u32 sweep_key, int heat, int boundary_only, int settled,
    const int* __restrict__ gumbel, int* changes
) {
    if (number && changes[number - 1] <= settled) return;
    constexpr int SIZE = FARTHEST + 1 + RANDOM;
    __shared__ int due[TILE_WIDTH * TILE_HEIGHT / 2], n_due;
    if (threadIdx.x == 0) n_due = 0;
    __syncthreads();  // the count is zero before anyone adds to it

    const int across = (width + TILE_WIDTH - 1) / TILE_WIDTH, sites = height * width;
    const int top = blockIdx.x / across * TILE_HEIGHT;
    const int column = blockIdx.x % across * TILE_WIDTH + threadIdx.x % TILE_WIDTH;
    const int bottom = column < width ? min(top + TILE_HEIGHT, height) : top;
#pragma unroll 4
    for (int y = top + threadIdx.x / TILE_WIDTH; y < bottom; y += THREADS / TILE_WIDTH) {
        const int site = y * width + column;
        const Label label = after[site] = before[site];
        if (label && ((y + column) & 1) == colour &&
            (!boundary_only || on_boundary(before + site, y, column, height, width)))
            due[atomicAdd(&n_due, 1)] = site;
    }
    __syncthreads();  // the list is whole, and the copies are made before they are replaced

    int changed = 0;
    for (int turn = threadIdx.x; turn < n_due; turn += THREADS) {
        const int site = due[turn], y = site / width, x = site - y * width;
        const u32 key = random_bits(sweep_key, site);
        // An absent voter is given as the site itself.
        int voters[SIZE] = {site - (y > 0) * width, site + (y + 1 < height) * width,
                            site - (x > 0), site + (x + 1 < width), site, site, site};
        if (farthest && farthest[site]) voters[FARTHEST] = farthest[site] - 1;
#pragma unroll
        for (int i = 0; i < RANDOM; ++i)
            voters[FARTHEST + 1 + i] =
                i < random_voters ? random_below(random_bits(key, i), sites) : site;

        int labels[SIZE], votes[SIZE] = {};
        for (const i16* plane = features; plane < features + i64(depth) * sites; plane += sites) {
            const int ours = plane[site];
#pragma unroll
            for (int i = 0; i < SIZE; ++i) {
                const int step = i == PARENT || i == UNUSED ? 0 : ours - plane[voters[i]];
                votes[i] += step * step;
            }
        }
        int most = -1, most_different = voters[FARTHEST];
#pragma unroll
        for (int i = 0; i < SIZE; ++i) {
            const int apart = root(votes[i]);
            labels[i] = voters[i] == site ? 0 : before[voters[i]];
            votes[i] = *threshold - apart;
            if (i >= FARTHEST && labels[i] && apart > most)
                most = apart, most_different = voters[i];
        }
        if (farthest) farthest[site] = most_different + 1;
        if (parent_labels) {
            const int parent = y / 2 * (width / 2) + x / 2;
            labels[PARENT] = parent_labels[parent];
            votes[PARENT] -=
                disparity(features + site, sites, parent_features + parent, sites / 4, depth);
        }
        if (unused_from)
            labels[UNUSED] =
                unused_from + random_below(random_bits(key, random_voters), 256 - unused_from);
        votes[UNUSED] = 0;

        const int chosen = elect(labels, votes, i64(heat) * *threshold, key, gumbel, abstain);
        if (chosen && chosen != before[site]) after[site] = Label(chosen), ++changed;
    }
    changed = warp_sum(changed);
    if (changed && threadIdx.x % 32 == 0) atomicAdd(changes + number, changed);
}
