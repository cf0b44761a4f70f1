#include "core/analysis/audit/operand.h"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/input.h"

namespace layoutscope::auditing {
namespace {

constexpr int kLargestBlock = 256;

Tensor partOf(Tensor whole, const std::optional<Piece::Part>& part) {
    if (!part) return whole;
    if (whole.layout().text() != "plain" || bitsOf(whole.dtype()) == 4) {
        const DType wide = bitsOf(whole.dtype()) > 4 ? whole.dtype()
                           : isFloat(whole.dtype())  ? DType::Float16
                                                     : DType::Int8;
        whole = Converter("cpu").convert({whole, Layout::plain(whole.shape()), wide}).tensor;
    }
    StoredArray array = whole.stored();
    if (array.strideElems.empty()) array.strideElems = denseStrides(array.shape);
    array.offsetBytes += bytesFor(array.dtype, 1) * part->begin * array.strideElems[part->axis];
    array.shape[part->axis] = part->count;
    return Tensor(array);
}

}  // namespace

Shape Piece::shape() const {
    Shape shape = !entry->layout.empty() && entry->logicalShape ? *entry->logicalShape : entry->shape;
    if (part) shape[part->axis] = part->count;
    return shape;
}

std::string Piece::title() const {
    std::string title = entry->name.empty() ? "(unnamed)" : entry->name;
    if (!part) return title;
    title += '[';
    for (std::size_t axis = 0; axis < part->axis; ++axis) title += ":, ";
    return fmt::format("{}{}:{}]", title, part->begin, part->begin + part->count);
}

std::string Piece::storage() const {
    return entry->dtype && !entry->blocks ? std::string(nameOf(*entry->dtype)) : entry->encoding;
}

Operand::Operand(const Piece& piece)
    : m_wholeShape(Piece{piece.entry}.shape()), m_part(piece.part), m_plain(Layout::plain(piece.shape())) {
    const TensorEntry& entry = *piece.entry;
    if (!entry.unsupported.empty()) fail("{}", entry.unsupported);
    if (!entry.dtype) fail("its file does not record its dtype");
    if (entry.blocks) {
        m_blocks = entry.blocks();
    } else {
        m_tensor = partOf(readTensor(entry, {.from = entry.logicalShape ? "" : "plain"}).tensor, m_part);
    }
}

Operand::Value Operand::at(const Index& index) const {
    if (!m_blocks) return {valueOf(m_tensor->bitsAt(index), m_tensor->dtype())};
    const std::int64_t position =
        flatten(m_wholeShape, index) + (m_part ? m_part->begin * denseStrides(m_wholeShape)[m_part->axis] : 0);
    float value = 0;
    float bound = 0;
    decode(position, 1, &value, &bound);
    return {value, bound};
}

/// `first` counts in the whole tensor.
void Operand::decode(std::int64_t first, std::int64_t count, float* values, float* bounds) const {
    const int size = m_blocks->blockValues();
    std::array<float, kLargestBlock> edge;
    std::array<float, kLargestBlock> steps;
    for (std::int64_t done = 0; done < count;) {
        const std::int64_t skipped = (first + done) % size;
        const std::int64_t blocks =
            skipped > 0 ? 0 : std::min<std::int64_t>(count - done, std::ssize(steps) * kStepGroup) / size;
        m_blocks->decode((first + done) / size, std::max<std::int64_t>(blocks, 1),
                         blocks > 0 ? values + done : edge.data(), steps.data());
        for (std::int64_t group = 0; group < blocks * size / kStepGroup; ++group, done += kStepGroup) {
#pragma omp simd
            for (int i = 0; i < kStepGroup; ++i) bounds[done + i] += steps[group];
        }
        for (std::int64_t i = skipped; blocks == 0 && i < size && done < count; ++i, ++done) {
            values[done] = edge[i];
            bounds[done] += steps[i / kStepGroup];
        }
    }
}

void Operand::read(const Layout& layout, SlotRange slots, DType dtype, std::span<std::byte> out, float* bounds) const {
    if (m_blocks && dtype == DType::Float32 && layout.text() == "plain" && (!m_part || m_part->axis == 0)) {
        const std::int64_t start = m_part ? m_part->begin * denseStrides(m_wholeShape)[0] : 0;
        decode(start + slots.begin, slots.size(), reinterpret_cast<float*>(out.data()), bounds);
        m_blocks->bytes->checkIntact();
        return;
    }
    m_converter.convert({tensor(), layout, dtype}, slots, out);
    if (!m_blocks) return;
    std::vector<float> own(slots.size());
    m_converter.convert({*m_bounds, layout, DType::Float32}, slots, std::as_writable_bytes(std::span(own)));
    for (std::size_t i = 0; i < own.size(); ++i) bounds[i] += own[i];
}

const Tensor& Operand::tensor() const {
    if (!m_blocks) return *m_tensor;
    std::call_once(m_decoded, [this] {
        const std::int64_t count = elementCount(m_wholeShape);
        const auto values = std::make_shared<Buffer>(bytesFor(DType::Float32, count));
        const auto bounds = std::make_shared<Buffer>(bytesFor(DType::Float32, count));
        std::ranges::fill(bounds->writable(), std::byte{});
        decode(0, count, reinterpret_cast<float*>(values->writable().data()),
               reinterpret_cast<float*>(bounds->writable().data()));
        m_tensor = partOf(Tensor({.storage = values, .dtype = DType::Float32, .shape = m_wholeShape}), m_part);
        m_bounds = partOf(Tensor({.storage = bounds, .dtype = DType::Float32, .shape = m_wholeShape}), m_part);
    });
    m_blocks->bytes->checkIntact();
    return *m_tensor;
}

Tensor Operand::readAs(const Layout& layout) const {
    const bool inOrder = tensor().layout().text() == "plain";
    return {(inOrder ? tensor() : m_converter.convert({tensor(), m_plain, dtype()}).tensor).stored(), layout};
}

}  // namespace layoutscope::auditing
