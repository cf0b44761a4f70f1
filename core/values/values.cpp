#include "core/values/values.h"

#include <algorithm>
#include <cmath>

#include "core/convert/converter.h"
#include "core/convert/when_read.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

/// Quantised values are decoded in pieces that stay in the cache.
constexpr std::int64_t kDecodedElems = 1 << 16;
/// A weight up to this size is quicker to read at random once it is all decoded, and takes little memory.
constexpr std::int64_t kMostDecodedAtOnce = 1 << 22;
/// Fewer slots are mapped one by one sooner than a conversion is planned.
constexpr std::int64_t kLeastPlannedSlots = 64;

template <typename T>
void convertInto(const Tensor& tensor, const Layout& order, DType dtype, SlotRange slots, T* out) {
    static const Converter converter("cpu");
    converter.convert({tensor, order, dtype}, slots, std::as_writable_bytes(std::span(out, slots.size())));
}

/// Reads as Narrow, and widens to T.
template <typename Narrow, typename T, typename Read>
void readWidened(std::int64_t count, T* values, const Read& read) {
    if constexpr (std::is_same_v<Narrow, T>) {
        read(values);
    } else {
        std::vector<Narrow> narrow(count);
        read(narrow.data());
        std::ranges::copy(narrow, values);
    }
}

/// Decodes the values at `positionOf(i)`, neighbours together. A negative position is padding.
template <typename PositionOf>
void gather(const Values::Decoder& decode, SlotRange range, const PositionOf& positionOf, float* values, float* steps) {
    for (std::int64_t begin = 0, end = 0; begin < range.size(); begin = end) {
        const std::int64_t first = positionOf(range.begin + begin);
        for (++end; first >= 0 && end < range.size() && positionOf(range.begin + end) == first + end - begin;) ++end;
        values[begin] = 0;
        if (steps != nullptr) steps[begin] = 0;
        if (first >= 0) decode({first, first + end - begin}, values + begin, steps != nullptr ? steps + begin : steps);
    }
}

StoredArray castWhenRead(const Tensor& floats, DType dtype) {
    const auto cast = [floats, dtype](std::int64_t first, std::int64_t count, std::byte* out) {
        std::vector<float> values(count);
        convertInto(floats, floats.layout(), DType::Float32, {first, first + count}, values.data());
        for (std::int64_t i = 0; i < count; ++i)
            storeElement(out, i, 8 * unpackedBytesOf(dtype), encode(fromDouble(values[i]), formatOf(dtype), {}));
    };
    return computedArray(dtype, floats.shape(), cast, floats.stored().storage);
}

}  // namespace

float largestMagnitudeOf(const Values& values) {
    std::vector<float> piece;
    float largest = 0;
    for (std::int64_t begin = 0; begin < values.count(); begin += kDecodedElems) {
        piece.resize(std::min(kDecodedElems, values.count() - begin));
        values.read({begin, begin + std::ssize(piece)}, piece.data());
        for (const float value : piece) largest = std::max(largest, std::abs(value));
    }
    return largest;
}

Values::Values(const Tensor& tensor, PrintedRounding printed)
    : m_shape(tensor.shape()),
      m_order(Layout::plain(m_shape)),
      m_tensor(tensor),
      m_printed(printed),
      m_storage(tensor.stored().storage) {}

Values::Values(const Shape& shape, Scheme scheme, std::shared_ptr<const Quantised> weight,
               std::shared_ptr<const Storage> codes, Decoder decoder)
    : m_shape(shape),
      m_order(Layout::plain(shape)),
      m_scheme(std::move(scheme)),
      m_weight(std::move(weight)),
      m_decoder(std::move(decoder)),
      m_storage(std::move(codes)) {}

Values::Values(const Shape& shape, DType dtype, std::shared_ptr<const Storage> source, Decoder decoder)
    : m_shape(shape),
      m_order(Layout::plain(shape)),
      m_decoder(std::move(decoder)),
      m_decodedDType(dtype),
      m_storage(std::move(source)) {}

double Values::at(std::int64_t position) const {
    if (!m_tensor) {
        float value = 0;
        m_decoder({position, position + 1}, &value, nullptr);
        return value;
    }
    const bool plain = m_tensor->layout().text() == "plain";
    return valueOf(plain ? m_tensor->stored().bitsAt(position) : m_tensor->bitsAt(unflatten(m_shape, position)),
                   dtype());
}

template <typename T>
void Values::read(SlotRange positions, T* values, float* steps) const {
    const auto as = [&](DType dtype) {
        return [&, dtype](auto* out) { convertInto(*m_tensor, m_order, dtype, positions, out); };
    };
    if (!m_tensor) {
        readWidened<float>(positions.size(), values, [&](float* out) { m_decoder(positions, out, steps); });
        m_storage->checkIntact();
    } else if (dtype() == DType::Int64) {
        readWidened<std::int64_t>(positions.size(), values, as(DType::Int64));
    } else if (dtype() == DType::UInt64) {
        readWidened<std::uint64_t>(positions.size(), values, as(DType::UInt64));
    } else if (std::is_same_v<T, float>) {
        readWidened<float>(positions.size(), values, as(DType::Float32));
    } else {
        readWidened<double>(positions.size(), values, as(DType::Float64));
    }
}

template void Values::read(SlotRange, float*, float*) const;
template void Values::read(SlotRange, double*, float*) const;
template void Values::read(SlotRange, long double*, float*) const;

