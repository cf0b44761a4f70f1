#include "core/analysis/audit/pair_check.h"

#include <bit>

#include "core/analysis/audit/quantiser_traces.h"
#include "core/analysis/search/likeness.h"
#include "core/analysis/search/mend_search.h"
#include "core/analysis/search/search.h"
#include "core/analysis/search/value_model.h"
#include "core/base/fail.h"
#include "core/base/parallel.h"
#include "core/convert/equivalence.h"
#include "core/io/reader.h"
#include "core/io/shape_fit.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/scalar.h"

namespace layoutscope::auditing {
namespace {

/// Recovering a layout that has no name holds both tensors in memory.
constexpr std::int64_t kLargestRecovered = std::int64_t{1} << 24;
/// It also takes up to a second to give up, so it is not tried again after failing so often.
constexpr int kMostFruitlessSearches = 16;
/// An order is right, and the values are at fault, if at most this share mismatches, or if the cosine is this high.
constexpr double kFewMismatches = 0.1;
constexpr double kRelatedCosine = 0.7;
/// A fitted scale and bias name the fault if they account for this share of the sample.
constexpr double kLeastRescaledMatch = 0.9;
/// Below this, a quantised tensor's gain is no evidence of a scale.
constexpr double kLeastScaledCosine = 0.9;
constexpr double kLeastScaleError = 0.1;
/// A smaller one is named too if it is this share of the relative error.
constexpr double kLeastGainShare = 0.3;
constexpr double kLeastGainShareInSteps = 0.1;
constexpr std::int64_t kShareSample = 4096;
/// A share of a computation names the fault if it leaves no more than this of the squared error.
constexpr double kMostUnfitted = 0.1;
/// A merge in bfloat16 rightly loses much of a change that is smaller than this, beside the weights.
constexpr double kLeastSeenChange = 0.016;
constexpr double kLeastHiddenShare = 0.25;
constexpr double kNegatedCosine = 0.9999;
constexpr double kUncertainties = 5;
/// The limits of ONNX Runtime and OpenVINO, and then that of onnxconverter-common, which also has the higher floor.
constexpr std::array kLargestKeptInFloat16{65504.0F, 1e4F};
constexpr double kLeastKeptInFloat16 = 0x1p-23;

/// Either may be the cast of the other.
Tolerance toleranceBothWays(const Values& a, const Values& b, const ToleranceRequest& request) {
    const Tolerance there = toleranceFor(a, b, request);
    const Tolerance back = toleranceFor(b, a, request);
    return {std::max(there.relative, back.relative), std::max(there.absolute, back.absolute),
            std::max(there.kind, back.kind), std::max(there.underflow, back.underflow)};
}

/// Two exporters may each have folded a norm into a weight or a bias, and rounded differently.
ToleranceRequest requestFor(const Pair& pair, ToleranceRequest request) {
    const auto mayBeFolded = [](const Piece& piece) {
        const std::optional<ConstantUse>& use = piece.entry->use;
        return use && (use->role == ConstantRole::Weight || use->role == ConstantRole::Bias) &&
               piece.entry->dtype != DType::BFloat16;
    };
    if (mayBeFolded(pair.reference) && mayBeFolded(pair.other)) request.usual = Tolerance::Kind::Computed;
    return request;
}

class PairCheck {
public:
    PairCheck(const Pair& pair, const Expectation& expectation, CheckContext& context, const PassControl& control)
        : m_pair(pair),
          m_expectation(expectation),
          m_context(context),
          m_control(control),
          m_reference(concerning("the reference", [&] { return pair.reference.values(); })),
          m_other(pair.other.values()) {}

    /// Changes nothing that other checks share.
    void measureExpected() {
        ToleranceRequest request = requestFor(m_pair, m_context.tolerance);
        request.through = m_expectation.through;
        if (m_expectation.bothConverted) request.usual = Tolerance::Kind::Computed;
        m_tolerance = m_expectation.backwards && !m_reference.scheme() && !m_other.scheme()
                          ? toleranceBothWays(m_reference, m_other, request)
                          : toleranceFor(m_reference, m_other, request);
        // A converter may raise a value to keep it from becoming zero.
        if (m_pair.other.entry->use && m_other.dtype() == DType::Float16 && m_tolerance.underflow > 0 &&
            m_tolerance.kind != Tolerance::Kind::Given) {
            const double more = std::max(kLeastKeptInFloat16 - m_tolerance.underflow, 0.0);
            m_tolerance.absolute += more;
            m_tolerance.underflow += more;
        }
        const std::vector<Layout> expected = expectedLayouts();
        if (!expected.empty()) attempt(expected.size() == 1 ? expected[0] : *likeliestOf(expected).layout);
    }

