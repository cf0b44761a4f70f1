#include "core/analysis/cast_report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/analysis/statistics_tally.h"

namespace layoutscope {
namespace {

constexpr int kHistogramBins = 64;

void merge(CastReport& total, const CastReport& later) {
    total.before.merge(later.before);
    total.after.merge(later.after);
    total.merge(later);
    if (later.largestError > total.largestError) {
        total.largestError = later.largestError;
        total.largestErrorPosition = later.largestErrorPosition;
    }
    for (std::size_t axis = 0; axis < later.errorsByAxis.size(); ++axis) {
        std::vector<AxisErrors::Bar>& bars = total.errorsByAxis[axis].bars;
        for (std::size_t bar = 0; bar < bars.size(); ++bar) bars[bar].raise(later.errorsByAxis[axis].bars[bar]);
    }
}

/// Reads a tensor before and after one cast, or beside another tensor, and measures what changed.
class LossFinder {
public:
    LossFinder(const Tensor& source, DType to, const CastOptions& cast)
        : m_tensors{source},
          m_before(source.dtype()),
          m_intended(RunDecoder::ofIntended(source.dtype(), cast)),
          m_after(source.dtype(), to, cast),
          m_cast(cast),
          m_copies(source.dtype() == to && !cast.rescale),
          m_losses(std::in_place, source.dtype(), to, cast) {}
    LossFinder(const Tensor& reference, const Conversion& decoding)
        : m_tensors{reference, decoding.source},
          m_before(reference.dtype()),
          m_intended(m_before),
          m_after(decoding.source.dtype(), decoding.dtype, decoding.cast) {}

    [[nodiscard]] const CastOptions& cast() const { return m_cast; }

    /// Adds all but the histograms.
    void examine(CastReport& report, const PassControl& control) const {
        const bool inFloats = m_intended.givesFloats() && m_after.givesFloats();
        const auto examineChunk = [&](std::span<const Elements> chunks) {
            return [&report, part = inFloats ? examineAs<float>(chunks) : examineAs<double>(chunks)] {
                merge(report, part);
            };
        };
        reduceElements(m_tensors, examineChunk, control);
    }

    /// Counts the values that the cast aims at, and those that it gives.
    void fillHistograms(CastReport& report, const Histogram& bins, const PassControl& control) const {
        report.histogramBefore = report.histogramAfter = bins;
        for (std::size_t at = 0; at < m_tensors.size(); ++at) {
            const auto countChunk = [&](const Elements& chunk) {
                std::pair counts(bins, bins);
                if (at == 0) counts.first.add(chunk, m_intended);
                if (at + 1 == m_tensors.size() && !m_copies) counts.second.add(chunk, m_after);
                return [&report, counts = std::move(counts)] {
                    report.histogramBefore.merge(counts.first);
                    report.histogramAfter.merge(counts.second);
                };
            };
            const double share = 1 / static_cast<double>(m_tensors.size());
            const double done = share * static_cast<double>(at);
            reduceUnordered(m_tensors[at], countChunk, partOf(control, done, done + share));
        }
        if (m_copies) report.histogramAfter = report.histogramBefore;
    }

