// Tries these in turn, each on a sample first, until a reading passes a measurement of every element:
//   code_mends, block_mends  the usual mistakes, under every layout
//   learnOrders()            any order of the fields in a word, under the likeliest layouts
//   fitted_mends             what the file has lost, under the layout in which the levels follow the reference
//   tryPairs()               the mend that helped most, together with each usual one

#include "core/analysis/search/mend_search.h"

#include <cmath>
#include <numeric>
#include <set>

#include "core/analysis/measure/measure.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/block_mends.h"
#include "core/analysis/search/code_mends.h"
#include "core/analysis/search/fitted_mends.h"
#include "core/base/error.h"
#include "core/io/shape_fit.h"

namespace layoutscope::search {
namespace {

constexpr std::size_t kMendFirstLook = 24;
constexpr std::size_t kMendSample = 1024;
/// Enough to see which mend helps, though it leaves another fault.
constexpr std::size_t kPairingSample = 128;
/// The mean squared error in steps: rounding leaves 0.08, a measurement admits 0.2, and a wrong zero point leaves 1.
constexpr double kMostSquaredSteps = 0.3;
constexpr double kMostSquaredStepsAtFirstLook = 0.6;
/// Some quantisers clip a few values by far, so no error counts as more steps than this.
constexpr double kMostCountedSteps = 2;
/// The rounding of a 16-bit scale or reference, as a share of a value.
constexpr double kScaleRounding = 0x1p-8;
/// A mend must leave at most this share of the squared error.
constexpr double kMostErrorAfterMend = 0.8;
/// A mend that is less likely must leave at most this share of the error of a likelier one.
constexpr double kClearlyLessError = 0.95;
constexpr std::size_t kMostMendsMeasured = 3;  ///< In each step.
constexpr std::size_t kLikeliestLayouts = 3;

/// A way to read the weight, and as much of its sample as has been needed.
struct MendTrial {
    std::vector<Mend> mends;
    WeightTerms terms;
    std::vector<float> found;
    std::vector<float> steps;
};

struct LayoutTrial {
    const Layout* layout = nullptr;
    std::vector<double> wanted;
};

struct SampleError {
    double squares = 0;
    double energy = 0;  ///< The squares of the reference.
    double meanSquaredSteps = 0;
};

/// The weight under search, or the slice of one.
class MendedPart {
public:
    MendedPart(const Values& other, const CutFrom& cut)
        : m_other(other),
          m_cut(cut),
          m_weight(cut.weight ? cut.weight : other.weight()),
          m_whole(m_weight ? WeightTerms::of(*m_weight) : std::nullopt) {}

    [[nodiscard]] const Quantised& weight() const { return *m_weight; }

    /// Empty if there is no weight, or the mends do not suit it, as an order that runs past the end of its codes.
    [[nodiscard]] std::optional<WeightTerms> termsWith(std::span<const Mend> mends) const {
        if (!m_whole) return std::nullopt;
        std::optional<WeightTerms> terms;
        try {
            terms = m_whole->mended(*m_weight, mends);
        } catch (const Error&) {
            return std::nullopt;
        }
        if (m_cut.weight) terms = terms->sliced(m_cut.axis, m_cut.begin, m_other.shape()[m_cut.axis]);
        // The scale may have been chosen for larger values outside the slice.
        if (terms) terms->scheme.sharedLargest = m_other.scheme()->sharedLargest;
        return terms;
    }

    /// These concern the whole weight. @pre There is one.
    [[nodiscard]] std::vector<Mend> usualMends() const {
        std::vector<Mend> mends = codeMends(*m_weight, *m_whole);
        std::ranges::move(blockMends(*m_weight, *m_whole), std::back_inserter(mends));
        return mends;
    }

private:
    const Values& m_other;
    CutFrom m_cut;
    std::shared_ptr<const Quantised> m_weight;
    std::optional<WeightTerms> m_whole;
};

class MendSearch {
public:
    MendSearch(const Values& reference, const MendedPart& part, WeightTerms terms, const ToleranceRequest& tolerance,
               const std::stop_token& stop)
        : m_reference(reference),
          m_part(part),
          m_terms(std::move(terms)),
          m_tolerance(tolerance),
          m_stop(stop),
          m_positions(drawPositions(m_terms.levels.count(), kMendSample)),
          m_stored{{}, m_terms} {}

