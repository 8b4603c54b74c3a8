// Fitting and merging classes of cells: the kernels of gpuseg/backends/numpy/mixture.py.
//
// They run on a sample, mostly of 16,384 cells or fewer, so the launches cost more than the work,
// and each does as much as it can. Matrices have at most 32 rows, and a warp factors one in shared
// memory, with a lane for each row.
#include "common.cuh"
#include "gaussians.cuh"
#include "moments.cuh"

// As in gpuseg/base/operands.
constexpr int SPAN = 3, SHORTLIST = 16, PRIOR = 4, COST_RANGE = 1 << 13, CERTAIN = 127;
constexpr int RESIDUAL_UNIT = 16, ROW_SUM = 4096;
constexpr double SNAP = 1 << 20;
enum Measure { FIRST, SECOND, SQUARED, EXCESS, DRIFT, CROSSED, CROSSINGS, SIZE, BORDER, MEASURES };

constexpr int MAX_GROUPS = 255;
using Matrix = double[32][33];  // an odd pitch, so that a column's banks differ

struct Plan {
    struct { u8 first, second, stale; } of[MAX_GROUPS];
};

// The moments of one class, or of the union of two. Row d has the sums, and then the size.
struct Moments {
    const i64 *first, *second;
    int d;

    __device__ __forceinline__ Moments(const i64* all, int d, int k, int other, int kind = 0)
        : first(all + (2 * k + kind) * (d + 1) * (d + 1)),
          second(k == other ? nullptr : all + (2 * other + kind) * (d + 1) * (d + 1)), d(d) {}

    __device__ __forceinline__ double operator()(int i, int j) const {
        return double(first[i * (d + 1) + j] + (second ? second[i * (d + 1) + j] : 0));
    }
    __device__ __forceinline__ double size() const { return (*this)(d, d); }
    __device__ __forceinline__ double mean(int i) const {
        return (*this)(d, i) / fmax(size(), 1.0);
    }
    __device__ __forceinline__ double scatter(int i, int j) const {
        return (*this)(i, j) - (*this)(d, i) * mean(j);
    }
    __device__ __forceinline__ double covariance(int i, int j, double pooled, double shrink,
                                                 const double* noise) const {
        return (scatter(i, j) + shrink * pooled) / fmax(size() + shrink, 1.0) + noise[i * d + j];
    }
};

template <class Class>
__device__ __forceinline__ double pooled_covariance(Class moments_of, int count, int i, int j) {
    double scatter = 0, size = 0;
    for (int k = 0; k < count; ++k)
        scatter += moments_of(k).scatter(i, j), size += moments_of(k).size();
    return scatter / fmax(size, 1.0);
}

// A warp turns the lower triangle of a covariance into its Cholesky factor's, and returns half its
// log determinant.
__device__ __forceinline__ double factor(Matrix& matrix, int d) {
    const int row = threadIdx.x % 32;
    for (int j = 0; j < d; ++j) {
        const bool below = j <= row && row < d;
        double rest = below ? matrix[row][j] : 0;
        for (int p = 0; below && p < j; ++p) rest -= matrix[row][p] * matrix[j][p];
        const double pivot = sqrt(__shfl_sync(FULL_WARP, rest, j));
        if (below) matrix[row][j] = rest / pivot;
        __syncwarp();  // the column is whole
    }
    return warp_sum(row < d ? log(matrix[row][row]) : 0.0);
}

// A warp inverts a lower triangle, a column to each lane.
__device__ __forceinline__ void invert(const Matrix& lower, int d, Matrix& inverse) {
    const int column = threadIdx.x % 32;
    for (int i = column; i < d; ++i) {
        double rest = i == column;
        for (int p = column; p < i; ++p) rest -= lower[i][p] * inverse[p][column];
        inverse[i][column] = rest / lower[i][i];
    }
    __syncwarp();
}

