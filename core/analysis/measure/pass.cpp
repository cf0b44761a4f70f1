// Runs of values go through a loop that the compiler vectorises. Only a run with something to note is gone through
// again, one element at a time: a mismatch, a value that is not finite, or an error that is larger than any so far.
// Data that mostly mismatches is therefore the slow case.

#include "core/analysis/measure/pass.h"

#include <utility>

#include "core/analysis/measure/carried_errors.h"
#include "core/analysis/measure/slice_errors.h"
#include "core/analysis/measure/sound_steps.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/wide_vectors.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kRunElems = 1024;
/// The squares of smaller values, and of their errors, may underflow a float.
constexpr double kLeastQuickSum = 1e-8;
/// An error that only ties the largest so far must not pass it by rounding, or its run would be slow.
constexpr double kTieMargin = 1 + 1e-6;
/// A suspect with more bits than its reference cannot widen its tolerance by more than so many of the reference's
/// steps.
constexpr float kWidestFinerSteps = 1;

template <typename T>
struct Sums {
    T reference = 0;  ///< These four are of squares.
    T other = 0;
    T error = 0;
    T step = 0;
    T product = 0;
    std::int64_t count = 0;

    template <typename U>
    void add(const Sums<U>& more) {
        *this = {reference + more.reference, other + more.other,     error + more.error,
                 step + more.step,           product + more.product, count + more.count};
    }
};

struct RankedError {
    bool mismatched = false;
    double error = 0;
    std::int64_t position = 0;
    Difference difference;

    [[nodiscard]] bool isWorseThan(const RankedError& b) const {
        return std::tuple(mismatched, error, -position) > std::tuple(b.mismatched, b.error, -b.position);
    }
};

/// What a chunk adds to the whole.
struct Tally {
    Measurement figures;
    Sums<long double> sums;  ///< Where the square of any finite float64 fits.
    std::vector<RankedError> worst;
    std::vector<std::int64_t> mismatches;
    SliceErrors slices;
    double leastListed = 0;           ///< An agreeing element with a smaller error is not among the worst.
    double leastListedMismatch = -1;  ///< The same for a mismatch.

    void offer(const RankedError& element, std::size_t capacity) {
        if (worst.size() == capacity && !element.isWorseThan(worst.back())) return;
        if (worst.size() == capacity) worst.pop_back();
        worst.insert(std::ranges::upper_bound(worst, element, &RankedError::isWorseThan), element);
        if (worst.size() < capacity) return;
        leastListed = std::max(leastListed, worst.back().mismatched ? HUGE_VAL : worst.back().error);
        if (worst.back().mismatched) leastListedMismatch = std::max(leastListedMismatch, worst.back().error);
    }
};

/// False, with nothing added, if the run has something to note.
template <typename T>
LAYOUTSCOPE_WIDE_VECTORS bool addQuickly(const T* xs, const T* ys, const float* steps, std::int64_t count,
                                         const Tolerance& tolerance, double usualSteps, Spacing spacing, Tally& tally) {
    const Noise noise = tolerance.noise.value_or(Noise{});
    const Measurement& seen = tally.figures;
    const auto relative = static_cast<T>(tolerance.relative);
    const auto absolute = static_cast<T>(tolerance.absolute);
    const auto stepCount = static_cast<T>(usualSteps);
    const auto level = static_cast<T>(noise.level);
    const auto centre = static_cast<T>(noise.centre);
    const auto rounding = static_cast<T>(noise.rounding);
    const auto leastNoise = static_cast<T>(noise.level * noise.spread + noise.leastRounding);
    const auto mostError = static_cast<T>(std::min(seen.maxAbsError, tally.leastListed));
    const auto mostRelative = static_cast<T>(seen.maxRelError * kTieMargin);
    const auto mostPlaces = static_cast<T>(seen.maxUlpError * spacing.relative);
    const auto mostAtZero = static_cast<T>(seen.maxUlpError * spacing.least);
    T xx = 0, yy = 0, ee = 0, ss = 0, sizes = 0;
    int notable = 0, noisy = 0;
#pragma omp simd reduction(+ : xx, yy, ee, ss, sizes, noisy) reduction(| : notable)
    for (std::int64_t i = 0; i < count; ++i) {
        const T size = std::abs(xs[i]);
        const T error = std::abs(ys[i] - xs[i]);
        const T beyond = error - (absolute + relative * size + stepCount * steps[i]);
        noisy += beyond > 0;
        notable |=
            int{beyond > level * std::abs(xs[i] - centre) + rounding * size + leastNoise} | int{error > mostError};
        notable |= int{error > mostRelative * size} & int{size > 0};
        notable |= int{error > mostPlaces * binadeOf(xs[i])} & int{error > mostAtZero};
        xx += xs[i] * xs[i];
        yy += ys[i] * ys[i];
        ee += error * error;
        ss += steps[i] * steps[i];
        sizes += size + error;
    }
    if (notable != 0 || !std::isfinite(xx + yy + ee + ss) || (sizes > 0 && sizes < kLeastQuickSum)) return false;
    tally.sums.add(Sums<double>{xx, yy, ee, ss, (double{xx} + yy - ee) / 2, count});
    tally.figures.noisy += noisy;
    return true;
}