    std::optional<Candidate> run(std::vector<LayoutTrial> layouts) && {
        m_layouts = std::move(layouts);
        if (passesAsStored()) return std::nullopt;
        const std::vector<Mend> usual = m_part.usualMends();
        std::vector<MendTrial> trials = trialsOf(usual);
        if (auto found = bestOf(trials, m_layouts)) return found;

        const std::span likeliest = std::span(m_layouts).first(std::min(kLikeliestLayouts, m_layouts.size()));
        const auto followed = std::ranges::find_if(
            m_layouts, [&](const LayoutTrial& each) { return levelsFollow(m_terms, {m_reference, *each.layout}); });
        const bool follows = followed != m_layouts.end();
        std::vector<MendTrial> learned = trialsOf(learnOrders(likeliest, follows));
        if (auto found = bestOf(learned, likeliest)) return found;
        if (auto found = follows ? tryFitting(*followed) : std::nullopt) return found;
        std::ranges::move(learned, std::back_inserter(trials));
        return tryPairs(trials, usual, likeliest);
    }

private:
    bool passesAsStored() {
        LayoutTrial* best = nullptr;
        for (LayoutTrial& layout : m_layouts) {
            if (fits(m_stored, layout) &&
                (best == nullptr || errorOf(m_stored, layout).squares < errorOf(m_stored, *best).squares))
                best = &layout;
        }
        return best != nullptr && measured(m_stored, *best);
    }

    /// Leaves out those that do not suit the weight.
    [[nodiscard]] std::vector<MendTrial> trialsOf(const std::vector<Mend>& mends,
                                                  const std::vector<Mend>& before = {}) const {
        std::vector<MendTrial> trials;
        for (const Mend& mend : mends) {
            std::vector<Mend> all = before;
            all.push_back(mend);
            if (auto terms = m_part.termsWith(all)) trials.push_back({std::move(all), std::move(*terms)});
        }
        return trials;
    }

    /// Returns how many of `count` the sample has.
    std::size_t readSample(MendTrial& trial, LayoutTrial& layout, std::size_t count) const {
        count = std::min(count, m_positions.size());
        while (trial.found.size() < count) {
            const std::int64_t position = m_positions[trial.found.size()];
            trial.terms.decode({position, position + 1}, &trial.found.emplace_back(), &trial.steps.emplace_back());
        }
        while (layout.wanted.size() < count)
            layout.wanted.push_back(
                ReferenceInOrder{m_reference, *layout.layout}.at(m_positions[layout.wanted.size()]));
        return count;
    }

    SampleError errorOf(MendTrial& trial, LayoutTrial& layout, std::size_t count = kMendSample) const {
        count = readSample(trial, layout, count);
        const double leastStep = trial.terms.scheme.leastStep;
        SampleError sum;
        for (std::size_t i = 0; i < count; ++i) {
            const double wanted = layout.wanted[i];
            if (!std::isfinite(wanted)) continue;
            const double error = std::isfinite(trial.found[i]) ? std::abs(trial.found[i] - wanted) : HUGE_VAL;
            const double beyond = error - kScaleRounding * std::abs(wanted);
            const double steps = beyond > 0 ? std::fmin(beyond / (trial.steps[i] + leastStep), kMostCountedSteps) : 0;
            sum.squares += error * error;
            sum.energy += wanted * wanted;
            sum.meanSquaredSteps += steps * steps / static_cast<double>(count);
        }
        return sum;
    }

    bool fits(MendTrial& trial, LayoutTrial& layout) const {
        return errorOf(trial, layout, kMendFirstLook).meanSquaredSteps <= kMostSquaredStepsAtFirstLook &&
               errorOf(trial, layout, kPairingSample).meanSquaredSteps <= kMostSquaredStepsAtFirstLook &&
               errorOf(trial, layout).meanSquaredSteps <= kMostSquaredSteps;
    }

    /// Empty unless every element passes.
    [[nodiscard]] std::optional<Candidate> measured(const MendTrial& trial, const LayoutTrial& layout) const {
        const Values values = trial.terms.values();
        const Transform transform{*layout.layout, values.dtype()};
        const Tolerance tolerance = toleranceFor(m_reference, values, m_tolerance);
        Candidate candidate{transform, measure(m_reference, transform, values, tolerance, {}, {m_stop})};
        if (!candidate.equal()) return std::nullopt;
        for (const Mend& mend : trial.mends) candidate.faults.push_back(mend.fault);
        candidate.matched = 1;
        candidate.mending = std::make_shared<const Mending>(Mending{trial.mends, values});
        return candidate;
    }

