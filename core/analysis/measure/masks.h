#pragma once

namespace layoutscope {

/// Attention masks hold zero and one value at least this negative, which any cast may round.
inline constexpr double kWeakestMask = -1e4;
/// Any mask or fill is larger than a pixel.
inline constexpr double kLeastMaskSize = 256;
/// Of a mask to the largest value beside it.
inline constexpr double kLeastMaskRatio = 32;

}  // namespace layoutscope