    [[nodiscard]] std::optional<std::int64_t> firstWith(Loss CastReport::* loss, SlotRange chunk,
                                                        std::int64_t from) const {
        std::array<std::unique_ptr<Buffer>, 2> rooms;
        const Elements before = elementsAt(m_tensors.front(), chunk, rooms[0]).part({from, chunk.end});
        std::optional<std::int64_t> first;
        const auto findOdd = [&](auto values, std::int64_t position) {
            StatisticsTally tally;
            tally.add(values);
            if (tally.result().finiteCount == std::ssize(values)) return;
            position +=
                std::ranges::find_if(values, [](double value) { return !std::isfinite(value); }) - values.begin();
            first = std::min(position, first.value_or(position));
        };
        if (loss != nullptr && m_losses) {
            CastReport report;
            report.merge(m_losses->count(before));
            if ((report.*loss).count > 0) first = (report.*loss).firstPosition;
        } else {
            m_before.forEach(before, findOdd);
            if (m_tensors.size() > 1) {
                m_after.forEach(elementsAt(m_tensors.back(), chunk, rooms[1]).part(before.positions), findOdd);
            } else if (!m_copies) {
                m_after.forEach(before, findOdd);
            }
        }
        for (const Tensor& tensor : m_tensors) tensor.stored().storage->checkIntact();
        return first;
    }

private:
    template <typename T>
    [[nodiscard]] CastReport examineAs(std::span<const Elements> chunks) const {
        CastReport report;
        ErrorTally errors(m_tensors.front().shape());
        StatisticsTally ofBefore;
        StatisticsTally ofAfter;
        RunRoom<T> beforeRoom;
        RunRoom<T> afterRoom;
        forEachRun(chunks.front().positions, [&](SlotRange positions) {
            const Elements run = chunks.front().part(positions);
            const std::span<const T> before = m_before(run, beforeRoom);
            ofBefore.add(before);
            if (m_copies) return;
            if (m_losses) report.merge(m_losses->count(run));
            const std::span<const T> after = m_after(chunks.back().part(positions), afterRoom);
            ofAfter.add(after);
            errors.add(m_cast.rescale ? m_intended(run, beforeRoom) : before, after, positions.begin);
        });
        report.before = ofBefore.result();
        report.after = m_copies ? report.before : ofAfter.result();
        report.largestError = errors.largest().error;
        report.largestErrorPosition = errors.largest().position;
        report.errorsByAxis = errors.byAxis();
        return report;
    }

    std::vector<Tensor> m_tensors;  ///< The first gives the values before, and the last those after.
    RunDecoder m_before;
    RunDecoder m_intended;
    RunDecoder m_after;
    CastOptions m_cast;
    bool m_copies = false;
    std::optional<LossCounter> m_losses;
};

Histogram binsFor(const CastReport& report, const CastOptions& cast, bool wholeNumbers) {
    const double ends[] = {intendedValue(report.before.min, cast), intendedValue(report.before.max, cast),
                           report.after.min, report.after.max};
    const Statistics range = Statistics::of(ends);
    return range.finiteCount == 0 ? Histogram() : Histogram(range.min, range.max, kHistogramBins, wholeNumbers);
}

CastReport reportOn(const Tensor& source, const LossFinder& finder, const PassControl& control) {
    CastReport report;
    report.errorsByAxis = ErrorTally(source.shape()).byAxis();
    finder.examine(report, partOf(control, 0, 0.5));
    const Histogram bins = binsFor(report, finder.cast(), !isFloat(source.dtype()) && !finder.cast().rescale);
    finder.fillHistograms(report, bins, partOf(control, 0.5, 1));
    source.stored().storage->verifyChecksum();
    return report;
}

std::optional<std::int64_t> findNext(const LossFinder& finder, std::int64_t count, Loss CastReport::* loss,
                                     std::int64_t after, const PassControl& control) {
    return findNextPosition(
        count, after, [&](SlotRange chunk, std::int64_t from) { return finder.firstWith(loss, chunk, from); }, control);
}

}  // namespace

double intendedValue(double value, const CastOptions& cast) {
    return cast.rescale ? value * cast.rescale->scale + cast.rescale->bias : value;
}

CastReport reportCast(const Tensor& source, DType dtype, const CastOptions& cast, const PassControl& control) {
    return reportOn(source, {source, dtype, cast}, control);
}

CastReport reportDifference(const Tensor& reference, const Conversion& decoding, const PassControl& control) {
    return reportOn(reference, {reference, decoding}, control);
}

std::optional<std::int64_t> findNextLoss(const Conversion& conversion, Loss CastReport::* loss, std::int64_t after,
                                         const PassControl& control) {
    return findNext({conversion.source, conversion.dtype, conversion.cast}, conversion.layout.elementCount(), loss,
                    after, control);
}

std::optional<std::int64_t> findNextNonFinite(const Tensor& reference, const Conversion& decoding, std::int64_t after,
                                              const PassControl& control) {
    return findNext({reference, decoding}, reference.layout().elementCount(), nullptr, after, control);
}

}  // namespace layoutscope
