// Pixel values of any type to planes of 10-bit levels, mirrored out to a padded size.
//
// quantise_packed: one thread converts a run of 8 pixels of an interleaved 8- or 16-bit image,
// with wide loads and one 16-byte store a band. quantise: one thread converts one pixel, for any
// type and strides. mixed: one thread takes 8 x 8 pixels, a run at a time, to planes and their
// three halvings, so that no level reaches memory and no plane is read back.
//
// A band of a pixel costs its own bytes in, 2 bytes out and about 7 operations. For 8-bit RGB
// `mixed` moves 11 bytes a pixel, and memory sets the floor: 4 ps at 3 TB/s.
#include "pyramid.cuh"

constexpr int RUN = 8;  // pixels

struct Flag { u8 byte; };   // NumPy's bool, which is true for any byte but 0
struct Half { u16 bits; };  // float16

template <class Real, class T>
__device__ __forceinline__ Real to_real(T value) {
    return Real(value);
}

template <class Real>
__device__ __forceinline__ Real to_real(Flag value) {
    return Real(value.byte != 0);
}

template <class Real>
__device__ __forceinline__ Real to_real(Half value) {
    const u32 magnitude = value.bits & 0x7fff;
    const float size = magnitude < 0x0400   ? float(magnitude) * 0x1p-24f  // subnormal
                       : magnitude < 0x7c00 ? __uint_as_float((magnitude << 13) + (112u << 23))
                                            : __uint_as_float(0x7f800000);  // not finite
    return Real(value.bits & 0x8000 ? -size : size);
}

template <class Real>
__device__ __forceinline__ Real to_real(float value) {
    // CuPy's -ftz would flush a subnormal on its way to a double.
    const u32 bits = __float_as_uint(value);
    if (sizeof(Real) == 4 || (bits & 0x7f800000)) return Real(value);
    return Real(double(bits & 0x007fffff) * (bits >> 31 ? -0x1p-149 : 0x1p-149));
}

template <class Real>
__device__ __forceinline__ int level_of(Real value, Real low, Real gain) {
    return int(fmin(fmax((value - low) * gain, Real(0)), Real(TOP_LEVEL)));
}

// The conversion to an unsigned integer saturates, which saves an instruction.
template <>
__device__ __forceinline__ int level_of(float value, float low, float gain) {
    return min(__float2uint_rz((value - low) * gain), u32(TOP_LEVEL));
}

// A thread takes more than one row only in an image with more rows than a grid can have.
__device__ __forceinline__ int first_row() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ __forceinline__ int row_step() { return gridDim.y * blockDim.y; }

// Where a position past the end reads from, in a mirror that doubles the last pixel.
__device__ __forceinline__ int mirrored(int position, int length) {
    if (position < length) return position;
    position %= 2 * length;
    return min(position, 2 * length - 1 - position);
}

template <class T, class Real>
__global__ void quantise(
    const T* __restrict__ values,  // (height, width, bands), with the strides below, in elements
    i64 row_stride, i64 pixel_stride, i64 band_stride,
    const u8* __restrict__ valid,  // (height, width), or null for all
    const Real* __restrict__ map,  // (2, bands): low, gain
    int height, int width, int bands, int padded_height, int padded_width,
    i16* __restrict__ levels,      // (bands, padded_height, padded_width)
    u8* __restrict__ padded_valid  // (padded_height, padded_width), or null if all have to be valid
) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= padded_width) return;
    const int column = mirrored(x, width);
    const i64 plane = i64(padded_height) * padded_width;
    for (int y = first_row(); y < padded_height; y += row_step()) {
        const int row = mirrored(y, height);
        const T* pixel = values + row * row_stride + column * pixel_stride;
        const i64 out = i64(y) * padded_width + x;
        bool usable = !valid || valid[i64(row) * width + column];
#pragma unroll 4
        for (int band = 0; band < bands; ++band) {
            const Real value = to_real<Real>(pixel[band * band_stride]);
            usable &= isfinite(value);
            levels[band * plane + out] = i16(level_of(value, map[band], map[bands + band]));
        }
        // The last band can still spoil a pixel, and clearing those few beats reading all twice.
#pragma unroll 1
        for (int band = 0; !usable && band < bands; ++band) levels[band * plane + out] = 0;
        if (padded_valid) padded_valid[out] = usable;
    }
}

// One word of a run at the row's end. Few threads need it, so it is kept out of their way.
template <class T, int BANDS>
__device__ __noinline__ u32 mirrored_word(const T* row, int x, int width, int index) {
    constexpr int PER_WORD = 4 / sizeof(T);
    u32 word = 0;
#pragma unroll 1
    for (int i = index * PER_WORD; i < (index + 1) * PER_WORD; ++i)
        word |= u32(row[mirrored(x + i / BANDS, width) * BANDS + i % BANDS])
                << 8 * sizeof(T) * (i % PER_WORD);
    return word;
}

