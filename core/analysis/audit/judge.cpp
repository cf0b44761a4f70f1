#include "core/analysis/audit/judge.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/screen.h"
#include "core/analysis/explain/explain.h"
#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/reader.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

Thumbnail thumbnailOf(const Operand& operand) {
    Thumbnail thumbnail{Cells(operand.shape())};
    for (int cell = 0; operand.count() > 0 && cell < thumbnail.cells.width * thumbnail.cells.height; ++cell) {
        thumbnail.values.push_back(static_cast<float>(operand.atPosition(thumbnail.cells.positionOf(cell)).value));
    }
    return thumbnail;
}

/// One layout, after the pass over all elements.
struct Trial {
    Layout layout;
    Screen::Score score;
    Passage passage;
    Check check;
};

class Judge {
public:
    Judge(const Pair& pair, const Brief& brief, RearrangementCache& cache, const PassControl& control)
        : m_pair(pair),
          m_brief(brief),
          m_cache(cache),
          m_control(control),
          m_reference(concerning("the reference", [&] { return Operand(pair.reference); })),
          m_other(pair.other),
          m_list(cache.between(m_reference.shape(), m_other.shape())),
          m_screen(m_reference, m_other) {
        if (brief.expectation) m_result.expected = brief.expectation->layout;
    }

    Judgement run() && {
        search();
        if (!isSettled()) searchFurther();
        if (!m_best) {
            m_result.verdict = PairVerdict::Unexplained;
            m_result.headline = "of another size";
            m_result.detail = fmt::format("{} became {}", shapeText(m_reference.shape()), shapeText(m_other.shape()));
        } else if (m_result.check = m_best->check; isRecognised()) {
            describe();
        } else {
            describeStranger();
        }
        if (m_brief.thumbnails) {
            m_result.referenceThumbnail = thumbnailOf(m_reference);
            m_result.otherThumbnail = thumbnailOf(m_other);
        }
        return std::move(m_result);
    }

private:
    [[nodiscard]] bool isSettled() const { return m_best && m_best->check.mismatched == 0; }

    /// Whether the best order is more than the least bad of many wrong ones.
    [[nodiscard]] bool isRecognised() const {
        const Check& check = m_best->check;
        const bool agrees = 2 * check.mismatched <= check.slots &&
                            (check.relativeError() < 0.9 || 10 * check.mismatched <= check.slots);
        return agrees || m_best->score.correlates();
    }

    [[nodiscard]] std::vector<Layout> hints() const {
        std::vector<Layout> layouts;
        const std::string& recorded = m_pair.other.entry->logicalShape ? std::string() : m_pair.other.entry->layout;
        for (const std::optional<Layout>& layout :
             {m_result.expected, m_brief.hint,
              recorded.empty() ? std::nullopt : tryLayout(recorded, m_reference.shape(), m_other.dtype())}) {
            if (layout && layout->shape() == m_reference.shape() && layout->slotCount() == m_other.count())
                layouts.push_back(*layout);
        }
        return layouts;
    }

    /// Slots that a layout gets wrong join the screen, so that sparse tensors, on whose samples many layouts agree,
    /// still lead to the right one.
    void search() {
        constexpr int kMostRounds = 6;
        const std::vector<Layout> first = hints();
        std::vector<std::string> tried;
        for (int round = 0; round < kMostRounds && !isSettled(); ++round) {
            Screen::Best best = m_screen.best(first, m_list, m_list.size(), round == 0 ? 0.9 : 1);
            const bool promising = best.score.share >= 0.5 || best.score.correlates();
            if (!promising && round == 0)
                best = m_screen.best(first, m_list, first.empty() ? std::min<std::size_t>(m_list.size(), 1) : 0, 0);
            if (!best.layout || (!promising && round > 0) || std::ranges::count(tried, best.layout->text()) > 0) break;
            tried.push_back(best.layout->text());
            attempt(*best.layout);
        }
    }

