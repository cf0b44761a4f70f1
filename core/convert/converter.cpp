#include "core/convert/converter.h"

#include <algorithm>
#include <chrono>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/computed_source.h"
#include "core/convert/reference.h"
#include "core/layout/strides.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

void runOn(Backend& backend, const Conversion& conversion, SlotRange range, std::span<std::byte> out,
           RunReport& report) {
    const auto start = std::chrono::steady_clock::now();
    if (conversion.source.stored().storage->computed() != nullptr) {
        convertComputed(conversion, range, out, std::bind_front(&Backend::run, &backend));
    } else {
        backend.run(conversion, range, out);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (backend.usesGpu()) {
        constexpr std::int64_t kSamples = 1024;
        const auto bits = static_cast<std::uint8_t>(bitsOf(conversion.dtype));
        sampleAgainstReference(conversion, range, kSamples,
                               [&](std::int64_t at) { return loadElement(out.data(), at, {bits, bits}); });
    }
    report.seconds += elapsed.count();
}

/// An even count, so that no piece starts in the middle of a byte.
std::int64_t slotsPerPiece(const Backend& backend, DType dtype, std::int64_t pieceBytes) {
    // The reference is so slow that a full piece would keep a stop request waiting for many seconds.
    constexpr std::int64_t kReferenceSlots = std::int64_t{1} << 20;
    const std::int64_t slots = std::max<std::int64_t>(pieceBytes * 8 / bitsOf(dtype) / 2 * 2, 2);
    return backend.name() == "reference" ? std::min(slots, kReferenceSlots) : slots;
}

void checkConversion(const Conversion& conversion) {
    if (conversion.layout.shape() != conversion.source.shape()) {
        fail("the target layout is for {}, but the tensor is {}", shapeText(conversion.layout.shape()),
             shapeText(conversion.source.shape()));
    }
    if (conversion.fillBits > lowBits(bitsOf(conversion.dtype))) {
        fail("the fill {:#x} has more bits than {}", conversion.fillBits, nameOf(conversion.dtype));
    }
}

}  // namespace

Converter::Converter(std::string_view backend, const Backends& backends) {
    const bool automatic = equalsIgnoringCase(backend, "auto");
    std::vector<std::string> names = {"auto"};
    for (const std::shared_ptr<Backend>& candidate : backends) {
        names.emplace_back(candidate->name());
        if (!automatic && !equalsIgnoringCase(candidate->name(), backend)) continue;
        if (m_backend && candidate->usesGpu()) continue;
        const BackendStatus status = candidate->status();
        if (!status.available && !automatic)
            fail("the {} backend cannot run here: {}", candidate->name(), status.detail);
        if (!status.available) continue;
        (m_backend ? m_fallback : m_backend) = candidate;
        if (!automatic || !candidate->usesGpu()) return;
    }
    if (!m_backend) fail("unknown backend '{}'; there are {}", backend, join(names, ", "));
}

Converted Converter::convert(const Conversion& conversion, const std::stop_token& stop) const {
    checkWritable(conversion.layout);
    auto buffer = std::make_shared<Buffer>(conversion.resultBytes());
    RunReport report = convert(conversion, conversion.allSlots(), buffer->writable(), stop);
    const StoredArray stored{.storage = buffer, .dtype = conversion.dtype, .shape = conversion.layout.deviceShape()};
    return {Tensor(stored, conversion.layout), std::move(report)};
}

RunReport Converter::convert(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                             const std::stop_token& stop) const {
    checkConversion(conversion);
    if (range.begin < 0 || range.size() < 0 || range.end > conversion.layout.slotCount()) {
        fail("slots {} to {} are not among the layout's {}", range.begin, range.end, conversion.layout.slotCount());
    }
    if (bitsOf(conversion.dtype) == 4 && range.begin % 2 != 0) fail("a range of 4-bit slots must start at an even one");
    if (std::ssize(out) != bytesFor(conversion.dtype, range.size())) {
        fail("{} slots of {} do not take {} bytes", range.size(), nameOf(conversion.dtype), out.size());
    }
    RunReport report{.backend = std::string(m_backend->name())};
    const std::int64_t step = slotsPerPiece(*m_backend, conversion.dtype, kPieceBytes);
    for (std::int64_t begin = range.begin; begin < range.end; begin += step) {
        if (stop.stop_requested()) throw Cancelled();
        const SlotRange piece{begin, std::min(begin + step, range.end)};
        runPiece(conversion, piece,
                 out.subspan(bytesFor(conversion.dtype, begin - range.begin), bytesFor(conversion.dtype, piece.size())),
                 report);
    }
    return report;
}

RunReport Converter::stream(const Conversion& conversion, const PieceSink& sink, const std::stop_token& stop,
                            std::int64_t pieceBytes) const {
    checkWritable(conversion.layout);
    checkConversion(conversion);
    conversion.source.stored().storage->verifyChecksum();  // First, since a pipe cannot take its bytes back.
    RunReport report{.backend = std::string(m_backend->name())};
    const std::int64_t slots = conversion.layout.slotCount();
    const std::int64_t step = slotsPerPiece(*m_backend, conversion.dtype, pieceBytes);
    Buffer buffer(bytesFor(conversion.dtype, std::min(step, slots)));
    for (std::int64_t begin = 0; begin < slots; begin += step) {
        if (stop.stop_requested()) throw Cancelled();
        const SlotRange piece{begin, std::min(begin + step, slots)};
        const std::span<std::byte> out = buffer.writable().first(bytesFor(conversion.dtype, piece.size()));
        runPiece(conversion, piece, out, report);
        sink(out);
    }
    return report;
}

void Converter::runPiece(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                         RunReport& report) const {
    const Storage& source = *conversion.source.stored().storage;
    if (report.warning.empty()) {
        try {
            runOn(*m_backend, conversion, range, out, report);
        } catch (const Error& error) {
            source.checkIntact();  // A file that changed is not the backend's fault.
            const std::string message = fmt::format("the {} backend failed: {}", m_backend->name(), error.what());
            if (!m_fallback && dynamic_cast<const Declined*>(&error) != nullptr) throw;
            if (!m_fallback) throw Error(message);
            report.backend = m_fallback->name();
            report.warning = fmt::format("{}; converted on the {} backend instead", message, report.backend);
        }
    }
    if (!report.warning.empty()) runOn(*m_fallback, conversion, range, out, report);
    source.checkIntact();

    const double share = static_cast<double>(range.size()) / static_cast<double>(conversion.layout.slotCount());
    const auto sourceBytes = static_cast<double>(bytesFor(conversion.source.dtype(), conversion.layout.elementCount()));
    report.bytesMoved += std::ssize(out) + static_cast<std::int64_t>(share * sourceBytes);
}

}  // namespace layoutscope
