#include "core/analysis/compare/compare.h"

#include <limits>
#include <tuple>

#include "core/analysis/compare/clusters.h"
#include "core/base/fail.h"
#include "core/layout/axis_names.h"

namespace layoutscope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Ranked {
    bool mismatched = false;
    double error = 0;
    std::int64_t position = 0;
    double reference = 0;
    double other = 0;
    double difference = 0;

    [[nodiscard]] bool isWorseThan(const Ranked& b) const {
        return std::tuple(mismatched, error, -position) > std::tuple(b.mismatched, b.error, -b.position);
    }
};

/// The worst few of those offered, worst first.
class WorstList {
public:
    explicit WorstList(std::size_t capacity) : m_capacity(capacity) {}

    void offer(const Ranked& element) {
        if (m_list.size() == m_capacity) {
            if (m_capacity == 0 || !element.isWorseThan(m_list.back())) return;
            m_list.pop_back();
        }
        m_list.insert(std::ranges::upper_bound(m_list, element, &Ranked::isWorseThan), element);
    }
    [[nodiscard]] const std::vector<Ranked>& list() const { return m_list; }

private:
    std::size_t m_capacity;
    std::vector<Ranked> m_list;
};

/// In long double, where the square of any finite float64 fits.
struct Sums {
    std::int64_t finite = 0;
    long double squaredError = 0;
    long double product = 0;
    long double referenceSquares = 0;
    long double otherSquares = 0;
};

struct Part {
    Comparison figures;
    Sums sums;
    WorstList worst;
    std::vector<std::int64_t> mismatches;
};

void countSpecial(double value, SpecialCounts& counts) {
    counts.nan += std::isnan(value) ? 1 : 0;
    counts.infinite += std::isinf(value) ? 1 : 0;
}

class Comparer {
public:
    Comparer(const Tensor& reference, const Tensor& other, const Comparison& settings, std::size_t worstCount)
        : m_reference(reference),
          m_other(other),
          m_tolerance(settings.tolerance),
          m_spacing(settings.narrower),
          m_worstCount(worstCount) {
        if (!isWideInteger(reference.dtype()) || !isWideInteger(other.dtype())) return;
        m_referenceLow.emplace(reference, DType::UInt32, CastOptions{});
        m_otherLow.emplace(other, DType::UInt32, CastOptions{});
    }

    [[nodiscard]] Part operator()(SlotRange range) const {
        const std::vector<double> xs = m_reference.values(range);
        const std::vector<double> ys = m_other.values(range);
        const std::vector<double> differences = differencesOf(xs, ys, range);
        Part part{.worst = WorstList(m_worstCount)};
        Comparison& figures = part.figures;
        Sums sums;
        for (std::int64_t i = 0; i < range.size(); ++i) {
            const double x = xs[i];
            const double y = ys[i];
            double error = std::abs(differences[i]);
            bool agrees = error <= m_tolerance.absolute + m_tolerance.relative * std::abs(x);
            if (std::isfinite(x) && std::isfinite(y)) {
                ++sums.finite;
                sums.squaredError += static_cast<long double>(error) * error;
                sums.product += static_cast<long double>(x) * y;
                sums.referenceSquares += static_cast<long double>(x) * x;
                sums.otherSquares += static_cast<long double>(y) * y;
                if (error == 0) continue;
                figures.maxAbsError = std::max(figures.maxAbsError, error);
                if (x != 0) figures.maxRelError = std::max(figures.maxRelError, error / std::abs(x));
                figures.maxUlpError = std::max(figures.maxUlpError, error / m_spacing.at(x));
            } else {
                countSpecial(x, figures.referenceSpecials);
                countSpecial(y, figures.otherSpecials);
                if (Tolerance{}.admits(x, y)) continue;
                agrees = false;
                error = kInfinity;
            }
            if (!agrees) part.mismatches.push_back(range.begin + i);
            part.worst.offer({!agrees, error, range.begin + i, x, y, differences[i]});
        }
        part.sums = sums;
        return part;
    }

private:
    [[nodiscard]] std::vector<double> differencesOf(const std::vector<double>& xs, const std::vector<double>& ys,
                                                    SlotRange range) const {
        std::vector<double> differences(xs.size());
        for (std::size_t i = 0; i < xs.size(); ++i) differences[i] = ys[i] - xs[i];
        if (!m_referenceLow) return differences;
        // A double rounds a 64-bit integer, so small differences are read from the low words.
        const std::vector<double> xLow = m_referenceLow->values(range);
        const std::vector<double> yLow = m_otherLow->values(range);
        for (std::size_t i = 0; i < xs.size(); ++i) {
            if (std::abs(differences[i]) < 0x1p30) differences[i] = std::remainder(yLow[i] - xLow[i], 0x1p32);
        }
        return differences;
    }

