// Runs a grid on the calling thread, block after block, in a shuffled order.
//
// CUDA threads are fibers. A fiber runs threads back to back until one has to wait, so a kernel
// with no barrier never switches stacks. Checked kernels are compiled with -fsanitize=thread but
// linked to the hooks at the end of this file, which hand every access to the Checker.
// Nothing here is re-entrant: Python holds a lock around emu_launch.
#include <link.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>

#include "checker.h"

struct uint3 {
    unsigned x, y, z;
};

// What Python passes; kernel.py declares the same layouts.
struct Buffer {
    char* start;
    size_t bytes, item;
};
struct Launch {
    void (*kernel)(void**);
    void** args;
    const Buffer* buffers;
    uint3 grid, block;
    unsigned buffer_count, dynamic_bytes, seed, checked;
};

constexpr int kMaxThreads = 1024;
constexpr size_t kStackBytes = 64 << 10;
constexpr int kPoison = 0xCB;

extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
alignas(16) char emu_dynamic_shared[256 << 10];
}

namespace {

struct Fiber {
    jmp_buf paused;
    ucontext_t start;
    bool started;
    int thread;
    unsigned mask;                  // of the warp operation that it waits in
    unsigned long long* exchanged;  // where it wants every lane's value
};
struct Warp {
    unsigned waiting;
    Fiber* lanes[32];
    unsigned long long values[32];
};
struct Span {
    char *start, *end;
    bool holds(const void* address) const { return address >= start && address < end; }
};

alignas(16) char stacks[kMaxThreads][kStackBytes];
Fiber fibers[kMaxThreads], *current;
Warp warps[kMaxThreads / 32];
jmp_buf scheduler;
std::vector<Fiber*> idle, ready, at_barrier;
std::vector<int> unstarted;
int fiber_count, thread_count, unfinished, barrier_line, votes, counted_votes;
Launch launch;
Span library, static_shared;
Checker checker;
char failure[256];

uint3 unravel(size_t index, uint3 size) {
    return {unsigned(index % size.x), unsigned(index / size.x % size.y),
            unsigned(index / size.x / size.y)};
}

// _setjmp and _longjmp switch stacks without the system call that swapcontext makes.
__attribute__((noinline)) void pause_fiber() {
    if (!_setjmp(current->paused)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) void resume(Fiber* fiber) {
    current = fiber;
    if (_setjmp(scheduler)) return;
    if (current->started) _longjmp(current->paused, 1);
    current->started = true;
    setcontext(&current->start);
}

// Ends the launch. After the @ comes the offset of the code at fault, for addr2line.
void fail(const char* what, const void* code) {
    snprintf(failure, sizeof failure, "%s in block (%u, %u, %u), thread %d@%zx", what, blockIdx.x,
             blockIdx.y, blockIdx.z, current->thread, (const char*)code - library.start - 1);
    pause_fiber();
}

void run_threads() {
    while (true) {
        while (!unstarted.empty()) {
            current->thread = unstarted.back();
            unstarted.pop_back();
            threadIdx = unravel(current->thread, blockDim);
            launch.kernel(launch.args);
            --unfinished;
        }
        idle.push_back(current);
        pause_fiber();
    }
}

Fiber* spare_fiber() {
    if (!idle.empty()) {
        Fiber* fiber = idle.back();
        idle.pop_back();
        return fiber;
    }
    Fiber& fiber = fibers[fiber_count];
    getcontext(&fiber.start);
    fiber.start.uc_stack = {stacks[fiber_count++], 0, kStackBytes};
    makecontext(&fiber.start, run_threads, 0);
    fiber.started = false;
    return &fiber;
}

void run_block(std::minstd_rand& random) {
    memset(static_shared.start, kPoison, static_shared.end - static_shared.start);
    memset(emu_dynamic_shared, kPoison, launch.dynamic_bytes);
    checker.start_block();
    unstarted.resize(unfinished = thread_count);
    std::iota(unstarted.begin(), unstarted.end(), 0);
    std::shuffle(unstarted.begin(), unstarted.end(), random);
    while (unfinished && !*failure) {
        if (!unstarted.empty()) {
            resume(spare_fiber());
        } else if (!ready.empty()) {
            std::swap(ready[random() % ready.size()], ready.back());
            Fiber* fiber = ready.back();
            ready.pop_back();
            threadIdx = unravel(fiber->thread, blockDim);
            resume(fiber);
        } else if (int(at_barrier.size()) == thread_count) {
            ready.swap(at_barrier);
            counted_votes = votes;
            votes = 0;
            checker.open_barrier();
        } else {
            strcpy(failure, "deadlock: not every thread reached a barrier or a warp operation");
        }
    }
}

// A failed launch leaves fibers in the middle of the kernel.
void abandon_fibers() {
    fiber_count = votes = 0;
    idle.clear(), ready.clear(), at_barrier.clear();
    for (Warp& warp : warps) warp.waiting = 0;
}

int find_kernel_library(dl_phdr_info* info, size_t, void*) {
    char *base = (char*)info->dlpi_addr, *tls = (char*)info->dlpi_tls_data;
    library = {base, base}, static_shared = {tls, tls};
    for (auto* part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; ++part) {
        if (part->p_type == PT_LOAD) library.end = base + part->p_vaddr + part->p_memsz;
        if (part->p_type == PT_TLS) static_shared.end = tls + part->p_memsz;
    }
    return library.holds((void*)launch.kernel);
}

// CuPy compiles with -ftz=true. Unlike a GPU, a CPU then flushes subnormal doubles as well.
struct FlushToZero {
#if defined(__x86_64__)
    const unsigned before = __builtin_ia32_stmxcsr();
    FlushToZero() { __builtin_ia32_ldmxcsr(before | 0x8040); }
    ~FlushToZero() { __builtin_ia32_ldmxcsr(before); }
#elif defined(__aarch64__)
    const unsigned before = __builtin_aarch64_get_fpcr();
    FlushToZero() { __builtin_aarch64_set_fpcr(before | 1 << 24); }
    ~FlushToZero() { __builtin_aarch64_set_fpcr(before); }
#endif
};

void check(const void* address, size_t bytes, bool write, bool atomic, const void* code) {
    const Span locals{stacks[0], stacks[0] + sizeof stacks};
    if (locals.holds(address) || library.holds(address)) return;  // the library holds constants
    for (uint3* index : {&threadIdx, &blockIdx, &blockDim, &gridDim})
        if (Span{(char*)index, (char*)(index + 1)}.holds(address)) return;
    if (auto* fault = checker.judge((const char*)address, bytes, current->thread, write, atomic))
        fail(fault, code);
}

}  // namespace

#define CALLER __builtin_return_address(0)

extern "C" {

// Returns what went wrong, or an empty string.
const char* emu_launch(const Launch* request) {
    launch = *request, gridDim = launch.grid, blockDim = launch.block, *failure = 0;
    thread_count = blockDim.x * blockDim.y * blockDim.z;
    dl_iterate_phdr(find_kernel_library, nullptr);
    checker.start_launch();
    checker.allow(static_shared.start, static_shared.end - static_shared.start, 1, true);
    checker.allow(emu_dynamic_shared, launch.dynamic_bytes, 1, true);
    for (auto* buffer = launch.buffers; buffer < launch.buffers + launch.buffer_count; ++buffer)
        checker.allow(buffer->start, buffer->bytes, buffer->item, false);

    std::minstd_rand random(launch.seed + 1);
    std::vector<size_t> blocks(size_t(gridDim.x) * gridDim.y * gridDim.z);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::shuffle(blocks.begin(), blocks.end(), random);
    FlushToZero flush;
    for (size_t block : blocks) {
        blockIdx = unravel(block, gridDim);
        run_block(random);
        if (*failure) {
            abandon_fibers();
            break;
        }
    }
    return failure;
}

// Waits for the whole block, and returns how many threads voted true.
int emu_barrier(int line, bool vote) {
    if (!at_barrier.empty() && line != barrier_line)
        fail("threads wait at different barriers", CALLER);
    barrier_line = line;
    votes += vote;
    at_barrier.push_back(current);
    pause_fiber();
    return counted_votes;
}

// Waits for the lanes in `mask`, puts their values in `all` (poison for the rest), and returns
// this thread's lane. With `fence`, the warp's earlier memory accesses are complete afterwards.
int emu_warp_exchange(unsigned mask, unsigned long long value, unsigned long long* all,
                      bool fence) {
    const int index = current->thread / 32, lane = current->thread % 32;
    if (const int lanes = thread_count - 32 * index; lanes < 32) mask &= (1u << lanes) - 1;
    if (!(mask >> lane & 1)) fail("a lane is missing from its own mask", CALLER);
    Warp& warp = warps[index];
    current->mask = mask, current->exchanged = all;
    warp.lanes[lane] = current, warp.values[lane] = value, warp.waiting |= 1u << lane;
    if ((warp.waiting & mask) == mask) {
        unsigned long long values[32];
        memset(values, kPoison, sizeof values);
        bool agreed = true;
        for (int i = 0; i < 32; ++i)
            if (mask >> i & 1) values[i] = warp.values[i], agreed &= warp.lanes[i]->mask == mask;
        for (int i = 0; i < 32 && agreed; ++i) {
            if (!(mask >> i & 1)) continue;
            if (warp.lanes[i]->exchanged) memcpy(warp.lanes[i]->exchanged, values, sizeof values);
            ready.push_back(warp.lanes[i]);
            warp.waiting &= ~(1u << i);
        }
        if (agreed && fence) checker.sync_warp(index);
    }
    pause_fiber();
    return lane;
}

void emu_atomic(const void* address, int bytes) {
    if (launch.checked) check(address, bytes, true, true, CALLER);
}
void emu_fail(const char* what) { fail(what, CALLER); }

// What g++'s instrumentation calls. A volatile read may overlap atomics, as it may on a GPU.
#define ACCESS_HOOKS(n)                                                           \
    void __tsan_read##n(void* at) { check(at, n, false, false, CALLER); }         \
    void __tsan_write##n(void* at) { check(at, n, true, false, CALLER); }         \
    void __tsan_volatile_read##n(void* at) { check(at, n, false, true, CALLER); } \
    void __tsan_volatile_write##n(void* at) { check(at, n, true, false, CALLER); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)

    void __tsan_read_range(char* at, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) check(at + i, 1, false, false, CALLER);
}
void __tsan_write_range(char* at, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) check(at + i, 1, true, false, CALLER);
}
void __tsan_init() {}
void __ubsan_handle_out_of_bounds(void*, void*) { fail("array index out of range", CALLER); }
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("misaligned access", CALLER); }
}
