#pragma once

#include <array>

namespace layoutscope {

/// Of red, green and blue, for pixels from 0 to 1.
inline constexpr std::array kImageNetMeans{0.485, 0.456, 0.406};
inline constexpr std::array kImageNetDeviations{0.229, 0.224, 0.225};

}  // namespace layoutscope