// A warp rounds a class as `rounded` does, and packs it as gaussians.cuh has it.
__device__ __forceinline__ void pack(const Matrix& whitener, const Moments& own, float* map) {
    const int row = threadIdx.x;
    if (row >= own.d) return;
    for (int i = 0; i < row; ++i) map += (i + 5) / 4 * 4;
    double weight = 0, centre = 0;
    for (int j = 0; j <= row; ++j) weight += RESIDUAL_UNIT * fabs(whitener[row][j]);
    const i64 exponent = __double_as_longlong((ROW_SUM - own.d) / weight) & 0x7ffll << 52;
    const double gain = __longlong_as_double(exponent);
    for (int j = 0; j < (row + 5) / 4 * 4 - 1; ++j) {
        const double whole = j <= row ? rint(RESIDUAL_UNIT * whitener[row][j] * gain) : 0;
        if (j <= row) centre += whole * own.mean(j);
        map[1 + j] = float(whole / gain);
    }
    map[0] = float(-rint(rint(centre * SNAP) / SNAP) / gain);
}

// The blocks along x share the cells of one class, and each works out its model if it is stale.
template <int D>
__global__ void __launch_bounds__(THREADS, 1)
renew(const i16* __restrict__ features,  // (d, n), d <= D
      int d, int n,
      const double* __restrict__ noise,  // (d, d)
      double shrink, double unit, double least,
      const i16* __restrict__ table, int last,
      const u8* __restrict__ labels,    // (n,)
      const i64* __restrict__ moments,  // of the earlier classes
      const __grid_constant__ Plan plan,
      const i16* __restrict__ costs,  // of the earlier classes
      i16* __restrict__ renewed,      // (count, n)
      i16* __restrict__ beliefs) {    // (count, n)
    __shared__ Matrix covariance, whitener;
    __shared__ float4 map[D * (D + 8) / 8];
    const int k = blockIdx.y, first = plan.of[k].first, second = plan.of[k].second;
    const bool stale = plan.of[k].stale;
    if (stale) {
        auto moments_of = [&](int k) {
            return Moments(moments, d, plan.of[k].first, plan.of[k].second);
        };
        for (int entry = threadIdx.x; entry < d * d; entry += THREADS) {
            const int i = entry / d, j = entry % d;
            if (j > i) continue;
            const double pooled = pooled_covariance(moments_of, gridDim.y, i, j);
            covariance[i][j] = moments_of(k).covariance(i, j, pooled, shrink, noise);
        }
        __syncthreads();  // the covariance is whole
        if (threadIdx.x < 32) {
            const double volume = factor(covariance, d) - d * log(double(RESIDUAL_UNIT));
            invert(covariance, d, whitener);
            pack(whitener, moments_of(k), (float*)map);
            const int offset = __double2int_rn(unit * (volume - least));
            if (threadIdx.x == 0) map[0].z = min(max(offset, 0), COST_RANGE);
        }
        __syncthreads();  // so is the model
    }
#pragma unroll 1
    for (int start = blockIdx.x * THREADS; start < n; start += gridDim.x * THREADS) {
        __syncwarp();  // or the compiler would try to keep the whole model in registers
        const int site = start + threadIdx.x;
        if (site >= n) continue;
        beliefs[(i64)k * n + site] = labels[site] == first || labels[site] == second ? CERTAIN : 0;
        if (stale) {
            float x[D];
#pragma unroll
            for (int j = 0; j < D; ++j) x[j] = j < d ? features[(i64)j * n + site] : 0;
            renewed[(i64)k * n + site] = gaussian_cost(Gaussians{map, 0, d, table, last}, 0, x);
        } else {
            renewed[(i64)k * n + site] = costs[(i64)first * n + site];
        }
    }
}

