// Included before an unmodified .cu file: the CUDA vocabulary that kernels may use.
// No standard header is in reach, so code that NVRTC would refuse for that is refused here too.
// `__shared__` is not a macro: build.py rewrites its two forms after preprocessing.
#pragma once

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
#define __CUDA_ARCH__ 750  // the oldest supported, so that fallback code is what gets tested

// For the emulator's own functions, whose memory accesses are not the kernel's.
#define EMU_UNCHECKED __attribute__((no_sanitize("thread"), noinline)) static

using size_t = decltype(sizeof 0);
constexpr int warpSize = 32;

#include "vectors.h"

extern "C" {
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
extern char emu_dynamic_shared[];
int emu_barrier(int line, bool vote);
int emu_warp_exchange(unsigned mask, unsigned long long value, unsigned long long* all, bool fence);
void emu_atomic(const void* address, int bytes);
void emu_fail(const char* what);
}

#include "arithmetic.h"
#include "cooperation.h"
#include "export.h"
