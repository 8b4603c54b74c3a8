// Intrinsics through which threads meet: barriers, warp operations and atomics.
// __reduce_add_sync and its kin are absent, as they are on sm_75: common.cuh has warp_sum.
#pragma once

#define __syncthreads() ((void)emu_barrier(__LINE__, false))
#define __syncthreads_count(vote) emu_barrier(__LINE__, vote)
#define __syncthreads_or(vote) int(emu_barrier(__LINE__, vote) > 0)
#define __syncthreads_and(vote) int(emu_barrier(__LINE__, !(vote)) == 0)

// Of the warp operations, only this one orders the lanes' memory accesses.
EMU_UNCHECKED void __syncwarp(unsigned mask = ~0u) { emu_warp_exchange(mask, 0, nullptr, true); }

enum class EmuShuffle { index, up, down, butterfly };

template <class T>
EMU_UNCHECKED T emu_shuffle(unsigned mask, T value, EmuShuffle how, int by, int width) {
    static_assert(!__is_class(T), "a shuffle moves one number");
    unsigned long long bits = 0, all[32];
    __builtin_memcpy(&bits, &value, sizeof value);
    const int lane = emu_warp_exchange(mask, bits, all, false), first = lane & -width;
    const int source = how == EmuShuffle::index  ? first + (by & (width - 1))
                       : how == EmuShuffle::up   ? lane - by
                       : how == EmuShuffle::down ? lane + by
                                                 : lane ^ by;
    const bool inside = source < first + width && (source >= first || how == EmuShuffle::butterfly);
    if (inside) __builtin_memcpy(&value, all + source, sizeof value);
    return value;
}
#define EMU_SHUFFLE(name, how)                                                     \
    template <class T> auto name(unsigned mask, T value, int by, int width = 32) { \
        return emu_shuffle(mask, +value, EmuShuffle::how, by, width);              \
    }
EMU_SHUFFLE(__shfl_sync, index)
EMU_SHUFFLE(__shfl_up_sync, up)
EMU_SHUFFLE(__shfl_down_sync, down)
EMU_SHUFFLE(__shfl_xor_sync, butterfly)

// The lanes whose `value` is `wanted`.
EMU_UNCHECKED unsigned emu_lanes_with(unsigned mask, unsigned long long value,
                                      unsigned long long wanted) {
    unsigned long long all[32];
    emu_warp_exchange(mask, value, all, false);
    unsigned lanes = 0;
    for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(all[lane] == wanted) << lane;
    return lanes & mask;
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    return emu_lanes_with(mask, vote != 0, 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline unsigned __match_any_sync(unsigned mask, long long value) {
    return emu_lanes_with(mask, value, value);
}

// Integers only: a float atomicAdd depends on the order of the threads, so it does not compile.
#define EMU_ATOMIC(name, T, formula, ...)                      \
    EMU_UNCHECKED T name(T* address, ##__VA_ARGS__, T value) { \
        emu_atomic(address, sizeof value);                     \
        const T old = *address;                                \
        *address = formula;                                    \
        return old;                                            \
    }
#define EMU_ATOMIC_ORDERED(T)                           \
    EMU_ATOMIC(atomicMin, T, value < old ? value : old) \
    EMU_ATOMIC(atomicMax, T, value > old ? value : old) \
    EMU_ATOMIC(atomicAnd, T, old& value)                \
    EMU_ATOMIC(atomicOr, T, old | value)                \
    EMU_ATOMIC(atomicXor, T, old ^ value)
#define EMU_ATOMICS(T)                    \
    EMU_ATOMIC_ORDERED(T)                 \
    EMU_ATOMIC(atomicAdd, T, old + value) \
    EMU_ATOMIC(atomicExch, T, value)      \
    EMU_ATOMIC(atomicCAS, T, old == expected ? value : old, T expected)
EMU_ATOMICS(int)
EMU_ATOMICS(unsigned)
EMU_ATOMICS(unsigned long long)
EMU_ATOMIC_ORDERED(long long)
EMU_ATOMIC(atomicSub, int, old - value)
EMU_ATOMIC(atomicSub, unsigned, old - value)

inline void __trap() { emu_fail("the kernel trapped"); }
