#include "core/analysis/audit/operand.h"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/input.h"

namespace layoutscope::auditing {
namespace {

constexpr int kLargestBlock = 256;
constexpr std::int64_t kDecodedElems = 1 << 16;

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
    if (scales) return fmt::format("scaled {}", nameOf(*entry->dtype));
    return entry->dtype && !entry->blocks ? std::string(nameOf(*entry->dtype)) : entry->encoding;
}

Operand::Operand(const Piece& piece)
    : m_wholeShape(Piece{piece.entry}.shape()), m_origin(m_wholeShape.size()), m_plain(Layout::plain(piece.shape())) {
    if (piece.part) m_origin[piece.part->axis] = piece.part->begin;
    const TensorEntry& entry = *piece.entry;
    if (!entry.unsupported.empty()) fail("{}", entry.unsupported);
    if (!entry.dtype) fail("its file does not record its dtype");
    if (entry.blocks) {
        m_blocks = entry.blocks();
    } else {
        m_tensor = partOf(readTensor(entry, {.from = entry.logicalShape ? "" : "plain"}).tensor, piece.part);
    }
    if (piece.scales) m_scales.emplace(*piece.scales, entry);
}

Operand::Value Operand::at(const Index& index) const {
    if (m_blocks) {
        float value = 0;
        float bound = 0;
        decode(flatten(m_wholeShape, index) + flatten(m_wholeShape, m_origin), 1, &value, &bound);
        return {value, bound};
    }
    const double value = valueOf(m_tensor->bitsAt(index), m_tensor->dtype());
    if (!m_scales) return {value};
    Index block = index;
    for (std::size_t axis = 0; axis < block.size(); ++axis)
        block[axis] = (index[axis] + m_origin[axis]) / m_scales->block()[axis];
    return m_scales->apply(value, flatten(blockCounts(m_wholeShape, m_scales->block()), block));
}

// Each axis's share of the number is a tensor that is constant along the other axes, so it takes no memory to convert.
std::vector<std::int64_t> Operand::blockNumbers(const Shape& block, const Layout& layout, SlotRange slots) const {
    const std::vector<std::int64_t> strides = denseStrides(blockCounts(m_wholeShape, block));
    std::vector<std::int64_t> numbers(slots.size(), -1);
    std::vector<std::int64_t> shares(slots.size());
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
        if (axis > 0 && block[axis] >= m_wholeShape[axis]) continue;
        std::vector<std::int64_t> table(shape()[axis]);
        for (std::int64_t i = 0; i < shape()[axis]; ++i)
            table[i] = (m_origin[axis] + i) / block[axis] * strides[axis] + (axis == 0 ? 1 : 0);
        StoredArray array{.storage = Buffer::copyOf(std::as_bytes(std::span(table))),
                          .dtype = DType::Int64,
                          .shape = shape(),
                          .strideElems = std::vector<std::int64_t>(block.size())};
        array.strideElems[axis] = 1;
        m_converter.convert({Tensor(array), layout, DType::Int64}, slots, std::as_writable_bytes(std::span(shares)));
        std::ranges::transform(numbers, shares, numbers.begin(), std::plus{});
    }
    return numbers;
}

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

void Operand::readBlocks(const Layout& layout, SlotRange slots, float* values, float* bounds) const {
    if (layout.text() == "plain" && std::equal(shape().begin() + 1, shape().end(), m_wholeShape.begin() + 1)) {
        decode(flatten(m_wholeShape, m_origin) + slots.begin, slots.size(), values, bounds);
        return;
    }
    const int size = m_blocks->blockValues();
    const std::vector<std::int64_t> positions = blockNumbers(Shape(shape().size(), 1), layout, slots);
    std::vector<std::pair<std::int64_t, std::int64_t>> scattered;
    for (std::int64_t begin = 0, end = 0; begin < slots.size(); begin = end) {
        const std::int64_t first = positions[begin];
        for (++end; first >= 0 && end < slots.size() && positions[end] == first + end - begin;) ++end;
        if (first < 0) {
            values[begin] = 0;
        } else if (end - begin >= size) {
            decode(first, end - begin, values + begin, bounds + begin);
        } else {
            for (std::int64_t i = begin; i < end; ++i) scattered.emplace_back(positions[i], i);
        }
    }
    // In order, so that each block is decoded once. They come as a few rising runs, which suits a merge sort.
    std::ranges::stable_sort(scattered, {}, [](const auto& each) { return each.first; });
    std::array<float, kLargestBlock> block;
    std::array<float, kLargestBlock / kStepGroup> steps;
    std::int64_t held = -size;
    for (const auto& [position, i] : scattered) {
        if (position >= held + size) {
            held = position / size * size;
            m_blocks->decode(held / size, 1, block.data(), steps.data());
        }
        values[i] = block[position - held];
        bounds[i] += steps[(position - held) / kStepGroup];
    }
}

void Operand::readScaled(const Layout& layout, SlotRange slots, float* values, float* bounds) const {
    m_converter.convert({*m_tensor, layout, DType::Float32}, slots,
                        std::as_writable_bytes(std::span(values, slots.size())));
    const std::vector<std::int64_t> numbers = blockNumbers(m_scales->block(), layout, slots);
    for (std::int64_t i = 0; i < slots.size(); ++i) {
        if (numbers[i] < 0) continue;
        const Value scaled = m_scales->apply(values[i], numbers[i]);
        values[i] = static_cast<float>(scaled.value);
        bounds[i] += static_cast<float>(scaled.errorBound);
    }
}

void Operand::read(const Layout& layout, SlotRange slots, DType dtype, std::span<std::byte> out, float* bounds) const {
    if (!isQuantized()) {
        m_converter.convert({*m_tensor, layout, dtype}, slots, out);
    } else if (dtype != DType::Float32) {
        const auto floats = std::make_shared<Buffer>(bytesFor(DType::Float32, slots.size()));
        read(layout, slots, DType::Float32, floats->writable(), bounds);
        const Tensor flat({.storage = floats, .dtype = DType::Float32, .shape = {slots.size()}});
        m_converter.convert({flat, flat.layout(), dtype}, {0, slots.size()}, out);
    } else if (m_scales) {
        readScaled(layout, slots, reinterpret_cast<float*>(out.data()), bounds);
    } else {
        readBlocks(layout, slots, reinterpret_cast<float*>(out.data()), bounds);
        m_blocks->bytes->checkIntact();
    }
}

Tensor Operand::tensor() const {
    if (!isQuantized()) return *m_tensor;
    const auto values = std::make_shared<Buffer>(bytesFor(DType::Float32, count()));
    std::vector<float> unusedBounds(kDecodedElems);
    for (std::int64_t begin = 0; begin < count(); begin += kDecodedElems) {
        const SlotRange slots{begin, std::min(begin + kDecodedElems, count())};
        read(m_plain, slots, DType::Float32,
             values->writable().subspan(begin * sizeof(float), slots.size() * sizeof(float)), unusedBounds.data());
    }
    return Tensor({.storage = values, .dtype = DType::Float32, .shape = shape()});
}

Tensor Operand::readAs(const Layout& layout) const {
    const Tensor whole = tensor();
    const bool inOrder = whole.layout().text() == "plain";
    return {(inOrder ? whole : m_converter.convert({whole, m_plain, dtype()}).tensor).stored(), layout};
}

}  // namespace layoutscope::auditing
