#include "core/analysis/search/block_mends.h"

#include <numeric>

#include "core/analysis/search/code_mends.h"

namespace layoutscope::search {
namespace {

/// For the number of a block, the number of the block that holds its scale.
using BlockSource = std::function<std::int64_t(std::int64_t)>;

struct BlockOrder {
    Mend::Kind kind;
    BlockSource sourceOf;
};

Values gatheredBy(const Values& numbers, const BlockSource& sourceOf) {
    return derivedFrom(numbers, [numbers, sourceOf](SlotRange range, float* out, float*) {
        for (std::int64_t i = 0; i < range.size(); ++i)
            out[i] = static_cast<float>(numbers.at(sourceOf(range.begin + i)));
    });
}

/// From row-major to column-major order, in each matrix of a batch.
BlockSource transposition(std::int64_t rows, std::int64_t columns) {
    return [=](std::int64_t number) {
        const std::int64_t within = number % (rows * columns);
        return number - within + within % columns * rows + within / columns;
    };
}

/// Orders of a list of `count` scales. Marlin's kernel wants those of a group in tiles of 64, and those of whole
/// channels in tiles of 32; they may have been put so, or taken back once too often.
std::vector<BlockOrder> listOrders(std::int64_t count) {
    std::vector<BlockOrder> orders{{Mend::Kind::Shifted, [=](std::int64_t i) { return (i + 1) % count; }},
                                   {Mend::Kind::Shifted, [=](std::int64_t i) { return (i + count - 1) % count; }},
                                   {Mend::Kind::Reversed, [=](std::int64_t i) { return count - 1 - i; }}};
    if (count % 64 == 0) orders.push_back({Mend::Kind::MarlinOrder, transposition(8, 8)});
    if (count % 32 == 0) {
        orders.push_back({Mend::Kind::MarlinOrder,
                          [pairs = transposition(4, 4)](std::int64_t i) { return 2 * pairs(i / 2) + i % 2; }});
    }
    return orders;
}

std::vector<BlockOrder> blockOrders(const Shape& counts) {
    const std::int64_t count = elementCount(counts);
    if (count == 1) return {};
    const std::int64_t columns = counts.back();
    const std::int64_t rows = counts.size() > 1 ? counts[counts.size() - 2] : 1;
    std::vector<BlockOrder> orders = listOrders(count);
    if (rows > 1 && columns > 1) {
        const BlockSource down = transposition(rows, columns);
        const BlockSource back = transposition(columns, rows);
        orders.insert(orders.begin(), {{Mend::Kind::Transposed, down}, {Mend::Kind::Transposed, back}});
        // The file may hold them in either order, and a mistake follows the file's.
        for (const BlockOrder& order : listOrders(count))
            orders.push_back({order.kind, [=](std::int64_t i) { return back(order.sourceOf(down(i))); }});
    }
    const Shape strides = denseStrides(counts);
    for (std::size_t axis = 0; axis < counts.size(); ++axis) {
        const std::int64_t extent = counts[axis];
        const std::int64_t stride = strides[axis];
        if (extent == 1 || extent == count) continue;
        for (const BlockOrder& order : listOrders(extent)) {
            orders.push_back({order.kind, [=](std::int64_t i) {
                                  const std::int64_t index = i / stride % extent;
                                  return i + (order.sourceOf(index) - index) * stride;
                              }});
        }
    }
    return orders;
}

void addBlockOrders(const WeightTerms& terms, bool hasOffsets, std::vector<Mend>& mends) {
    for (const auto& [scales, zeros] : {std::pair{true, false}, {true, true}, {false, true}}) {
        if (zeros && !hasOffsets) continue;
        for (const BlockOrder& order : blockOrders(terms.scales.shape())) {
            mends.push_back({.fault = scales ? Fault::ScaleOrder : Fault::ZeroPoint,
                             .kind = order.kind,
                             .scales = scales,
                             .zeros = zeros,
                             .change = [order, scales, zeros](WeightTerms& changed) {
                                 if (scales) changed.scales = gatheredBy(changed.scales, order.sourceOf);
                                 if (zeros) changed.offsets = gatheredBy(changed.offsets, order.sourceOf);
                             }});
        }
    }
}

/// Two axes that have exchanged their extents of the block, where that needs as many scales.
void addOtherAxes(const WeightTerms& terms, std::vector<Mend>& mends) {
    const Shape& shape = terms.shape();
    const Shape& counts = terms.scales.shape();
    if (terms.groups || counts.size() != shape.size()) return;
    for (std::size_t from = 0; from < shape.size(); ++from) {
        for (std::size_t to = 0; to < shape.size(); ++to) {
            if (from == to || counts[from] == 1) continue;
            Shape block = terms.block;
            for (std::size_t axis = 0; axis < shape.size(); ++axis) block[axis] = std::min(block[axis], shape[axis]);
            if (block[from] >= block[to]) continue;
            const std::int64_t longer = counts[to] == 1 ? shape[from] : std::min(block[to], shape[from]);
            block[to] = block[from];
            block[from] = longer;
            const Shape turned = Quantisation{.shape = shape, .block = block}.blockCounts();
            if (elementCount(turned) != elementCount(counts)) continue;
            std::vector<BlockSource> sources{std::identity()};
            if (shape.size() == 2 && counts[to] > 1) sources.push_back(transposition(turned[0], turned[1]));
            for (const BlockSource& sourceOf : sources) {
                mends.push_back({.fault = Fault::ScaleOrder,
                                 .kind = Mend::Kind::AlongOtherAxis,
                                 .scales = true,
                                 .amount = static_cast<int>(to),
                                 .change = [block, sourceOf](WeightTerms& changed) {
                                     changed.setBlock(block);
                                     changed.scales = gatheredBy(changed.scales, sourceOf);
                                     changed.offsets = gatheredBy(changed.offsets, sourceOf);
                                 }});
            }
        }
    }
}

void addInversions(const Quantisation* description, std::vector<Mend>& mends) {
    if (description == nullptr || !description->secondScale) {
        mends.push_back(
            {.fault = Fault::ScaleInverted, .kind = Mend::Kind::Inverted, .change = [](WeightTerms& changed) {
                 const auto invert = [stored = changed.scales](SlotRange range, float* out, float*) {
                     stored.read(range, out);
                     // A block of zeros has a scale of zero, whose reciprocal is stored as either end.
                     for (float& scale : std::span(out, range.size())) scale = scale == 0 ? 0 : 1 / scale;
                 };
                 changed.scales = derivedFrom(changed.scales, invert);
             }});
        return;
    }
    for (const Mend::Kind kind : {Mend::Kind::SecondInverted, Mend::Kind::Inverted, Mend::Kind::BothInverted}) {
        mends.push_back({.fault = Fault::ScaleInverted, .kind = kind, .edit = [kind](Quantisation& edited) {
                             if (kind != Mend::Kind::SecondInverted) edited.scalesDivide = !edited.scalesDivide;
                             if (kind != Mend::Kind::Inverted)
                                 edited.secondScale->divides = !edited.secondScale->divides;
                         }});
    }
}

void addRegroupings(const std::vector<std::int64_t>& groups, std::vector<Mend>& mends) {
    mends.push_back({.fault = Fault::GroupIndex, .kind = Mend::Kind::GroupsSpare, .change = [](WeightTerms& changed) {
                         changed.setGroups({});
                     }});
    // Kernels sort the columns by group, and must then permute the input in place of following the index.
    std::vector<int> sorted(groups.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::stable_sort(sorted, {}, [&](int column) { return groups[column]; });
    std::vector<int> places(groups.size());
    for (int place = 0; place < std::ssize(sorted); ++place) places[sorted[place]] = place;
    mends.push_back(
        {.fault = Fault::GroupIndex, .kind = Mend::Kind::ColumnsSorted, .change = [places](WeightTerms& changed) {
             changed.levels = reorderedInRuns(changed.levels, places);
         }});
}

}  // namespace

std::vector<Mend> blockMends(const Quantised& weight, const WeightTerms& terms) {
    std::vector<Mend> mends;
    const Quantisation* description = weight.description();
    addInversions(description, mends);
    if (terms.groups) addRegroupings(*terms.groups, mends);
    if (description != nullptr) addOtherAxes(terms, mends);
    addBlockOrders(terms, terms.addsOffsets || (description != nullptr && description->zeros), mends);
    return mends;
}

}  // namespace layoutscope::search
