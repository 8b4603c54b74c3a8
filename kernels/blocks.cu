// Block features: the mean and deviation of 50%-overlapped windows, one level at a time.
//
// One thread walks down ROWS sites of one band. It loads each row of cells once, as the site's own
// pair and the cell on either side, and keeps the two rows that the next window shares. Squares of
// single pixels stay in registers: only the sums over sites reach memory, for the next level.
//
// At the first level a band of a pixel costs 2 bytes in, 3 out and about 25 operations, and the
// other levels add 3.7 bytes and 9 operations. For RGB that is 26 bytes and 100 operations: a floor
// of 9 ps a pixel at 3 TB/s, beside 7 ps at 15 T op/s.
#include "common.cuh"

constexpr int ROWS = 8;

template <class T>
struct alignas(2 * sizeof(T)) Pair {
    T even, odd;
};

// A site's own two cells in one row, and those with their two neighbours.
template <class Total>
struct Span {
    Total own, window;
};

template <class Total, bool SQUARE, class T>
__device__ __forceinline__ Span<Total> load_span(
    const T* plane, int y, int x, int height, int width
) {
    if (!plane || y < 0 || y >= 2 * height) return {0, 0};
    const T* cells = plane + 2 * (i64(y) * width + x);
    const Pair<T> pair = *reinterpret_cast<const Pair<T>*>(cells);
    const Total even = pair.even, odd = pair.odd;
    const Total left = x > 0 ? cells[-1] : 0, right = x + 1 < width ? cells[2] : 0;
    const Total own = SQUARE ? even * even + odd * odd : even + odd;
    return {own, own + (SQUARE ? left * left + right * right : left + right)};
}

// One moment of the sites in a column, from the top down.
template <class Total, bool SQUARE, class T>
struct Walker {
    const T* plane;  // (2 * height, 2 * width), or null for zeros
    int x, height, width;
    Total above;        // the window's part of the row above the next site
    Span<Total> first;  // the next site's first row

    __device__ Walker(const T* plane, int y, int x, int height, int width)
        : plane(plane), x(x), height(height), width(width) {
        above = row(2 * y - 1).window;
        first = row(2 * y);
    }
    __device__ Span<Total> row(int y) const {
        return load_span<Total, SQUARE>(plane, y, x, height, width);
    }
    __device__ Span<Total> step(int y) {
        const Span<Total> second = row(2 * y + 1), below = row(2 * y + 2);
        const Span<Total> site{first.own + second.own,
                               above + first.window + second.window + below.window};
        above = second.window, first = below;
        return site;
    }
};

__device__ __forceinline__ u32 window_cells(int position, int sites) {
    return 4 - (position == 0) - (position == sites - 1);
}

// For pixels, Sum and Square are i16 and `squares` points at the levels, like `sums`.
template <class Sum, class Square, class Count, class Wide>
__global__ void describe(
    const Sum* __restrict__ sums,        // (bands, 2 * height, 2 * width)
    const Square* __restrict__ squares,  // likewise, or null for no deviations
    const Count* __restrict__ counts,    // (2 * height, 2 * width), or null if all are valid
    int side, int height, int width,
    u32* __restrict__ site_sums,         // (bands, height, width)
    Wide* __restrict__ site_squares,     // likewise, or null
    u32* __restrict__ site_counts,       // (height, width), or null
    i16* __restrict__ features,          // (bands or 2 * bands, grid_height, grid_width)
    u8* __restrict__ valid,              // (grid_height, grid_width)
    int grid_height, int grid_width, int corner_y, int corner_x,
    int top, int left, int bottom, int right  // of the core, in the grid
) {
    constexpr bool PIXELS = sizeof(Sum) == 2;
    const int x = blockIdx.x * blockDim.x + threadIdx.x, band = blockIdx.z;
    const int start = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    if (x >= width || start >= height) return;
    const i64 plane = i64(height) * width, grid_plane = i64(grid_height) * grid_width;
    Walker<u32, false, Sum> sum(sums + 4 * plane * band, start, x, height, width);
    Walker<Wide, PIXELS, Square> square(squares ? squares + 4 * plane * band : nullptr, start, x,
                                        height, width);
    Walker<u32, false, Count> count(counts, start, x, height, width);
#pragma unroll 4
    for (int y = start; y < min(start + ROWS, height); ++y) {
        const Span<u32> s = sum.step(y), c = count.step(y);
        const Span<Wide> q = square.step(y);
        const i64 site = i64(y) * width + x;
        site_sums[band * plane + site] = s.own;
        if (squares) site_squares[band * plane + site] = q.own;
        if (counts && band == 0) site_counts[site] = c.own;

        const int row = corner_y + y, column = corner_x + x;
        if (row < top || row >= bottom || column < left || column >= right) continue;
        const i64 out = i64(row) * grid_width + column;
        const u32 n = counts ? max(c.window, 1u)
                             : window_cells(y, height) * window_cells(x, width) * side * side;
        const bool usable = !counts || c.own;
        if (band == 0) valid[out] = usable;
        features[band * grid_plane + out] = usable * i16(float(s.window) / float(n));
        if (!squares) continue;
        const float spread = PIXELS ? float(u32(n * q.window - s.window * s.window))
                                    : float(u64(n) * q.window - u64(s.window) * s.window);
        features[(gridDim.z + band) * grid_plane + out] = usable * i16(sqrtf(spread) / float(n));
    }
}
