#pragma once

#include <cstddef>
#include <string>

#include "core/base/error.h"

namespace layoutscope {

/// Bytes of the layout text that the user typed.
struct TextSpan {
    std::size_t begin = 0;
    std::size_t length = 0;
};

/// A layout that cannot be read, or that does not fit the tensor.
class LayoutError : public Error {
public:
    LayoutError(const std::string& message, TextSpan where) : Error(message), m_where(where) {}

    /// The part at fault. It has no length where something is missing.
    [[nodiscard]] TextSpan where() const { return m_where; }

private:
    TextSpan m_where;
};

}  // namespace layoutscope
