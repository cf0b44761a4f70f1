#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>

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

    /// The logical one where the file records it, else as stored.
    [[nodiscard]] Shape shape() const;
    /// "qkv.weight[64:128]"; for a file's one tensor, "(unnamed)".
    [[nodiscard]] std::string title() const;
    /// "float16" or "Q4_K".
    [[nodiscard]] std::string storage() const;
};

/// The values of a piece, read a few at a time. Safe to share between threads.
class Operand {
public:
    /// Throws if the tensor cannot be read.
    explicit Operand(const Piece& piece);

    [[nodiscard]] const Shape& shape() const { return m_plain.shape(); }
    [[nodiscard]] std::int64_t count() const { return m_plain.elementCount(); }
    [[nodiscard]] DType dtype() const { return m_blocks ? DType::Float32 : m_tensor->dtype(); }
    [[nodiscard]] const Layout& plain() const { return m_plain; }
    [[nodiscard]] bool isQuantized() const { return m_blocks.has_value(); }
    [[nodiscard]] bool isWeighted() const { return m_blocks && m_blocks->weighted; }

    struct Value {
        double value = 0;
        double errorBound = 0;  ///< How far quantisation may have moved it.
    };
    [[nodiscard]] Value at(const Index& index) const;
    [[nodiscard]] Value atPosition(std::int64_t position) const { return at(unflatten(shape(), position)); }

    /// Writes slots of `layout` as `dtype`, with zeros for padding, and adds their error bounds to `bounds`.
    /// Quantised values are decoded whole first, unless they are wanted as float32 in their own order.
    void read(const Layout& layout, SlotRange slots, DType dtype, std::span<std::byte> out, float* bounds) const;

    /// Decodes quantised values whole.
    [[nodiscard]] const Tensor& tensor() const;
    /// The same values, taken to be the slots of `layout`. @pre It has count() slots.
    [[nodiscard]] Tensor readAs(const Layout& layout) const;

private:
    void decode(std::int64_t first, std::int64_t count, float* values, float* bounds) const;

    Shape m_wholeShape;
    std::optional<Piece::Part> m_part;
    Layout m_plain;
    std::optional<QuantizedBlocks> m_blocks;
    Converter m_converter{"cpu"};
    mutable std::once_flag m_decoded;
    mutable std::optional<Tensor> m_tensor;
    mutable std::optional<Tensor> m_bounds;
};

}  // namespace layoutscope::auditing
