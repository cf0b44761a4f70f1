#include "core/convert/card_costs.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/base/parallel.h"

namespace layoutscope {
namespace {

// Assumed, not measured. Each leans towards the CPU.
constexpr double kCoreBytesPerSecond = 8e9;
constexpr double kMemoryBytesPerSecond = 60e9;
constexpr double kBusBytesPerSecond = 10e9;
constexpr double kRoundTripSeconds = 100e-6;
constexpr double kStartSeconds = 0.5;
constexpr double kCompileSeconds = 10;

double busSeconds(std::int64_t bytes, const CardState& card) {
    // The assumption counts as this much experience, so that a few small uploads decide nothing.
    constexpr double kAssumedBytes = 64 << 20;
    return static_cast<double>(bytes) * (card.uploadSeconds + kAssumedBytes / kBusBytesPerSecond) /
           (static_cast<double>(card.uploadedBytes) + kAssumedBytes);
}

std::string roughTime(double seconds) {
    return seconds < 1 ? fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 0.01 ? 2 : 0)
                       : fmt::format("{:.1f} s", seconds);
}

}  // namespace

std::int64_t bytesMovedBy(const Conversion& conversion, std::int64_t slots) {
    const double share = static_cast<double>(slots) / static_cast<double>(conversion.layout.slotCount());
    const auto sourceBytes = static_cast<double>(bytesFor(conversion.source.dtype(), conversion.layout.elementCount()));
    return bytesFor(conversion.dtype, slots) + static_cast<std::int64_t>(share * sourceBytes);
}

const char* CardCosts::neverWorthIt(const Conversion& conversion, std::int64_t slots) {
    if (bytesFor(conversion.dtype, slots) <= kSmallBytes) return "too little at a time for a GPU";
    return conversion.source.stored().storage->computed() != nullptr ? "the values are worked out on the CPU" : nullptr;
}

CardCosts::Seen& CardCosts::seenFor(const Conversion& conversion) {
    constexpr std::size_t kMostKinds = 1024;
    if (m_seen.size() > kMostKinds) m_seen.clear();
    return m_seen[fmt::format("{} {}\n{} {}", nameOf(conversion.source.dtype()), conversion.source.layout().text(),
                              nameOf(conversion.dtype), conversion.layout.text())];
}

double& CardCosts::forgoneOn(const Conversion& conversion) {
    if (const auto& storage = conversion.source.stored().storage; m_source.lock() != storage) {
        m_source = storage;
        m_forgoneSeconds = 0;
    }
    return m_forgoneSeconds;
}

double CardCosts::readyCardSeconds(const Conversion& conversion, std::int64_t slots, const CardState& card) {
    const std::int64_t moved = bytesMovedBy(conversion, slots);
    const std::int64_t written = bytesFor(conversion.dtype, slots);
    const std::optional<double> seen = seenFor(conversion).card;
    return kRoundTripSeconds + (seen ? *seen * static_cast<double>(moved) : busSeconds(written, card)) +
           (card.canHold ? 0 : busSeconds(moved - written, card));
}

CardCosts::Verdict CardCosts::choose(const Conversion& conversion, std::int64_t slots, const CardState& card,
                                     Clock::time_point now) {
    const std::scoped_lock lock(m_mutex);
    if (now < m_restsUntil) return {false, "a moment ago, " + m_failure};

    const double assumed = 1 / std::min(kCoreBytesPerSecond * workerCount(), kMemoryBytesPerSecond);
    const double cpu = seenFor(conversion).cpu.value_or(std::min(assumed, m_fastestCpu.value_or(assumed))) *
                       static_cast<double>(bytesMovedBy(conversion, slots));
    const double ready = readyCardSeconds(conversion, slots, card);
    const std::int64_t unsentBytes =
        card.canHold ? std::max<std::int64_t>(std::ssize(conversion.source.stored().footprint()) - card.heldBytes, 0)
                     : 0;
    const double start = card.started ? 0 : kStartSeconds + (card.compilesFirst ? kCompileSeconds : 0);
    const double total = start + busSeconds(unsentBytes, card) + ready;

    if (total >= cpu && ready < cpu && total < cpu + forgoneOn(conversion)) {
        return {true, fmt::format("the source is used again and again: expected {} on the CPU, {} once a GPU has it",
                                  roughTime(cpu), roughTime(ready))};
    }
    // There may be no card at all, so this gives no time for one.
    if (total >= cpu && !card.started) return {false, "not worth starting a GPU for, even if there is one"};
    const char* state = card.canHold && unsentBytes == 0 ? " that holds the source" : "";
    return {total < cpu, fmt::format("expected {} on the CPU, {} on a GPU{}", roughTime(cpu), roughTime(total), state)};
}

void CardCosts::recordCpu(const Conversion& conversion, std::int64_t slots, double seconds, const CardState& card) {
    const std::scoped_lock lock(m_mutex);
    const double perByte = seconds / static_cast<double>(bytesMovedBy(conversion, slots));
    seenFor(conversion).cpu = perByte;
    m_fastestCpu = std::min(perByte, m_fastestCpu.value_or(perByte));
    forgoneOn(conversion) += std::max(seconds - readyCardSeconds(conversion, slots, card), 0.0);
}

void CardCosts::recordCard(const Conversion& conversion, std::int64_t slots, double seconds, const CardState& before,
                           const CardState& after) {
    const std::scoped_lock lock(m_mutex);
    forgoneOn(conversion) = 0;
    Seen& seen = seenFor(conversion);
    // The CPU's time may have been the disk's or another program's, so it gets another turn, ever more rarely.
    ++seen.cardRuns;
    if (seen.cardRuns >= 4 && std::has_single_bit(seen.cardRuns)) seen.cpu.reset();
    if (!before.started) return;
    const double converting = seconds - (after.uploadSeconds - before.uploadSeconds) - kRoundTripSeconds;
    seen.card = std::max(converting, 0.0) / static_cast<double>(bytesMovedBy(conversion, slots));
}

void CardCosts::recordFailure(std::string message, Clock::time_point now) {
    const std::scoped_lock lock(m_mutex);
    m_failure = std::move(message);
    m_restsUntil = now + kRest;
}

}  // namespace layoutscope
