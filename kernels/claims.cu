// Claims by colour: the kernel of gpuseg/backends/numpy/claims.py.
//
// A thread takes one site through the classes that may claim it. The site's mean
// rules nearly all of them out, so its 2 x 2 pixels are seldom read: about 1 byte and 2
// operations a pixel for each claimant, a floor of 0.0005 ns.
#include "common.cuh"

__global__ void claim(u8* __restrict__ labels,        // (sites,), in rows of `width`
                      const i16* __restrict__ means,   // (count, sites)
                      const i16* __restrict__ pixels,  // (count, 4 * sites), or null
                      i64 sites, int width, int count,
                      const short2* __restrict__ boxes,   // (classes, count): low and high
                      const i16* __restrict__ claimants,  // (classes, classes), each row ending in -1
                      int classes) {
    const i64 site = thread_index();
    if (site >= sites) return;
    int found = 0, winner = 0;
    for (const i16* next = claimants + labels[site] * classes; *next >= 0; ++next) {
        const short2* box = boxes + *next * count;
        bool inside = true;
        for (int p = 0; inside && p < count; ++p)
            inside = means[p * sites + site] >= box[p].x && means[p * sites + site] <= box[p].y;
        for (int p = 0; pixels && inside && p < count; ++p) {
            const short2* pair = (const short2*)pixels + 2 * p * sites + site + site / width * width;
            const short2 upper = pair[0], lower = pair[width];
            inside = min(min((int)upper.x, (int)upper.y), min((int)lower.x, (int)lower.y)) >= box[p].x &&
                     max(max((int)upper.x, (int)upper.y), max((int)lower.x, (int)lower.y)) <= box[p].y;
        }
        if (inside) ++found, winner = *next;
    }
    if (found == 1) labels[site] = (u8)winner;
}
