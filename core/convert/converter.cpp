#include "core/convert/converter.h"

#include <algorithm>
#include <chrono>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/card_costs.h"
#include "core/convert/computed_source.h"
#include "core/convert/reference.h"
#include "core/layout/strides.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

/// Returns the seconds spent in the backend.
double runOn(Backend& backend, const Conversion& conversion, SlotRange range, std::span<std::byte> out) {
    const auto start = std::chrono::steady_clock::now();
    if (conversion.source.stored().storage->computed() != nullptr) {
        convertComputed(conversion, range, out, std::bind_front(&Backend::run, &backend));
    } else {
        backend.run(conversion, range, out);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (backend.usesGpu()) {
        // A sample costs as much as converting thousands of slots.
        const std::int64_t samples = std::clamp<std::int64_t>(range.size() / 8192, 32, 1024);
        const auto bits = static_cast<std::uint8_t>(bitsOf(conversion.dtype));
        sampleAgainstReference(conversion, range, samples,
                               [&](std::int64_t at) { return loadElement(out.data(), at, {bits, bits}); });
    }
    return elapsed.count();
}

/// Whether `auto` gives the next piece to `gpu`. Its status is asked last, because that loads the driver.
CardCosts::Verdict weigh(Backend& gpu, const Conversion& conversion, std::int64_t pieceSlots,
                         std::int64_t remainingSlots) {
    auto* card = dynamic_cast<CardBackend*>(&gpu);
    if (card == nullptr) return {true, "it is the first that can run here"};
    if (const char* reason = CardCosts::neverWorthIt(conversion, pieceSlots)) return {false, reason};
    const auto choose = [&] {
        return card->costs().choose(conversion, remainingSlots, card->stateFor(conversion.source.stored()));
    };
    if (CardCosts::Verdict verdict = choose(); !verdict.onCard) return verdict;
    if (const BackendStatus status = gpu.status(); !status.available) return {false, "no GPU: " + status.detail};
    return choose();  // Now it is known whether the card must compile first.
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
        if (automatic && dynamic_cast<CardBackend*>(candidate.get()) != nullptr) {
            m_backend = candidate;  // Whether it can run is asked when it is wanted.
            continue;
        }
        const BackendStatus status = candidate->status();
        if (!status.available && !automatic)
            fail("the {} backend cannot run here: {}", candidate->name(), status.detail);
        if (!status.available) continue;
        (m_backend ? m_fallback : m_backend) = candidate;
        if (!automatic || !candidate->usesGpu()) return;
    }
    if (!m_backend) fail("unknown backend '{}'; there are {}", backend, join(names, ", "));
    if (automatic && !m_fallback) *this = Converter(m_backend->name(), backends);
}

BackendChoice Converter::choiceFor(const Conversion& conversion) const {
    if (!m_fallback) return {.backend = std::string(m_backend->name())};
    const std::int64_t slots = conversion.layout.slotCount();
    const CardCosts::Verdict verdict = weigh(*m_backend, conversion, slots, slots);
    return {std::string((verdict.onCard ? m_backend : m_fallback)->name()), verdict.reason};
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
    RunReport report{.backend = std::string((m_fallback ? m_fallback : m_backend)->name())};
    const std::int64_t step = slotsPerPiece(*m_backend, conversion.dtype, kPieceBytes);
    for (std::int64_t begin = range.begin; begin < range.end; begin += step) {
        if (stop.stop_requested()) throw Cancelled();
        const SlotRange piece{begin, std::min(begin + step, range.end)};
        runPiece(conversion, piece, range.end,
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
    RunReport report{.backend = std::string((m_fallback ? m_fallback : m_backend)->name())};
    const std::int64_t slots = conversion.layout.slotCount();
    const std::int64_t step = slotsPerPiece(*m_backend, conversion.dtype, pieceBytes);
    Buffer buffer(bytesFor(conversion.dtype, std::min(step, slots)));
    for (std::int64_t begin = 0; begin < slots; begin += step) {
        if (stop.stop_requested()) throw Cancelled();
        const SlotRange piece{begin, std::min(begin + step, slots)};
        const std::span<std::byte> out = buffer.writable().first(bytesFor(conversion.dtype, piece.size()));
        runPiece(conversion, piece, slots, out, report);
        sink(out);
    }
    return report;
}

void Converter::runPiece(const Conversion& conversion, SlotRange range, std::int64_t endSlot, std::span<std::byte> out,
                         RunReport& report) const {
    const StoredArray& source = conversion.source.stored();
    // Set if this piece's time bears on the choices of `auto`.
    CardBackend* card = m_fallback && CardCosts::neverWorthIt(conversion, range.size()) == nullptr
                            ? dynamic_cast<CardBackend*>(m_backend.get())
                            : nullptr;
    bool fallsBack = !report.warning.empty();
    if (m_fallback && !fallsBack) {
        CardCosts::Verdict verdict = weigh(*m_backend, conversion, range.size(), endSlot - range.begin);
        fallsBack = !verdict.onCard;
        // The first piece's reason is about the whole, and a small last piece does not speak for those before it.
        const std::string_view chosen = (fallsBack ? m_fallback : m_backend)->name();
        if (report.reason.empty() || (card != nullptr && chosen != report.backend)) {
            report.backend = chosen;
            report.reason = std::move(verdict.reason);
        }
    }
    const CardState before = card != nullptr ? card->stateFor(source) : CardState{};
    double seconds = 0;
    if (!fallsBack) {
        try {
            seconds = runOn(*m_backend, conversion, range, out);
            if (card != nullptr)
                card->costs().recordCard(conversion, range.size(), seconds, before, card->stateFor(source));
        } catch (const Error& error) {
            source.storage->checkIntact();  // A file that changed is not the backend's fault.
            const std::string message = fmt::format("the {} backend failed: {}", m_backend->name(), error.what());
            if (!m_fallback && dynamic_cast<const Declined*>(&error) != nullptr) throw;
            if (!m_fallback) throw Error(message);
            if (card != nullptr) card->costs().recordFailure(message);
            fallsBack = true;
            report.backend = m_fallback->name();
            report.reason = "the GPU failed";
            report.warning = fmt::format("{}; converted on the {} backend instead", message, report.backend);
        }
    }
    if (fallsBack) {
        seconds = runOn(*m_fallback, conversion, range, out);
        if (card != nullptr) card->costs().recordCpu(conversion, range.size(), seconds, before);
    }
    source.storage->checkIntact();
    report.seconds += seconds;
    report.bytesMoved += bytesMovedBy(conversion, range.size());
}

}  // namespace layoutscope