void countSpecial(double value, SpecialCounts& counts) {
    counts.nan += std::isnan(value) ? 1 : 0;
    counts.infinite += std::isinf(value) ? 1 : 0;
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
        const std::int64_t count = m_other.count();
        const std::int64_t unit = m_soundSteps ? m_soundSteps->rowElems() : 1;
        const auto examine = [&](SlotRange chunk) -> std::function<void()> {
            const SlotRange rows{std::min(roundUp(chunk.begin, unit), count),
                                 std::min(roundUp(chunk.end, unit), count)};
            return [this, tally = tallyOf(rows)] { merge(tally); };
        };
        reduceChunks(count, examine, control);
        return finish();
    }

private:
    using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

    struct Chunk {
        std::int64_t first = 0;
        std::vector<T> xs;  ///< The reference, rescaled.
        std::vector<T> ys;
        std::vector<float> steps;
        std::vector<float> finerSteps;  ///< Of the other side, if both are quantised.
        double stepSquares = 0;         ///< Of both sides, in that case.
        std::vector<float> present;
        mutable std::int64_t summedRow = -1;  ///< Where the row starts that `rowSums` are of.
        mutable RunSums rowSums;
    };

    void read(SlotRange range, Chunk& chunk) const {
        chunk.first = range.begin;
        chunk.summedRow = -1;
        for (std::vector<T>* values : {&chunk.xs, &chunk.ys})
            values->resize(std::max(std::ssize(*values), range.size()));
        if (m_quantised != nullptr) chunk.steps.resize(range.size());
        if (m_quantised == nullptr) chunk.steps.assign(kRunElems, 0);
        chunk.finerSteps.resize(m_finer != nullptr ? range.size() : 0);
        const auto stepsOf = [&](const Values& side) {
            return &side == m_quantised ? chunk.steps.data() : &side == m_finer ? chunk.finerSteps.data() : nullptr;
        };
        m_reference.read(range, chunk.xs.data(), stepsOf(m_reference));
        m_other.read(range, chunk.ys.data(), stepsOf(m_other));
        chunk.present.resize(m_input.other.present ? range.size() : 0);
        if (m_input.other.present) m_input.other.present->read(range, chunk.present.data());
        for (std::int64_t i = m_input.rescale == Rescale{} ? range.size() : 0; i < range.size(); ++i)
            chunk.xs[i] = static_cast<T>(chunk.xs[i] * m_input.rescale.scale + m_input.rescale.bias);
        if (m_soundSteps) m_soundSteps->narrow(range, chunk.xs.data(), chunk.ys.data(), chunk.steps.data());
        if (m_soundSteps && m_scheme.carriesErrors) {
            const std::int64_t rowElems = m_soundSteps->rowElems();
            for (std::int64_t row = 0; row + rowElems <= range.size(); row += rowElems)
                admitFloodedRow(&chunk.xs[row], &chunk.ys[row], &chunk.steps[row], rowElems, m_tolerance.spread);
        }
        if (m_finer != nullptr) addFinerSteps(chunk);
    }

    /// Two quantisations of one original differ by the errors of both. Their bounds add up, and so do their squares.
    void addFinerSteps(Chunk& chunk) const {
        const auto weight = static_cast<float>(m_finer->scheme()->usualSteps / m_scheme.usualSteps);
        chunk.stepSquares = 0;
        for (std::size_t i = 0; i < chunk.steps.size(); ++i) {
            const float coarse = chunk.steps[i];
            const float recorded = chunk.finerSteps[i];
            const float fine = m_finer == &m_other ? std::min(recorded, kWidestFinerSteps * coarse) : recorded;
            chunk.stepSquares += double{coarse} * coarse + double{fine} * fine;
            chunk.steps[i] = coarse + weight * fine;
        }
    }

    /// Runs on all cores, while the total stands still.
    [[nodiscard]] Tally tallyOf(SlotRange range) const {
        const Measurement& seen = m_total.figures;
        Tally tally{
            {.maxAbsError = seen.maxAbsError, .maxRelError = seen.maxRelError, .maxUlpError = seen.maxUlpError}};
        tally.leastListed = m_total.leastListed;
        tally.leastListedMismatch = m_total.leastListedMismatch;
        if (range.size() == 0) return tally;
        // Kept between chunks. It is taken for the while, since a thread that waits may start on another chunk.
        thread_local Chunk spare;
        Chunk chunk = std::move(spare);
        read(range, chunk);
        if (m_slices != nullptr) {
            tally.slices = SliceErrors(m_reference.shape());
            tally.slices.add(range.begin, range.size(), chunk.xs.data(), chunk.ys.data(), m_input.rescale.bias);
        }
        for (std::int64_t begin = 0; begin < range.size(); begin += kRunElems) {
            const std::int64_t end = std::min(begin + kRunElems, range.size());
            const float* steps = chunk.steps.data() + (m_quantised != nullptr ? begin : 0);
            if constexpr (!std::is_same_v<T, long double>) {
                if (!m_input.other.present && addQuickly(&chunk.xs[begin], &chunk.ys[begin], steps, end - begin,
                                                         m_tolerance, m_scheme.usualSteps, m_spacing, tally))
                    continue;
            }
            for (std::int64_t group = begin; group < end; group += kOutlierGroup)
                addSlowly(chunk, {group, std::min(group + kOutlierGroup, end)}, steps + (group - begin), tally);
        }
        if (m_finer != nullptr) tally.sums.step = chunk.stepSquares;
        spare = std::move(chunk);
        return tally;
    }

    /// By how much an element's error passes the tolerance and so many of its steps.
    [[nodiscard]] Wide excessOf(Wide x, Wide y, Wide stepError) const {
        return std::abs(y - x) - (m_tolerance.absolute + m_tolerance.relative * std::abs(x) + stepError);
    }

    /// How many steps the errors of a group may take.
    [[nodiscard]] double stepsAllowedIn(const Chunk& chunk, SlotRange group, const float* steps) const {
        const double allowed = outlierStepsIn(chunk, group, steps);
        bool beyond = false;
        for (std::int64_t i = group.begin; m_scheme.carriesErrors && i < group.end; ++i)
            beyond = beyond || excessOf(chunk.xs[i], chunk.ys[i], allowed * steps[i - group.begin]) > 0;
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
            if (!(excessOf(chunk.xs[i], chunk.ys[i], m_scheme.usualSteps * steps[i - group.begin]) > 0)) continue;
            if (m_scheme.clipsMany && isClipped(static_cast<double>(chunk.ys[i] / chunk.xs[i]))) continue;
            if (!m_scheme.keepsOrder && ++outliers > kMostOutliers) return m_scheme.usualSteps;
            const std::int64_t first = i / kStepGroup * kStepGroup;
            for (std::int64_t j = first; m_scheme.keepsOrder && j < std::min(first + kStepGroup, group.end); ++j) {
                if ((chunk.xs[j] - chunk.xs[i]) * (chunk.ys[j] - chunk.ys[i]) < 0) return m_scheme.usualSteps;
            }
        }
        return m_scheme.outlierSteps;
    }

    void addSlowly(const Chunk& chunk, SlotRange group, const float* steps, Tally& tally) const {
        const double stepCount = stepsAllowedIn(chunk, group, steps);
        Measurement& figures = tally.figures;
        Sums<Wide> sums;
        for (std::int64_t i = group.begin; i < group.end; ++i) {
            const Wide x = chunk.xs[i];
            const Wide y = chunk.ys[i];
            const Wide step = steps[i - group.begin];
            const bool present = chunk.present.empty() || chunk.present[i] != 0;
            const bool finite = std::isfinite(x) && std::isfinite(y);
            const auto error = finite ? static_cast<double>(std::abs(y - x)) : HUGE_VAL;
            const auto wanted = static_cast<double>(x);
            const auto found = static_cast<double>(y);
            if (finite) {
                sums.add(Sums<Wide>{x * x, y * y, (y - x) * (y - x), step * step, x * y, 1});
                figures.maxAbsError = std::max(figures.maxAbsError, error);
                if (x != 0) figures.maxRelError = std::max(figures.maxRelError, error / std::abs(wanted));
                figures.maxUlpError = std::max(figures.maxUlpError, error / m_spacing.at(wanted));
            } else {
                countSpecial(wanted, figures.referenceSpecials);
                countSpecial(found, figures.otherSpecials);
            }
            if (present && (finite ? x == y : m_tolerance.admits(wanted, found))) continue;
            const Wide excess = finite && present ? excessOf(x, y, stepCount * step) : HUGE_VAL;
            const bool wrong = excess > 0 && isMismatch(wanted, found, static_cast<double>(excess), present, figures);
            if (wrong) tally.mismatches.push_back(chunk.first + i);
            if (error > (wrong ? tally.leastListedMismatch : tally.leastListed)) {
                tally.offer({wrong, error, chunk.first + i, {{}, wanted, found, static_cast<double>(y - x)}},
                            m_input.options.worstCount);
            }
        }
        tally.sums.add(sums);
    }

    /// Counts an element that is beyond the tolerance under its kind.
    bool isMismatch(double wanted, double found, double excess, bool present, Measurement& figures) const {
        if (m_tolerance.noise && std::isfinite(excess) && excess <= m_tolerance.noise->at(wanted)) {
            ++figures.noisy;
            return false;
        }
        if (present && overflowed(wanted, found, m_other.dtype())) {
            ++figures.overflowed;
            if (m_tolerance.noise) return false;
        }
        figures.missing += !present || Tolerance{}.admits(m_input.options.blank, found) ? 1 : 0;
        figures.notFinite += std::isfinite(found) ? 0 : 1;
        return true;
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
        all.maxAbsError /= std::abs(m_input.rescale.scale);
        all.rmse = rms(sums.error);
        all.referenceRms = rms(sums.reference);
        all.rmsStep = rms(sums.step);
        all.gain = sums.reference > 0 ? static_cast<double>(sums.product / sums.reference) : 1;
        all.cosine =
            sums.reference == 0 || sums.other == 0
                ? (sums.reference == sums.other ? 1 : 0)
                : std::clamp(static_cast<double>(sums.product / std::sqrt(sums.reference * sums.other)), -1.0, 1.0);
        for (const RankedError& element : m_total.worst)
            all.worst.emplace_back(element.difference).index = unflatten(m_reference.shape(), element.position);
        return all;
    }

    const PassInput& m_input;
    const Values& m_reference = m_input.reference;
    const Values& m_other = m_input.other.values;
    const Tolerance& m_tolerance = m_input.tolerance;
    SliceErrors* m_slices = m_input.options.slices;
    /// The side whose steps count; usually null.
    const Values* m_quantised =
        m_tolerance.kind == Tolerance::Kind::Quantised ? quantisedSide(m_reference, m_other) : nullptr;
    /// The side whose steps are added to those; null unless both are quantised, in different schemes.
    const Values* m_finer = m_quantised == nullptr || !m_reference.scheme() || !m_other.scheme() ? nullptr
                            : m_quantised == &m_other                                            ? &m_reference
                                                                                                 : &m_other;
    Scheme m_scheme = m_quantised != nullptr ? *m_quantised->scheme() : Scheme{};
    Spacing m_spacing{narrowerOf(m_reference.dtype(), m_other.dtype())};
    std::optional<SoundSteps> m_soundSteps;
    Tally m_total;
};

}  // namespace

Measurement runPass(const PassInput& input, const PassControl& control) {
    const std::array dtypes{input.reference.dtype(), input.other.values.dtype()};
    if (std::ranges::all_of(dtypes, fitsFloat32)) return Pass<float>(input).run(control);
    const bool wideIntegers =
        std::ranges::any_of(dtypes, [](DType dtype) { return !isFloat(dtype) && bitsOf(dtype) == 64; });
    return wideIntegers ? Pass<long double>(input).run(control) : Pass<double>(input).run(control);
}

}  // namespace layoutscope
