#include "core/convert/cudnn/type_choice.h"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "core/base/parallel.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope::gpu {
namespace {

template <typename Bits>
bool holdsOnlyOrdinaryFloats(const StoredArray& array) {
    constexpr std::int64_t kGrain = std::int64_t{1} << 18;
    const NumberFormat format = formatOf(array.dtype);
    const std::uint64_t smallestNormal = std::uint64_t{1} << format.fractionBits;
    const std::uint64_t largest = largestFinite(format);
    const auto bytes = array.footprint();
    std::atomic<bool> ordinary = true;
    parallelFor(static_cast<std::int64_t>(bytes.size() / sizeof(Bits)), kGrain, [&](std::int64_t i, std::int64_t end) {
        for (; i < end && ordinary; ++i) {
            Bits bits = 0;
            std::memcpy(&bits, &bytes[i * sizeof bits], sizeof bits);
            const std::uint64_t magnitude = bits & (signBit(format) - 1);
            if (bits != 0 && (magnitude < smallestNormal || magnitude > largest)) ordinary = false;
        }
    });
    return ordinary;
}

/// Whether cuDNN has the array's type, and 1·x + 0 is sure to be x for all that it holds.
bool scanForSurvival(const StoredArray& array) {
    switch (array.dtype) {
        case DType::Int8:
            return true;
        case DType::Float16:
        case DType::BFloat16:
            return holdsOnlyOrdinaryFloats<std::uint16_t>(array);
        case DType::Float32:
            return holdsOnlyOrdinaryFloats<std::uint32_t>(array);
        case DType::Float64:
            return holdsOnlyOrdinaryFloats<std::uint64_t>(array);
        default:
            return false;
    }
}

bool widensExactly(DType from, DType to) {
    return (from == DType::Int8 && to == DType::Float16) ||
           ((from == DType::Int8 || from == DType::Float16) && to == DType::Float32);
}

}  // namespace

bool TypeChooser::survivesArithmetic(const StoredArray& array) {
    const std::scoped_lock lock(m_mutex);
    const auto footprint = array.footprint();
    if (m_last.storage.lock() != array.storage || m_last.dtype != array.dtype ||
        m_last.footprint.data() != footprint.data() || m_last.footprint.size() != footprint.size()) {
        m_last = {array.storage, footprint, array.dtype, scanForSurvival(array)};
    }
    return m_last.survives;
}

TransformTypes TypeChooser::choose(const Conversion& conversion) {
    const StoredArray& array = conversion.source.stored();
    const DType from = array.dtype;
    const DType to = conversion.dtype;
    if (bitsOf(from) == 4 || bitsOf(to) == 4) decline("cannot transform 4-bit types");
    if (array.coding().bigEndian) decline("cannot read big-endian data");
    if (conversion.cast.rescale) decline("scales in float32, which does not give the exact result");
    if (conversion.fillBits != 0 && conversion.layout.paddingCount() > 0) decline("pads with zero bytes only");
    if (from == to) {
        if (survivesArithmetic(array)) return {from, to};
        return {.perElement = unpackedBytesOf(from)};
    }
    if (!widensExactly(from, to)) {
        decline(fmt::format("promises no exact cast from {} to {}", nameOf(from), nameOf(to)));
    }
    if (!survivesArithmetic(array))
        decline("may alter NaN, infinity, -0 or a subnormal in a cast, and the source has one");
    return {from, to};
}

}  // namespace layoutscope::gpu
