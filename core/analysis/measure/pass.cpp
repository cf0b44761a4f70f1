#include "core/analysis/measure/pass.h"

#include <utility>

#include "core/analysis/measure/carried_errors.h"
#include "core/analysis/measure/integer_runs.h"
#include "core/analysis/measure/pieces.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/sound_steps.h"
#include "core/analysis/measure/tally.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/values/in_place.h"

namespace layoutscope {
namespace {

/// A suspect with more bits than its reference cannot widen its tolerance by more than so many of the reference's
/// steps.
constexpr float kWidestFinerSteps = 1;

constexpr double kExactInDouble = 0x1p52;
/// The length of a whole tensor of such values stays below that.
constexpr double kLikelyExact = 0x1p36;
constexpr std::int64_t kSampledIntegers = 64;

/// Just below an error, even in single precision.
double justBelow(double error) {
    constexpr double kShare = 1 - 1e-6;
    return error > 0 ? std::min(error, double{std::numeric_limits<float>::max()}) * kShare : error;
}

template <typename T>
class Pass {
public:
    explicit Pass(const PassInput& input) : m_input(input) {
        m_total.figures.mismatches.shape = m_reference.shape();
        if (m_slices != nullptr) *m_slices = SliceErrors(m_reference.shape());
        if (m_input.options.worstCount == 0) m_total.leastListed = m_total.leastListedMismatch = HUGE_VAL;
    }

    Measurement run(const PassControl& control) && {
        if (m_quantised == &m_other) m_soundSteps.emplace(m_reference, m_other, m_tolerance, control.stop);
        const Pieces pieces(m_reference, m_other, m_soundSteps ? m_soundSteps->rowElems() : 1);
        const std::optional<Values>& present = m_input.other.present;
        const Sources sources{pieces.ordered(m_reference), pieces.ordered(m_other),
                              present ? std::optional(pieces.ordered(*present)) : std::nullopt};
        const auto examine = [&](std::int64_t piece) -> std::function<void()> {
            return [this, tally = tallyOf(sources, pieces.at(piece))] { merge(tally); };
        };
        reducePieces(pieces.count(), examine, control);
        m_reference.storage().checkIntact();
        m_other.storage().checkIntact();
        return finish();
    }

private:
    /// In the order of the pieces.
    struct Sources {
        Values reference;
        Values other;
        std::optional<Values> present;
    };

    struct Chunk {
        /// The reference, rescaled, and the other: by slot, for the line that is being looked at.
        const T* xs = nullptr;
        const T* ys = nullptr;
        std::vector<T> readXs;  ///< Unused for values that are looked at in place.
        std::vector<T> readYs;
        std::vector<std::uint64_t> integerXs;  ///< Room for integers of any width.
        std::vector<std::uint64_t> integerYs;
        std::vector<float> steps;
        std::vector<float> finerSteps;  ///< Of the other side, if both are quantised.
        double stepSquares = 0;         ///< Of both sides, in that case.
        std::vector<float> present;
        mutable std::int64_t summedRow = -1;  ///< Where the row starts that `rowSums` are of.
        mutable RunSums rowSums;
    };

    void turnTo(const Pieces::Line& line, Chunk& chunk) const {
        chunk.xs = m_xsInPlace != nullptr ? m_xsInPlace + (line.position - line.offset) : chunk.readXs.data();
        chunk.ys = m_ysInPlace != nullptr ? m_ysInPlace + (line.position - line.offset) : chunk.readYs.data();
    }

    void read(const Sources& sources, const Pieces::Piece& piece, Chunk& chunk) const {
        const SlotRange range = piece.slots;
        chunk.summedRow = -1;
        for (std::vector<T>* values : {&chunk.readXs, &chunk.readYs})
            values->resize(std::max(std::ssize(*values), range.size()));
        if (m_quantised != nullptr) chunk.steps.resize(range.size());
        if (m_quantised == nullptr) chunk.steps.assign(kRunElems, 0);
        chunk.finerSteps.resize(m_finer != nullptr ? range.size() : 0);
        const auto stepsOf = [&](const Values& side) {
            return &side == m_quantised ? chunk.steps.data() : &side == m_finer ? chunk.finerSteps.data() : nullptr;
        };
        if (m_xsInPlace == nullptr) sources.reference.read(range, chunk.readXs.data(), stepsOf(m_reference));
        if (m_ysInPlace == nullptr) sources.other.read(range, chunk.readYs.data(), stepsOf(m_other));
        chunk.present.resize(sources.present ? range.size() : 0);
        if (sources.present) sources.present->read(range, chunk.present.data());
        for (std::int64_t i = m_input.rescale == Rescale{} ? range.size() : 0; i < range.size(); ++i)
            chunk.readXs[i] = static_cast<T>(chunk.readXs[i] * m_input.rescale.scale + m_input.rescale.bias);
        turnTo(piece.lines[0], chunk);
        if (m_soundSteps) m_soundSteps->narrow(range, chunk.xs, chunk.ys, chunk.steps.data());
        if (m_quantised == &m_reference && m_finer == nullptr) {
            for (float& step : chunk.steps) step += static_cast<float>(m_scheme.leastStep);
        }
        if (m_finer != nullptr) addFinerSteps(chunk);
    }

