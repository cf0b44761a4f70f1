#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace layoutscope::cpu {

inline constexpr std::int64_t kLineBytes = 64;

/// Unless it is inlined at once, GCC finds that it has no effect, and drops the call.
[[gnu::always_inline]] inline void prefetchLine(const std::byte* address) {
    __builtin_prefetch(address, 0, 3);
}

/// Cache lines of the source that will be needed soon. A kernel asks for one as it finishes each line of its own work,
/// so memory is kept busy all the time. Asking for many at once would stall the core, and then leave memory idle.
class Prefetcher {
public:
    Prefetcher() = default;
    /// Hands out nothing until release().
    Prefetcher(const std::byte* base, std::span<const std::int64_t> lineBytes)
        : m_base(base), m_next(lineBytes.data()), m_released(m_next), m_end(m_next + lineBytes.size()) {}

    /// Lets fetch() have an equal share of what is left, for the first of `stages` stages.
    void release(unsigned stages) { m_released = m_next + static_cast<unsigned>(m_end - m_next) / stages; }

    /// All of them, or none if too few are released.
    [[gnu::always_inline]] void fetch(std::int64_t lines) {
        if (m_released - m_next < lines) return;
#pragma GCC unroll 4
        for (std::int64_t line = 0; line < lines; ++line) prefetchLine(m_base + m_next[line]);
        m_next += lines;
    }

    void fetchRest() {
        m_released = m_end;
        fetch(m_end - m_next);
    }

    void continueFrom(const Prefetcher& copy) { m_next = copy.m_next; }

private:
    const std::byte* m_base = nullptr;
    const std::int64_t* m_next = nullptr;
    const std::int64_t* m_released = nullptr;
    const std::int64_t* m_end = nullptr;
};

/// A kernel's copy of a Prefetcher, which can stay in registers although the kernel stores through bytes.
class LocalPrefetcher : public Prefetcher {
public:
    explicit LocalPrefetcher(Prefetcher& original) : Prefetcher(original), m_original(original) {}
    LocalPrefetcher(const LocalPrefetcher&) = delete;
    LocalPrefetcher& operator=(const LocalPrefetcher&) = delete;
    ~LocalPrefetcher() { m_original.continueFrom(*this); }

private:
    Prefetcher& m_original;
};

}  // namespace layoutscope::cpu
