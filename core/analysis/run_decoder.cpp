#include <cstring>

#include "core/analysis/element_runs.h"
#include "core/base/wide_vectors.h"
#include "core/convert/cpu/run_cast.h"
#include "core/tensor/scalar_cast.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

template <typename From>
LAYOUTSCOPE_WIDEST_VECTORS void widen(const std::byte* in, std::int64_t count, double* __restrict out) {
    for (std::int64_t i = 0; i < count; ++i) {
        From value;
        std::memcpy(&value, in + i * sizeof value, sizeof value);
        out[i] = static_cast<double>(value);
    }
}

constexpr std::int64_t kCacheLineBytes = 64;

/// For the memory after a run, which is most often the next run. A cast then hides the wait for it.
cpu::Prefetcher prefetcherAfter(const Elements& run) {
    static constexpr auto kLineBytes = [] {
        std::array<std::int64_t, kMostRunElems * sizeof(double) / kCacheLineBytes> offsets{};
        for (std::size_t line = 0; line < offsets.size(); ++line)
            offsets[line] = kCacheLineBytes * static_cast<std::int64_t>(line);
        return offsets;
    }();
    const std::int64_t sizeBytes = run.positions.size() * run.widthBytes;
    cpu::Prefetcher ahead(run.data + sizeBytes, std::span(kLineBytes).first(sizeBytes / kCacheLineBytes));
    ahead.release(1);
    return ahead;
}

std::shared_ptr<const cpu::RunCast> castIfAny(DType from, DType to, const CastOptions& options) {
    const ScalarCast cast = makeScalarCast(from, to, options);
    return cast.copiesBits ? nullptr : std::make_shared<cpu::RunCast>(cast);
}

}  // namespace

RunDecoder::RunDecoder(DType stored, DType dtype, const CastOptions& cast)
    : m_dtype(dtype),
      m_givesFloats(fitsFloat32(dtype)),
      m_cast(castIfAny(stored, dtype, cast)),
      m_toFloat(m_givesFloats ? castIfAny(dtype, DType::Float32, {}) : nullptr) {}

RunDecoder RunDecoder::ofIntended(DType stored, const CastOptions& cast) {
    return {stored, cast.rescale ? DType::Float64 : stored, {.rescale = cast.rescale}};
}

template <typename T>
std::span<const T> RunDecoder::operator()(const Elements& run, RunRoom<T>& room) const {
    const std::int64_t count = run.positions.size();
    const bool widens = std::is_same_v<T, double> && m_dtype != DType::Float64;
    RunRoom<std::uint64_t> casted;
    RunRoom<float> floats;
    const std::byte* data = run.data;
    cpu::Prefetcher ahead = prefetcherAfter(run);
    const auto apply = [&](const cpu::RunCast& cast, bool isLast, void* between) {
        auto* const out = static_cast<std::byte*>(isLast ? room.data() : between);
        cast.run(data, count, out, false, ahead);
        data = out;
    };
    if (m_cast) apply(*m_cast, !m_toFloat && !widens, casted.data());
    if (m_toFloat) apply(*m_toFloat, !widens, floats.data());
    if constexpr (std::is_same_v<T, double>) {
        if (widens) {
            if (m_givesFloats) widen<float>(data, count, room.data());
            if (m_dtype == DType::Int32) widen<std::int32_t>(data, count, room.data());
            if (m_dtype == DType::UInt32) widen<std::uint32_t>(data, count, room.data());
            if (m_dtype == DType::Int64) widen<std::int64_t>(data, count, room.data());
            if (m_dtype == DType::UInt64) widen<std::uint64_t>(data, count, room.data());
            return std::span(room).first(count);
        }
    }
    return {reinterpret_cast<const T*>(data), static_cast<std::size_t>(count)};
}

template std::span<const float> RunDecoder::operator()(const Elements&, RunRoom<float>&) const;
template std::span<const double> RunDecoder::operator()(const Elements&, RunRoom<double>&) const;

}  // namespace layoutscope
