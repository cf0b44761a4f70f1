#pragma once

// CuTe layouts, swizzles and tensors as the C++ library, the Python DSL and pycute print them.

#include "core/layout/pasted.h"
#include "core/layout/pasted/cute_layout.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {

struct CuteText {
    /// An extent that is printed as `?`.
    static constexpr std::int64_t kUnknown = -1;

    CuteLayout layout;  ///< With its swizzle as printed.
    std::optional<DType> dtype;
    int elementBits = 0;           ///< Of the pointer, if there is one.
    std::uint64_t address = 0;     ///< Likewise.
    bool swizzlesBytes = false;    ///< The swizzle belongs to the pointer.
    bool maySwizzleBytes = false;  ///< The DSL prints a pointer's swizzle and an offset's alike.
};

/// Whether it is a printed MMA atom, copy atom or tiled copy, whose layouts are of threads.
[[nodiscard]] bool hasThreadValueLabel(std::string_view text);
[[nodiscard]] bool isCuteText(std::string_view text);
/// Reads one layout, and leaves the scanner behind it. Throws a LayoutError.
[[nodiscard]] CuteText readCute(TextScanner& scanner);
/// The same for a whole text, in which a label may come first, and a comment or the printed cells may follow.
[[nodiscard]] CuteText readWholeCute(std::string_view text);
/// Reads a tiler or a shape, such as `(_16,_8)` or `(16:1,8:1)`, for the size of each mode.
[[nodiscard]] Shape readCuteShape(TextScanner& scanner);

[[nodiscard]] StatedTensor statedByCute(std::string_view text);
[[nodiscard]] Expansion expandCute(std::string_view text, const Shape& shape, DType dtype);
/// If the text's swizzle could also act on bytes, CuTe text for that reading; otherwise empty.
[[nodiscard]] std::string cuteOnBytes(std::string_view text, const Shape& shape, DType dtype);

}  // namespace layoutscope
