// A Snowflake generator of your own, kept inside the window that fencepost has leased for it.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

#include <fencepost.hpp>

class Generator {
public:
    explicit Generator(const fencepost::Machine& machine) : machine_(machine) {}

    /// Throws fencepost::Disabled while it may not make IDs. That can pass.
    std::uint64_t next() {
        const std::lock_guard lock(mutex_);
        // Ask each time: it does no I/O, and after a loss the machine ID may be another.
        const fencepost::Window window = machine_.window();

        std::uint64_t ms = std::max({now_ms(), last_ms_, window.not_before_ms});
        if (ms == last_ms_ && sequence_ == max_sequence) ++ms;
        if (ms > window.not_after_ms) throw fencepost::Disabled("the clock is past the window");

        sequence_ = ms == last_ms_ ? sequence_ + 1 : 0;
        last_ms_ = ms;
        return (ms - epoch_ms) << 22 | window.id << 12 | sequence_;
    }

private:
    static constexpr std::uint64_t epoch_ms = 1288834974657;
    static constexpr std::uint64_t max_sequence = 4095;

    static std::uint64_t now_ms() {
        const auto now = std::chrono::system_clock::now().time_since_epoch();
        return static_cast<std::uint64_t>(now / std::chrono::milliseconds(1));
    }

    const fencepost::Machine& machine_;
    std::mutex mutex_;
    std::uint64_t last_ms_ = 0;
    std::uint64_t sequence_ = 0;
};
