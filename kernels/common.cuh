// What every kernel file may use. NVRTC has no standard headers, and nvcc brings its own, so
// these type names differ from the standard ones.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

constexpr int TOP_LEVEL = 1023;  // as in gpuseg/base/operands/levels.py
constexpr int MIX_SHIFT = 11;    // as in gpuseg/base/operands/linear.py
constexpr u32 FULL_WARP = 0xffffffffu;

// N values that are loaded or stored in one instruction.
template <class T, int N>
struct alignas(sizeof(T) * N) Run {
    T at[N];
};

// Stores values in 0..32767 as one run.
template <int N>
__device__ __forceinline__ void store_run(const int (&values)[N], Run<i16, N>* target) {
    if constexpr (N == 1) {
        target->at[0] = (i16)values[0];
    } else {
        Run<u32, N / 2> words;
#pragma unroll
        for (int i = 0; i < N / 2; ++i) words.at[i] = values[2 * i] + (values[2 * i + 1] << 16);
        *(Run<u32, N / 2>*)target = words;
    }
}

// This thread's place among all those along x.
__device__ __forceinline__ i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

// The sum of `value` over a whole warp, in every lane.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(T) == 4 && T(0.5) == 0) {
        return __reduce_add_sync(FULL_WARP, value);
    } else
#endif
    {
#pragma unroll
        for (int distance = 16; distance > 0; distance /= 2)
            value += __shfl_xor_sync(FULL_WARP, value, distance);
        return value;
    }
}