    std::optional<Candidate> bestOf(std::span<MendTrial> trials, std::span<LayoutTrial> layouts) {
        struct Lead {
            const MendTrial* trial;
            const LayoutTrial* layout;
            double squares;
        };
        std::vector<Lead> leads;
        for (LayoutTrial& layout : layouts) {
            if (m_stop.stop_requested()) throw Cancelled();
            for (MendTrial& trial : trials) {
                if (!fits(trial, layout)) continue;
                const double squares = errorOf(trial, layout).squares;
                if (squares < kMostErrorAfterMend * errorOf(m_stored, layout).squares)
                    leads.push_back({&trial, &layout, squares});
            }
        }
        for (std::size_t tried = 0; tried < kMostMendsMeasured && !leads.empty(); ++tried) {
            const double least = std::ranges::min(leads, {}, &Lead::squares).squares;
            const Lead lead = *std::ranges::find_if(
                leads, [&](const Lead& each) { return kClearlyLessError * each.squares <= least; });
            if (auto candidate = measured(*lead.trial, *lead.layout)) return candidate;
            std::erase_if(leads, [&](const Lead& each) { return each.trial == lead.trial; });
        }
        return std::nullopt;
    }

    /// For each sampled element, which field of its word its code, or else its zero point, is meant to be.
    [[nodiscard]] std::vector<int> sampledFields(const Fields& fields, bool ofCodes) const {
        std::vector<int> numbers;
        for (const std::int64_t position : m_positions) {
            std::int64_t field = ofCodes ? position : m_terms.blocksOf({position, position + 1}).begin;
            if (!fields.strideBits.empty()) {
                const Index index = unflatten(ofCodes ? m_terms.shape() : m_terms.scales.shape(), field);
                field = std::inner_product(index.begin(), index.end(), fields.strideBits.begin(), std::int64_t{0}) /
                        fields.bits;
            }
            numbers.push_back(static_cast<int>(field % fieldsPerWord(fields)));
        }
        return numbers;
    }

    /// Each rotation of a word shows how well every field does in one other place. Empty unless each place is the
    /// best for just one field.
    std::vector<int> bestPlaces(std::span<MendTrial> rotations, const std::vector<int>& fields,
                                LayoutTrial& layout) const {
        const std::size_t run = rotations.size();
        std::vector<std::vector<double>> errors(run, std::vector<double>(run));
        for (std::size_t by = 0; by < run; ++by) {
            readSample(rotations[by], layout, kMendSample);
            for (std::size_t i = 0; i < fields.size(); ++i) {
                const double error = std::abs(rotations[by].found[i] - layout.wanted[i]);
                if (std::isfinite(error)) errors[fields[i]][(fields[i] + by) % run] += error;
            }
        }
        std::vector<int> places;
        for (const std::vector<double>& ofField : errors) {
            const auto place = static_cast<int>(std::ranges::min_element(ofField) - ofField.begin());
            if (std::ranges::count(places, place) > 0) return {};
            places.push_back(place);
        }
        return places;
    }

    /// The zero points' own order shows only if the codes are right.
    std::vector<Mend> learnOrders(std::span<LayoutTrial> layouts, bool codesFollow) const {
        std::vector<Mend> mends;
        const Quantisation* description = m_part.weight().description();
        if (description == nullptr) return mends;
        const bool packsZeros = description->zeros && description->zeros->bits == description->codes.bits;
        for (const bool ofCodes : {true, false}) {
            if (!ofCodes && !(packsZeros && codesFollow)) continue;
            const Fields& fields = ofCodes ? description->codes : *description->zeros;
            std::vector<int> places(fieldsPerWord(fields));
            std::iota(places.begin(), places.end(), 0);
            std::vector<Mend> turns;
            for (; turns.size() < places.size(); std::ranges::rotate(places, places.begin() + 1))
                turns.push_back(repacking(*description, places, ofCodes, !ofCodes));
            std::vector<MendTrial> rotations = trialsOf(turns);
            if (rotations.empty() || rotations.size() < turns.size()) continue;
            const std::vector<int> sampled = sampledFields(fields, ofCodes);
            for (LayoutTrial& layout : layouts) {
                places = bestPlaces(rotations, sampled, layout);
                if (places.empty()) continue;
                mends.push_back(repacking(*description, places, ofCodes, !ofCodes));
                if (ofCodes && packsZeros) mends.push_back(repacking(*description, places, true, true));
            }
        }
        return mends;
    }

