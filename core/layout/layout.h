#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/layout_error.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

struct Stage;

/// Places the elements of one logical shape in a row-major device buffer that may be padded. A slot is an element
/// offset in that buffer. Immutable, cheap to copy and safe to share between threads.
class Layout {
public:
    /// `text` is a pattern, a catalog name, a tag, strides, a border, CuTe, Triton or XLA text, or a chain joined by
    /// `|`. `dtype` settles the block sizes that depend on it. Throws a LayoutError that points into `text`.
    [[nodiscard]] static Layout make(std::string_view text, const Shape& shape, DType dtype);
    /// Row-major, with no padding.
    [[nodiscard]] static Layout plain(const Shape& shape);

    /// The text it was made from, trimmed.
    [[nodiscard]] const std::string& text() const;
    /// The same layout in patterns, strides and borders, with every size written out. make() accepts it.
    [[nodiscard]] std::string pattern() const;
    /// Never empty. For the core's own use: Stage is in layout/stage.h, which is not installed.
    [[nodiscard]] const std::vector<Stage>& stages() const;

    [[nodiscard]] const Shape& shape() const;
    [[nodiscard]] const Shape& deviceShape() const;
    [[nodiscard]] std::int64_t elementCount() const;
    /// The length of the buffer, padding included.
    [[nodiscard]] std::int64_t slotCount() const;
    /// Slots that hold no element. The copies in a reflected or replicated border are not padding.
    [[nodiscard]] std::int64_t paddingCount() const;

    /// @pre contains(shape(), index).
    [[nodiscard]] Index deviceIndexOf(const Index& index) const;
    /// @pre contains(shape(), index). @post indexAt(slotOf(index)) == index, unless elements share the slot.
    [[nodiscard]] std::int64_t slotOf(const Index& index) const;
    /// The element, or copy of one, in a slot; empty for padding. @pre 0 <= slot < slotCount().
    [[nodiscard]] std::optional<Index> indexAt(std::int64_t slot) const;

private:
    struct Data;
    explicit Layout(std::shared_ptr<const Data> data) : m_data(std::move(data)) {}

    std::shared_ptr<const Data> m_data;
};

}  // namespace layoutscope
