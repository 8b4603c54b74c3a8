// The texture energies of one cell, as gpuseg/backends/numpy/texture.py defines them.
#pragma once
#include "common.cuh"

constexpr int RESPONSES = 11;
constexpr int NOISE_FLOOR = 2;
constexpr int LOG_STEPS = 64;

// A plane whose edge pixels repeat outwards. Its width is a multiple of the cells' side.
struct Plane {
    const i16* __restrict__ pixels;
    int height, width;

    // STEP pixels from column `left` in one load, and the pixel on either side.
    template <int STEP>
    __device__ __forceinline__ void read(int row, int left, int (&line)[STEP + 2]) const {
        const i16* start = pixels + (i64)min(max(row, 0), height - 1) * width + left;
        const auto words = *(const Run<u32, STEP / 2>*)start;
#pragma unroll
        for (int i = 0; i < STEP / 2; ++i) {
            line[2 * i + 1] = words.at[i] & 0xffff;
            line[2 * i + 2] = words.at[i] >> 16;
        }
        line[0] = start[left > 0 ? -1 : 0];
        line[STEP + 1] = start[left + STEP < width ? STEP : STEP - 1];
    }
};

// Calls visit(above, here, below, x) for each pixel here[x] of a cell. Three rows live in registers.
template <int STEP, class Visit>
__device__ __forceinline__ void for_each_pixel(const Plane& plane, int top, int left, Visit visit) {
    int above[STEP + 2], here[STEP + 2], below[STEP + 2];
    plane.read<STEP>(top - 1, left, here);
    plane.read<STEP>(top, left, below);
#pragma unroll
    for (int y = 0; y < STEP; ++y) {
#pragma unroll
        for (int x = 0; x < STEP + 2; ++x) above[x] = here[x], here[x] = below[x];
        plane.read<STEP>(top + y + 1, left, below);
#pragma unroll
        for (int x = 1; x <= STEP; ++x) visit(above, here, below, x);
    }
}

__device__ __forceinline__ int logarithm(u32 value) {
    return (__float_as_int((float)value) >> 17) - LOG_STEPS * 127;
}

template <int STEP>
__device__ __forceinline__ int log_energy(u32 sum) {
    constexpr int LOG_AREA = STEP == 8 ? 6 : STEP == 4 ? 4 : 2;
    return logarithm(sum + NOISE_FLOOR * STEP * STEP) - LOG_STEPS * LOG_AREA;
}

// The first plane's energies. __sad(a, b, c) is |a - b| + c in one instruction.
template <int STEP>
__device__ __forceinline__ void brightness_energies(const Plane& plane, int top, int left,
                                                    int (&energies)[RESPONSES]) {
    u32 sums[RESPONSES] = {};
    for_each_pixel<STEP>(plane, top, left, [&](auto& above, auto& here, auto& below, int x) {
        const int centre = here[x];
        const int ahead[4] = {here[x + 1], below[x], below[x + 1], below[x - 1]};
        const int behind[4] = {here[x - 1], above[x], above[x - 1], above[x + 1]};
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            sums[way] = __sad(ahead[way], behind[way], sums[way]);
            sums[4 + way] = __sad(ahead[way] + behind[way], 2 * centre, sums[4 + way]);
        }
        sums[8] = __sad(ahead[2] + behind[2], ahead[3] + behind[3], sums[8]);
        sums[9] += max(max(max(centre, ahead[0]), behind[0]), max(ahead[1], behind[1])) - centre;
        sums[10] += centre - min(min(min(centre, ahead[0]), behind[0]), min(ahead[1], behind[1]));
    });
#pragma unroll
    for (int i = 0; i < RESPONSES; ++i) energies[i] = log_energy<STEP>(sums[i]);
}

// The one energy of any other plane.
template <int STEP>
__device__ __forceinline__ int hue_energy(const Plane& plane, int top, int left) {
    u32 sum = 0;
    for_each_pixel<STEP>(plane, top, left, [&](auto& above, auto& here, auto& below, int x) {
        sum = __sad(below[x], above[x], __sad(here[x + 1], here[x - 1], sum));
    });
    return log_energy<STEP>(sum);
}
