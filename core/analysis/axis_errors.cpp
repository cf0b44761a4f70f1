#include "core/analysis/axis_errors.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/analysis/element_runs.h"
#include "core/base/arithmetic.h"
#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMostBars = 128;
/// A bar that lasts for fewer elements does not repay a search of its own.
constexpr std::int64_t kShortestSearchedElems = 64;
constexpr std::int64_t kShortestCycleElems = 256;

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void findErrors(std::span<const T> intended, const T* results, double* __restrict errors) {
    for (std::size_t i = 0; i < intended.size(); ++i) {
        const double error = std::abs(static_cast<double>(results[i]) - static_cast<double>(intended[i]));
        errors[i] = error < std::numeric_limits<double>::infinity() ? error : 0;
    }
}

/// Raises `bar` if any of the errors is larger.
LAYOUTSCOPE_WIDEST_VECTORS void raiseToWorst(AxisErrors::Bar& bar, std::span<const double> errors,
                                             std::int64_t firstPosition) {
    constexpr std::size_t kLanes = 16;
    std::array<double, kLanes> lanes{};
    std::size_t at = 0;
    for (; at + kLanes <= errors.size(); at += kLanes) {
#pragma omp simd
        for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = lanes[i] > errors[at + i] ? lanes[i] : errors[at + i];
    }
    double worst = 0;
#pragma omp simd reduction(max : worst)
    for (std::size_t i = 0; i < kLanes; ++i) worst = worst > lanes[i] ? worst : lanes[i];
    std::size_t first = at;
    for (std::size_t i = at; i < errors.size(); ++i) {
        if (errors[i] > worst) worst = errors[first = i];
    }
    if (worst <= bar.error) return;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
        for (std::size_t i = lane; lanes[lane] == worst && i < first; i += kLanes) {
            if (errors[i] == worst) first = i;
        }
    }
    bar = {worst, firstPosition + static_cast<std::int64_t>(first)};
}

/// Positions are doubles so that their lanes match the errors'.
LAYOUTSCOPE_WIDEST_VECTORS void raiseEach(const double* errors, int count, double firstPosition,
                                          double* __restrict largest, double* __restrict positions) {
    for (int i = 0; i < count; ++i) {
        const double known = largest[i];
        const double knownPosition = positions[i];
        const double position = firstPosition + i;
        positions[i] = errors[i] > known ? position : knownPosition;
        largest[i] = errors[i] > known ? errors[i] : known;
    }
}

}  // namespace

ErrorTally::ErrorTally(const Shape& shape) {
    const std::vector<std::int64_t> strideElems = denseStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t each = std::max<std::int64_t>(1, ceilDiv(shape[axis], kMostBars));
        m_axes.push_back(
            {shape[axis], strideElems[axis], {each, std::vector<AxisErrors::Bar>(ceilDiv(shape[axis], each))}});
    }
}

template <typename T>
void ErrorTally::add(std::span<const T> intended, std::span<const T> results, std::int64_t firstPosition) {
    RunRoom<double> room;
    findErrors(intended, results.data(), room.data());
    const std::span<const double> errors = std::span(room).first(intended.size());
    AxisErrors::Bar worst;
    raiseToWorst(worst, errors, firstPosition);
    if (worst.error == 0) return;
    m_largest.raise(worst);
    for (Axis& axis : m_axes) axis.add(errors, firstPosition, worst);
}

template void ErrorTally::add(std::span<const float>, std::span<const float>, std::int64_t);
template void ErrorTally::add(std::span<const double>, std::span<const double>, std::int64_t);

std::int64_t ErrorTally::Axis::barAt(std::int64_t position) const {
    return position / strideElems % extent / found.indicesPerBar;
}

void ErrorTally::Axis::add(std::span<const double> errors, std::int64_t firstPosition, const AxisErrors::Bar& worst) {
    if (found.bars.size() == 1) return found.bars.front().raise(worst);
    const std::int64_t barElems = found.indicesPerBar * strideElems;
    const std::int64_t periodElems = extent * strideElems;
    if (barElems < kShortestSearchedElems) {
        const std::int64_t cycleElems = roundUp(kShortestCycleElems, periodElems);
        cycleErrors.resize(cycleElems);
        cyclePositions.resize(cycleElems);
        for (std::int64_t at = 0, place = firstPosition % cycleElems; at < std::ssize(errors); place = 0) {
            const std::int64_t count = std::min(cycleElems - place, std::ssize(errors) - at);
            raiseEach(&errors[at], static_cast<int>(count), static_cast<double>(firstPosition + at),
                      &cycleErrors[place], &cyclePositions[place]);
            at += count;
        }
        return;
    }
    std::int64_t place = firstPosition % periodElems;
    for (std::int64_t at = 0, bar = place / barElems; at < std::ssize(errors);) {
        const std::int64_t count =
            std::min(std::min((bar + 1) * barElems, periodElems) - place, std::ssize(errors) - at);
        if (count == std::ssize(errors)) return found.bars[bar].raise(worst);
        raiseToWorst(found.bars[bar], errors.subspan(at, count), firstPosition + at);
        at += count;
        place = place + count == periodElems ? 0 : place + count;
        bar = place == 0 ? 0 : bar + 1;
    }
}

std::vector<AxisErrors> ErrorTally::byAxis() const {
    std::vector<AxisErrors> all;
    for (const Axis& axis : m_axes) {
        AxisErrors& found = all.emplace_back(axis.found);
        for (std::int64_t place = 0; place < std::ssize(axis.cycleErrors); ++place) {
            if (const double error = axis.cycleErrors[place]; error > 0)
                found.bars[axis.barAt(place)].raise({error, static_cast<std::int64_t>(axis.cyclePositions[place])});
        }
    }
    return all;
}

}  // namespace layoutscope
