#include "core/analysis/search/verify.h"

#include "core/analysis/measure/tolerance_rules.h"

namespace layoutscope::search {
namespace {

constexpr double kLeastMatched = 0.2;
/// A 16-bit float's tolerance admits a small scale. Below this one, arithmetic alone might have caused it.
constexpr double kLeastScaleError = 1e-4;
/// Small errors in at most this share of the elements may be a fault in one place, and not noise.
constexpr double kMostLocalShare = 0.25;
/// Unrelated data is off by 1.4 times the reference, and zeros by 1.
constexpr double kMostUnconvincingError = 0.9;
/// With so many sampled values for each index, lines fitted to pure noise remove far less than this share of it.
constexpr std::int64_t kFewestPerIndex = 6;
constexpr double kLeastRemovedError = 0.85;

Tolerance toleranceUnder(const SearchInput& input, const Transform& transform) {
    const ExplainOptions& options = input.options;
    return toleranceFor(input.reference, input.otherUnder(transform.reading()),
                        {.relative = options.relative, .absolute = options.absolute, .rescale = transform.rescale});
}

/// The dtype whose rounding is all that there is to a candidate's noise; empty if there is more to it.
std::optional<DType> roundedTo(const Candidate& candidate, const Fit& fit, const SearchInput& input) {
    if (candidate.noisy == 0) return std::nullopt;
    if (!fit.noisy && candidate.rescale == Rescale{} &&
        (candidate.tolerance.kind == Tolerance::Kind::Exact || !isFloat(candidate.dtype)))
        return candidate.dtype;
    const std::optional<DType> coarser = coarserFloatOf(input.reference, input.otherUnder(candidate.reading()));
    return coarser && fit.error <= 2 * Spacing(*coarser).relative ? coarser : std::nullopt;
}

/// Whether they crowd into at most a quarter of the indices of some axis.
bool areClustered(const Locations& locations) {
    return std::ranges::any_of(locations.indices, [&](const std::vector<bool>& indices) {
        const std::int64_t hit = std::ranges::count(indices, true);
        return 4 * hit <= std::ssize(indices) && 4 * hit <= locations.count;
    });
}

/// The axis along which a scale and a bias for each index would remove most of the error, so that it is no noise.
std::optional<std::size_t> scaledAxisOf(const Proposal& proposal, const SearchInput& input) {
    const SlotValues found = input.slots(proposal.reading);
    const Sample& sample = input.sample;
    for (std::size_t axis = 0; axis < input.shape().size(); ++axis) {
        const std::int64_t extent = input.shape()[axis];
        if (extent == 1 || kFewestPerIndex * extent > std::ssize(sample.values)) continue;
        struct Sums {
            double count = 0, x = 0, e = 0, xx = 0, xe = 0, ee = 0;
        };
        std::vector<Sums> sums(extent);
        for (std::size_t i = 0; i < sample.values.size(); ++i) {
            const double x = proposal.fit.model.expected(sample.values[i]);
            const double e = proposal.slots[i] < found.count() ? found[proposal.slots[i]] - x : NAN;
            Sums& s = sums[sample.indices[i][axis]];
            if (std::isfinite(e)) s = {s.count + 1, s.x + x, s.e + e, s.xx + x * x, s.xe + x * e, s.ee + e * e};
        }
        double total = 0;
        double removed = 0;
        for (const Sums& s : sums) {
            const double spread = s.count * s.xx - s.x * s.x;
            total += s.ee;
            removed += spread > 0 ? (s.e * s.e + std::pow(s.count * s.xe - s.x * s.e, 2) / spread) / s.count : 0;
        }
        if (removed > kLeastRemovedError * total) return axis;
    }
    return std::nullopt;
}

}  // namespace

Candidate measureCandidate(const SearchInput& input, const Transform& transform, const Fit* fit,
                           const PassControl& control) {
    Tolerance tolerance = toleranceUnder(input, transform);
    if (fit != nullptr) {
        const Spacing spacing(transform.dtype);
        tolerance.noise = fit->model.noise;
        tolerance.noise->rounding = fit->model.roundingPlaces() * spacing.relative;
        tolerance.noise->leastRounding =
            isFloat(transform.dtype) || transform.rescale == Rescale{} || fit->model.truncates
                ? fit->model.roundingPlaces() * spacing.least
                : 0;
    }
    const double blank = fit != nullptr ? fit->blank : 0;
    Candidate candidate{transform,
                        measure(input.reference, transform, input.other, tolerance, {.blank = blank}, control)};
    const auto elements = static_cast<double>(std::max<std::int64_t>(candidate.elements, 1));
    candidate.matched = 1 - static_cast<double>(candidate.mismatched) / elements;
    candidate.dirtyPadding = candidate.padding.dirty;
    candidate.spareBytes = input.spareBytes(transform.layout, transform.reading());
    candidate.blank = blank;
    return candidate;
}

std::optional<Candidate> verifyAsClaimed(const SearchInput& input) {
    for (const ByteReading& reading : input.faultlessReadings()) {
        if (input.spareBytes(input.claimed, reading) != 0) continue;
        const Transform transform{input.claimed, reading.dtype};
        const SlotValues slots = input.slots(reading);
        const Tolerance tolerance = toleranceUnder(input, transform);
        std::vector<ValuePair> pairs(input.sample.values.size());
        for (std::size_t i = 0; i < pairs.size(); ++i)
            pairs[i] = {input.sample.values[i], slots[input.claimed.slotOf(input.sample.indices[i])]};
        // The sample spares a pass that is bound to fail. It rounds twice as far, in case the pass is more exact.
        const Tolerance loose{2 * tolerance.relative, 2 * tolerance.absolute};
        const auto agrees = [&](const ValuePair& pair) { return loose.admits(pair.reference, pair.found); };
        if (tolerance.kind != Tolerance::Kind::Quantised && !std::ranges::all_of(pairs, agrees)) continue;
        const Fit fit = fitValues(pairs, reading.dtype, input.sample, {});
        const bool scaled = !fit.noisy && std::abs(fit.model.rescale.scale - 1) > kLeastScaleError;
        if (tolerance.kind != Tolerance::Kind::Given && (fit.model.truncates || scaled)) continue;
        Candidate candidate = measureCandidate(input, transform, nullptr, {input.control.stop});
        if (candidate.equal()) return candidate;
    }
    return std::nullopt;
}

std::optional<Candidate> verify(const SearchInput& input, const Proposal& proposal, const PassControl& control) {
    const auto& [dtype, bigEndian, byteOffset] = proposal.reading;
    const Fit& fit = proposal.fit;
    Candidate candidate =
        measureCandidate(input, {proposal.layout, dtype, bigEndian, byteOffset, fit.model.rescale}, &fit, control);
    const bool unconvincing = !proposal.convincing && candidate.relativeError() > kMostUnconvincingError;
    if (candidate.matched < kLeastMatched || (unconvincing && !candidate.isComplete())) return std::nullopt;

    const bool few = static_cast<double>(candidate.noisy) <= kMostLocalShare * static_cast<double>(candidate.elements);
    // Beside many more wrong values, a few small errors are the same fault's.
    const bool outnumbered = static_cast<double>(candidate.noisy) <=
                             kMostLocalShare * static_cast<double>(candidate.mismatched - candidate.missing);
    if (candidate.noisy > 0 && few && (candidate.isComplete() || outnumbered) && candidate.overflowed == 0) {
        Candidate strict = measureCandidate(input, candidate, nullptr, {control.stop});
        if (areClustered(strict.mismatches)) candidate = std::move(strict);
    }
    // A wrong value may be blank by chance.
    if (2 * candidate.missing < candidate.mismatched && candidate.spareBytes >= 0) candidate.missing = 0;
    candidate.through = roundedTo(candidate, fit, input);
    const bool cut = fit.model.truncates;
    const bool noisy = candidate.noisy > 0 && !candidate.through && (!cut || fit.noisy);
    const std::optional<std::size_t> axis =
        noisy && candidate.isComplete() ? scaledAxisOf(proposal, input) : std::nullopt;
    candidate.scaledAxis = axis.value_or(0);
    const std::pair<Fault, bool> checks[] = {
        {Fault::WrongDType, input.contradictsLabel(dtype)},
        {Fault::ByteOrder, bigEndian},
        {Fault::Header, byteOffset != 0},
        {Fault::Scale, candidate.rescale != Rescale{}},
        {Fault::Precision, candidate.through && (!cut || candidate.through != dtype)},
        {Fault::Rounding, cut},
        {Fault::AxisScale, axis.has_value()},
        {Fault::Noise, noisy && !axis},
        {Fault::Overflow, candidate.overflowed > 0},
        {Fault::DirtyPadding, candidate.dirtyPadding > 0},
        {Fault::MissingValues, candidate.missing > 0},
    };
    for (const auto& [fault, found] : checks) {
        if (found) candidate.faults.push_back(fault);
    }
    return candidate;
}

}  // namespace layoutscope::search
