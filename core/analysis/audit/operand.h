#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/analysis/audit/scales.h"
#include "core/convert/converter.h"
#include "core/io/listing.h"

namespace layoutscope::auditing {

/// A tensor of a listing, or the part of a fused one that corresponds to another tensor.
struct Piece {
    struct Part {
        std::size_t axis = 0;
        std::int64_t begin = 0;
        std::int64_t count = 0;
    };

    const TensorEntry* entry = nullptr;
    std::optional<Part> part;
    std::optional<ScaleEntries> scales;  ///< Set if the values are levels that these turn into numbers.

    /// The logical one where the file records it, else as stored.
    [[nodiscard]] Shape shape() const;
    /// "qkv.weight[64:128]"; for a file's one tensor, "(unnamed)".
    [[nodiscard]] std::string title() const;
    /// "float16", "Q4_K" or "scaled int8".
    [[nodiscard]] std::string storage() const;
};

/// The values of a piece, read a few at a time. Safe to share between threads.
class Operand {
public:
    /// Throws if the tensor cannot be read.
    explicit Operand(const Piece& piece);

    [[nodiscard]] const Shape& shape() const { return m_plain.shape(); }
    [[nodiscard]] std::int64_t count() const { return m_plain.elementCount(); }
    [[nodiscard]] DType dtype() const { return isQuantized() ? DType::Float32 : m_tensor->dtype(); }
    [[nodiscard]] const Layout& plain() const { return m_plain; }
    [[nodiscard]] bool isQuantized() const { return m_blocks || m_scales; }
    [[nodiscard]] bool isWeighted() const { return m_blocks && m_blocks->weighted; }

    using Value = Dequantized;
    [[nodiscard]] Value at(const Index& index) const;
    [[nodiscard]] Value atPosition(std::int64_t position) const { return at(unflatten(shape(), position)); }

    /// Writes slots of `layout` as `dtype`, with zeros for padding, and adds their error bounds to `bounds`.
    void read(const Layout& layout, SlotRange slots, DType dtype, std::span<std::byte> out, float* bounds) const;

    /// Decodes quantised values whole.
    [[nodiscard]] Tensor tensor() const;
    /// The same values, taken to be the slots of `layout`. @pre It has count() slots.
    [[nodiscard]] Tensor readAs(const Layout& layout) const;

private:
    /// For each slot, the number of the whole tensor's `block` that its element lies in; -1 for padding.
    [[nodiscard]] std::vector<std::int64_t> blockNumbers(const Shape& block, const Layout& layout,
                                                         SlotRange slots) const;
    /// `first` counts in the whole tensor.
    void decode(std::int64_t first, std::int64_t count, float* values, float* bounds) const;
    void readBlocks(const Layout& layout, SlotRange slots, float* values, float* bounds) const;
    void readScaled(const Layout& layout, SlotRange slots, float* values, float* bounds) const;

    Shape m_wholeShape;
    Index m_origin;  ///< Of the piece, in the whole tensor.
    Layout m_plain;
    std::optional<QuantizedBlocks> m_blocks;
    std::optional<Tensor> m_tensor;  ///< Set unless m_blocks is.
    std::optional<Scales> m_scales;
    Converter m_converter{"cpu"};
};

}  // namespace layoutscope::auditing
