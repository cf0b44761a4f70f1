#include "core/analysis/guess/guess.h"

#include <fmt/core.h>

#include "core/analysis/guess/plausibility.h"
#include "core/analysis/guess/proposals.h"
#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/io/bytes.h"
#include "core/layout/axis_names.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMostGuesses = 8;  ///< Keeps the list short enough to read.
constexpr double kCloseScores = 0.03;    ///< With no shape, the best layout is listed again in dtypes this close.

// Penalties: the bits for each element that a reading must save to be preferred to the usual ones.
constexpr double kBigEndianBits = 0.7;
constexpr double kHeaderBits = 0.2;
constexpr double kRankBits = 0.02;        ///< For each doubling of a layout's rank among those that fit.
constexpr double kSampleErrorBits = 1.5;  ///< Added to that, over the root of the sample size, to outweigh chance.
constexpr auto kGuessedDTypes = std::to_array<std::pair<DType, double>>({{DType::Float32, 0},
                                                                         {DType::Float16, 0},
                                                                         {DType::UInt8, 0},
                                                                         {DType::Int8, 0.02},
                                                                         {DType::BFloat16, 0.05},
                                                                         {DType::Float64, 0.1},
                                                                         {DType::Int32, 0.2},
                                                                         {DType::Int64, 0.2},
                                                                         {DType::Int16, 0.6},
                                                                         {DType::UInt16, 0.7},
                                                                         {DType::Float8E4M3Fn, 0.4},
                                                                         {DType::Float8E5M2, 0.6},
                                                                         {DType::Int4, 0.3},
                                                                         {DType::UInt4, 0.3}});

using DTypePenalties = std::vector<std::pair<DType, double>>;

/// The axes in their own order, and with the channels last or first.
std::vector<std::vector<std::size_t>> usualOrders(std::size_t rank) {
    std::vector<std::size_t> order(rank);
    for (std::size_t axis = 0; axis < rank; ++axis) order[axis] = axis;
    std::vector<std::vector<std::size_t>> orders(rank < 3 ? 1 : 3, order);
    if (rank < 3) return orders;
    const std::ptrdiff_t channels = rank == 3 ? 0 : 1;
    std::rotate(orders[1].begin() + channels, orders[1].begin() + channels + 1, orders[1].end());
    std::rotate(orders[2].begin() + channels, orders[2].end() - 1, orders[2].end());
    return orders;
}

/// Each way to fill `slots` by padding the pixels, the rows or the planes.
void addPitches(const Shape& shape, std::int64_t slots, std::vector<std::string>& texts) {
    const std::vector<std::string> names = defaultAxisNames(shape.size());
    for (const std::vector<std::size_t>& order : usualOrders(shape.size())) {
        std::int64_t outer = 1;
        for (std::size_t kept = 1; kept < order.size(); ++kept) {
            outer *= shape[order[kept - 1]];
            if (outer == 1 || slots % outer != 0 || slots == elementCount(shape)) continue;
            std::vector<std::string> right;
            right.reserve(order.size());
            for (const std::size_t axis : order) right.push_back(names[axis]);
            if (kept + 1 == order.size()) {
                texts.push_back(
                    fmt::format("{} -> {}, {}={}", join(names, " "), join(right, " "), right.back(), slots / outer));
                continue;
            }
            right[kept].insert(0, "(");
            texts.push_back(fmt::format("{} -> {}) | ... pitch -> ... pitch, pitch={}", join(names, " "),
                                        join(right, " "), slots / outer));
        }
    }
}

/// The distinct layouts that take all the bytes, or all but a header. The usual ones come first.
std::vector<LayoutSample> fittingLayouts(const Shape& shape, DType dtype, std::int64_t bytes) {
    std::vector<std::string> texts = knownLayouts(shape);
    addPitches(shape, bytes * 8 / bitsOf(dtype), texts);
    std::vector<LayoutSample> samples;
    for (const std::string& text : texts) {
        const std::optional<Layout> layout = tryLayout(text, shape, dtype);
        // Smoothness is the same in both directions, so a flip cannot be guessed.
        if (!layout || layout->pattern().find("::-1") != std::string::npos) continue;
        const std::int64_t header = bytes - bytesFor(dtype, layout->slotCount());
        const std::int64_t mostHeader = layout->paddingCount() > 0 ? 0 : mostHeaderBytes(bytes);
        const auto samePattern = [&](const LayoutSample& s) { return s.layout.pattern() == layout->pattern(); };
        if (header < 0 || header > mostHeader || std::ranges::any_of(samples, samePattern)) continue;
        LayoutSample sample(*layout);
        const auto same = [&](const LayoutSample& s) {
            return s.layout.slotCount() == layout->slotCount() && s.positions == sample.positions &&
                   s.elements == sample.elements;
        };
        if (std::ranges::none_of(samples, same)) samples.push_back(std::move(sample));
    }
    return samples;
}

/// The usual dtypes and their penalties, in groups of one width. A labelled suspect has only its own.
std::vector<DTypePenalties> dtypesByWidth(const Suspect& suspect) {
    if (suspect.labelled) return {DTypePenalties{{suspect.tensor.dtype(), 0}}};
    std::vector<DTypePenalties> groups;
    for (const auto& entry : kGuessedDTypes) {
        const auto group = std::ranges::find(groups, bitsOf(entry.first),
                                             [](const DTypePenalties& g) { return bitsOf(g.front().first); });
        (group == groups.end() ? groups.emplace_back() : *group).push_back(entry);
    }
    return groups;
}