    /// Two quantisations of one original differ by the errors of both. Their bounds add up, and so do their squares.
    void addFinerSteps(Chunk& chunk) const {
        const auto weight = static_cast<float>(m_finer->scheme()->usualSteps / m_scheme.usualSteps);
        chunk.stepSquares =
            addSteps(chunk.steps, chunk.finerSteps.data(), weight, m_finer == &m_other ? kWidestFinerSteps : HUGE_VALF);
    }

    /// Runs on all cores, while the total stands still.
    [[nodiscard]] Tally tallyOf(const Sources& sources, const Pieces::Piece& piece) const {
        const Measurement& seen = m_total.figures;
        Tally tally{
            {.maxAbsError = seen.maxAbsError, .maxRelError = seen.maxRelError, .maxUlpError = seen.maxUlpError}};
        if (piece.slots.size() == 0) return tally;
        // Among equal errors the first are listed, in whatever order the pieces come.
        const bool winsTies = !m_total.worst.empty() && piece.lines[0].position < m_total.worst.back().position;
        tally.leastListed = winsTies ? justBelow(m_total.leastListed) : m_total.leastListed;
        tally.leastListedMismatch = winsTies ? justBelow(m_total.leastListedMismatch) : m_total.leastListedMismatch;
        if (m_slices != nullptr) tally.slices = SliceErrors(m_reference.shape());
        // Kept between pieces. It is taken for the while, since a thread that waits may start on another piece.
        thread_local Chunk spare;
        Chunk chunk = std::move(spare);
        if (m_sameIntegerType) {
            visitIntegerType(m_other.dtype(),
                             [&](auto zero) { addIntegers<decltype(zero)>(sources, piece, chunk, tally); });
        } else {
            addValues(sources, piece, chunk, tally);
        }
        spare = std::move(chunk);
        return tally;
    }

    void addValues(const Sources& sources, const Pieces::Piece& piece, Chunk& chunk, Tally& tally) const {
        read(sources, piece, chunk);
        for (const Pieces::Line& line : piece.lines) {
            const auto [offset, position, count] = line;
            turnTo(line, chunk);
            if (m_slices != nullptr)
                tally.slices.add(position, count, &chunk.xs[offset], &chunk.ys[offset], m_input.rescale.bias);
            for (std::int64_t done = 0; done < count; done += kRunElems)
                addRun(chunk, {offset + done, offset + std::min(done + kRunElems, count)}, position + done, tally);
        }
        if (m_finer != nullptr) tally.sums.step = chunk.stepSquares;
    }

    /// Only the runs that differ are widened to T.
    template <typename Integer>
    void addIntegers(const Sources& sources, const Pieces::Piece& piece, Chunk& chunk, Tally& tally) const {
        const Integer* xs = integersAt<Integer>(sources.reference, piece.slots, chunk.integerXs);
        const Integer* ys = integersAt<Integer>(sources.other, piece.slots, chunk.integerYs);
        // Long doubles have no vectors, so few are made at a time.
        constexpr std::int64_t kWidened = std::is_same_v<T, long double> ? kEqualStep : kRunElems;
        std::array<T, kWidened> wideXs;
        std::array<T, kWidened> wideYs;
        chunk.xs = wideXs.data();
        chunk.ys = wideYs.data();
        chunk.steps.assign(kRunElems, 0);
        chunk.present.clear();
        for (const auto [offset, position, count] : piece.lines) {
            for (std::int64_t done = 0, length = 0; done < count; done += length) {
                const std::int64_t at = offset + done;
                length = equalLength(xs + at, ys + at, std::min(kRunElems, count - done));
                if (length >= kWidened || length == count - done) {
                    const double squares = squaresOf(xs + at, length);
                    tally.sums.add(Sums<double>{squares, squares, 0, 0, squares, length});
                    continue;
                }
                length = std::min(kWidened, count - done);
                widenIntegers(xs + at, length, wideXs.data());
                widenIntegers(ys + at, length, wideYs.data());
                addRun(chunk, {0, length}, position + done, tally);
            }
        }
    }

