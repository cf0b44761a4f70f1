#include "core/analysis/probe/probe_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "core/convert/converter.h"
#include "core/convert/when_read.h"
#include "core/io/tensor_writer.h"
#include "core/layout/field_error.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMostElements = std::int64_t{1} << 28;

/// The dtype holds every whole number from 1 to this.
std::int64_t baseOf(DType dtype) {
    const NumberFormat format = formatOf(dtype);
    const double exact = isFloat(dtype) ? std::ldexp(1.0, format.fractionBits + 1) : kMostElements;
    return static_cast<std::int64_t>(std::min({exact, valueOf(highestBits(dtype), dtype), double{kMostElements}}));
}

}  // namespace

ProbeCode::ProbeCode(Shape shape, DType dtype)
    : m_shape(std::move(shape)), m_dtype(dtype), m_elements(elementCount(m_shape)), m_base(baseOf(dtype)) {
    if (m_elements == 0 || m_elements > kMostElements) {
        throw FieldError(Field::Shape, fmt::format("a probe has from 1 to {} elements, not {}",
                                                   withThousands(kMostElements), withThousands(m_elements)));
    }
    if (m_base < 4)
        throw FieldError(Field::DType,
                         fmt::format("{} cannot hold an index; use a dtype of the same width", nameOf(dtype)), "uint8");
    for (std::int64_t reach = m_base; reach < m_elements; reach *= m_base) ++m_probeCount;
}

Tensor ProbeCode::probe(int which) const {
    std::int64_t place = 1;
    for (int digit = 0; digit < which; ++digit) place *= m_base;
    const auto digits = [place, base = m_base, dtype = m_dtype](std::int64_t first, std::int64_t count,
                                                                std::byte* out) {
        const int bits = 8 * unpackedBytesOf(dtype);
        std::int64_t digit = first / place % base;
        for (std::int64_t i = 0, end = place - first % place; i < count; end += place) {
            const auto whole = static_cast<std::uint64_t>(digit + 1);
            const std::uint64_t value = isFloat(dtype) ? encode({.mantissa = whole}, formatOf(dtype), {}) : whole;
            for (; i < std::min(end, count); ++i) storeElement(out, i, bits, value);
            digit = digit + 1 == base ? 0 : digit + 1;
        }
    };
    return Tensor(heldIfSmall(computedArray(m_dtype, m_shape, digits)));
}

std::optional<std::int64_t> ProbeCode::decode(std::span<const double> values) const {
    std::int64_t position = 0;
    for (const double value : std::views::reverse(values)) {
        if (value < 1 || value > static_cast<double>(m_base) || value != std::trunc(value)) return std::nullopt;
        position = position * m_base + static_cast<std::int64_t>(value) - 1;
    }
    return position < m_elements ? std::optional(position) : std::nullopt;
}

std::vector<std::filesystem::path> ProbeCode::write(const std::filesystem::path& path) const {
    std::vector<std::filesystem::path> paths(m_probeCount, path);
    for (int which = 0; which < m_probeCount; ++which) {
        if (m_probeCount > 1) paths[which].replace_extension(std::to_string(which) + path.extension().string());
        const Tensor tensor = probe(which);
        TensorWriter writer(paths[which], "probe", m_dtype, tensor.layout(), {});
        Converter("cpu").stream({tensor, tensor.layout(), m_dtype}, std::bind_front(&TensorWriter::write, &writer), {},
                                kMostHeldBytes);
        writer.commit();
    }
    return paths;
}

}  // namespace layoutscope
