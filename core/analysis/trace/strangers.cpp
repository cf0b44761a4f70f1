#include "core/analysis/trace/strangers.h"

#include <algorithm>

namespace layoutscope::tracing {
namespace {

/// A fault shows in kLastingPairs pairs in a row. Branches that it does not reach may come first, for up to kLookahead.
constexpr std::size_t kLastingPairs = 5;
constexpr std::size_t kLookahead = 12;
constexpr double kRelatedLayerCosine = 0.7;
constexpr double kMostNearError = 0.2;

}  // namespace

Strangers::Strangers(const Trace& trace, const std::vector<TracedPair>& measured, const ContentMatch& content,
                     Test isBeyondNoise)
    : m_references(*trace.reference),
      m_others(*trace.other),
      m_measured(measured),
      m_content(content),
      m_isBeyondNoise(std::move(isBeyondNoise)) {
    std::vector<bool> isPaired(m_others.layers.size());
    for (std::size_t i = 0; i < measured.size(); ++i) {
        m_byRoles[{measured[i].other->name.role, measured[i].reference->name.role}].push_back(i);
        isPaired[m_others.placeOf(measured[i].other)] = true;
    }
    for (std::size_t i = 0; i < isPaired.size(); ++i) {
        if (!isPaired[i] && !m_others.layers[i].isOptional && !content.isRepeat(i)) addSpare(m_others.layers[i]);
    }
}

void Strangers::addSpare(const Layer& dump) {
    const Layer*& first = m_firstSpares.try_emplace(dump.name.role, &dump).first->second;
    first = std::min(first, &dump);
}

bool Strangers::someAgrees(const std::vector<std::size_t>& pairs) const {
    return !std::ranges::all_of(pairs, [&](std::size_t i) { return m_isBeyondNoise(m_measured[i]); });
}

std::size_t Strangers::countOf(const LayerName& reference, const LayerName& other) const {
    const auto found = m_byRoles.find({other.role, reference.role});
    return found == m_byRoles.end() ? 0 : found->second.size();
}

bool Strangers::isSpare(const Layer& dump) const {
    const std::string& role = dump.name.role;
    const auto first = m_firstSpares.find(role);
    if (first == m_firstSpares.end() || first->second == &dump || (m_others.isOrdered() && first->second > &dump))
        return false;
    for (auto like = m_byRoles.lower_bound({role, ""}); like != m_byRoles.end() && like->first.first == role; ++like) {
        if (someAgrees(like->second)) return false;
    }
    return true;
}

const Layer* Strangers::twinOf(const TracedPair& pair, double noise) const {
    const ContentMatch::Best& best = m_content.bestFor(m_others.placeOf(pair.other));
    const double error = 2 * std::exp(-best.agreement);
    const bool isTwin = best.isClose && best.reference != m_content.originalOf(m_references.placeOf(pair.reference)) &&
                        error <= NoiseLevel::kPeak * std::max(noise, pair.errors.floor) &&
                        NoiseLevel::kPeak * error < pair.errors.whole;
    return isTwin ? &m_references.layers[best.reference] : nullptr;
}

std::optional<std::size_t> Strangers::lastingFrom(std::size_t index) const {
    std::size_t start = index;
    for (std::size_t i = index; i < m_measured.size() && i - start < kLastingPairs; ++i) {
        if (!m_isBeyondNoise(m_measured[i])) start = i + 1;
        if (start > index + kLookahead) return std::nullopt;
    }
    return start < m_measured.size() ? std::optional(start) : std::nullopt;
}

bool Strangers::lastsAfter(std::size_t index) const {
    // Between two graphs, most pairs are of shapes and constants, which no fault reaches.
    const auto later =
        std::span(m_measured).subspan(index + 1, std::min(4 * kLookahead, m_measured.size() - index - 1));
    const auto isReached = [&](const TracedPair& pair) {
        return pair.how != PairedBy::Position && m_isBeyondNoise(pair);
    };
    return lastingFrom(index) || std::ranges::count_if(later, isReached) >= static_cast<std::ptrdiff_t>(kLastingPairs);
}

bool Strangers::areStrangers(std::size_t index, double noise, bool isDownstream) const {
    const TracedPair& pair = m_measured[index];
    const bool isCopy = twinOf(pair, noise) != nullptr;
    if (pair.how == PairedBy::Name) {
        // An optimiser may give one operator's result the name of another.
        return isCopy && !isDownstream && index + 1 < m_measured.size() && !m_isBeyondNoise(m_measured[index + 1]) &&
               !lastsAfter(index);
    }
    const Roles roles{pair.other->name.role, pair.reference->name.role};
    const std::vector<std::size_t>& alike = m_byRoles.at(roles);
    const bool hasSpares = !m_firstSpares.empty();
    if (hasSpares && isCopy) return true;
    const bool isUsual = someAgrees(alike);
    if (isSpare(*pair.other) || (!isUsual && m_claimed.contains(roles))) return true;
    const std::optional<std::size_t> lasting = lastingFrom(index);
    if (isDownstream || lasting == index) return false;
    const bool isRelated = pair.cosine >= kRelatedLayerCosine;
    if (!hasSpares) return !lasting && !isUsual && (alike.size() > 1 || !isRelated);
    if (!lasting) return !isUsual || !isRelated;
    return !isUsual && pair.errors.whole > kMostNearError && !pair.other->name.hasWordsOf(pair.reference->name);
}

bool Strangers::claim(std::size_t index, double noise, bool isDownstream) {
    if (!areStrangers(index, noise, isDownstream)) return false;
    const TracedPair& pair = m_measured[index];
    m_claimed.emplace(pair.other->name.role, pair.reference->name.role);
    addSpare(*pair.other);
    return true;
}

}  // namespace layoutscope::tracing