/// Each layout in each dtype and byte order. @pre The dtypes have one width, and the layouts fit the bytes.
std::vector<Guess> scoreReadings(const StoredArray& dense, const std::vector<LayoutSample>& samples,
                                 const DTypePenalties& dtypes, bool labelled, const std::stop_token& stop) {
    const std::int64_t bytes = SlotValues(dense, {}).byteCount();
    std::vector<Guess> guesses;
    for (const auto& [dtype, dtypeBits] : dtypes) {
        for (std::size_t place = 0; place < samples.size(); ++place) {
            if (stop.stop_requested()) throw Cancelled();
            const LayoutSample& sample = samples[place];
            const std::int64_t header = bytes - bytesFor(dtype, sample.layout.slotCount());
            const double chanceBits = kSampleErrorBits / std::sqrt(static_cast<double>(sample.elements.size()));
            const double rankBits = std::log2(static_cast<double>(place + 1)) * (kRankBits + chanceBits);
            for (const bool bigEndian : {false, true}) {
                if (bigEndian && (labelled || bitsOf(dtype) <= 8)) continue;
                const SlotValues values(dense, {dtype, bigEndian, header});
                const Plausibility found = plausibilityOf(sample, values);
                const double bitsEach = found.bitsPerElement + dtypeBits + rankBits + (bigEndian ? kBigEndianBits : 0) +
                                        (header > 0 ? kHeaderBits : 0);
                const double bits =
                    bitsEach * static_cast<double>(sample.layout.elementCount()) + 8 * static_cast<double>(header);
                guesses.push_back({.tensor = Tensor(values.array(sample.layout.deviceShape()), sample.layout),
                                   .byteOffset = header,
                                   .score = 1 - bits / (8 * static_cast<double>(bytes)),
                                   .reason = found.reason});
            }
        }
    }
    return guesses;
}

/// The readings in the shapes that show under the best flat reading, or else the flat ones.
std::vector<Guess> readingsOfAnyShape(const StoredArray& dense, const DTypePenalties& dtypes, bool labelled,
                                      const std::stop_token& stop) {
    const std::int64_t count = SlotValues(dense, {dtypes.front().first}).count();
    if (count == 0) return {};
    std::vector<Guess> flat = scoreReadings(dense, {LayoutSample(Layout::plain({count}))}, dtypes, labelled, stop);
    const Guess& best = *std::ranges::max_element(flat, {}, &Guess::score);
    const SlotValues values(dense, {best.tensor.dtype(), best.tensor.stored().bigEndian, best.byteOffset});
    std::vector<LayoutSample> samples;
    for (const Layout& layout : proposeLayouts(values)) {
        if (stop.stop_requested()) throw Cancelled();
        // Half a byte cannot be a header.
        if ((count - layout.slotCount()) * bitsOf(best.tensor.dtype()) % 8 == 0) samples.emplace_back(layout);
    }
    if (!samples.empty()) return scoreReadings(dense, samples, dtypes, labelled, stop);
    for (Guess& guess : flat) guess.reason += "; no rows were found";
    return flat;
}

/// Whether a better guess already shows the same rows, unless that is the best and its dtype is in doubt.
bool repeats(const Guess& guess, const std::vector<Guess>& better) {
    return guess.tensor.shape().size() > 1 && std::ranges::any_of(better, [&](const Guess& other) {
               return other.tensor.shape() == guess.tensor.shape() &&
                      other.tensor.layout().text() == guess.tensor.layout().text() &&
                      (&other != &better.front() || other.score - guess.score > kCloseScores);
           });
}

}  // namespace

std::vector<Guess> guessReadings(const Suspect& suspect, const std::optional<Shape>& shape,
                                 const std::stop_token& stop) {
    if (shape && elementCount(*shape) == 0) fail("the shape {} has no elements", shapeText(*shape));
    const StoredArray dense = densified(suspect.tensor.stored());
    const std::int64_t bytes = SlotValues(dense, {}).byteCount();

    const std::vector<DTypePenalties> groups = dtypesByWidth(suspect);
    std::vector<std::vector<Guess>> byWidth(groups.size());
    parallelFor(std::ssize(groups), 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
            const DTypePenalties& dtypes = groups[i];
            byWidth[i] = shape ? scoreReadings(dense, fittingLayouts(*shape, dtypes.front().first, bytes), dtypes,
                                               suspect.labelled, stop)
                               : readingsOfAnyShape(dense, dtypes, suspect.labelled, stop);
        }
    });
    std::vector<Guess> all;
    for (const std::vector<Guess>& some : byWidth) all.insert(all.end(), some.begin(), some.end());
    dense.storage->checkIntact();
    if (all.empty() && !shape) fail("there are no bytes to guess from");
    if (all.empty())
        fail("no usual dtype and layout makes {} bytes of the shape {}; check the shape", withThousands(bytes),
             shapeText(*shape));

    std::ranges::stable_sort(all, std::greater{}, &Guess::score);
    std::vector<Guess> guesses;
    for (Guess& guess : all) {
        if (guesses.size() < kMostGuesses && (shape || !repeats(guess, guesses))) guesses.push_back(std::move(guess));
    }
    for (Guess& guess : guesses) guess.score = std::max(guess.score, 0.0);
    return guesses;
}

}  // namespace layoutscope
