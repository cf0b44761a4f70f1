#include "core/analysis/measure/tolerance_rules.h"

#include "core/analysis/measure/masks.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/sound_figures.h"
#include "core/analysis/measure/whole_numbers.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

using Kind = Tolerance::Kind;

constexpr std::int64_t kToleranceSample = 256;
/// What arithmetic leaves, as a share of a value and of the reference's spread. Near zero, sums cancel.
constexpr double kFloat64Arithmetic = 1e-7;
constexpr double kFloat32Arithmetic = 1e-5;
/// As in torch.testing.assert_close, which people already test against.
constexpr double kFloat16Arithmetic = 1e-3;
constexpr double kBFloat16Arithmetic = 1.6e-2;
/// Several masks may have been added up, or lie on top of scores.
constexpr double kWidestMaskRange = 4;
/// Data far from zero, as time stamps are, may be off by this share of its spread, or else by so many last places.
constexpr double kMostSpreadShare = 0.01;
constexpr double kFewestComputedPlaces = 10;
/// Casts may truncate, but not to 8 bits or fewer, where a whole last place would hide real faults.
constexpr double kNarrowCastPlaces = 0.51;
/// The rounding of a rescaled value to an integer, with room for a scale that was fitted.
constexpr double kRescaledIntegerError = 0.75;
/// Underflow and printing may cost a tensor this share of its RMS.
constexpr double kMostUnderflowError = 0.1;
/// A sound quantiser may use only half its levels, as with a scale that is a power of two.
constexpr float kWidestStepFactor = 2;

/// The size of the terms that may have cancelled near zero: the spread, to which masks add nothing.
double unmaskedSpreadOf(const Sample& sample) {
    std::vector<double> sizes;
    for (const double value : sample.values) {
        if (std::isfinite(value)) sizes.push_back(std::abs(value));
    }
    std::ranges::sort(sizes);
    double spread = sample.spread;
    for (auto end = sizes.end(); end != sizes.begin();) {
        const auto masks = std::lower_bound(sizes.begin(), end, end[-1] / kWidestMaskRange);
        const double next = masks == sizes.begin() ? 0 : masks[-1];
        const bool allDiffer = end - masks > 1 && std::adjacent_find(masks, end) == end;
        if (allDiffer || *masks < std::max(kLeastMaskSize, kLeastMaskRatio * next)) break;
        spread = std::min(spread, next);
        end = masks;
    }
    return spread;
}

/// The same for a weight. Much of a trained layer may have decayed to nothing, which says nothing of the rest.
double liveSpreadOf(const Sample& sample) {
    constexpr double kLiveShare = 1e-3;
    std::vector<double> sizes;
    for (const double value : sample.values) {
        if (const double size = std::abs(value - sample.centre); size < kLeastMaskSize) sizes.push_back(size);
    }
    if (sizes.empty()) return unmaskedSpreadOf(sample);
    std::ranges::sort(sizes);
    const auto live = std::ranges::lower_bound(sizes, kLiveShare * sizes[sizes.size() * 9 / 10]);
    return std::max(unmaskedSpreadOf(sample), live[(sizes.end() - live) / 2]);
}

Tolerance castTolerance(DType from, DType to) {
    const Spacing before(from);
    const Spacing after(to);
    if (!isFloat(to)) return {};
    const double places = bitsOf(to) > 8 ? 1 : kNarrowCastPlaces;
    const double underflow = after.least > before.least ? places * after.least : 0;
    return {after.relative > before.relative ? places * after.relative : 0, underflow, Kind::Cast, underflow};
}

Tolerance computedTolerance(DType a, DType b, const Sample& sample, double scale) {
    const DType dtype = narrowerOf(a, b);
    // The rounding of so narrow a float reaches its next value, and within one dtype there was no rounding.
    if (bitsOf(dtype) <= 8) return castTolerance(dtype == a ? b : a, dtype);
    const double wide = dtype == DType::Float64 ? kFloat64Arithmetic : kFloat32Arithmetic;
    const double relative = dtype == DType::Float16    ? kFloat16Arithmetic
                            : dtype == DType::BFloat16 ? kBFloat16Arithmetic
                                                       : wide;
    const double underflow = a == DType::Float16 || b == DType::Float16 ? Spacing(DType::Float16).least : 0;
    const double widest = sample.spread * scale == 0
                              ? relative
                              : std::max(kMostSpreadShare * sample.spread / std::abs(sample.centre),
                                         kFewestComputedPlaces * Spacing(dtype).relative);
    return {std::min(relative, widest), wide * unmaskedSpreadOf(sample) * scale + underflow, Kind::Computed, underflow};
}