// A block serves one class: its cells, its blocks or its borders, by its place along z.
__global__ void __launch_bounds__(THREADS)
add_up(const i16* __restrict__ features,  // (d, height, width)
       const i16* __restrict__ blocks,    // (d, height / 2, width / 2)
       const u8* __restrict__ known,      // (height, width)
       const u8* __restrict__ labels,     // (height, width)
       int d, int height, int width, int period,
       i64* __restrict__ moments,      // (count, 2, d + 1, d + 1), zeroed
       i64* __restrict__ crossings) {  // (count, count, d + 2), zeroed
    const int k = blockIdx.y, kind = blockIdx.z;
    const i64 n = (i64)height * width;
    auto member = [&](int site) { return labels[site] == k && known[site]; };
    if (kind < 2) {
        auto weight = [&](int site) {
            if (kind == 0) return member(site);
            site = 2 * (site + site / (width / 2) * (width / 2));
            return member(site) && member(site + 1) && member(site + width) &&
                   member(site + width + 1);
        };
        i64* own = moments + (2 * k + kind) * (d + 1) * (d + 1);
        return add_moments(kind ? blocks : features, weight, n >> 2 * kind, d, own);
    }
    for (int site = thread_index(); site < n; site += gridDim.x * THREADS) {
        if (!member(site)) continue;
        for (int way = 0; way < 4; ++way) {
            const int across = way % 2, lag = way < 2 ? 1 : SPAN;
            const int at = across ? site % width : site / width;
            if (at + lag >= (across ? width : height) || at % period + lag >= period) continue;
            const int other = site + (across ? lag : lag * width);
            if (labels[other] == k || !known[other]) continue;
            u64* total = (u64*)crossings + (k * gridDim.y + labels[other]) * (d + 2);
            for (int j = 0; lag == SPAN && j < d; ++j)
                atomicAdd(total + j, u64(features[j * n + site] - features[j * n + other]));
            atomicAdd(total + d + (lag == 1), 1ULL);
        }
    }
}

// One block lists the pairs, with their SIZE and BORDER. FIRST is negative past the last of them.
__global__ void __launch_bounds__(THREADS)
shortlist(const i64* __restrict__ moments,    // (count, 2, d + 1, d + 1)
          const i64* __restrict__ crossings,  // (count, count, d + 2)
          int count, int d, int period,
          const double* __restrict__ noise,  // (d, d)
          double shrink, double weight,
          double* pooled,               // (d, d), and room for the three arrays below
          double* __restrict__ found) {  // (MEASURES, SHORTLIST), and the sizes (count,)
    double *mean = pooled + d * d, *variance = mean + count * d, *score = variance + count * d;
    auto moments_of = [&](int k) { return Moments(moments, d, k, k); };
    auto size = [&](int i, int j) {
        return weight / (1 / moments_of(i).size() + 1 / moments_of(j).size());
    };
    auto border = [&](int i, int j) {
        const i64 touching = crossings[(i * count + j + 1) * (d + 2) - 1] +
                             crossings[(j * count + i + 1) * (d + 2) - 1];
        return weight * touching * period / max(1, period - 1) / sqrt(size(i, j)) + 0.5;
    };
    if (threadIdx.x < count)
        found[MEASURES * SHORTLIST + threadIdx.x] = moments_of(threadIdx.x).size();
    if (threadIdx.x < SHORTLIST) found[FIRST * SHORTLIST + threadIdx.x] = -1;
    for (int entry = threadIdx.x; entry < d * d; entry += THREADS)
        if (entry % d <= entry / d)
            pooled[entry] = pooled_covariance(moments_of, count, entry / d, entry % d);
    __syncthreads();  // the pooled covariance is whole
    for (int entry = threadIdx.x; entry < count * d; entry += THREADS) {
        const int k = entry / d, i = entry % d;
        mean[entry] = moments_of(k).mean(i);
        variance[entry] = moments_of(k).covariance(i, i, pooled[i * d + i], shrink, noise);
    }
    __syncthreads();  // so are the means and variances
    constexpr double NO_PAIR = 1e300;
    for (int pair = threadIdx.x; pair < count * count; pair += THREADS) {
        const int i = pair / count, j = pair % count;
        score[pair] = NO_PAIR;
        if (i >= j || moments_of(i).size() * moments_of(j).size() == 0) continue;
        double squared = 0;
        for (int p = 0; p < d; ++p) {
            const double gap = mean[i * d + p] - mean[j * d + p];
            squared += gap * gap / (variance[i * d + p] + variance[j * d + p]);
        }
        score[pair] = log1p(squared / 2) * (sqrt(size(i, j)) / border(i, j));
    }
    __syncthreads();  // and the scores
    for (int pair = threadIdx.x; pair < count * count; pair += THREADS) {
        const double own = score[pair];
        int rank = own == NO_PAIR ? SHORTLIST : 0;
        for (int other = 0; other < count * count && rank < SHORTLIST; ++other)
            rank += score[other] < own || (score[other] == own && other < pair);
        if (rank == SHORTLIST) continue;
        const int i = pair / count, j = pair % count;
        found[FIRST * SHORTLIST + rank] = i, found[SECOND * SHORTLIST + rank] = j;
        found[SIZE * SHORTLIST + rank] = size(i, j);
        found[BORDER * SHORTLIST + rank] = border(i, j);
    }
}