    /// Searches if that failed.
    PairResult conclude() && {
        if (holdsOtherFactors()) return std::move(m_result);
        const std::vector<Layout> expected = expectedLayouts();
        for (const float limit : kLargestKeptInFloat16) {
            if (m_best && m_best->mismatched > 0) trySaturated(limit);
        }
        if (m_best && m_best->mismatched > 0) tryThroughFloat16();
        if (m_best && m_best->mismatched > 0) tryThroughBFloat16();
        if (m_best && m_best->mismatched > 0) tryCorrection();
        const double firstError = m_best ? m_best->relativeError() : 0;
        if (m_best && m_expectation.computation && !m_expectation.computesOther) {
            findComputedShare();
            findTransposedChange();
        }
        if (m_best && m_best->mismatched > 0) tryMendingReference();
        m_isTooCoarse = m_best && m_best->mismatched > 0 && !m_result.computedShare && m_other.scheme() &&
                        traces().showOnlyCoarseSteps();
        if (m_isTooCoarse) m_best->faults.push_back(Fault::Precision);
        if (!m_result.referenceMending && !m_result.computedShare && !m_isTooCoarse) {
            if (!m_best || m_best->mismatched > 0) tryKnownOrders();
            if (!m_best || m_best->mismatched > 0) tryMending(expected);
            if (!m_best || !isRecognised()) searchForOrder();
            if (m_best && m_best->mismatched > 0 && !m_best->mending && !m_best->changes) nameValueFaults();
        }
        if (m_best && m_best->padding.dirty > 0) m_best->faults.push_back(Fault::DirtyPadding);
        m_result.reading = m_best;
        if (m_best && isRecognised()) judge(expected);
        if (!m_result.ok && m_other.count() > 1 && isAll(m_pair.other, m_other.at(0))) m_result.fill = m_other.at(0);
        if (firstError > 0 && !m_result.inExpectedOrder) m_result.errorAsExpected = firstError;
        return std::move(m_result);
    }

private:
    [[nodiscard]] std::vector<Layout> expectedLayouts() const {
        std::vector<Layout> expected = m_expectation.layouts;
        std::erase_if(expected, [&](const Layout& layout) { return layout.slotCount() != m_other.count(); });
        return expected;
    }

    /// A config's lists of rotary factors can look like each other's multiples, so an exchange is looked for first.
    bool holdsOtherFactors() {
        const std::shared_ptr<const Computation>& made = m_expectation.computation;
        if (!m_best || m_best->mismatched == 0 || !made || !made->has(Computation::Kind::FromConfig)) return false;
        const TensorEntry* source = m_context.references.find(m_pair.other, m_context.layouts);
        if (source == nullptr || source == m_pair.reference.entry) return false;
        m_result = {.reading = m_best, .source = source};
        return true;
    }

    const Sample& sample() {
        if (!m_sample) m_sample = sampleOf(m_reference, search::kSearchSample);
        return *m_sample;
    }

    search::LikeliestLayout likeliestOf(std::span<const Layout> layouts) {
        return search::likeliestOf(layouts, sample(), m_other);
    }

    /// Whether the best order is more than the least bad of many wrong ones.
    bool isRecognised() {
        return m_best->mending || m_best->changes || m_result.referenceMending || m_result.computedShare ||
               m_isTooCoarse ||
               static_cast<double>(m_best->mismatched) <= kFewMismatches * static_cast<double>(m_best->elements) ||
               likeliestOf({&m_best->layout, 1}).likeness >= search::kRelated ||
               ((2 * m_best->mismatched <= m_best->elements || m_other.scheme()) && m_best->cosine >= kRelatedCosine);
    }

    /// Keeps the layout if it does better than the best so far.
    void attempt(const Layout& layout) {
        const Transform transform{layout, m_other.dtype()};
        const MeasureOptions options{.worstCount = m_reference.count() == 1 ? 1U : 0U};
        Candidate trial{transform, measure(m_reference, transform, m_other, m_tolerance, options, m_control)};
        const std::optional<DType> through = trial.mismatched > 0 ? coarserFloatOf(m_reference, m_other) : std::nullopt;
        if (through && trial.relativeError() <= Spacing(*through).relative) {
            ToleranceRequest request = m_context.tolerance;
            request.through = through;
            if (bitsOf(*through) > 8 && m_tolerance.kind != Tolerance::Kind::Given)
                trial = {transform, measure(m_reference, transform, m_other,
                                            toleranceFor(m_reference, m_other, request), {}, m_control)};
            trial.through = through;
        }
        if (!m_best || trial.mismatched == 0 || (!isRecognised() && trial.mismatched < m_best->mismatched) ||
            std::abs(trial.cosine) > std::abs(m_best->cosine))
            m_best = std::move(trial);
    }