    /// Blocks, flips and all else that explain() knows. It holds both tensors in memory, so only small ones go to it.
    void searchFurther() {
        constexpr std::int64_t kLargest = std::int64_t{1} << 24;
        const bool orderIsKnown =
            m_best && (m_best->score.correlation >= 0.99 || 10 * m_best->check.mismatched <= m_other.count());
        if (orderIsKnown || m_reference.count() == 0 || m_other.count() < m_reference.count() ||
            m_other.count() > kLargest)
            return;
        const Tensor other = m_other.readAs(m_other.plain());
        const Explanation explanation =
            explain(m_reference.tensor(), {other}, {.firstFit = true, .trustLabel = true}, {m_control.stop});
        for (const Candidate& candidate : explanation.candidates) {
            if (candidate.layout.slotCount() != m_other.count()) continue;
            attempt(candidate.layout);
            return;
        }
    }

    void attempt(const Layout& layout) {
        Trial trial{layout, m_screen.score(layout), {}, checkAll(m_reference, layout, m_other, {}, m_control)};
        for (const Passage& passage : passagesFor(trial)) {
            if (trial.check.mismatched == 0) break;
            Check check = checkAll(m_reference, layout, m_other, passage, m_control);
            const bool better = passage.through ? check.mismatched == 0 : check.mismatched < trial.check.mismatched;
            if (better) trial = {layout, trial.score, passage, std::move(check)};
        }
        m_screen.addSlots(trial.check.examples);
        const auto badness = [](const Trial& each) {
            return std::pair(each.check.mismatched > 0 && !each.score.correlates(), each.check.mismatched);
        };
        if (!m_best || badness(trial) < badness(*m_best)) m_best = std::move(trial);
    }

    [[nodiscard]] std::vector<Passage> passagesFor(const Trial& trial) const {
        const int bits = bitsOf(m_other.dtype());
        if (!isFloat(m_reference.dtype()) || m_reference.isQuantized() || m_other.isQuantized()) return {};
        if (bits <= 8)
            return m_other.dtype() != m_reference.dtype() && m_other.dtype() != DType::Bool &&
                           trial.score.correlation > 0.5
                       ? std::vector<Passage>{{.fitsScales = true}}
                       : std::vector<Passage>{};
        std::vector<Passage> passages;
        for (const DType through : {DType::Float16, DType::BFloat16, DType::Float32}) {
            const bool narrower =
                narrowerOf(through, m_other.dtype()) != m_other.dtype() && through != m_reference.dtype();
            if (narrower && trial.check.relativeError() <= Spacing(through).at(1)) passages.push_back({through});
        }
        return passages;
    }

    /// ", quantised to Q4_0", or nothing if the type stayed.
    [[nodiscard]] std::string castWords() const {
        const std::string storage = m_pair.other.storage();
        if (m_best->passage.fitsScales)
            return fmt::format(", quantised to {} (with scales fitted to the values)", storage);
        if (m_best->passage.through) return fmt::format(", rounded through {}", nameOf(*m_best->passage.through));
        if (storage == m_pair.reference.storage()) return "";
        return fmt::format(", {} to {}", m_other.isQuantized() ? "quantised" : "cast", storage);
    }

    [[nodiscard]] std::string faultWords() const {
        const Check& check = m_best->check;
        if (check.zeroed == check.mismatched) return "with values set to zero";
        if (check.notFinite == check.mismatched) return "with values that became NaN or infinite";
        const auto [scale, bias] = m_best->score.fit;
        const double spread = std::sqrt(check.squaredReference / static_cast<double>(check.slots));
        // What the line leaves unexplained bounds how well it is known.
        const double doubt = 1e-3 + std::sqrt(std::max(1 - std::pow(m_best->score.correlation, 2), 0.0)) / 2;
        const bool scaled = std::abs(scale - 1) > doubt * std::abs(scale);
        const bool shifted = std::abs(bias) > doubt * spread * std::abs(scale);
        const bool widespread = (scaled ? 50 : 10) * check.mismatched >= check.slots;
        if (!widespread || m_best->passage.fitsScales || !m_best->score.correlates()) return "with some wrong values";
        const auto rounded = [&](double value) { return fmt::format("{:.{}g}", value, doubt < 0.005 ? 3 : 2); };
        if (scaled) return "scaled by " + rounded(scale) + (shifted ? " and shifted by " + rounded(bias) : "");
        return shifted ? "shifted by " + rounded(bias) : "with errors beyond rounding";
    }

