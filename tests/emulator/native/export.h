// Exports one kernel to Python: a call through void**, as cuLaunchKernel makes it, and the
// parameter types as the compiler sees them.
#pragma once

struct EmuParameter {
    int is_pointer;
    int kind;  // NumPy's letter: b, i, u, f, or V for a struct, a vector or void
    int bytes;
};

template <class T> struct EmuType {
    static constexpr EmuParameter describe() {
        if constexpr (__is_class(T) || __is_union(T))
            return {0, 'V', sizeof(T)};
        else if constexpr (__is_enum(T))
            return EmuType<__underlying_type(T)>::describe();
        else if constexpr (__is_same(T, bool))
            return {0, 'b', 1};
        else
            return {0, T(0.5) != 0 ? 'f' : T(-1) < 0 ? 'i' : 'u', sizeof(T)};
    }
};
template <> struct EmuType<void> {
    static constexpr EmuParameter describe() { return {0, 'V', 0}; }
};
template <class T> struct EmuType<const T> : EmuType<T> {};
template <class T> struct EmuType<volatile T> : EmuType<T> {};
template <class T> struct EmuType<const volatile T> : EmuType<T> {};
template <class T> struct EmuType<T*> {
    static constexpr EmuParameter describe() {
        return {1, EmuType<T>::describe().kind, EmuType<T>::describe().bytes};
    }
};

template <class... Args> EMU_UNCHECKED int emu_describe(void (*)(Args...), EmuParameter* out) {
    ((*out++ = EmuType<Args>::describe()), ...);
    return sizeof...(Args);
}

template <int...> struct EmuIndices {};
template <class... Args, int... I>
EMU_UNCHECKED void emu_apply(void (*kernel)(Args...), void** args, EmuIndices<I...>) {
    asm("" : "+r"(kernel));  // keeps the kernel from being inlined into unchecked code
    kernel(*static_cast<Args*>(args[I])...);
}
template <class... Args> void emu_call(void (*kernel)(Args...), void** args) {
    emu_apply(kernel, args, EmuIndices<__integer_pack(int(sizeof...(Args)))...>{});
}

// A library's thread-local segment is the block's static shared memory. The C library allocates
// it when a thread first asks for an address in it, which is what emu_touch_shared is for.
#define EMU_EXPORT(...)                                                                          \
    extern "C" void emu_run(void** args) { emu_call(&__VA_ARGS__, args); }                       \
    extern "C" int emu_parameters(EmuParameter* out) { return emu_describe(&__VA_ARGS__, out); } \
    extern "C" void* emu_touch_shared() {                                                        \
        static thread_local char anchor;                                                         \
        return &anchor;                                                                          \
    }
