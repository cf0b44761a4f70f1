#pragma once

#include <string>
#include <string_view>

namespace layoutscope {

/// The pattern of a oneDNN or TVM tag such as `nChw16c` or `OIHW4i16o4i`. `axisOrder` lists the logical axes; if it is
/// empty, the letters decide. Throws an Error that says why the text is not a tag.
[[nodiscard]] std::string tagPattern(std::string_view tag, std::string_view axisOrder = {});

}  // namespace layoutscope