Tolerance defaultTolerance(const Values& reference, const Values& other, const ToleranceRequest& request) {
    const bool rescaled = request.rescale != Rescale{} || request.changed;
    const DType from = rescaled && !isFloat(reference.dtype()) ? DType::Float64 : reference.dtype();
    const DType to = request.through.value_or(other.dtype());
    if (!isFloat(from)) return {};
    if (rescaled && !isFloat(to)) return {0, kRescaledIntegerError, Kind::Cast};
    if (reference.scheme() || other.scheme()) {
        // Scales are often 16-bit floats, and the quantiser's input may have been rounded apart from this copy.
        const double rounding = Spacing(DType::Float16).relative + Spacing(narrowerOf(from, to)).relative / 2;
        const Values* side = quantisedSide(reference, other);
        if (side == nullptr) return {rounding, 0, Kind::Cast};
        const double underflow = Spacing(DType::Float16).least / 2;
        return {.relative = rounding + reference.printed().relative,
                .absolute = reference.printed().absolute + underflow,
                .kind = Kind::Quantised,
                .underflow = underflow,
                .spread = liveSpreadOf(sampleOf(reference, kToleranceSample))};
    }
    const double printedRelative = reference.printed().relative + other.printed().relative;
    const double printedAbsolute = reference.printed().absolute + other.printed().absolute;
    const bool printed = printedRelative + printedAbsolute > 0;
    if (request.usual == Kind::Cast && from == to && !printed) return {};

    const Sample sample = sampleOf(reference, kToleranceSample);
    if (!rescaled && holdsWholeNumbers(reference, sample)) return {};
    const double scale = std::abs(request.rescale.scale);
    Tolerance tolerance =
        request.usual == Kind::Cast ? castTolerance(from, to) : computedTolerance(from, to, sample, scale);
    // bfloat16 has a wider range than the float16 that may hold it in the end.
    if (to == DType::BFloat16 && other.dtype() == DType::Float16 &&
        tolerance.underflow < Spacing(DType::Float16).least) {
        tolerance.absolute += Spacing(DType::Float16).least;
        tolerance.underflow += Spacing(DType::Float16).least;
    }
    tolerance.absolute += printedAbsolute + tolerance.relative * std::abs(request.rescale.bias);
    // A change's fitted numbers are a little off, which shows near zero.
    if (request.changed) tolerance.absolute += tolerance.relative * unmaskedSpreadOf(sample) * scale;
    tolerance.underflow += printedAbsolute;
    tolerance.relative += printed ? printedRelative + Spacing(narrowerOf(from, to)).relative : 0;
    if (tolerance.relative + tolerance.absolute == 0) return {};
    if (tolerance.kind == Kind::Exact) tolerance.kind = Kind::Cast;
    return tolerance;
}

}  // namespace

Tolerance toleranceFor(const Values& reference, const Values& other, const ToleranceRequest& request) {
    if (!request.relative && !request.absolute) return defaultTolerance(reference, other, request);
    // The half that is not given is the same in every command.
    const Tolerance usual = defaultTolerance(reference, other, {.rescale = request.rescale});
    return {request.relative.value_or(usual.relative),
            request.absolute ? *request.absolute * std::abs(request.rescale.scale) : usual.absolute, Kind::Given,
            request.absolute ? 0 : usual.underflow};
}

PrintedRounding roundingOfArithmetic(DType dtype, double cancelled) {
    const double relative = std::max(Spacing(dtype).relative, kFloat32Arithmetic);
    return {.absolute = relative * cancelled, .relative = relative};
}

const Values* quantisedSide(const Values& reference, const Values& other) {
    const std::optional<Scheme>& before = reference.scheme();
    const std::optional<Scheme>& after = other.scheme();
    if (!before || !after) return after ? &other : before ? &reference : nullptr;
    if (before->name == after->name && elementCount(before->block) == elementCount(after->block)) return nullptr;
    return before->bits < after->bits ? &reference : &other;
}

float widestStepShare(const Scheme& scheme) {
    return kWidestStepFactor * 2 / static_cast<float>((1 << scheme.bits) - 1);
}

bool withdrawStorageAllowance(Tolerance& tolerance, const Measurement& measured, const Values& reference,
                              const Values& other) {
    if (measured.mismatched > 0 || tolerance.noise || measured.rmse == 0) return false;
    const bool quantised = tolerance.kind == Kind::Quantised;
    const bool sound = quantised ? isSoundlyQuantised(measured, reference, other)
                                 : tolerance.underflow == 0 ||
                                       measured.relativeError() <= std::max(kMostUnderflowError, tolerance.relative);
    if (!sound)
        tolerance = {tolerance.relative, tolerance.absolute - tolerance.underflow,
                     quantised ? Kind::Cast : tolerance.kind};
    return !sound;
}

std::optional<DType> coarserFloatOf(const Values& reference, const Values& other) {
    if (!isFloat(other.dtype()) || other.scheme()) return std::nullopt;
    const Sample before = sampleOf(reference, kToleranceSample);
    const Sample after = sampleOf(other, kToleranceSample);
    for (const DType dtype :
         {DType::Float8E5M2, DType::Float8E4M3Fn, DType::BFloat16, DType::Float16, DType::Float32}) {
        const auto fits = [spacing = Spacing(dtype)](double value) {
            return !std::isfinite(value) || std::fmod(value, spacing.at(value)) == 0;
        };
        const bool narrower = narrowerOf(dtype, other.dtype()) != other.dtype();
        // A coarser reference loses only its smallest values, which a sample may not show.
        const bool loses = narrowerOf(dtype, reference.dtype()) != dtype || !std::ranges::all_of(before.values, fits);
        if (narrower && loses && isFloat(reference.dtype()) && std::ranges::all_of(after.values, fits)) return dtype;
    }
    return std::nullopt;
}

}  // namespace layoutscope
