// Move labels between classes, levels and pixels. Label 0 always marks an invalid site.
//
// label_sums and reassign: one thread adds up or looks up one top site, which is under 1 byte a
// pixel. inherit: one thread labels the four children of one parent, and reads features only on a
// boundary. present: one thread scans a few dozen labels. paint: one thread labels 8 pixels.
//
// Over all levels that is about 3.5 bytes and 20 operations a pixel: a floor of 1.3 ps.
#include "sites.cuh"

constexpr int RUN = 8;  // pixels

__global__ void label_sums(
    const i16* __restrict__ features, int depth, int sites,  // (depth, sites)
    const int* __restrict__ labels,                          // (sites,), in 0..sites
    i64* __restrict__ totals                                 // (depth + 1, sites + 1), zeroed
) {
    const int site = blockIdx.x * blockDim.x + threadIdx.x;
    if (site >= sites || !labels[site]) return;
    u64* total = reinterpret_cast<u64*>(totals) + labels[site];
    for (i64 i = 0; i <= depth; ++i)
        atomicAdd(total + i * (sites + 1), u64(i < depth ? i64(features[i * sites + site]) : 1));
}

template <class Label>
__global__ void reassign(
    const i16* __restrict__ features, int depth, int sites,  // (depth, sites)
    const Label* __restrict__ labels, int height, int width, const u8* __restrict__ table,
    const int* __restrict__ weights, const i64* __restrict__ offsets, int classes, int reach,
    u8* __restrict__ result
) {
    const int site = blockIdx.x * blockDim.x + threadIdx.x, y = site / width, x = site % width;
    if (site >= sites) return;
    int best = table[labels[site]];
    if (!best && labels[site]) {
        i64 most = 0;
        const auto consider = [&](int label) {
            if (!label || label == best) return;
            const i64 score = evaluate(weights, offsets, label - 1, features + site, sites, depth);
            if (!best || score > most || (score == most && label < best))
                best = label, most = score;
        };
        for (int row = max(y - reach, 0); row <= min(y + reach, height - 1); ++row)
            for (int column = max(x - reach, 0); column <= min(x + reach, width - 1); ++column)
                consider(table[labels[row * width + column]]);
        if (!best)
            for (int label = 1; label <= classes; ++label) consider(label);
    }
    result[site] = u8(best);
}

// The best label of a site's parent and of those across, down and diagonally on its side.
__device__ __forceinline__ int choose(
    const int (&near)[4], const int* weights, const i64* offsets, int pull,
    const i16* site, i64 plane, int depth
) {
    int best = 0;
    i64 most = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int label = near[i];
        if (!label || label == best) continue;
        const int nearness = 9 * (near[0] == label) + 3 * (near[1] == label) +
                             3 * (near[2] == label) + (near[3] == label);
        const i64 score = evaluate(weights, offsets, label, site, plane, depth) + pull * nearness;
        if (!best || score > most || (score == most && label < best)) best = label, most = score;
    }
    return best;
}

__global__ void inherit(
    const i16* __restrict__ features, int depth, int sites,  // (depth, 2 * height, 2 * width)
    const u8* __restrict__ valid,                            // (2 * height, 2 * width)
    const u8* __restrict__ parents, int height, int width,   // (height, width)
    const int* __restrict__ weights, const i64* __restrict__ offsets,  // or null, to copy
    int pull, u8* __restrict__ labels                        // (2 * height, 2 * width)
) {
    const int parent = blockIdx.x * blockDim.x + threadIdx.x;
    if (parent >= height * width) return;
    const int y = parent / width, x = parent - y * width, own = parents[parent];
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
        const int first = (2 * y + lower) * 2 * width + 2 * x;
        const int down = lower ? (y + 1 < height) * width : -(y > 0) * width;
        const int flags = *reinterpret_cast<const u16*>(valid + first);
        int pair = 0;
#pragma unroll
        for (int second = 0; second < 2; ++second) {
            const int across = second ? x + 1 < width : -(x > 0);
            const int near[4] = {own, parents[parent + across], parents[parent + down],
                                 parents[parent + down + across]};
            int label = flags >> 8 * second & 255 ? own : 0;
            const i16* site = features + first + second;
            if (label && weights && (near[1] != own || near[2] != own || near[3] != own))
                label = choose(near, weights, offsets, pull, site, sites, depth);
            pair |= label << 8 * second;
        }
        *reinterpret_cast<u16*>(labels + first) = u16(pair);
    }
}

// A block has 256 threads, one for each label.
__global__ void present(const u8* __restrict__ labels, int sites, int* __restrict__ flags) {
    __shared__ int seen[256];
    seen[threadIdx.x] = 0;
    __syncthreads();  // all flags are clear before any is set
    int last = -1;
    for (i64 site = blockIdx.x * 256 + threadIdx.x; site < sites; site += gridDim.x * 256) {
        if (labels[site] != last) atomicOr(seen + labels[site], 1);
        last = labels[site];
    }
    __syncthreads();  // all are set before they are read
    if (seen[threadIdx.x]) atomicOr(flags + threadIdx.x, 1);
}

__global__ void paint(
    const u8* __restrict__ labels, int columns, int shift,  // sites of 2**shift pixels a side
    const u8* __restrict__ table,                           // (256,)
    u8* __restrict__ pixels, int height, int width          // (height, width) of 0 or 1
) {
    const int x = (blockIdx.x * blockDim.x + threadIdx.x) * RUN;
    if (x >= width) return;
    for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height; y += gridDim.y * blockDim.y) {
        const u8* row = labels + i64(y >> shift) * columns;
        u8* run = pixels + i64(y) * width + x;
        if (width % RUN || !shift) {
            for (int i = 0; i < min(RUN, width - x); ++i) run[i] *= table[row[(x + i) >> shift]];
            continue;
        }
        u64 painted = 0;
#pragma unroll
        for (int i = 0; i < RUN; i += 2)  // here a site is two pixels wide at least
            painted |= u64(table[row[(x + i) >> shift]] * 0x0101) << 8 * i;
        u64& flags = *reinterpret_cast<u64*>(run);
        flags = flags * 0xff & painted;
    }
}
