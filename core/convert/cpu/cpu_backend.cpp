#include "core/convert/cpu/cpu_backend.h"

#include <fmt/core.h>

#include <optional>

#include "core/base/parallel.h"
#include "core/convert/cpu/nibble_pairs.h"
#include "core/convert/cpu/pipeline.h"
#include "core/tensor/scalar_cast.h"

namespace layoutscope {
namespace {

/// Elements are shuffled at the narrower of their two widths. A long contiguous run needs no buffer at all if the cast
/// comes last.
bool prefersLateCast(const Conversion& conversion, const Nest& nest) {
    constexpr std::int64_t kLongRunElems = 256;
    const ScalarCast cast = conversion.scalarCast();
    const Loop& inner = nest.loops.back();
    const bool regular = nest.bounds.empty() && nest.tables.empty();
    if (cast.copiesBits || cast.to.bits == 4 || inner.targetStride != 1) return false;
    if (!regular && castBits(0, cast) != conversion.fillBits) return false;
    return cast.from.bits < cast.to.bits || (regular && inner.sourceStride == 1 && inner.extent >= kLongRunElems);
}

/// The two ends of the pipeline. One of them casts, and the other copies.
struct Ends {
    cpu::RowLoader loader;
    cpu::RunWriter writer;
};

Ends makeEnds(const Conversion& conversion, bool lateCast, std::byte* target, bool streaming) {
    const StoredArray& source = conversion.source.stored();
    const DType buffered = lateCast ? source.dtype : conversion.dtype;
    const ScalarCast copy = makeScalarCast(buffered, buffered);
    const ScalarCast cast = conversion.scalarCast();
    // Before a late cast, zero bits stand for the fill.
    if (lateCast) return {{source, copy, 0}, {cast, target, streaming}};
    return {{source, cast, conversion.fillBits}, {copy, target, streaming}};
}

void movePairs(const Conversion& conversion, const cpu::NibblePairs& pairs, std::byte* target, bool streaming) {
    StoredArray source = conversion.source.stored();
    if (pairs.partnerElems == 0) source.dtype = DType::UInt8;
    const ScalarCast copy = makeScalarCast(DType::UInt8, DType::UInt8);
    cpu::runNest(pairs.nest, {source, copy, conversion.fillBits * 0x11, pairs.partnerElems}, {copy, target, streaming});
}

class CpuBackend final : public Backend {
public:
    explicit CpuBackend(std::int64_t streamFromBytes) : m_streamFromBytes(streamFromBytes) {}

    [[nodiscard]] std::string_view name() const override { return "cpu"; }

    [[nodiscard]] BackendStatus status() override {
        const int threads = workerCount();
        const std::string_view set = cpu::moveKernels().instructionSet;
        return {true,
                fmt::format("{}, {} thread{}", set == "AVX3" ? "AVX-512" : set, threads, threads == 1 ? "" : "s")};
    }

    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) override {
        if (bitsOf(conversion.dtype) == 4) out.back() = std::byte{0};
        const bool streaming = std::ssize(out) >= m_streamFromBytes;
        // Made when first needed, because a cast may fill a table.
        std::optional<Ends> castingEarly;
        std::optional<Ends> castingLate;
        const bool movesNibbles =
            conversion.source.stored().coding().pitchBits == 4 && conversion.scalarCast().copiesBits;
        forEachNest(conversion, range, [&](const Nest& nest) {
            if (const auto pairs = movesNibbles ? cpu::inNibblePairs(nest) : std::nullopt) {
                movePairs(conversion, *pairs, out.data(), streaming);
                return;
            }
            const bool late = prefersLateCast(conversion, nest);
            std::optional<Ends>& ends = late ? castingLate : castingEarly;
            if (!ends) ends.emplace(makeEnds(conversion, late, out.data(), streaming));
            cpu::runNest(nest, ends->loader, ends->writer);
        });
    }

private:
    std::int64_t m_streamFromBytes;
};

}  // namespace

std::shared_ptr<Backend> makeCpuBackend(std::int64_t streamFromBytes) {
    return std::make_shared<CpuBackend>(streamFromBytes);
}

}  // namespace layoutscope