    void addRun(const Chunk& chunk, SlotRange slots, std::int64_t position, Tally& tally) const {
        const Run<T> run{.xs = &chunk.xs[slots.begin],
                         .ys = &chunk.ys[slots.begin],
                         .steps = &chunk.steps[m_quantised != nullptr ? slots.begin : 0],
                         .present = chunk.present.empty() ? nullptr : &chunk.present[slots.begin],
                         .count = slots.size(),
                         .position = position};
        for (const T* inPlace : {m_xsInPlace, m_ysInPlace}) {
            // The processor's own prefetching stops at the end of each page.
            for (std::int64_t i = 0; inPlace != nullptr && i < run.count; i += 64 / sizeof(T))
                __builtin_prefetch(inPlace + position + run.count + i);
        }
        if (tally.addIfUneventful(run, m_rules)) return;
        std::array<double, kRunElems> stepCounts;
        for (std::int64_t at = 0; at < run.count; at += kOutlierGroup) {
            const SlotRange group{slots.begin + at, std::min(slots.begin + at + kOutlierGroup, slots.end)};
            std::fill_n(&stepCounts[at], kOutlierGroup, stepsAllowedIn(chunk, group, run.steps + at));
        }
        tally.add(run, stepCounts.data(), m_rules);
    }

    [[nodiscard]] bool isBeyond(Wider<T> x, Wider<T> y, Wider<T> stepError) const {
        return excessOf(x, y, stepError, m_tolerance.absolute, m_tolerance.relative) > 0;
    }

    /// How many steps the errors of a group may take.
    [[nodiscard]] double stepsAllowedIn(const Chunk& chunk, SlotRange group, const float* steps) const {
        const double allowed = outlierStepsIn(chunk, group, steps);
        bool beyond = false;
        for (std::int64_t i = group.begin; m_scheme.carriesErrors && i < group.end; ++i)
            beyond = beyond || isBeyond(chunk.xs[i], chunk.ys[i], allowed * steps[i - group.begin]);
        if (!beyond) return allowed;
        const auto sumsOf = [&](std::int64_t begin, std::int64_t count) {
            return RunSums(&chunk.xs[begin], &chunk.ys[begin], &chunk.steps[begin],
                           std::min(count, std::ssize(chunk.steps) - begin));
        };
        const std::int64_t rowElems = m_soundSteps ? m_soundSteps->rowElems() : kRunElems;
        const std::int64_t row = group.begin / rowElems * rowElems;
        if (std::exchange(chunk.summedRow, row) != row) chunk.rowSums = sumsOf(row, rowElems);
        return looksCarried(sumsOf(group.begin, group.size()), chunk.rowSums) ? kMostCarriedSteps : allowed;
    }

    /// More than usual, if the outliers of the group are those that the scheme leaves.
    [[nodiscard]] double outlierStepsIn(const Chunk& chunk, SlotRange group, const float* steps) const {
        if (m_scheme.outlierSteps == 0) return m_scheme.usualSteps;
        int outliers = 0;
        for (std::int64_t i = group.begin; i < group.end; ++i) {
            if (!isBeyond(chunk.xs[i], chunk.ys[i], m_scheme.usualSteps * steps[i - group.begin])) continue;
            const T factor = m_quantised == &m_reference ? chunk.xs[i] / chunk.ys[i] : chunk.ys[i] / chunk.xs[i];
            if (m_scheme.clipsMany && isClipped(static_cast<double>(factor))) continue;
            if (!m_scheme.keepsOrder && ++outliers > kMostOutliers) return m_scheme.usualSteps;
            const std::int64_t first = i / kStepGroup * kStepGroup;
            for (std::int64_t j = first; m_scheme.keepsOrder && j < std::min(first + kStepGroup, group.end); ++j) {
                if ((chunk.xs[j] - chunk.xs[i]) * (chunk.ys[j] - chunk.ys[i]) < 0) return m_scheme.usualSteps;
            }
        }
        return m_scheme.outlierSteps;
    }

    void merge(const Tally& tally) {
        Measurement& all = m_total.figures;
        const Measurement& part = tally.figures;
        for (const auto count :
             {&Measurement::missing, &Measurement::notFinite, &Measurement::overflowed, &Measurement::noisy})
            all.*count += part.*count;
        for (const auto most : {&Measurement::maxAbsError, &Measurement::maxRelError, &Measurement::maxUlpError})
            all.*most = std::max(all.*most, part.*most);
        for (const auto side : {&Measurement::referenceSpecials, &Measurement::otherSpecials})
            all.*side = {(all.*side).nan + (part.*side).nan, (all.*side).infinite + (part.*side).infinite};
        all.mismatches.add(tally.mismatches);
        m_total.sums.add(tally.sums);
        if (m_slices != nullptr) m_slices->add(tally.slices);
        for (const RankedError& element : tally.worst) m_total.offer(element, m_input.options.worstCount);
    }

