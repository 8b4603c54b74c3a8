// Cell features: the kernels of gpuseg/backends/numpy/texture.py.
//
// energies: a thread filters one cell of one plane and sums in registers, so no per-pixel response
// reaches memory. Over three octaves of RGB that is 9 bytes and about 45 operations a pixel: a
// floor of 0.003 ns either way.
//
// project: a thread maps one cell's features, with every output in a register. For RGB that is
// 146 bytes and 1,260 operations a cell: a floor of 0.001 ns a pixel.
#include "texture.cuh"

constexpr int MAX_DIMENSIONS = 32;
constexpr float MAX_FEATURE = 2047.0f;

template <int STEP>
__global__ void energies(const i16* __restrict__ planes,  // (gridDim.y, height, width)
                         int height, int width,
                         i16* __restrict__ out) {  // (RESPONSES + planes - 1, cells)
    const int columns = width / STEP;
    const i64 cells = (i64)(height / STEP) * columns;
    const i64 cell = thread_index();
    if (cell >= cells) return;
    const int top = cell / columns * STEP, left = cell % columns * STEP;
    const Plane plane{planes + (i64)blockIdx.y * height * width, height, width};
    if (blockIdx.y > 0) {
        out[(RESPONSES + blockIdx.y - 1) * cells + cell] = (i16)hue_energy<STEP>(plane, top, left);
        return;
    }
    int found[RESPONSES];
    brightness_energies<STEP>(plane, top, left, found);
#pragma unroll
    for (int i = 0; i < RESPONSES; ++i) out[i * cells + cell] = (i16)found[i];
}

__global__ void project(const i16* __restrict__ features,  // (d, cells)
                        i64 cells, int d,
                        const float4* __restrict__ affine,  // (d + 1, MAX_DIMENSIONS / 4)
                        int dimensions,
                        i16* __restrict__ projected) {  // (dimensions, cells)
    const i64 cell = thread_index();
    if (cell >= cells) return;
    float sums[MAX_DIMENSIONS] = {};
#pragma unroll 2
    for (int j = 0; j <= d; ++j) {
        const float x = j < d ? (float)features[j * cells + cell] : 1.0f;
#pragma unroll
        for (int i = 0; i < MAX_DIMENSIONS; i += 4) {
            if (i >= dimensions) break;
            const float4 weights = affine[(j * MAX_DIMENSIONS + i) / 4];
            sums[i] = fmaf(weights.x, x, sums[i]);
            sums[i + 1] = fmaf(weights.y, x, sums[i + 1]);
            sums[i + 2] = fmaf(weights.z, x, sums[i + 2]);
            sums[i + 3] = fmaf(weights.w, x, sums[i + 3]);
        }
    }
#pragma unroll
    for (int i = 0; i < MAX_DIMENSIONS; ++i) {
        const float y = fminf(fmaxf(rintf(sums[i]), -MAX_FEATURE), MAX_FEATURE);
        if (i < dimensions) projected[i * cells + cell] = (i16)y;
    }
}
