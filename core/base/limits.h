#pragma once

// Bounds on what an input may ask of us. Each check throws an Error that names its limit.

#include <cstddef>
#include <cstdint>

namespace layoutscope {

inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
inline constexpr std::size_t kMaxTensors = 1'000'000;
inline constexpr int kMaxNesting = 64;

void checkHeaderSize(std::uint64_t sizeBytes);
void checkTensorCount(std::uint64_t count);
void checkNesting(std::size_t depth);

}  // namespace layoutscope