    ElementStream m_reference;
    ElementStream m_other;
    std::optional<ElementStream> m_referenceLow;
    std::optional<ElementStream> m_otherLow;
    Tolerance m_tolerance;
    Spacing m_spacing;
    std::size_t m_worstCount;
};

void merge(const Part& part, Comparison& all, Sums& sums) {
    all.mismatched += std::ssize(part.mismatches);
    all.maxAbsError = std::max(all.maxAbsError, part.figures.maxAbsError);
    all.maxRelError = std::max(all.maxRelError, part.figures.maxRelError);
    all.maxUlpError = std::max(all.maxUlpError, part.figures.maxUlpError);
    all.referenceSpecials.nan += part.figures.referenceSpecials.nan;
    all.referenceSpecials.infinite += part.figures.referenceSpecials.infinite;
    all.otherSpecials.nan += part.figures.otherSpecials.nan;
    all.otherSpecials.infinite += part.figures.otherSpecials.infinite;
    sums.finite += part.sums.finite;
    sums.squaredError += part.sums.squaredError;
    sums.product += part.sums.product;
    sums.referenceSquares += part.sums.referenceSquares;
    sums.otherSquares += part.sums.otherSquares;
}

double cosineOf(const Sums& sums) {
    if (sums.referenceSquares == 0 || sums.otherSquares == 0) return sums.referenceSquares == sums.otherSquares ? 1 : 0;
    return std::clamp(static_cast<double>(sums.product / std::sqrt(sums.referenceSquares * sums.otherSquares)), -1.0,
                      1.0);
}

}  // namespace

bool equalButForUnitAxes(Shape a, Shape b) {
    std::erase(a, 1);
    std::erase(b, 1);
    return a == b;
}

PaddingCheck checkPadding(const Tensor& tensor, std::uint64_t fillBits, const PassControl& control) {
    PaddingCheck check{.slotCount = tensor.layout().slotCount() - tensor.layout().elementCount()};
    if (check.slotCount == 0) return check;
    const Conversion rebuilt{.source = tensor,
                             .layout = tensor.layout(),
                             .dtype = DType::Float64,
                             .fillBits = std::bit_cast<std::uint64_t>(valueOf(fillBits, tensor.dtype()))};
    const Converter converter("cpu");
    const ElementStream stored{Tensor(tensor.stored())};
    const auto inspect = [&](SlotRange range) -> std::function<void()> {
        std::vector<double> wanted(range.size());
        converter.convert(rebuilt, range, std::as_writable_bytes(std::span(wanted)));
        const std::vector<double> values = stored.values(range);
        PaddingCheck part;
        for (std::int64_t i = 0; i < range.size(); ++i) {
            if (wanted[i] == values[i] || Tolerance{}.admits(wanted[i], values[i])) continue;
            if (part.dirty++ == 0) part.firstDirtySlot = range.begin + i;
        }
        return [&check, part] {
            if (check.dirty == 0) check.firstDirtySlot = part.firstDirtySlot;
            check.dirty += part.dirty;
        };
    };
    reduceChunks(tensor.layout().slotCount(), inspect, control);
    return check;
}

Comparison compareTensors(const Tensor& reference, const Tensor& other, const CompareOptions& options,
                          const PassControl& control) {
    const Shape& shape = reference.shape();
    if (!equalButForUnitAxes(shape, other.shape())) {
        fail("the logical shapes differ: {} against {}", shapeText(shape), shapeText(other.shape()));
    }
    Comparison all{.narrower = narrowerOf(reference.dtype(), other.dtype()), .elements = elementCount(shape)};
    // The rounding of so narrow a float reaches its next value, and within one dtype there was no rounding.
    const bool exact = reference.dtype() == other.dtype() && bitsOf(all.narrower) <= 8;
    const Tolerance usual = exact ? Tolerance{} : defaultTolerance(all.narrower);
    all.tolerance = {options.relative.value_or(usual.relative), options.absolute.value_or(usual.absolute)};

    const Comparer comparer(reference, other, all, options.worstCount);
    Sums sums;
    WorstList worst(options.worstCount);
    Clusters clusters(shape, defaultAxisNames(shape.size()));
    const auto comparePart = [&](SlotRange range) -> std::function<void()> {
        return [&, part = comparer(range)] {
            merge(part, all, sums);
            for (const Ranked& element : part.worst.list()) worst.offer(element);
            clusters.add(part.mismatches);
        };
    };
    reduceChunks(all.elements, comparePart, control);

    if (sums.finite > 0) all.rmse = static_cast<double>(std::sqrt(sums.squaredError / sums.finite));
    all.cosine = cosineOf(sums);
    for (const Ranked& element : worst.list()) {
        all.worst.push_back({unflatten(shape, element.position), element.reference, element.other, element.difference});
    }
    all.where = clusters.text();
    all.padding = checkPadding(other, options.fillBits, {.stop = control.stop});
    return all;
}

}  // namespace layoutscope
