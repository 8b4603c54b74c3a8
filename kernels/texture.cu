// Cell features: the kernels of gpuseg/backends/numpy/texture.py.
//
// cells: a thread filters one cell in every octave and sums in registers, so no per-pixel response
// reaches memory. With a projection no feature does either: each is added to the outputs as it is
// found. Over three octaves of RGB that is 9 bytes a pixel, and instructions set the floor.
//
// energies and project are its two halves, for a fit that needs what lies between them.
#include "texture.cuh"

constexpr int MAX_DIMENSIONS = 32;
constexpr int MAX_FEATURE = 2047;
constexpr int GREY = TOP_LEVEL / 2, BLACK = 64, HUE_GAIN = 3, SATURATION_GAIN = 1400, LOG_GAIN = 2;

// Takes one cell's features in order, and writes them or their projection.
template <bool PROJECT>
struct Features {
    const float4* __restrict__ affine;  // (d + 1, MAX_DIMENSIONS / 4), from the next feature on
    int dimensions;
    i16* __restrict__ out;  // this cell's next output
    i64 cells;
    float sums[MAX_DIMENSIONS] = {};

    __device__ __forceinline__ void add(int feature) {
        if (!PROJECT) return write(feature);
        const float x = (float)feature;
#pragma unroll
        for (int i = 0; i < MAX_DIMENSIONS; i += 4) {
            const float4 weights = *affine++;
            sums[i] = fmaf(weights.x, x, sums[i]);
            sums[i + 1] = fmaf(weights.y, x, sums[i + 1]);
            sums[i + 2] = fmaf(weights.z, x, sums[i + 2]);
            sums[i + 3] = fmaf(weights.w, x, sums[i + 3]);
        }
    }

    __device__ __forceinline__ void finish() {
        if (!PROJECT) return;
        add(1);
#pragma unroll
        for (int i = 0; i < MAX_DIMENSIONS; ++i)
            if (i < dimensions) write(min(max(__float2int_rn(sums[i]), -MAX_FEATURE), MAX_FEATURE));
    }

    __device__ __forceinline__ void write(int value) { *out = (i16)value, out += cells; }
};

template <int STEP, class Sink>
__device__ __forceinline__ void add_octave(const i16* planes, int count, int rows, int columns,
                                           int row, int column, Sink& features) {
    if (!planes) return;
    Plane plane{planes, rows * STEP, columns * STEP};
    int found[RESPONSES];
    brightness_energies<STEP>(plane, row * STEP, column * STEP, found);
#pragma unroll
    for (int i = 0; i < RESPONSES; ++i) features.add(found[i]);
#pragma unroll 1
    for (int p = 1; p < count; ++p) {
        plane.pixels += (i64)plane.height * plane.width;
        features.add(hue_energy<STEP>(plane, row * STEP, column * STEP));
    }
}

template <bool PROJECT>
__global__ void cells(const i16* __restrict__ fine,    // (count, 8 * rows, 8 * columns), or null
                      const i16* __restrict__ middle,  // (count, 4 * rows, 4 * columns), or null
                      const i16* __restrict__ coarse,  // (count, 2 * rows, 2 * columns)
                      const i16* __restrict__ means,   // (count, rows, columns)
                      int count, int rows, int columns, const float4* __restrict__ affine,
                      int dimensions,           // see Features
                      i16* __restrict__ out) {  // (dimensions, rows, columns)
    const i64 n = (i64)rows * columns, cell = thread_index();
    if (cell >= n) return;
    const int row = cell / columns, column = cell - (i64)row * columns;
    Features<PROJECT> features{affine, dimensions, out + cell, n};
    add_octave<8>(fine, count, rows, columns, row, column, features);
    add_octave<4>(middle, count, rows, columns, row, column, features);
    add_octave<2>(coarse, count, rows, columns, row, column, features);
    const int lit = means[cell] + BLACK;
    features.add(lit - BLACK);
    features.add(LOG_GAIN * logarithm(lit));
#pragma unroll 1
    for (int p = 1; p < count; ++p) features.add(HUE_GAIN * (means[p * n + cell] - GREY));
#pragma unroll 1
    for (int p = 1; p < count; ++p) {
        const int raised = SATURATION_GAIN * (means[p * n + cell] - GREY) + MAX_FEATURE * lit;
        features.add(min(max(raised, 0) / lit, 2 * MAX_FEATURE) - MAX_FEATURE);
    }
    features.finish();
}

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
    Features<true> sums{affine, dimensions, projected + cell, cells};
#pragma unroll 2
    for (int j = 0; j < d; ++j) sums.add(features[j * cells + cell]);
    sums.finish();
}
