#include "core/session/raw_bytes.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/input.h"
#include "core/io/shape_fit.h"
#include "core/layout/stage.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

Shape logicalShapeOf(const TensorEntry& entry, const InputDescription& description,
                     const std::optional<Shape>& inferred) {
    if (trim(description.shape).empty()) return inferred.value_or(entry.logicalShape.value_or(entry.shape));
    Shape shape = parseShape(description.shape);
    const auto unknown = std::ranges::find(shape, -1);
    if (unknown == shape.end()) return shape;
    *unknown = inferred && inferred->size() == shape.size() ? (*inferred)[unknown - shape.begin()] : 1;
    return shape;
}

/// @pre There are at least two device axes.
std::size_t rowAxisOf(const Layout& layout) {
    const std::vector<std::string>& names = layout.stages().back().output.names;
    const auto height = std::ranges::find(names.begin(), names.end() - 1, "h");
    if (layout.text() != "plain" && height != names.end() - 1) return height - names.begin();
    constexpr std::int64_t kMostChannels = 4;
    return names.size() - (names.size() > 2 && layout.deviceShape().back() <= kMostChannels ? 3 : 2);
}

}  // namespace

std::optional<RawBytes> RawBytes::of(const TensorEntry& entry, const InputDescription& description,
                                     const std::optional<Shape>& inferred) {
    try {
        return RawBytes(entry, description, inferred);
    } catch (const Error&) {
        return std::nullopt;  // readTensor() says what is wrong.
    }
}

RawBytes::RawBytes(const TensorEntry& entry, const InputDescription& description,
                   const std::optional<Shape>& inferred) {
    const DType stored = entry.dtype.value_or(DType::UInt8);
    m_dtype = trim(description.dtype).empty() ? stored : parseDType(description.dtype);
    const std::string_view from = trim(description.from).empty() ? entry.layout : trim(description.from);
    const Shape logical = logicalShapeOf(entry, description, inferred);
    const Layout layout = from.empty() ? Layout::plain(logical) : Layout::make(from, logical, m_dtype);
    m_shape = layout.deviceShape();
    const std::vector<std::int64_t> dense = denseStrides(m_shape);
    const std::vector<std::int64_t> strides =
        trim(description.strides).empty() ? dense : parseIntegerList(description.strides, "strides");
    if (strides.size() != m_shape.size()) fail("the strides do not match the shape");

    std::int64_t spanElems = layout.slotCount() > 0 ? 1 : 0;
    for (std::size_t axis = 0; axis < m_shape.size() && spanElems > 0; ++axis) {
        spanElems = checkedAdd(spanElems, std::max<std::int64_t>(checkedMultiply(strides[axis], m_shape[axis] - 1), 0));
    }
    const std::int64_t span = bytesFor(m_dtype, spanElems);
    total = bytesFor(stored, elementCount(entry.shape));
    skipped = trim(description.offset).empty() ? 0 : parseOffset(trim(description.offset));
    used = std::min(bytesFor(m_dtype, layout.slotCount()), span);
    gaps = span - used;
    const std::int64_t spare = total - checkedAdd(skipped, span);
    leftOver = std::max<std::int64_t>(spare, 0);
    missing = std::max<std::int64_t>(-spare, 0);
    elementBytes = unpackedBytesOf(m_dtype);
    if (m_shape.size() < 2 || layout.slotCount() == 0) return;

    m_rowAxis = rowAxisOf(layout);
    const std::int64_t rowBytes = bytesFor(m_dtype, dense[m_rowAxis]);
    const std::int64_t laterRows = layout.slotCount() / dense[m_rowAxis] - 1;
    const std::int64_t room = (total - skipped - rowBytes) / std::max<std::int64_t>(laterRows, 1);
    pitch = Pitch{bytesFor(m_dtype, checkedMultiply(strides[m_rowAxis], 1)), rowBytes,
                  std::max(rowBytes, room / elementBytes * elementBytes)};
}

std::string RawBytes::stridesFor(std::int64_t pitchBytes) const {
    Shape strides = denseStrides(m_shape);
    strides[m_rowAxis] = ceilDiv(std::min(pitchBytes, kMaxSize) * 8, bitsOf(m_dtype));
    // A stride that would overflow is held at the limit, which readTensor() then refuses.
    for (std::size_t axis = m_rowAxis; axis-- > 0;) {
        strides[axis] = std::min(strides[axis + 1], kMaxSize / m_shape[axis + 1]) * m_shape[axis + 1];
    }
    return shapeArgument(strides);
}

}  // namespace layoutscope
