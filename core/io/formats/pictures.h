#pragma once

#include <cstdint>
#include <string_view>

namespace layoutscope {

/// A picture is decoded into memory, and a small file can stand for a very large one.
inline constexpr std::int64_t kMaxPixels = 200'000'000;

/// The layoutLabel of a picture that has rows, columns and channels.
inline constexpr std::string_view kPictureLabel = "HWC";

}  // namespace layoutscope