    /// Converters keep a graph's own numbers within the range of float16: a mask stays a mask, and an epsilon does not
    /// become zero.
    void trySaturated(float limit) {
        const std::optional<ConstantUse>& use = m_pair.other.entry->use;
        const DType dtype = m_other.dtype();
        if (!use || use->role < ConstantRole::Operand || !m_pair.reference.entry->use || dtype != DType::Float16)
            return;
        const double first = m_other.at(0);
        const bool isRaised = m_other.count() == 1 && first > 0 && first <= kLeastKeptInFloat16;
        const auto saturate = [isNumber = m_reference.count() == 1, limit,
                               least = isRaised ? static_cast<float>(first) : 0](float value) {
            return isNumber || value < 0 ? std::clamp(value, value > 0 ? least : -limit, limit) : value;
        };
        acceptIfAgreeing(referenceWith(saturate), m_tolerance, std::nullopt);
    }

    /// A model that is loaded in float16 and saved in bfloat16 shows that only in its very smallest values.
    void tryThroughFloat16() {
        const bool endedSo =
            m_other.dtype() == DType::BFloat16 || (m_expectation.backwards && m_reference.dtype() == DType::BFloat16);
        if (!endedSo || m_reference.scheme() || m_other.scheme() || m_tolerance.kind == Tolerance::Kind::Given ||
            static_cast<double>(m_best->mismatched) > kFewMismatches * static_cast<double>(m_best->elements))
            return;
        const double least = Spacing(DType::Float16).least;
        const Tolerance wider{m_tolerance.relative, m_tolerance.absolute + least,
                              std::max(m_tolerance.kind, Tolerance::Kind::Cast), m_tolerance.underflow + least};
        acceptIfAgreeing(m_reference, wider, DType::Float16);
    }

    /// A weight that was quantised from a copy in bfloat16 is held to that copy. A wider tolerance would also pass a
    /// zero point that is off by one.
    void tryThroughBFloat16() {
        if (!m_other.scheme() || m_reference.scheme() || m_reference.dtype() == DType::BFloat16 ||
            m_tolerance.kind == Tolerance::Kind::Given)
            return;
        const auto round = [](float value) {
            const NumberFormat format = formatOf(DType::BFloat16);
            return std::bit_cast<float>(static_cast<std::uint32_t>(encode(fromDouble(value), format, {}) << 16));
        };
        acceptIfAgreeing(referenceWith(round), m_tolerance, DType::BFloat16);
    }

    template <typename Change>
    [[nodiscard]] Values referenceWith(Change change) const {
        const auto compute = [all = m_reference, change](std::int64_t begin, std::int64_t count, std::byte* bytes) {
            const std::span values(reinterpret_cast<float*>(bytes), count);
            all.read({begin, begin + count}, values.data());
            std::ranges::transform(values, values.begin(), change);
        };
        return Tensor(computedArray(DType::Float32, m_reference.shape(), compute));
    }

    /// In the best order so far.
    void acceptIfAgreeing(const Values& reference, const Tolerance& tolerance, std::optional<DType> through) {
        const Transform transform{m_best->layout, m_other.dtype()};
        Candidate trial{transform, measure(reference, transform, m_other, tolerance, {}, m_control)};
        trial.through = through;
        if (trial.mismatched == 0) m_best = std::move(trial);
    }

    /// @pre There is a best reading.
    QuantiserTraces traces() { return {m_reference, sample(), m_other, *m_best}; }

    void tryCorrection() {
        const auto shareOf = [](const Piece& piece) { return piece.entry->use ? piece.entry->use->mostCorrection : 0; };
        const double share = std::abs(shareOf(m_pair.reference) - shareOf(m_pair.other));
        if (share == 0 || m_tolerance.kind == Tolerance::Kind::Given) return;
        const std::optional<double> allowed = traces().allowedCorrection(share);
        if (!allowed) return;
        Tolerance wider = m_tolerance;
        wider.absolute += *allowed;
        const Transform transform{m_best->layout, m_other.dtype()};
        m_best = {transform, measure(m_reference, transform, m_other, wider, {}, m_control)};
        m_result.corrected = true;
    }