    /// Empty if the order is the expected one.
    [[nodiscard]] std::string departureFrom(const Layout& expected, const DescribedOrder& found) const {
        const bool shaped = expected.slotCount() == m_other.count() &&
                            (m_other.count() == 0 || areRegroupings(expected.deviceShape(), m_other.shape()));
        if (shaped && m_best->layout.text() == expected.text()) return "";
        const DescribedOrder wanted = m_cache.between(m_reference.shape(), expected.deviceShape()).describe(expected);
        if (shaped && wanted.words == found.words) return "";
        if (wanted.heads > 0 && found.heads > 0) return fmt::format(", expected {}", wanted.heads);
        return ", but should have been " + wanted.words +
               (wanted.words == found.words ? " to " + shapeText(expected.deviceShape()) : "");
    }

    void describe() {
        const Check& check = m_best->check;
        const DescribedOrder found = m_list.describe(m_best->layout);
        m_result.layout = m_best->layout;
        m_result.order = found.words;
        std::string faults = m_result.expected ? departureFrom(*m_result.expected, found) : "";
        const auto addFault = [&](const std::string& words) {
            faults += (faults.empty() ? ", but " : ", and ") + words;
        };
        if (check.mismatched > 0) {
            addFault(faultWords());
            m_result.detail = fmt::format("{} of {} values{}{}", withThousands(check.mismatched),
                                          withThousands(check.slots), check.where.empty() ? "" : ", ", check.where);
        }
        if (m_brief.expectation && !m_brief.expectation->objection.empty()) addFault(m_brief.expectation->objection);
        m_result.ok = faults.empty();
        m_result.verdict = check.mismatched > 0         ? PairVerdict::Partial
                           : found.words == "unchanged" ? PairVerdict::Match
                                                        : PairVerdict::Explained;
        const std::string rest = m_result.ok ? castWords() : faults;
        const bool onlyOrderStayed = found.words == "unchanged" && (m_result.ok ? !rest.empty() : check.mismatched > 0);
        m_result.headline = (onlyOrderStayed ? "in the same order" : found.words) + rest;
    }

    void describeStranger() {
        const Check& check = m_best->check;
        m_result.verdict = PairVerdict::Unexplained;
        const TensorEntry* source =
            m_brief.references != nullptr ? findSource(m_pair.other, *m_brief.references, m_cache) : nullptr;
        if (source != nullptr && source != m_pair.reference.entry) {
            m_result.headline = "holding another tensor's values";
            m_result.detail = "its samples match " + source->name;
        } else {
            m_result.headline = check.zeroed == check.mismatched ? "mostly or all zero"
                                : check.notFinite == check.mismatched
                                    ? "mostly or all NaN or infinite"
                                    : "with values that no rearrangement accounts for";
            m_result.detail =
                fmt::format("{} of {} differ", withThousands(check.mismatched), withThousands(check.slots));
        }
    }

    const Pair& m_pair;
    const Brief& m_brief;
    RearrangementCache& m_cache;
    const PassControl& m_control;
    Operand m_reference;
    Operand m_other;
    const Rearrangements& m_list;
    Screen m_screen;
    std::optional<Trial> m_best;
    Judgement m_result;
};

}  // namespace

std::string_view nameOf(PairVerdict verdict) {
    return std::to_array<std::string_view>(
        {"match", "explained", "partial", "unexplained", "unreadable"})[static_cast<std::size_t>(verdict)];
}

std::optional<Layout> layoutToCompareIn(const Pair& pair, const Judgement& judgement) {
    if (judgement.check.slots == 0) return std::nullopt;
    for (const std::optional<Layout>& layout :
         {judgement.expected, judgement.layout, std::optional(Layout::plain(pair.reference.shape()))}) {
        if (layout && layout->slotCount() == judgement.check.slots) return layout;
    }
    return std::nullopt;
}

Judgement judge(const Pair& pair, const Brief& brief, RearrangementCache& cache, const PassControl& control) {
    try {
        return Judge(pair, brief, cache, control).run();
    } catch (const Error& error) {
        return {.expected = brief.expectation ? brief.expectation->layout : std::nullopt,
                .headline = fmt::format("unreadable ({})", error.what())};
    }
}

}  // namespace layoutscope::auditing
