#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/layout.h"
#include "core/report/code/code.h"

namespace layoutscope {

/// Writes a Python function that works on an array called `x`. All generated Python goes through here.
class ArrayFunction {
public:
    struct Line {
        std::string code;
        std::string comment;
    };

    explicit ArrayFunction(ArrayLibrary library) : m_library(library) {}

    void add(std::string statement, std::string comment = {});
    /// From the layout's slots, in any shape, to the logical tensor. If that moves nothing, the axes are called what
    /// `next` calls them.
    void leave(const Layout& layout, DType dtype, const Layout& next);
    /// From the logical tensor to the layout's device shape.
    void enter(const Layout& layout, DType dtype, std::uint64_t fillBits);

    /// The imports, the comments, and the function, which returns `x` in row-major order. A comment may hold any text.
    [[nodiscard]] std::string text(const std::vector<std::string>& comments, std::string_view signature) const;

private:
    ArrayLibrary m_library;
    std::vector<Line> m_lines;
};

}  // namespace layoutscope
