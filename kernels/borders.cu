// Steps across borders: the kernel of gpuseg/backends/numpy/borders.py.
//
// A thread takes one site, and the sites below it and to its right. Few pairs cross a border, and
// each of those reads 4 d bytes and makes d + 1 atomic additions. It runs on a sample of at most
// about 100,000 sites, so the launch costs more than the work.
#include "common.cuh"

__global__ void crossings(const i16* __restrict__ features,  // (d, height, width)
                          int d,
                          const u8* __restrict__ labels,  // (height, width)
                          int height, int width, int count, int lag, int period,
                          i64* __restrict__ totals) {  // (count, count, d + 1), zeroed
    const i64 n = (i64)height * width, site = thread_index();
    if (site >= n) return;
    const int own = labels[site];
    if (own >= count) return;
    for (int axis = 0; axis < 2; ++axis) {
        const int at = axis ? site % width : site / width;
        if (at + lag >= (axis ? width : height) || at % period + lag >= period) continue;
        const i64 other = site + (axis ? lag : (i64)lag * width);
        const int theirs = labels[other];
        if (theirs == own || theirs >= count) continue;
        u64* total = (u64*)totals + (own * count + theirs) * (d + 1);
        for (int j = 0; j < d; ++j)
            atomicAdd(total + j, (u64)(i64)(features[j * n + site] - features[j * n + other]));
        atomicAdd(total + d, 1ULL);
    }
}