    std::optional<Candidate> tryFitting(LayoutTrial& layout) {
        // The sample may miss a fault in a few blocks, so it only has to fit, and need not improve.
        const auto firstOf = [&](const std::vector<Mend>& mends) -> std::optional<Candidate> {
            for (const Mend& mend : mends) {
                MendTrial trial{{mend}, m_terms.mended(m_part.weight(), {&mend, 1})};
                if (auto candidate = fits(trial, layout) ? measured(trial, layout) : std::nullopt) return candidate;
            }
            return std::nullopt;
        };
        const ReferenceInOrder reference{m_reference, *layout.layout};
        const bool described = m_part.weight().description() != nullptr;
        if (const auto groups = described ? fittedGroups(m_terms, reference) : std::nullopt) {
            if (auto candidate = firstOf({*groups})) return candidate;
        }
        return firstOf(fittedBlocks(m_terms, reference, described, m_stop));
    }

    std::optional<Candidate> tryPairs(std::span<MendTrial> trials, std::vector<Mend> usual,
                                      std::span<LayoutTrial> layouts) {
        const MendTrial* first = nullptr;
        // Reading nothing but zeros leaves all of the reference's energy, and is no help.
        double least = kMostErrorAfterMend;
        for (LayoutTrial& layout : layouts) {
            const double stored = errorOf(m_stored, layout, kPairingSample).squares;
            for (MendTrial& trial : trials) {
                if (const SampleError early = errorOf(trial, layout, kMendFirstLook); early.squares > early.energy)
                    continue;
                const auto [squares, energy, steps] = errorOf(trial, layout, kPairingSample);
                const bool helps = squares < kMostErrorAfterMend * stored && squares < least * energy;
                if (!helps) continue;
                first = &trial;
                least = squares / energy;
            }
        }
        if (first == nullptr) return std::nullopt;
        std::erase_if(usual, [&](const Mend& mend) { return mend.fault == first->mends[0].fault; });
        std::vector<MendTrial> pairs = trialsOf(usual, first->mends);
        // The second must help too.
        m_stored = *first;
        return bestOf(pairs, layouts);
    }

    const Values& m_reference;
    const MendedPart& m_part;
    WeightTerms m_terms;  ///< Of the part, as stored.
    const ToleranceRequest& m_tolerance;
    const std::stop_token& m_stop;
    std::vector<std::int64_t> m_positions;  ///< Of the sample, in the weight.
    MendTrial m_stored;                     ///< What a mend must improve on.
    std::vector<LayoutTrial> m_layouts;
};

}  // namespace

std::optional<Candidate> findMending(const Values& reference, const Values& other, std::span<const Layout> layouts,
                                     const ToleranceRequest& tolerance, const std::stop_token& stop,
                                     const CutFrom& cut) {
    if (other.shape().empty() || other.count() == 0) return std::nullopt;
    const MendedPart part(other, cut);
    std::optional<WeightTerms> terms = part.termsWith({});
    if (!terms) return std::nullopt;
    // Many layouts are the same but for their names.
    const std::vector<std::int64_t> telling = drawPositions(other.count(), kMendFirstLook);
    std::set<std::vector<std::optional<Index>>> seen;
    std::vector<LayoutTrial> trials;
    for (const Layout& layout : layouts) {
        if (layout.slotCount() != other.count() || !areRegroupings(layout.deviceShape(), other.shape())) continue;
        std::vector<std::optional<Index>> elements;
        elements.reserve(telling.size());
        for (const std::int64_t slot : telling) elements.push_back(layout.indexAt(slot));
        if (seen.insert(std::move(elements)).second) trials.push_back({&layout});
    }
    if (trials.empty()) return std::nullopt;
    return MendSearch(reference, part, std::move(*terms), tolerance, stop).run(std::move(trials));
}

std::optional<Values> withMends(const Values& weight, std::span<const Mend> mends) {
    const std::optional<WeightTerms> terms = MendedPart(weight, {}).termsWith(mends);
    return terms ? std::optional(terms->values()) : std::nullopt;
}

}  // namespace layoutscope::search