    Measurement finish() {
        Measurement all = std::move(m_total.figures);
        const Sums<long double>& sums = m_total.sums;
        const auto rms = [&](long double squares) {
            return static_cast<double>(std::sqrt(squares / std::max<std::int64_t>(sums.count, 1)) /
                                       std::abs(m_input.rescale.scale));
        };
        all.tolerance = m_tolerance;
        all.narrower = narrowerOf(m_reference.dtype(), m_other.dtype());
        all.elements = m_other.count();
        all.mismatched = all.mismatches.count;
        all.hasFigures = sums.count > 0 || all.mismatched == 0;
        all.maxAbsError /= std::abs(m_input.rescale.scale);
        all.rmse = rms(sums.error);
        all.referenceRms = rms(sums.reference);
        all.rmsStep = rms(sums.step);
        all.gain = sums.reference > 0 ? static_cast<double>(sums.product / sums.reference) : all.hasFigures ? 1 : 0;
        all.cosine =
            sums.reference == 0 || sums.other == 0
                ? (sums.reference == sums.other && all.mismatched == 0 ? 1 : 0)
                : std::clamp(static_cast<double>(sums.product / std::sqrt(sums.reference * sums.other)), -1.0, 1.0);
        for (const RankedError& element : m_total.worst)
            all.worst.emplace_back(element.difference).index = unflatten(m_reference.shape(), element.position);
        return all;
    }

    const PassInput& m_input;
    const Values& m_reference = m_input.reference;
    const Values& m_other = m_input.other.values;
    const Tolerance& m_tolerance = m_input.tolerance;
    const T* m_xsInPlace = m_input.rescale == Rescale{} ? valuesInPlace<T>(m_reference) : nullptr;
    const T* m_ysInPlace = valuesInPlace<T>(m_other);
    SliceErrors* m_slices = m_input.options.slices;
    /// Whether equal bits are equal values, and nothing but the tally wants to see them.
    bool m_sameIntegerType = m_reference.tensor() && m_other.tensor() && !isFloat(m_other.dtype()) &&
                             m_reference.dtype() == m_other.dtype() && m_input.rescale == Rescale{} &&
                             !m_input.other.present && m_slices == nullptr;
    /// The side whose steps count; usually null.
    const Values* m_quantised =
        m_tolerance.kind == Tolerance::Kind::Quantised ? quantisedSide(m_reference, m_other) : nullptr;
    /// The side whose steps are added to those; null unless both are quantised, in different schemes.
    const Values* m_finer = m_quantised == nullptr || !m_reference.scheme() || !m_other.scheme() ? nullptr
                            : m_quantised == &m_other                                            ? &m_reference
                                                                                                 : &m_other;
    Scheme m_scheme = m_quantised != nullptr ? *m_quantised->scheme() : Scheme{};
    RunRules m_rules{.tolerance = m_tolerance,
                     .spacing = Spacing(narrowerOf(m_reference.dtype(), m_other.dtype())),
                     .otherDType = m_other.dtype(),
                     .otherLowest = valueOf(lowestBits(m_other.dtype()), m_other.dtype()),
                     .usualSteps = m_scheme.usualSteps,
                     .blank = m_input.options.blank,
                     .worstCount = m_input.options.worstCount};
    std::optional<SoundSteps> m_soundSteps;
    Tally m_total;
};

}  // namespace

Measurement runPass(const PassInput& input, const PassControl& control) {
    const std::array dtypes{input.reference.dtype(), input.other.values.dtype()};
    if (std::ranges::all_of(dtypes, fitsFloat32)) return Pass<float>(input).run(control);
    const bool wideIntegers =
        std::ranges::any_of(dtypes, [](DType dtype) { return !isFloat(dtype) && bitsOf(dtype) == 64; });
    if (!wideIntegers) return Pass<double>(input).run(control);
    // Most 64-bit integers are small, and doubles are many times as quick. The figures show if they were exact.
    if (std::ranges::all_of(drawPositions(input.reference.count(), kSampledIntegers), [&](std::int64_t position) {
            return std::abs(input.reference.at(position)) < kLikelyExact;
        })) {
        Measurement quick = Pass<double>(input).run(control);
        const double largest = quick.referenceRms * std::sqrt(static_cast<double>(quick.elements)) + quick.maxAbsError;
        if (largest * std::max(std::abs(input.rescale.scale), 1.0) < kExactInDouble && quick.hasFigures &&
            quick.referenceSpecials.nan + quick.referenceSpecials.infinite + quick.notFinite == 0)
            return quick;
    }
    return Pass<long double>(input).run(control);
}

}  // namespace layoutscope
