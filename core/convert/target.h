#pragma once

#include <string>

#include "core/convert/conversion.h"
#include "core/layout/field_error.h"

namespace layoutscope {

/// What the user asks a tensor to become, as typed. An empty field takes its default.
struct TargetDescription {
    std::string to;    ///< A layout; `plain` by default.
    std::string cast;  ///< A dtype; the source's by default.
    bool saturate = false;
    std::string scale;  ///< A number or a fraction such as 1/255. With `bias`, the result is x·scale + bias.
    std::string bias;
    std::string fill;  ///< What padding holds: a number, `nan` or `lowest`. Zero bytes by default.

    friend bool operator==(const TargetDescription&, const TargetDescription&) = default;
};

/// An operator's name such as NCHW4_NCHW32, on either side, stands for both. It is replaced by its own side's layout,
/// and fills in the other side if that is empty.
void expandOperatorName(std::string& from, std::string& to);

/// The window and the command line both come through here. Throws a FieldError.
[[nodiscard]] Conversion makeConversion(const Tensor& source, const TargetDescription& target);

}  // namespace layoutscope
