#include "core/values/ggml_values.h"

#include <algorithm>

#include "core/io/formats/gguf_blocks.h"
#include "core/values/ggml_schemes.h"

namespace layoutscope {
namespace {

class GgmlWeight final : public Quantised {
public:
    GgmlWeight(QuantizedBlocks blocks, Shape shape) : m_blocks(std::move(blocks)), m_shape(std::move(shape)) {}

    [[nodiscard]] Values part(WeightPart which) const override {
        if (which == WeightPart::Values) return values();
        if (which == WeightPart::Codes) return codes();
        if (which == WeightPart::Scales) return forEachScale([](const BlockElement& first) { return first.scale; });
        if (m_blocks.type->hasMinimum) return forEachScale([](const BlockElement& first) { return -first.minimum; });
        return forEachScale([](const BlockElement& first) { return first.zero; });
    }

    [[nodiscard]] QuantisedElement elementAt(std::int64_t position) const override {
        const BlockElement stored = m_blocks.elementAt(position);
        QuantisedElement element{.code = static_cast<double>(stored.code),
                                 .level = stored.level,
                                 .zero = stored.zero,
                                 .scale = stored.scale,
                                 .bias = m_blocks.type->hasMinimum ? -stored.minimum : 0};
        float value = 0;
        m_blocks.decodeValues(BlockOutput::Values, position, 1, &value);
        element.value = value;
        for (const auto& [byte, first, count] : stored.bits) {
            if (count > 0) element.bits.push_back(CodeBits::at(m_blocks.bytes->bytes().data(), byte, first, count));
        }
        return element;
    }

    [[nodiscard]] Values scaleOfEach() const override {
        return {m_shape, DType::Float32, m_blocks.bytes,
                [blocks = m_blocks](SlotRange range, float* out, float* /*steps*/) {
                    const int size = blocks.type->scaleValues;
                    for (std::int64_t at = range.begin; at < range.end; at += size - at % size)
                        out = std::fill_n(out, std::min(size - at % size, range.end - at), blocks.elementAt(at).scale);
                }};
    }

    [[nodiscard]] Shape blockShape() const override {
        Shape box(m_shape.size(), 1);
        box.back() = m_blocks.type->scaleValues;
        return box;
    }

    [[nodiscard]] Packing packing() const override { return packingOf(m_blocks, m_shape); }

private:
    [[nodiscard]] Values values() const {
        return {m_shape, schemeOf(m_blocks, m_shape.size()), shared_from_this(), m_blocks.bytes,
                [blocks = m_blocks](SlotRange range, float* out, float* steps) {
                    blocks.decodeValues(BlockOutput::Values, range.begin, range.size(), out);
                    if (steps != nullptr) blocks.decodeValues(BlockOutput::Steps, range.begin, range.size(), steps);
                }};
    }

    [[nodiscard]] Values codes() const {
        return {m_shape, DType::Int8, m_blocks.bytes,
                [blocks = m_blocks](SlotRange range, float* out, float* /*steps*/) {
                    blocks.decodeValues(BlockOutput::Codes, range.begin, range.size(), out);
                }};
    }

    /// A number for each run of values that share a scale, taken from the run's first element.
    [[nodiscard]] Values forEachScale(float (*numberOf)(const BlockElement&)) const {
        Shape shape = m_shape;
        shape.back() /= m_blocks.type->scaleValues;
        return {shape, DType::Float32, m_blocks.bytes,
                [blocks = m_blocks, numberOf](SlotRange range, float* out, float* /*steps*/) {
                    for (std::int64_t i = 0; i < range.size(); ++i)
                        out[i] = numberOf(blocks.elementAt((range.begin + i) * blocks.type->scaleValues));
                }};
    }

    QuantizedBlocks m_blocks;
    Shape m_shape;
};

}  // namespace

std::shared_ptr<const Quantised> quantisedOf(const QuantizedBlocks& blocks, const Shape& shape) {
    return std::make_shared<GgmlWeight>(blocks, shape);
}

}  // namespace layoutscope
