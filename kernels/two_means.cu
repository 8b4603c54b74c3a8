// The threshold between the small and the large values of a short list.
//
// One warp does it all: each lane takes every 32nd value, and the lanes agree on the next cut
// through shuffles. The list has a few hundred values whatever the image's size, so there is no
// cost per pixel; the point is that D never has to visit the host.
#include "common.cuh"

constexpr int NONE = -0x7fffffff - 1;

__device__ __forceinline__ int warp_max(int value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(FULL_WARP, value, distance));
    return value;
}

// The greatest of the values up to `cut`, and the least of those above it, negated.
__device__ __forceinline__ int2 bracket(const int* values, int count, int cut) {
    int below = NONE, above = NONE;
    for (int i = threadIdx.x; i < count; i += 32) {
        if (values[i] <= cut) below = max(below, values[i]);
        else above = max(above, -values[i]);
    }
    return make_int2(warp_max(below), warp_max(above));
}

__global__ void threshold(const int* __restrict__ values, int count, int* __restrict__ result) {
    const int most = bracket(values, count, 0x7fffffff).x, least = -bracket(values, count, -1).y;
    i64 cut = (i64(least) + most) / 2;
    if (least < most) {
        for (i64 before = -1; cut != before;) {
            i64 small = 0, large = 0;
            int n_small = 0;
            for (int i = threadIdx.x; i < count; i += 32) {
                if (values[i] <= cut) small += values[i], ++n_small;
                else large += values[i];
            }
            n_small = warp_sum(n_small);
            small = warp_sum(small), large = warp_sum(large);
            before = cut;
            cut = (small / n_small + large / (count - n_small)) / 2;
        }
        const int2 gap = bracket(values, count, int(cut));
        cut = (i64(gap.x) - gap.y) / 2;
    }
    if (threadIdx.x == 0) *result = int(cut);
}