// Loads the run that starts at column x of a row of interleaved pixels, packed into words.
template <class T, int BANDS, int WORDS>
__device__ __forceinline__ void load_run(const T* row, int x, int width, u32 (&words)[WORDS]) {
    const T* start = row + x * BANDS;
    const int skew = int(reinterpret_cast<u64>(start) % 16);
    if (x + RUN <= width && WORDS % 4 == 0 && skew == 0) {
#pragma unroll
        for (int i = 0; i < WORDS / 4; ++i) {
            const uint4 part = reinterpret_cast<const uint4*>(start)[i];
            words[4 * i] = part.x, words[4 * i + 1] = part.y;
            words[4 * i + 2] = part.z, words[4 * i + 3] = part.w;
        }
    } else if (x + RUN <= width && skew % 8 == 0) {
#pragma unroll
        for (int i = 0; i < WORDS / 2; ++i) {
            const uint2 part = reinterpret_cast<const uint2*>(start)[i];
            words[2 * i] = part.x, words[2 * i + 1] = part.y;
        }
    } else if (x > 0 && x + RUN + 4 <= width) {
        // The aligned words that cover the run stay inside the row.
        const u32* cover = reinterpret_cast<const u32*>(start - skew % 4 / sizeof(T));
#pragma unroll
        for (int i = 0; i < WORDS; ++i)
            words[i] = __funnelshift_r(cover[i], cover[i + 1], 8 * skew);
    } else {
#pragma unroll
        for (int i = 0; i < WORDS; ++i) words[i] = mirrored_word<T, BANDS>(row, x, width, i);
    }
}

template <class T>
__device__ __forceinline__ T unpack(const u32* words, int index) {
    return T(words[index * sizeof(T) / 4] >> (index * sizeof(T) % 4 * 8));
}

// T is u8 or u16. The arguments are those of `quantise`, for pixels that follow each other.
template <class T, int BANDS>
__global__ void quantise_packed(
    const T* __restrict__ values, i64 row_stride,
    const u8* __restrict__ valid, const float* __restrict__ map,
    int height, int width, int padded_height, int padded_width,
    i16* __restrict__ levels, u8* __restrict__ padded_valid
) {
    const int x = (blockIdx.x * blockDim.x + threadIdx.x) * RUN;
    if (x >= padded_width) return;
    const bool wide = padded_width % RUN == 0;  // then every run of the output is whole and aligned
    const i64 plane = i64(padded_height) * padded_width;
    for (int y = first_row(); y < padded_height; y += row_step()) {
        const int row = mirrored(y, height);
        const i64 out = i64(y) * padded_width + x;
        u32 words[RUN * BANDS * sizeof(T) / 4], flags[RUN / 4] = {~0u, ~0u};
        load_run<T, BANDS>(values + row * row_stride, x, width, words);
        if (valid) {
            load_run<u8, 1>(valid + i64(row) * width, x, width, flags);
            flags[0] = __vsetne4(flags[0], 0), flags[1] = __vsetne4(flags[1], 0);
            if (wide) {
                *reinterpret_cast<uint2*>(padded_valid + out) = make_uint2(flags[0], flags[1]);
            } else {
#pragma unroll
                for (int i = 0; i < RUN; ++i)
                    if (x + i < padded_width) padded_valid[out + i] = unpack<u8>(flags, i);
            }
        }
#pragma unroll
        for (int band = 0; band < BANDS; ++band) {
            const float low = map[band], gain = map[BANDS + band];
            u32 level[RUN];
#pragma unroll
            for (int i = 0; i < RUN; ++i) {
                const float value = unpack<T>(words, i * BANDS + band);
                level[i] = unpack<u8>(flags, i) ? level_of(value, low, gain) : 0;
            }
            i16* target = levels + band * plane + out;
            if (wide) {
                *reinterpret_cast<uint4*>(target) =
                    make_uint4(level[0] | level[1] << 16, level[2] | level[3] << 16,
                               level[4] | level[5] << 16, level[6] | level[7] << 16);
            } else {
#pragma unroll
                for (int i = 0; i < RUN; ++i)
                    if (x + i < padded_width) target[i] = i16(level[i]);
            }
        }
    }
}

// Passed by value, so that every number in it is an operand from the constant bank.
template <int BANDS>
struct Mixing {
    float low[BANDS], gain[BANDS];
    int matrix[BANDS][BANDS + 1];  // each row with its offset last
};

template <class T, int BANDS>
__global__ void mixed(
    const T* __restrict__ values, i64 row_stride, const Mixing<BANDS> mixing,
    int height, int width, int rows, int runs,  // the last two count squares
    i16* planes,                                // (BANDS, RUN * rows, RUN * runs)
    i16* halves, i16* quarters, i16* eighths    // or null
) {
    const int row = thread_index() / runs, column = thread_index() - (i64)row * runs;
    if (row >= rows) return;
    const Square square{{planes, halves, quarters, eighths}, row, column, runs, (i64)rows * runs};
    Halver<RUN> halvers[BANDS];
#pragma unroll 1
    for (int pair = 0; pair < RUN; pair += 2) {
#pragma unroll
        for (int lower = 0; lower < 2; ++lower) {
            const int y = (pair & ~1) + lower;
            u32 words[RUN * BANDS * sizeof(T) / 4];
            const T* line = values + mirrored(RUN * row + y, height) * row_stride;
            load_run<T, BANDS>(line, column * RUN, width, words);
            int levels[RUN * BANDS];
#pragma unroll
            for (int i = 0; i < RUN * BANDS; ++i)
                levels[i] = level_of<float>(unpack<T>(words, i), mixing.low[i % BANDS],
                                            mixing.gain[i % BANDS]);
#pragma unroll
            for (int p = 0; p < BANDS; ++p) {
                int run[RUN];
#pragma unroll
                for (int i = 0; i < RUN; ++i) {
                    int sum = mixing.matrix[p][BANDS];
#pragma unroll
                    for (int band = 0; band < BANDS; ++band)
                        sum += mixing.matrix[p][band] * levels[i * BANDS + band];
                    run[i] = sum >> MIX_SHIFT;
                }
                halvers[p].put(run, y, p, square);
            }
        }
    }
}