// A block of three warps takes the other measures of one listed pair. Its arguments are as above.
__global__ void __launch_bounds__(96)
compare(const i64* __restrict__ moments, const i64* __restrict__ crossings, int count, int d, int,
        const double* __restrict__ noise, double shrink, double, const double* __restrict__ pooled,
        double* __restrict__ found) {
    __shared__ Matrix covariances[3], whitener;  // of each class, and their mean
    __shared__ double volumes[3], white[32], axis[32];
    found += blockIdx.x;
    if (found[FIRST * SHORTLIST] < 0) return;
    const int a = found[FIRST * SHORTLIST], b = found[SECOND * SHORTLIST];
    const int warp = threadIdx.x / 32, row = threadIdx.x % 32;
    const double* mean = pooled + d * d;
    auto covariance = [&](int k, int i, int j) {
        return Moments(moments, d, k, k).covariance(i, j, pooled[i * d + j], shrink, noise);
    };
    for (int entry = threadIdx.x; entry < d * d; entry += 96) {
        const int i = entry / d, j = entry % d;
        if (j > i) continue;
        covariances[0][i][j] = covariance(a, i, j), covariances[1][i][j] = covariance(b, i, j);
        covariances[2][i][j] = (covariances[0][i][j] + covariances[1][i][j]) / 2;
    }
    __syncthreads();  // the covariances are whole
    const double volume = factor(covariances[warp], d);
    if (row == 0) volumes[warp] = volume;
    __syncthreads();  // and so are their volumes
    if (warp) return;

    invert(covariances[2], d, whitener);
    double own = 0;
    for (int j = 0; j <= row && row < d; ++j)
        own += whitener[row][j] * (mean[a * d + j] - mean[b * d + j]);
    white[row] = own;
    const double squared = warp_sum(own * own) + 1e-6;
    __syncwarp();
    own = 0;
    for (int i = row; i < d; ++i) own += whitener[i][row] * white[i];
    axis[row] = own /= squared;
    __syncwarp();

    double drift = 0;
    for (int side = 0; side < 2; ++side) {
        const int k = side ? b : a;
        const Moments blocks(moments, d, k, k, 1);
        double squares = 0;
        for (int j = 0; j <= row && row < d; ++j)
            squares += (j < row ? 2 : 1) * axis[j] *
                       (blocks(row, j) + PRIOR / 2.0 * covariance(k, row, j));
        const double centre = warp_sum(row < d ? own * mean[k * d + row] : 0.0);
        const double total = warp_sum(row < d ? own * blocks(d, row) : 0.0);
        drift += (warp_sum(own * squares) - centre * (2 * total - blocks.size() * centre)) /
                 (blocks.size() + PRIOR);
    }
    const i64* forth = crossings + (a * count + b) * (d + 2);
    const i64* back = crossings + (b * count + a) * (d + 2);
    const double crossed = warp_sum(row < d ? own * double(forth[row] - back[row]) : 0.0);
    if (row) return;
    found[SQUARED * SHORTLIST] = squared;
    found[EXCESS * SHORTLIST] = 2 * volumes[2] - volumes[0] - volumes[1];
    found[DRIFT * SHORTLIST] = drift / 2;
    found[CROSSED * SHORTLIST] = crossed;
    found[CROSSINGS * SHORTLIST] = double(forth[d] + back[d]);
}
