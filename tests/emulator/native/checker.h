// Judges every load and store of a kernel: bounds, alignment, races and unwritten shared memory.
//
// A clock ticks whenever a block starts, a barrier opens or a warp synchronises. Each element
// remembers when and by whom it was touched, so a race is found whichever thread happens to run
// first: two accesses race if no such event that covers both threads lies between them.
#pragma once

#include <cstdint>
#include <vector>

class Checker {
public:
    void start_launch() {
        regions.clear();
        now = 0;
        for (uint32_t& time : warp_synced) time = 0;
    }

    // Lets the kernel use `bytes` bytes, made of elements of `item` bytes.
    void allow(char* start, size_t bytes, size_t item, bool shared) {
        regions.push_back({start, start + bytes, item, shared, {}});
    }

    void start_block() { block_started = barrier_opened = ++now; }
    void open_barrier() { barrier_opened = ++now; }
    void sync_warp(int warp) { warp_synced[warp] = ++now; }

    // Returns what is wrong with an access, or null.
    const char* judge(const char* address, size_t bytes, int thread, bool write, bool atomic) {
        for (Region& region : regions) {
            if (address < region.start || address + bytes > region.end) continue;
            if (uintptr_t(address) % bytes) return "misaligned access";
            if (region.history.empty())
                region.history.resize((region.end - region.start) / region.item);
            const Access access{now, uint16_t(thread), atomic};
            const size_t offset = address - region.start;
            for (size_t i = offset / region.item; i * region.item < offset + bytes; ++i)
                if (auto* fault = record(region.history[i], access, write, region.shared))
                    return fault;
            return nullptr;
        }
        return "out-of-bounds access";
    }

private:
    struct Access {
        uint32_t time;  // 0 for never
        uint16_t thread;
        bool atomic;
    };
    // Three reads stand for all: the first, the last, and the last one concurrent with a later one.
    struct History {
        Access write, first_read, last_read, other_read;
    };
    struct Region {
        char *start, *end;
        size_t item;
        bool shared;
        std::vector<History> history;
    };

    bool races(const Access& earlier, const Access& later) const {
        if (!earlier.time || (earlier.atomic && later.atomic)) return false;
        if (earlier.time < block_started) return true;
        if (earlier.thread == later.thread || earlier.time < barrier_opened) return false;
        const int warp = later.thread / 32;
        return earlier.thread / 32 != warp || earlier.time >= warp_synced[warp];
    }

    const char* record(History& past, const Access& access, bool write, bool shared) const {
        if (shared && past.write.time < block_started) {  // what is left of another block is gone
            if (!write || access.atomic) return "read of unwritten shared memory";
            past = {};
        }
        if (races(past.write, access)) return "race with an earlier write";
        if (write) {
            for (const Access* read : {&past.first_read, &past.last_read, &past.other_read})
                if (races(*read, access)) return "race with an earlier read";
            past.write = access;
            return nullptr;
        }
        if (!past.first_read.time) past.first_read = access;
        // A reader from another warp is worth more: __syncwarp will not excuse it.
        const bool keep = past.last_read.thread / 32 == access.thread / 32 &&
                          races(past.other_read, access) &&
                          past.other_read.thread / 32 != access.thread / 32;
        if (!keep && races(past.last_read, access)) past.other_read = past.last_read;
        past.last_read = access;
        return nullptr;
    }

    std::vector<Region> regions;
    uint32_t now, block_started, barrier_opened, warp_synced[32];
};
