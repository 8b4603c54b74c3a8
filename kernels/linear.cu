// Weighted means across bands and across space: the kernels of gpuseg/backends/numpy/linear.py.
//
// mix: a thread reads the bands of RUN pixels and sums up to ROOM planes at once. For RGB that is
// 12 bytes and 9 multiplications a pixel, a floor of 0.004 ns.
//
// blur_across and blur_down: a thread takes one site of every plane, with its neighbours from the
// cache. The first leaves exact sums along rows, the weights' own last; the second sums those down
// columns and divides. A site of a plane moves 12 bytes and takes 2 taps + 30 operations: for 28
// planes and 7 taps at one site in 16 pixels, a floor of 0.007 ns a pixel.
//
// blur_at: a thread takes one site, and few of them read more than its flag.
#include "common.cuh"

template <int ROOM, int RUN>
__global__ void mix(const i16* __restrict__ levels,  // (bands, runs * RUN)
                    i64 runs, int bands,
                    const int* __restrict__ matrix,  // (bands + 1, ROOM)
                    int count,
                    i16* __restrict__ planes) {  // (count, runs * RUN)
    const i64 run = thread_index();
    if (run >= runs) return;
    int sums[ROOM][RUN];
#pragma unroll
    for (int i = 0; i < ROOM * RUN; ++i) sums[i / RUN][i % RUN] = matrix[bands * ROOM + i / RUN];
#pragma unroll 1
    for (int band = 0; band < bands; ++band) {
        const auto level = ((const Run<u16, RUN>*)levels)[band * runs + run];
#pragma unroll
        for (int i = 0; i < ROOM * RUN; ++i)
            sums[i / RUN][i % RUN] += matrix[band * ROOM + i / RUN] * level.at[i % RUN];
    }
#pragma unroll
    for (int p = 0; p < ROOM; ++p) {
#pragma unroll
        for (int i = 0; i < RUN; ++i) sums[p][i] >>= MIX_SHIFT;
        if (p < count) store_run(sums[p], (Run<i16, RUN>*)planes + p * runs + run);
    }
}

__global__ void blur_across(const i16* __restrict__ planes,  // (count, height, width)
                            const u8* __restrict__ weights,  // (height, width), or null
                            int count, int height, int width,
                            const int* __restrict__ taps, int radius,
                            int* __restrict__ sums) {  // (count + 1, height, width)
    const i64 n = (i64)height * width, site = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (site >= n) return;
    const int column = site % width;
    const int first = max(-radius, -column), last = min(radius, width - 1 - column);
    for (int p = 0; p <= count; ++p) {
        int sum = 0;
        for (int step = first; step <= last; ++step) {
            const int value = p < count ? planes[p * n + site + step] : 1;
            sum += taps[radius + step] * (weights ? weights[site + step] * value : value);
        }
        sums[p * n + site] = sum;
    }
}

__global__ void blur_down(const int* __restrict__ sums,  // (count + 1, height, width)
                          int count, int height, int width,
                          const int* __restrict__ taps, int radius,
                          i16* __restrict__ means) {  // (count, height, width)
    const i64 n = (i64)height * width, site = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (site >= n) return;
    const int row = site / width;
    const int first = max(-radius, -row), last = min(radius, height - 1 - row);
    i64 total = 1;
    for (int p = count; p >= 0; --p) {
        i64 sum = 0;
        for (int step = first; step <= last; ++step)
            sum += (i64)taps[radius + step] * sums[p * n + site + (i64)step * width];
        if (p == count) {
            total = max(sum, 1LL);
            continue;
        }
        // The quotient has 13 bits, so float32 misses it by one at most.
        const int near = (int)((float)sum / (float)total);
        const i64 rest = sum - near * total;
        means[p * n + site] = (i16)(near + (rest >= total) - (rest < 0));
    }
}

__global__ void blur_at(const i16* __restrict__ planes,  // (count, height, width)
                        const u8* __restrict__ weights,  // (height, width)
                        const u8* __restrict__ wanted,   // the same
                        int count, int height, int width,
                        const int* __restrict__ taps, int radius,
                        i16* __restrict__ means) {  // a copy of `planes`
    const i64 n = (i64)height * width, site = thread_index();
    if (site >= n || !wanted[site]) return;
    const int row = site / width, column = site % width;
    for (int p = 0; p < count; ++p) {
        i64 sum = 0, total = 0;
        for (int y = max(-radius, -row); y <= min(radius, height - 1 - row); ++y)
            for (int x = max(-radius, -column); x <= min(radius, width - 1 - column); ++x) {
                const i64 at = site + (i64)y * width + x;
                const i64 weight = taps[radius + y] * taps[radius + x] * weights[at];
                sum += weight * planes[p * n + at], total += weight;
            }
        means[p * n + site] = (i16)(sum / max(total, 1LL));
    }
}
