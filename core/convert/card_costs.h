#pragma once

// How `auto` chooses between the CPU and a card.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/convert/backend.h"

namespace layoutscope {

/// What a card would have to do before it could convert a source.
struct CardState {
    bool started = false;
    bool compilesFirst = false;  ///< The program has no machine code for it. Known once its status was asked.
    bool canHold = true;         ///< Otherwise the source crosses the bus for every conversion.
    std::int64_t heldBytes = 0;  ///< Of this source.
    /// Of all uploads so far.
    std::int64_t uploadedBytes = 0;
    double uploadSeconds = 0;
};

/// Expected times on the CPU and on one card: assumed at first, then as this process saw them for each pair of layouts
/// and dtypes. Safe to share between threads.
class CardCosts {
public:
    using Clock = std::chrono::steady_clock;

    struct Verdict {
        bool onCard = false;
        std::string reason;
    };

    /// The CPU's for any result up to this size: the card's round trip alone would take as long.
    static constexpr std::int64_t kSmallBytes = std::int64_t{256} << 10;
    /// How long a card that failed is left alone.
    static constexpr std::chrono::minutes kRest{5};

    /// Why this piece is not for a card at any rate, or null. It takes no lock.
    [[nodiscard]] static const char* neverWorthIt(const Conversion& conversion, std::int64_t slots);

    /// For the `slots` that remain to be converted. Starting the card and sending it the source are paid for once what
    /// they would have saved, on this source so far and on these slots, covers them.
    [[nodiscard]] Verdict choose(const Conversion& conversion, std::int64_t slots, const CardState& card,
                                 Clock::time_point now = Clock::now());

    void recordCpu(const Conversion& conversion, std::int64_t slots, double seconds, const CardState& card);
    /// `seconds` is the whole run, between the two states.
    void recordCard(const Conversion& conversion, std::int64_t slots, double seconds, const CardState& before,
                    const CardState& after);
    void recordFailure(std::string message, Clock::time_point now = Clock::now());

private:
    /// Seconds for each byte read or written.
    struct Seen {
        std::optional<double> cpu;
        std::optional<double> card;  ///< Without uploads.
        std::uint64_t cardRuns = 0;
    };

    Seen& seenFor(const Conversion& conversion);
    double& forgoneOn(const Conversion& conversion);
    /// Once it has started, and holds the source if it can.
    double readyCardSeconds(const Conversion& conversion, std::int64_t slots, const CardState& card);

    std::mutex m_mutex;
    std::map<std::string, Seen> m_seen;
    std::optional<double> m_fastestCpu;
    std::weak_ptr<const Storage> m_source;
    double m_forgoneSeconds = 0;  ///< What a ready card would have saved on m_source.
    std::string m_failure;
    Clock::time_point m_restsUntil = Clock::time_point::min();
};

/// A backend that `auto` takes only where it pays.
class CardBackend : public Backend {
public:
    [[nodiscard]] bool usesGpu() const final { return true; }
    /// Does not touch the card, nor wait for a run.
    [[nodiscard]] virtual CardState stateFor(const StoredArray& source) = 0;
    [[nodiscard]] CardCosts& costs() { return m_costs; }

private:
    CardCosts m_costs;
};

/// Read plus written, for this many slots of the result.
[[nodiscard]] std::int64_t bytesMovedBy(const Conversion& conversion, std::int64_t slots);

}  // namespace layoutscope
