#include <algorithm>
#include <cstring>

#include "core/convert/converter.h"
#include "core/convert/reference.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

std::int64_t countDifferences(std::span<const std::byte> a, std::span<const std::byte> b, DType dtype,
                              std::int64_t slots) {
    if (std::memcmp(a.data(), b.data(), a.size()) == 0) return 0;
    const auto bits = static_cast<std::uint8_t>(bitsOf(dtype));
    std::int64_t count = 0;
    for (std::int64_t slot = 0; slot < slots; ++slot) {
        count += loadElement(a.data(), slot, {bits, bits}) != loadElement(b.data(), slot, {bits, bits}) ? 1 : 0;
    }
    return count;
}

void runTrial(const Backends& backends, const Conversion& conversion, SlotRange range, std::span<std::byte> out,
              const std::stop_token& stop, BackendTrial& trial) {
    try {
        const RunReport report = Converter(trial.backend, backends).convert(conversion, range, out, stop);
        trial.report.backend = report.backend;
        trial.report.seconds += report.seconds;
        trial.report.bytesMoved += report.bytesMoved;
    } catch (const Error& error) {
        conversion.source.stored().storage->checkIntact();
        trial.failure = error.what();
    }
}

/// Starting a card or cuDNN takes far longer than most conversions, and says nothing of this one.
void startUntimed(const Backends& backends, const Conversion& conversion, const std::stop_token& stop,
                  BackendTrial& trial) {
    const SlotRange first{0, std::min<std::int64_t>(conversion.layout.slotCount(), 2)};
    std::vector<std::byte> out(bytesFor(conversion.dtype, first.size()));
    runTrial(backends, conversion, first, out, stop, trial);
    trial.report = {};
}

}  // namespace

std::vector<BackendTrial> compareBackends(const Conversion& conversion, const std::stop_token& stop,
                                          const std::function<void(double)>& progress, const Backends& backends) {
    conversion.source.stored().storage->verifyChecksum();
    std::vector<BackendTrial> trials;
    for (const std::shared_ptr<Backend>& backend : backends) {
        const BackendStatus status = backend->status();
        trials.push_back({.backend = std::string(backend->name()), .failure = status.available ? "" : status.detail});
        if (status.available && backend->usesGpu()) startUntimed(backends, conversion, stop, trials.back());
    }

    constexpr std::int64_t kPieceSlots = std::int64_t{1} << 23;
    const std::int64_t slots = conversion.layout.slotCount();
    const Converter judge("reference", {makeReferenceBackend()});
    Buffer expected(bytesFor(conversion.dtype, std::min(slots, kPieceSlots)));
    Buffer found(std::ssize(expected.bytes()));
    for (std::int64_t begin = 0; begin < slots; begin += kPieceSlots) {
        const SlotRange range{begin, std::min(begin + kPieceSlots, slots)};
        const std::int64_t size = bytesFor(conversion.dtype, range.size());
        const RunReport judged = judge.convert(conversion, range, expected.writable().first(size), stop);
        for (BackendTrial& trial : trials) {
            if (!trial.failure.empty()) continue;
            if (trial.backend == judged.backend) {
                trial.report = {judged.backend, trial.report.seconds + judged.seconds,
                                trial.report.bytesMoved + judged.bytesMoved};
                continue;
            }
            // Every byte starts out wrong, so a slot that is skipped cannot pass. It also takes the page faults.
            const std::span<std::byte> out = found.writable().first(size);
            std::ranges::transform(expected.bytes().first(size), out.begin(), [](std::byte value) { return ~value; });
            runTrial(backends, conversion, range, out, stop, trial);
            if (trial.failure.empty())
                trial.differingSlots += countDifferences(out, expected.bytes(), conversion.dtype, range.size());
        }
        if (progress) progress(static_cast<double>(range.end) / static_cast<double>(slots));
    }
    return trials;
}

}  // namespace layoutscope
