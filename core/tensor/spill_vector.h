#pragma once

// A vector that may grow with a tensor. Large ones share a bounded amount of memory, and the rest lie in nameless
// temporary files.

#include <cstddef>
#include <vector>

namespace layoutscope {

/// The two halves of SpillAllocator.
[[nodiscard]] void* allocateSpilled(std::size_t sizeBytes);
void freeSpilled(void* memory, std::size_t sizeBytes) noexcept;

/// Throws an Error that says where room is lacking.
template <typename T>
struct SpillAllocator {
    using value_type = T;  // NOLINT(readability-identifier-naming)

    SpillAllocator() = default;
    template <typename Other>
    SpillAllocator(const SpillAllocator<Other>& /*other*/) {}

    [[nodiscard]] T* allocate(std::size_t count) { return static_cast<T*>(allocateSpilled(count * sizeof(T))); }
    void deallocate(T* memory, std::size_t count) noexcept { freeSpilled(memory, count * sizeof(T)); }

    friend bool operator==(SpillAllocator, SpillAllocator) = default;
};

template <typename T>
using SpillVector = std::vector<T, SpillAllocator<T>>;

}  // namespace layoutscope