    /// A square layer can take an adapter's change the wrong way round, as when `fan_in_fan_out` is lost.
    void findTransposedChange() {
        const TensorEntry& original = m_expectation.computation->original;
        const Shape& shape = m_pair.reference.entry->shape;
        if (m_best->mismatched == 0 || m_result.computedShare ||
            !m_expectation.computation->has(Computation::Kind::Merged) || m_pair.reference.part || shape.size() != 2 ||
            shape[0] != shape[1] || original.shape != shape)
            return;
        const Values turned = valuesOf(Formula("x + transpose(merged) - transpose(x)"),
                                       {{"x", original}, {"merged", *m_pair.reference.entry}});
        const Transform transform{m_best->layout, m_other.dtype()};
        const Candidate trial{transform, measure(turned, transform, m_other, m_tolerance, {}, m_control)};
        m_result.hasTransposedChange = trial.relativeError() <= kMostUnfitted * m_best->relativeError();
    }

    /// Fits other = original + share * (computed - original) to a sample.
    void findComputedShare() {
        const Computation& computation = *m_expectation.computation;
        // A quantiser's steps can hide all of an adapter's change, but not from so many values together.
        const bool mayBeHidden =
            computation.has(Computation::Kind::Merged) && m_other.scheme() && !computation.original.quantised;
        if ((m_best->mismatched == 0 && !mayBeHidden) || computation.original.shape != m_pair.reference.entry->shape)
            return;
        if (m_best->mismatched > 0 && (m_best->missing == m_best->mismatched || m_best->cosine < -kNegatedCosine))
            return;
        const Values original = Piece{&computation.original, m_pair.reference.part}.values();
        const Transform transform{m_best->layout, m_other.dtype()};
        if (m_best->mismatched > 0 && mayBeHidden &&
            measure(original, transform, m_other, toleranceFor(original, m_other, m_context.tolerance), {}, m_control)
                    .mismatched == 0) {
            m_result.computedShare = 0;
            return;
        }
        double size = 0;
        double changes = 0;
        double shown = 0;
        double shownAlong = 0;
        const std::vector<std::int64_t> positions = drawPositions(m_reference.count(), kShareSample);
        for (const std::int64_t position : positions) {
            const double before = original.at(position);
            const double change = m_reference.at(position) - before;
            const double found = m_other.at(m_best->layout.slotOf(unflatten(m_reference.shape(), position))) - before;
            size += before * before;
            changes += change * change;
            shown += found * found;
            shownAlong += found * change;
        }
        const double share = shownAlong / changes;
        const double unfitted = std::max(shown - share * shownAlong, 0.0);
        const double uncertainty = std::sqrt(unfitted / changes / static_cast<double>(positions.size()));
        const double missing = std::abs(share - 1);
        const bool fits = m_best->mismatched > 0 && unfitted <= kMostUnfitted * missing * missing * changes;
        const bool showsThroughSteps = mayBeHidden && changes >= kLeastSeenChange * kLeastSeenChange * size &&
                                       missing >= kLeastHiddenShare && missing >= kUncertainties * uncertainty &&
                                       m_best->cosine >= kLeastScaledCosine;
        if ((fits && missing >= kLeastScaleError / 2) || showsThroughSteps)
            m_result.computedShare =
                std::abs(share) <= std::max(kUncertainties * uncertainty, kLeastScaleError / 2) ? 0 : share;
    }

    void tryKnownOrders() {
        const double before = m_best ? likeliestOf({&m_best->layout, 1}).likeness : -1;
        const auto [layout, likeness] =
            likeliestOf(m_context.layouts.between(m_reference.shape(), m_other.shape(), true));
        if (layout != nullptr && likeness > before && (likeness >= search::kRelated || !m_best)) attempt(*layout);
    }

    /// The figures stay those of the weight as it is stored, since whoever uses it will meet them.
    void tryMending(std::vector<Layout> layouts) {
        if (!m_other.scheme()) return;
        search::CutFrom cut;
        if (const auto& part = m_pair.other.part)
            cut = {Piece{m_pair.other.entry}.values().weight(), part->axis, part->begin};
        const std::vector<Layout>& known = m_context.layouts.between(m_reference.shape(), m_other.shape(), true);
        layouts.insert(layouts.end(), known.begin(), known.end());
        const std::optional<Candidate> mended =
            search::findMending(m_reference, m_other, layouts, m_context.tolerance, m_control.stop, cut);
        if (!mended) return;
        if (!m_best || m_best->layout.text() != mended->layout.text()) {
            m_best.reset();
            attempt(mended->layout);
        }
        if (m_best->mismatched == 0) return;
        m_best->faults = mended->faults;
        m_best->mending = mended->mending;
    }

