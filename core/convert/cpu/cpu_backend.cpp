#include "core/convert/cpu/cpu_backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/cpu/pipeline.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope {
namespace {

void runUnpacked(const Conversion& conversion, SlotRange range, std::span<std::byte> out) {
    const cpu::RowLoader loader(conversion);
    const bool streaming = std::ssize(out) >= cpu::kStreamFromBytes;
    forEachNest(conversion, range, [&](const Nest& nest) { cpu::runNest(nest, loader, out.data(), streaming); });
}

/// Two tiles may share a byte of 4-bit elements, so these are converted a byte each and packed afterwards.
void runPacked(const Conversion& conversion, SlotRange range, std::span<std::byte> out) {
    constexpr std::int64_t kPieceSlots = std::int64_t{16} << 20;
    Buffer unpacked(std::min(kPieceSlots, roundUp(range.size(), 2)));
    std::byte* const nibbles = unpacked.writable().data();
    for (std::int64_t begin = 0; begin < range.size(); begin += kPieceSlots) {
        const std::int64_t count = std::min(kPieceSlots, range.size() - begin);
        runUnpacked(conversion, {range.begin + begin, range.begin + begin + count}, unpacked.writable().first(count));
        if (count % 2 != 0) nibbles[count] = std::byte{0};
        parallelFor(ceilDiv(count, 2), cpu::kTaskBytes,
                    [nibbles, packed = &out[begin / 2]](std::int64_t first, std::int64_t end) {
                        for (std::int64_t at = first; at < end; ++at)
                            packed[at] = nibbles[2 * at] | nibbles[2 * at + 1] << 4;
                    });
    }
}

class CpuBackend final : public Backend {
public:
    [[nodiscard]] std::string_view name() const override { return "cpu"; }

    [[nodiscard]] BackendStatus status() override {
        const int threads = workerCount();
        return {true,
                fmt::format("{}, {} thread{}", cpu::moveKernels().instructionSet, threads, threads == 1 ? "" : "s")};
    }

    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) override {
        (bitsOf(conversion.dtype) == 4 ? runPacked : runUnpacked)(conversion, range, out);
    }
};

}  // namespace

std::shared_ptr<Backend> makeCpuBackend() {
    return std::make_shared<CpuBackend>();
}

}  // namespace layoutscope
