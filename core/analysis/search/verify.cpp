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
/// A whole computation in a narrow float leaves up to so many of its last places, and may drift by as much.
constexpr double kMostComputedPlaces = 16;

Tolerance toleranceUnder(const SearchInput& input, const Transform& transform) {
    const ExplainOptions& options = input.options;
    return toleranceFor(input.reference, input.otherUnder(transform.reading()),
                        {.relative = options.relative,
                         .absolute = options.absolute,
                         .rescale = transform.rescale,
                         .changed = input.changes != nullptr});
}

/// The dtype whose rounding causes a candidate's noise; empty if there is none.
std::optional<DType> roundedTo(const Candidate& candidate, const Fit& fit, const SearchInput& input) {
    if (candidate.noisy == 0) return std::nullopt;
    if (!fit.noisy && candidate.rescale == Rescale{} && !candidate.changes &&
        (candidate.tolerance.kind == Tolerance::Kind::Exact || !isFloat(candidate.dtype)))
        return candidate.dtype;
    const std::optional<DType> coarser = coarserFloatOf(input.reference, input.otherUnder(candidate.reading()));
    const double places = coarser && bitsOf(*coarser) == 16 ? kMostComputedPlaces : 2;
    return coarser && fit.error <= places * Spacing(*coarser).relative ? coarser : std::nullopt;
}

/// Whether its rescale is so slight that a computation in the narrower float that the values went through explains it.
bool onlyDrifts(const Proposal& proposal, const SearchInput& input) {
    const ValueModel& model = proposal.fit.model;
    if (!proposal.fit.noisy || model.rescale == Rescale{}) return false;
    const std::optional<DType> coarser = coarserFloatOf(input.reference, input.otherUnder(proposal.reading));
    const double drift = std::abs(model.rescale.scale - 1) + std::abs(model.rescale.bias) / model.noise.spread;
    return coarser && bitsOf(*coarser) == 16 &&
           drift <= std::min(kMostComputedPlaces * Spacing(*coarser).relative, 4 * proposal.fit.error);
}

/// Whether they crowd into at most a quarter of the indices of some axis.
bool areClustered(const Locations& locations) {
    return std::ranges::any_of(locations.indices, [&](const SpillVector<bool>& indices) {
        const std::int64_t hit = std::ranges::count(indices, true);
        return 4 * hit <= std::ssize(indices) && 4 * hit <= locations.count;
    });
}

}  // namespace

Fault faultOf(const Change& change) {
    constexpr std::array<Fault, std::variant_size_v<Change>> kFaults{
        Fault::AxisScale, Fault::Function,  Fault::Function, Fault::Sign,   Fault::Precision,
        Fault::Function,  Fault::MovedRuns, Fault::Stride,   Fault::Resize, Fault::Colour};
    return kFaults[change.index()];
}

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
                        measure(input.original, transform, input.other, tolerance, {.blank = blank}, control)};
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
    if (onlyDrifts(proposal, input)) {
        SearchInput unscaled = input;
        unscaled.options.admitsRescale = false;
        const std::optional<Proposal> plainer = tryProposal(unscaled, proposal.layout, proposal.reading, 0);
        if (plainer && plainer->fit.complete) return verify(unscaled, *plainer, control);
    }
    Candidate candidate = measureCandidate(
        input, {proposal.layout, dtype, bigEndian, byteOffset, fit.model.rescale, input.changes}, &fit, control);
    const bool unconvincing = !proposal.convincing && candidate.relativeError() > kMostUnconvincingError;
    if (candidate.matched < kLeastMatched || (unconvincing && !candidate.isComplete())) return std::nullopt;

    // The upper halves of float32 are in order too, with the lower ones as dirt between them.
    const auto isEven = [](std::int64_t slot) { return slot % 2 == 0; };
    if (bitsOf(dtype) == 16 && byteOffset % 4 == 2 && candidate.dirtyPadding > 0 &&
        std::ranges::all_of(proposal.slots, isEven))
        return std::nullopt;

    const bool few = static_cast<double>(candidate.noisy) <= kMostLocalShare * static_cast<double>(candidate.elements);
    // Beside many more wrong values, a few small errors are the same fault's.
    const bool outnumbered = static_cast<double>(candidate.noisy) <=
                             kMostLocalShare * static_cast<double>(candidate.mismatched - candidate.missing);
    const bool mayBeOwnFault = candidate.isComplete() || outnumbered;
    // A missing value that should have been near zero looks like a small error.
    const bool mayBeMissing =
        static_cast<double>(candidate.noisy) <= kMostLocalShare * static_cast<double>(candidate.missing);
    if (candidate.noisy > 0 && few && (mayBeOwnFault || mayBeMissing) && candidate.overflowed == 0) {
        Candidate strict = measureCandidate(input, candidate, nullptr, {control.stop});
        if (mayBeOwnFault ? areClustered(strict.mismatches) : strict.missing == candidate.missing + candidate.noisy)
            candidate = std::move(strict);
    }
    // A wrong value may be blank by chance.
    if (2 * candidate.missing < candidate.mismatched && candidate.spareBytes >= 0) candidate.missing = 0;
    candidate.through = roundedTo(candidate, fit, input);
    // A change is worked out in float32, whose last place says nothing of the other's rounding.
    const bool cut = fit.model.truncates && (!input.changes || bitsOf(dtype) <= 16);
    const bool isRounding =
        candidate.through && (candidate.through == dtype || fit.error <= 2 * Spacing(*candidate.through).relative);
    const bool noisy = candidate.noisy > 0 && !isRounding && (!cut || fit.noisy);
    for (const Change& change : input.changes ? *input.changes : Changes{}) candidate.faults.push_back(faultOf(change));
    const std::pair<Fault, bool> checks[] = {
        {Fault::WrongDType, input.contradictsLabel(dtype)},
        {Fault::Sign, input.labelled && differOnlyInSign(input.bytes.dtype, dtype)},
        {Fault::ByteOrder, bigEndian},
        {Fault::Header, byteOffset != 0},
        {Fault::Scale, candidate.rescale != Rescale{}},
        {Fault::Precision, candidate.through && (!cut || candidate.through != dtype)},
        {Fault::Rounding, cut},
        {Fault::Noise, noisy},
        {Fault::Overflow, candidate.overflowed > 0},
        {Fault::DirtyPadding, candidate.dirtyPadding > 0},
        {Fault::MissingValues, candidate.missing > 0},
    };
    for (const auto& [fault, found] : checks) {
        if (found && !candidate.has(fault)) candidate.faults.push_back(fault);
    }
    return candidate;
}

}  // namespace layoutscope::search