    /// Only under an order of two axes, which is its own inverse. If both sides are quantised, the other is blamed.
    void tryMendingReference() {
        if (!m_reference.scheme() || m_other.scheme() || m_reference.shape().size() != 2) return;
        std::vector<Layout> layouts = m_context.layouts.between(m_other.shape(), m_reference.shape(), false);
        std::erase_if(layouts, [&](const Layout& layout) { return layout.text() != m_best->layout.text(); });
        if (layouts.empty()) return;
        search::CutFrom cut;
        if (const auto& part = m_pair.reference.part)
            cut = {Piece{m_pair.reference.entry}.values().weight(), part->axis, part->begin};
        const std::optional<Candidate> mended =
            search::findMending(m_other, m_reference, layouts, m_context.tolerance, m_control.stop, cut);
        if (!mended) return;
        m_best->faults = mended->faults;
        m_result.referenceMending = mended->mending;
    }

    /// Another rank's share of the reference, if the other holds that.
    std::optional<Piece> shardHeld() {
        if (m_pair.how != PairedBy::Rank || !m_pair.reference.part || m_pair.reference.part->count == 0)
            return std::nullopt;
        constexpr std::int64_t kMostRanks = 64;
        const auto [axis, own, count] = *m_pair.reference.part;
        const std::int64_t end = std::min(Piece{m_pair.reference.entry}.shape()[axis], own + kMostRanks * count);
        for (std::int64_t begin = std::max(own % count, own - kMostRanks * count); begin + count <= end;
             begin += count) {
            const Piece shard{m_pair.reference.entry, Piece::Part{axis, begin, count}};
            if (begin != own && holdsValuesOf(m_pair.other, shard, m_context.layouts)) return shard;
        }
        return std::nullopt;
    }

    void searchForOrder() {
        m_result.sourceShard = shardHeld();
        if (m_result.sourceShard) return;
        m_result.source = m_context.references.find(m_pair.other, m_context.layouts);
        const bool wasFolded = m_expectation.computation && m_expectation.computation->has(Computation::Kind::Folded);
        if (m_result.source == nullptr && wasFolded && !m_expectation.computesOther && !expectedLayouts().empty())
            m_result.source = m_context.references.findRescaled(m_other, expectedLayouts()[0]);
        if (m_result.source == m_pair.reference.entry) m_result.source = nullptr;
        if (m_result.source != nullptr || m_reference.count() == 0 || m_other.count() < m_reference.count() ||
            m_other.count() > kLargestRecovered || m_context.fruitlessSearches >= kMostFruitlessSearches)
            return;
        const Suspect suspect{m_other.takenAs(Layout::plain(m_other.shape())).whole()};
        const Explanation found =
            search::search(m_reference, suspect, {.firstFit = true, .trustLabel = true}, {m_control.stop});
        m_context.fruitlessSearches += found.candidates.empty() ? 1 : 0;
        if (found.candidates.empty()) return;
        const Candidate& first = found.candidates[0];
        if (first.layout.slotCount() != m_other.count() || first.layout.shape() != m_reference.shape()) return;
        if (first.changes && first.isComplete()) m_best.reset();
        attempt(first.layout);
        if (first.changes && first.isComplete()) adoptCause(first);
    }

    void adoptCause(const Candidate& cause) {
        m_best->changes = cause.changes;
        m_best->rescale = cause.rescale;
        m_best->faults = cause.faults;
    }

    /// Whether it found one.
    bool findCause() {
        if (m_other.count() > kLargestRecovered || m_context.fruitlessCauses >= kMostFruitlessSearches ||
            m_other.scheme())
            return false;
        const Suspect suspect{m_other.takenAs(Layout::plain(m_other.shape())).whole()};
        const std::optional<Candidate> cause = search::findCause(m_reference, suspect, m_best->layout, m_control.stop);
        cause ? adoptCause(*cause) : void(++m_context.fruitlessCauses);
        return cause.has_value();
    }

