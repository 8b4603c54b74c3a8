// Intrinsics that one thread computes alone. Nearly all are exactly specified: exp, logf and the
// fast approximations differ between CPU and GPU, so a kernel that calls them does not compile.
#pragma once

#define EMU_MIN_MAX(Result, A, B)                         \
    inline Result min(A a, B b) { return a < b ? a : b; } \
    inline Result max(A a, B b) { return a > b ? a : b; }
#define EMU_INTEGER(T)                              \
    EMU_MIN_MAX(T, T, T)                            \
    EMU_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    EMU_MIN_MAX(unsigned T, unsigned T, T)          \
    EMU_MIN_MAX(unsigned T, T, unsigned T)          \
    inline T abs(T a) { return a < 0 ? -a : a; }
EMU_INTEGER(int)
EMU_INTEGER(long)
EMU_INTEGER(long long)
inline long long llabs(long long a) { return abs(a); }

// Floating point. The build turns contraction off, so each operator rounds once.
#define EMU_REAL(T, f, letter)                                           \
    inline T fmin##f(T a, T b) { return a < b || b != b ? a : b; }       \
    inline T fmax##f(T a, T b) { return a > b || b != b ? a : b; }       \
    inline T min(T a, T b) { return fmin##f(a, b); }                     \
    inline T max(T a, T b) { return fmax##f(a, b); }                     \
    inline T abs(T a) { return __builtin_fabs##f(a); }                   \
    inline T fabs##f(T a) { return __builtin_fabs##f(a); }               \
    inline T sqrt##f(T a) { return __builtin_sqrt##f(a); }               \
    inline T floor##f(T a) { return __builtin_floor##f(a); }             \
    inline T ceil##f(T a) { return __builtin_ceil##f(a); }               \
    inline T trunc##f(T a) { return __builtin_trunc##f(a); }             \
    inline T rint##f(T a) { return __builtin_rint##f(a); }               \
    inline T fma##f(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
    inline T __fma##f##_rn(T a, T b, T c) { return fma##f(a, b, c); }    \
    inline T __##letter##add_rn(T a, T b) { return a + b; }              \
    inline T __##letter##sub_rn(T a, T b) { return a - b; }              \
    inline T __##letter##mul_rn(T a, T b) { return a * b; }              \
    inline T __##letter##div_rn(T a, T b) { return a / b; }              \
    inline T __##letter##rcp_rn(T a) { return 1 / a; }                   \
    inline T __##letter##sqrt_rn(T a) { return sqrt##f(a); }             \
    inline bool isfinite(T a) { return __builtin_isfinite(a); }          \
    inline bool isnan(T a) { return a != a; }
EMU_REAL(float, f, f)
EMU_REAL(double, , d)
inline float sqrt(float a) { return sqrtf(a); }
inline float fabs(float a) { return fabsf(a); }
inline float fmin(float a, float b) { return fminf(a, b); }
inline float fmax(float a, float b) { return fmaxf(a, b); }

// Within a unit in the last place, which the fit's doubles can bear and labelling cannot.
inline double log(double a) { return __builtin_log(a); }
inline double log1p(double a) { return __builtin_log1p(a); }
float log(float) = delete;
float log1p(float) = delete;

// Conversions. To an integer they saturate, and NaN gives 0.
template <class T> T emu_saturate(double whole) {
    constexpr T most = T(-1) > 0 ? T(-1) : T(~0ull >> (65 - 8 * sizeof(T))), least = ~most;
    return whole != whole ? 0 : whole >= double(most) ? most : whole <= least ? least : T(whole);
}
#define EMU_CONVERT(Real, name, T)                                                \
    inline T __##Real##2##name##_rn(Real a) { return emu_saturate<T>(rint(a)); }  \
    inline T __##Real##2##name##_rz(Real a) { return emu_saturate<T>(trunc(a)); } \
    inline T __##Real##2##name##_rd(Real a) { return emu_saturate<T>(floor(a)); } \
    inline T __##Real##2##name##_ru(Real a) { return emu_saturate<T>(ceil(a)); }  \
    inline Real __##name##2##Real##_rn(T a) { return Real(a); }
#define EMU_CONVERSIONS(Real)         \
    EMU_CONVERT(Real, int, int)       \
    EMU_CONVERT(Real, uint, unsigned) \
    EMU_CONVERT(Real, ll, long long)  \
    EMU_CONVERT(Real, ull, unsigned long long)
EMU_CONVERSIONS(float)
EMU_CONVERSIONS(double)
inline float __double2float_rn(double a) { return float(a); }
inline int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
inline unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
inline float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
inline float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
inline long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }
inline double __longlong_as_double(long long a) { return __builtin_bit_cast(double, a); }

// Bits.
inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline unsigned long long emu_join(unsigned low, unsigned high) { return 1ull * high << 32 | low; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return emu_join(low, high) >> (shift & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return emu_join(low, high) << (shift & 31) >> 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; ++i)
        result |= (emu_join(low, high) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

// Integer products and differences.
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline int __mulhi(int a, int b) { return 1ll * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
inline unsigned __sad(int a, int b, unsigned sum) { return sum + unsigned(abs(1ll * a - b)); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

// Packed arithmetic: a word is two 16-bit or four 8-bit parts.
template <class Part> int emu_part(unsigned word, int i) {
    return Part(word >> 8 * sizeof(Part) * i);
}

template <class A, class B> unsigned emu_dot(unsigned a, unsigned b, unsigned sum) {
    for (int i = 0; i < int(4 / sizeof(A)); ++i) sum += emu_part<A>(a, i) * emu_part<B>(b, i);
    return sum;
}
#define EMU_DOTS(sign)                                    \
    inline sign __dp4a(sign a, sign b, sign sum) {        \
        return emu_dot<sign char, sign char>(a, b, sum);  \
    }                                                     \
    inline sign __dp2a_lo(sign a, sign b, sign sum) {     \
        return emu_dot<sign short, sign char>(a, b, sum); \
    }                                                     \
    inline sign __dp2a_hi(sign a, sign b, sign sum) { return __dp2a_lo(a, b >> 16, sum); }
EMU_DOTS(signed)
EMU_DOTS(unsigned)

// `formula` gives one part of the result from the parts a and b.
#define EMU_PACKED(name, Part, formula)                                            \
    inline unsigned name(unsigned first, unsigned second = 0) {                    \
        constexpr int bits = 8 * sizeof(Part), ones = (1 << bits) - 1;             \
        unsigned result = 0;                                                       \
        for (int i = 0; i < 32 / bits; ++i) {                                      \
            const int a = emu_part<Part>(first, i), b = emu_part<Part>(second, i); \
            result |= unsigned((formula) & ones) << bits * i;                      \
        }                                                                          \
        return result;                                                             \
    }
#define EMU_PACKED_ORDERED(tail, Part)                               \
    EMU_PACKED(__vabsdiff##tail, Part, abs(a - b))                   \
    EMU_PACKED(__vmin##tail, Part, min(a, b))                        \
    EMU_PACKED(__vmax##tail, Part, max(a, b))                        \
    EMU_PACKED(__vcmplt##tail, Part, -(a < b))                       \
    EMU_PACKED(__vcmple##tail, Part, -(a <= b))                      \
    EMU_PACKED(__vcmpgt##tail, Part, -(a > b))                       \
    EMU_PACKED(__vcmpge##tail, Part, -(a >= b))                      \
    inline unsigned __vsad##tail(unsigned a, unsigned b) {           \
        unsigned sum = 0;                                            \
        for (int i = 0; i < int(4 / sizeof(Part)); ++i)              \
            sum += abs(emu_part<Part>(a, i) - emu_part<Part>(b, i)); \
        return sum;                                                  \
    }
#define EMU_PACKED_FAMILY(n, T)                                               \
    EMU_PACKED(__vadd##n, signed T, a + b)                                    \
    EMU_PACKED(__vsub##n, signed T, a - b)                                    \
    EMU_PACKED(__vneg##n, signed T, -a)                                       \
    EMU_PACKED(__vabs##n, signed T, abs(a))                                   \
    EMU_PACKED(__vcmpeq##n, signed T, -(a == b))                              \
    EMU_PACKED(__vcmpne##n, signed T, -(a != b))                              \
    EMU_PACKED(__vseteq##n, signed T, a == b)                                 \
    EMU_PACKED(__vsetne##n, signed T, a != b)                                 \
    EMU_PACKED(__vaddss##n, signed T, max(~(ones / 2), min(a + b, ones / 2))) \
    EMU_PACKED(__vsubss##n, signed T, max(~(ones / 2), min(a - b, ones / 2))) \
    EMU_PACKED(__vaddus##n, unsigned T, min(a + b, ones))                     \
    EMU_PACKED(__vsubus##n, unsigned T, max(a - b, 0))                        \
    EMU_PACKED(__vavgu##n, unsigned T, (a + b + 1) / 2)                       \
    EMU_PACKED(__vhaddu##n, unsigned T, (a + b) / 2)                          \
    EMU_PACKED_ORDERED(s##n, signed T)                                        \
    EMU_PACKED_ORDERED(u##n, unsigned T)
EMU_PACKED_FAMILY(2, short)
EMU_PACKED_FAMILY(4, char)
