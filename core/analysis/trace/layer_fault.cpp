#include "core/analysis/trace/layer_fault.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/measure/measure.h"
#include "core/analysis/search/search.h"
#include "core/convert/equivalence.h"
#include "core/tensor/scalar.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope::tracing {
namespace {

/// The error is confined to some part if the rest has no more than this share of it, or this multiple of the noise.
constexpr double kMostStrayShare = 0.15;
constexpr double kMostStrayNoise = 1.5;
/// A cause must leave no more than this share of the error.
constexpr double kMostUnexplainedShare = 0.4;
constexpr int kWidestBorder = 3;

SliceErrors errorsBetween(const Values& reference, const Values& decoded, const std::stop_token& stop) {
    SliceErrors slices;
    static_cast<void>(measureLayer(reference, decoded, {}, kAnyError, slices, stop));
    return slices;
}

/// For each index of the axis, whether it is one of a few that hold the error. All are, if there are no such few.
SpillVector<bool> hotIndices(const SliceErrors& slices, std::size_t axis, double mostStray) {
    const std::vector<double> errors = slices.relativeErrors(axis);
    const SliceErrors::Axis& sums = slices.axes()[axis];
    SpillVector<bool> indices(slices.shape()[axis], true);
    std::size_t fewestRuns = errors.size();
    for (const double share : {1.0 / 64, 1.0 / 16, 1.0 / 8, 1.0 / 4, 1.0 / 2}) {
        const double least = errors.empty() ? 0 : share * std::ranges::max(errors);
        std::size_t runs = 0;
        std::size_t cold = 0;
        double stray = 0;
        for (std::size_t i = 0; i < errors.size(); ++i) {
            const bool isHot = errors[i] >= least;
            runs += isHot && (i == 0 || errors[i - 1] < least) ? 1 : 0;
            cold += isHot ? 0 : 1;
            stray += isHot ? 0 : sums.slices[i].error;
        }
        if (4 * cold < errors.size() || runs >= fewestRuns) continue;
        // As if the whole tensor were like its cold slices.
        stray *= static_cast<double>(errors.size()) / static_cast<double>(cold);
        if (stray > mostStray * mostStray * slices.total.reference) continue;
        fewestRuns = runs;
        for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = errors[i >> sums.shift] >= least;
    }
    return indices;
}

bool isConfined(const SpillVector<bool>& hot) {
    return std::ranges::count(hot, false) > 0;
}

/// The spatial axes are the last two, or the two before the channels.
int borderWidthOf(const Values& reference, const Values& decoded, double mostStray, const std::stop_token& stop) {
    const Shape& shape = reference.shape();
    for (int width = 1; shape.size() >= 4 && width <= kWidestBorder; ++width) {
        for (const std::size_t rows : {shape.size() - 2, shape.size() - 3}) {
            if (std::min(shape[rows], shape[rows + 1]) < 3 * width + 1) continue;
            const auto inside = [&](const Values& values) {
                return values.slice(rows, width, shape[rows] - 2 * width)
                    .slice(rows + 1, width, shape[rows + 1] - 2 * width);
            };
            if (errorsBetween(inside(reference), inside(decoded), stop).relativeError() <= mostStray) return width;
        }
    }
    return 0;
}

std::optional<Candidate> causeOf(const Values& reference, const Values& decoded, double error, double noise,
                                 const std::stop_token& stop) {
    const Explanation found = search::search(reference, {decoded.whole()}, {.trustLabel = true}, {stop});
    if (found.verdict != Verdict::Explained && found.verdict != Verdict::Partial) return std::nullopt;
    const Candidate& best = found.candidates.front();
    const bool namesChange =
        best.changes || best.rescale != Rescale{} || !sameBytes(best.layout, Layout::plain(best.layout.shape()));
    const double left = std::min(std::max(kMostStrayShare * error, 2 * noise), kMostUnexplainedShare * error);
    if (namesChange ? best.relativeError() > left : best.missing == 0 || best.missing < best.mismatched)
        return std::nullopt;
    return best;
}

}  // namespace

bool LayerFault::isLocated() const {
    return borderWidth > 0 || std::ranges::any_of(where.indices, isConfined);
}

Values decodedCopyOf(const Values& other, const Rescale& rescale) {
    auto buffer = std::make_shared<SpillBuffer>(bytesFor(DType::Float32, other.count()));
    const std::span values(reinterpret_cast<float*>(buffer->writable().data()), other.count());
    other.read({0, other.count()}, values.data());
    for (float& value : values) value = static_cast<float>((value - rescale.bias) / rescale.scale);
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = other.shape()});
}

Measurement measureLayer(const Values& reference, const Values& other, const Rescale& rescale,
                         const Tolerance& tolerance, SliceErrors& slices, const std::stop_token& stop) {
    // Padding holds the code for zero.
    const std::uint64_t fill = encode(fromDouble(std::round(rescale.bias)), formatOf(other.dtype()), {});
    const Transform transform{.layout = Layout::plain(reference.shape()), .dtype = other.dtype(), .rescale = rescale};
    Measurement measured = measure(reference, transform, other, tolerance, {.slices = &slices}, {stop});
    if (measured.padding.dirty == 0 || fill == 0) return measured;
    return measure(reference, transform, other, tolerance, {.fillBits = fill}, {stop});
}

LayerFault findLayerFault(const Values& reference, const Values& other, const Rescale& rescale, double noise,
                          const std::stop_token& stop) {
    const Values decoded = decodedCopyOf(other, rescale);
    const SliceErrors slices = errorsBetween(reference, decoded, stop);
    const std::int64_t count = reference.count();
    LayerFault fault{.where = {.shape = reference.shape(), .count = count, .last = count - 1}};
    const double error = slices.relativeError();
    const double mostStray = std::min(std::max(kMostStrayShare * error, kMostStrayNoise * noise), error * 0.9);
    for (std::size_t axis = 0; axis < reference.shape().size(); ++axis)
        fault.where.indices.push_back(hotIndices(slices, axis, mostStray));

    const std::span values(reinterpret_cast<const float*>(decoded.storage().bytes().data()), count);
    if (count > 1 && std::ranges::count(values, values[0]) == count) fault.constant = values[0];
    if (slices.broken > 0) {
        fault.where = measure(reference, {Layout::plain(reference.shape())}, decoded, kAnyError, {}, {stop}).mismatches;
    } else if (!fault.constant) {
        // Unless it lies in some channels or rows alone.
        if (std::ranges::count_if(fault.where.indices, isConfined) != 1)
            fault.borderWidth = borderWidthOf(reference, decoded, mostStray, stop);
        fault.cause = causeOf(reference, decoded, error, noise, stop);
    }
    return fault;
}

}  // namespace layoutscope::tracing