    void nameValueFaults() {
        Candidate& best = *m_best;
        m_result.truncated = traces().showTruncation();
        if (m_result.truncated) return best.faults.push_back(Fault::Precision);
        if (traces().showSaturatedBias()) return best.faults.push_back(Fault::Overflow);
        const bool isLost = best.missing == best.mismatched || best.notFinite == best.mismatched;
        if (!isLost && isRecognised() && findCause()) return;
        std::vector<search::ValuePair> pairs;
        pairs.reserve(sample().values.size());
        for (std::size_t i = 0; i < sample().values.size(); ++i)
            pairs.push_back({sample().values[i], m_other.at(best.layout.slotOf(sample().indices[i]))});
        const search::Fit fit = search::fitValues(pairs, m_other.dtype(), sample(), {});
        const bool widespread =
            static_cast<double>(best.mismatched) > kFewMismatches * static_cast<double>(best.elements);
        if (widespread && fit.matched >= kLeastRescaledMatch) best.rescale = fit.model.rescale;
        // Steps are withdrawn from a tensor whose values each lie within them, if its gain is not the quantiser's.
        const double gainShare = best.tolerance.kind == m_tolerance.kind ? kLeastGainShare : kLeastGainShareInSteps;
        const double leastScaleError =
            widespread ? std::min(kLeastScaleError, gainShare * best.relativeError()) : kLeastScaleError;
        if (best.rescale == Rescale{} && best.overflowed == 0 && best.missing < best.mismatched &&
            (m_other.scheme() || bitsOf(m_other.dtype()) <= 8) && std::abs(best.cosine) >= kLeastScaledCosine &&
            std::abs(best.gain - 1) > leastScaleError)
            best.rescale = {best.gain};

        if (best.rescale != Rescale{}) {
            best.faults.push_back(Fault::Scale);
        } else if (2 * best.overflowed > best.mismatched) {
            best.faults.push_back(Fault::Overflow);
        } else if (best.missing == best.mismatched) {
            best.faults.push_back(Fault::MissingValues);
        } else if (widespread && fit.complete) {
            best.faults.push_back(best.through || !fit.noisy ? Fault::Precision : Fault::Noise);
        }
    }

    void judge(const std::vector<Layout>& expected) {
        const Layout& found = m_best->layout;
        const bool shaped = m_other.count() == 0 || areRegroupings(found.deviceShape(), m_other.shape());
        // With nothing to expect, the shapes still call for blocks that give just the other's shape.
        const bool blocked = m_expectation.layouts.empty() && m_expectation.basis == Basis::Shapes &&
                             found.pattern().find_first_of("[^") == std::string::npos;
        m_result.inExpectedOrder = shaped && (blocked || std::ranges::count(expected, found.text(), &Layout::text) > 0);
        m_result.ok = m_best->equal() && m_result.inExpectedOrder && m_expectation.objection == Objection::None &&
                      !m_result.computedShare;
        m_result.verdict = m_best->mismatched > 0 || m_result.computedShare ? Verdict::Partial
                           : shaped && (found.text() == "plain" || sameBytes(found, Layout::plain(found.shape())))
                               ? Verdict::Match
                               : Verdict::Explained;
    }

    const Pair& m_pair;
    const Expectation& m_expectation;
    CheckContext& m_context;
    const PassControl& m_control;
    Values m_reference;
    Values m_other;
    Tolerance m_tolerance;
    std::optional<Sample> m_sample;
    std::optional<Candidate> m_best;
    bool m_isTooCoarse = false;
    PairResult m_result;
};

}  // namespace

void checkPairs(std::span<AuditedPair> pairs, CheckContext& context, const PassControl& control) {
    const PassControl each = pairs.size() == 1 ? control : PassControl{control.stop};
    std::vector<std::optional<PairCheck>> checks(pairs.size());
    const auto unlessUnreadable = [&](std::size_t i, const auto& step) {
        try {
            if (!pairs[i].result) step();
        } catch (const Error& error) {
            passOnLackOfRoom(error);
            pairs[i].result = {.unreadable = error.what()};
        }
    };
    for (std::size_t i = 0; i < pairs.size(); ++i)
        unlessUnreadable(i, [&] { checks[i].emplace(pairs[i], pairs[i].expectation, context, each); });
    parallelFor(std::ssize(pairs), 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) unlessUnreadable(i, [&] { checks[i]->measureExpected(); });
    });
    for (std::size_t i = 0; i < pairs.size(); ++i)
        unlessUnreadable(i, [&] { pairs[i].result = std::move(*checks[i]).conclude(); });
}

}  // namespace layoutscope::auditing
