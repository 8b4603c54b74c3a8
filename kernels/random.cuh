// Counter-based random numbers: the twin of gpuseg/base/operands/random.py.
#pragma once

constexpr int GUMBEL_BITS = 12;

// Hash a key and a counter. The result is a key again, so calls chain.
__device__ __forceinline__ unsigned random_bits(unsigned key, unsigned counter) {
    unsigned bits = counter * 0x9E3779B9u + key;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return bits ^ (bits >> 16);
}

// A value in 0..bound-1.
__device__ __forceinline__ unsigned random_below(unsigned bits, unsigned bound) {
    return (unsigned)(((unsigned long long)bits * bound) >> 32);
}

// A Gumbel draw from the host's table.
__device__ __forceinline__ int random_gumbel(unsigned bits, const int* __restrict__ table) {
    return table[bits >> (32 - GUMBEL_BITS)];
}
