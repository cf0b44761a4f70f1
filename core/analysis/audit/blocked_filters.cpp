// With ORT_ENABLE_ALL, ONNX Runtime cuts a convolution's outputs into blocks as wide as the processor's vectors, and
// its inputs too if there are enough. It pads them with zeros. The file records neither the width nor the padding.

#include <algorithm>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/search/likeness.h"
#include "core/io/reader.h"
#include "core/io/wiring.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope::auditing {
namespace {

/// Of AVX-512, AVX2 and NEON.
constexpr std::array<std::int64_t, 3> kBlockWidths{16, 8, 4};
/// So many filters show the width.
constexpr std::size_t kFiltersShowingWidth = 8;

/// A stored filter [outputs, inputs, ...], or a bias, with some of its channels in their plain order.
TensorEntry unblocked(const TensorEntry& stored, std::int64_t width, const Shape& shape) {
    const bool isFilter = shape.size() > 1;
    const std::int64_t inputs = isFilter ? stored.shape[1] : 1;
    const std::int64_t keptInputs = isFilter ? shape[1] : 1;
    const std::int64_t taps = elementCount(stored.shape) / stored.shape[0] / inputs;
    const std::int64_t inputWidth = inputs % width == 0 ? width : 1;
    const auto slotOf = [=](std::int64_t position) {
        const std::int64_t output = position / taps / keptInputs;
        const std::int64_t input = position / taps % keptInputs;
        const std::int64_t block = output / width * (inputs / inputWidth) + input / inputWidth;
        return ((block * taps + position % taps) * inputWidth + input % inputWidth) * width + output % width;
    };
    return decodedEntry("", DType::Float32, shape, "", [=] {
        return computedArray(
            DType::Float32, shape,
            [=, values = Piece{&stored}.values()](std::int64_t first, std::int64_t count, std::byte* out) {
                for (std::int64_t i = 0; i < count; ++i)
                    reinterpret_cast<float*>(out)[i] = static_cast<float>(values.at(slotOf(first + i)));
            });
    });
}

/// The shape without the channels at the end of an axis that hold only zeros, less than a block of them.
Shape trimmed(const Values& values, std::int64_t width) {
    Shape shape = values.shape();
    for (std::size_t axis = 0; axis < std::min<std::size_t>(shape.size(), 2); ++axis) {
        const std::int64_t extent = values.shape()[axis];
        const std::int64_t run = denseStrides(values.shape())[axis];
        const auto isZero = [&](std::int64_t channel) {
            for (std::int64_t i = 0; i < values.count() / extent; ++i) {
                if (values.at((i / run * extent + channel) * run + i % run) != 0) return false;
            }
            return true;
        };
        while (extent % width == 0 && shape[axis] > extent - width + 1 && isZero(shape[axis] - 1)) --shape[axis];
    }
    return shape;
}

class Unblocker {
public:
    Unblocker(const Checkpoint& opposite, std::int64_t width) : m_width(width) {
        for (const TensorEntry& entry : opposite.listing()->tensors) m_byShape[Piece{&entry}.shape()].push_back(&entry);
    }

    /// Without its padding. Channels that were zero before stay, if the opposite side has a shape with them.
    [[nodiscard]] TensorEntry plainOf(const TensorEntry& stored) const {
        const TensorEntry padded = unblocked(stored, m_width, stored.shape);
        const Shape least = trimmed(Piece{&padded}.values(), m_width);
        for (const auto& [shape, entries] : m_byShape) {
            if (std::ranges::equal(least, shape, std::less_equal{}) &&
                std::ranges::equal(shape, stored.shape, std::less_equal{}))
                return unblocked(stored, m_width, shape);
        }
        return unblocked(stored, m_width, least);
    }

    /// A folded norm scales each output, which leaves a filter related to the one that it was.
    [[nodiscard]] double likenessOfFilter(const TensorEntry& stored, LayoutCache& cache) const {
        const TensorEntry plain = plainOf(stored);
        const Values values = Piece{&plain}.values();
        const Sample sample = sampleOf(values, search::kQuickSample);
        double best = 0;
        for (const TensorEntry* entry : m_byShape.contains(plain.shape) ? m_byShape.at(plain.shape) : Entries{}) {
            if (const auto other = tryToOpen({entry}))
                best = std::max(best, likenessOf(values, sample, *other, cache, false));
        }
        return best;
    }

private:
    std::int64_t m_width;
    std::map<Shape, Entries> m_byShape;
};

std::vector<TensorEntry> blockedIn(const Checkpoint& graph) {
    std::vector<TensorEntry> blocked;
    std::ranges::copy_if(graph.listing()->tensors, std::back_inserter(blocked), [](const TensorEntry& entry) {
        return entry.use && entry.use->wiring && entry.use->wiring->operators[entry.use->order].node.blocksChannels &&
               entry.use->role <= ConstantRole::Bias && !entry.shape.empty() && tryToOpen({&entry});
    });
    return blocked;
}

}  // namespace

void unblockFilters(Checkpoint& graph, const Checkpoint& opposite, LayoutCache& cache) {
    const std::vector<TensorEntry> blocked = blockedIn(graph);
    // Two such graphs are copies as they are.
    if (blocked.empty() || !blockedIn(opposite).empty()) return;
    std::int64_t likeliest = 0;
    double most = 0;
    for (const std::int64_t width : kBlockWidths) {
        if (std::ranges::any_of(blocked, [&](const TensorEntry& each) { return each.shape[0] % width != 0; })) continue;
        const Unblocker unblocker(opposite, width);
        double sum = 0;
        for (std::size_t shown = 0; const TensorEntry& entry : blocked) {
            if (entry.shape.size() > 1 && shown++ < kFiltersShowingWidth)
                sum += unblocker.likenessOfFilter(entry, cache);
        }
        if (sum > most) std::tie(likeliest, most) = std::pair(width, sum);
    }
    if (likeliest == 0) return;
    const Unblocker unblocker(opposite, likeliest);
    for (const TensorEntry& entry : blocked) {
        const TensorEntry plain = unblocker.plainOf(entry);
        graph.compute(entry.name, Computation::Kind::Unblocked, Formula("plain"), {{"plain", plain}}, {}, plain.shape);
    }
}

}  // namespace layoutscope::auditing