void Values::readUnchecked(SlotRange positions, float* values) const {
    if (m_tensor) return read(positions, values);
    m_decoder(positions, values, nullptr);
}

Values Values::slice(std::size_t axis, std::int64_t begin, std::int64_t length) const {
    Shape shape = m_shape;
    shape[axis] = length;
    if (m_tensor) {
        StoredArray array = m_tensor->layout().text() == "plain" ? m_tensor->stored() : rearranged(*m_tensor, m_order);
        if (array.strideElems.empty()) array.strideElems = denseStrides(array.shape);
        const std::int64_t skippedBits = array.coding().pitchBits * begin * array.strideElems[axis];
        if (skippedBits % 8 != 0) {
            // No array can start in the middle of a byte.
            const auto decode = [all = *this](SlotRange range, float* values, float*) { all.read(range, values); };
            return Values(m_shape, dtype(), m_storage, decode).slice(axis, begin, length);
        }
        array.offsetBytes += skippedBits / 8;
        array.shape = shape;
        return {Tensor(array), m_printed};
    }
    Values result = *this;
    result.m_shape = shape;
    result.m_order = Layout::plain(shape);
    result.m_weight = nullptr;
    const std::int64_t block = m_scheme ? m_scheme->block[axis] : 1;
    if (begin % block != 0 || (length % block != 0 && begin + length != m_shape[axis]))
        result.m_scheme->sharedLargest = largestMagnitudeOf(*this);
    if (m_scheme && !m_scheme->groupOfColumn.empty() && axis + 1 == shape.size()) {
        const auto first = m_scheme->groupOfColumn.begin() + begin;
        result.m_scheme->groupOfColumn.assign(first, first + length);
    }
    const std::int64_t inner = denseStrides(m_shape)[axis];
    if (axis == 0) {
        result.m_decoder = [decode = m_decoder, first = begin * inner](SlotRange range, float* values, float* steps) {
            decode({first + range.begin, first + range.end}, values, steps);
        };
        return result;
    }
    const auto positionOf = [run = length * inner, pitch = m_shape[axis] * inner, first = begin * inner](
                                std::int64_t position) { return first + position / run * pitch + position % run; };
    result.m_decoder = [decode = m_decoder, positionOf](SlotRange range, float* values, float* steps) {
        gather(decode, range, positionOf, values, steps);
    };
    return result;
}

Values Values::laidOut(const Layout& layout, const Shape& shape) const {
    Values result = *this;
    result.m_shape = shape;
    result.m_order = layout;
    if (m_tensor || layout.text() == "plain") return result;
    result.m_weight = nullptr;
    if (m_scheme) result.m_scheme->groupOfColumn.clear();
    const auto decodeSteps = [decode = m_decoder](std::int64_t first, std::int64_t count, std::byte* out) {
        std::vector<float> values(count);
        decode({first, first + count}, values.data(), reinterpret_cast<float*>(out));
    };
    result.m_decoder = [decode = m_decoder, layout, allValues = whenRead(),
                        allSteps = Tensor(computedArray(DType::Float32, m_shape, decodeSteps)),
                        hasSteps = m_scheme.has_value()](SlotRange range, float* values, float* steps) {
        if (range.size() >= kLeastPlannedSlots) {
            convertInto(allValues, layout, DType::Float32, range, values);
            if (steps != nullptr && hasSteps) convertInto(allSteps, layout, DType::Float32, range, steps);
            return;
        }
        const auto positionOf = [&](std::int64_t slot) {
            const std::optional<Index> index = layout.indexAt(slot);
            return index ? flatten(layout.shape(), *index) : -1;
        };
        gather(decode, range, positionOf, values, steps);
    };
    return result;
}

Values Values::withRowsFrom(std::vector<std::int64_t> sources) const {
    Values result = *this;
    result.m_weight = nullptr;
    const auto positionOf = [rows = std::make_shared<const std::vector<std::int64_t>>(std::move(sources)),
                             run = denseStrides(m_shape)[0]](std::int64_t position) {
        return (*rows)[position / run] * run + position % run;
    };
    result.m_decoder = [decode = m_decoder, positionOf](SlotRange range, float* values, float* steps) {
        gather(decode, range, positionOf, values, steps);
    };
    return result;
}

Values Values::takenAs(const Layout& layout) const {
    const Tensor tensor = whole();
    const bool inOrder = tensor.layout().text() == "plain";
    return {Tensor(inOrder ? tensor.stored() : rearranged(tensor, m_order), layout), m_printed};
}

Tensor Values::whenRead() const {
    if (m_tensor) return *m_tensor;
    const auto decode = [decoder = m_decoder](std::int64_t first, std::int64_t count, std::byte* out) {
        decoder({first, first + count}, reinterpret_cast<float*>(out), nullptr);
    };
    return Tensor(computedArray(DType::Float32, m_shape, decode, m_storage));
}

Tensor Values::whole() const {
    if (m_tensor) return *m_tensor;
    Tensor floats = whenRead();
    if (count() <= kMostDecodedAtOnce) {
        m_storage->verifyChecksum();
        return Converter("cpu").convert({floats, floats.layout(), dtype()}).tensor;
    }
    return dtype() == DType::Float32 ? floats : Tensor(castWhenRead(floats, dtype()));
}

}  // namespace layoutscope
