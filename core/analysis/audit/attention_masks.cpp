#include "core/analysis/audit/attention_masks.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

/// Exporters make a mask in fewer steps.
constexpr int kLongestMaskPath = 64;
/// Smaller numbers shift a diagonal or count axes.
constexpr std::int64_t kNarrowestWindow = 3;
/// More than one leaves no telling, so the rest need not be kept.
constexpr std::size_t kMostCandidates = 2;

bool comparesPositions(const Wiring::Operator& step) {
    const std::string op = toLower(step.op);
    return op.starts_with("less") || op.starts_with("greater") || op == "trilu";
}

template <typename Item>
void addSome(std::set<Item>& items, const std::set<Item>& more) {
    for (const Item& item : more) {
        if (items.size() < kMostCandidates) items.insert(item);
    }
}

/// Or a shape.
bool holdsPositions(const TensorEntry& entry) {
    return (entry.dtype == DType::Int32 || entry.dtype == DType::Int64) &&
           std::ranges::count_if(entry.shape, [](std::int64_t extent) { return extent > 1; }) < 2;
}

/// Of a square mask: the run at the end of its last row that is like the diagonal, if the mask hides later tokens.
/// 0 if that is the whole row. Empty for any other matrix.
std::optional<std::int64_t> bandIn(const TensorEntry& entry) {
    const Shape shape = Piece{&entry}.shape();
    const std::int64_t side = shape.size() > 1 ? shape.back() : 0;
    const std::optional<Values> values = tryToOpen({&entry});
    if (!values || side < 2 || side != shape[shape.size() - 2]) return std::nullopt;
    std::vector<double> row(side);
    values->read({side * (side - 1), side * side}, row.data());
    const double seen = values->at(0);
    const double hidden = values->at(1);
    const auto band = std::ranges::find(row, seen);
    const auto isAllOf = [](auto first, auto last, double value) {
        return std::count(first, last, value) == last - first;
    };
    if (seen == hidden || band == row.end() || !isAllOf(band, row.end(), seen) || !isAllOf(row.begin(), band, hidden))
        return std::nullopt;
    return band == row.begin() ? 0 : row.end() - band;
}

}  // namespace

void AttentionMasks::Trace::add(const Trace& input) {
    isOpaque = isOpaque || input.isOpaque;
    mayBeCausal = mayBeCausal || input.mayBeCausal;
    addSome(windows, input.windows);
    addSome(triangles, input.triangles);
}

AttentionMask AttentionMasks::madeOf(const std::vector<std::int64_t>& masks) {
    Trace all;
    for (const std::int64_t mask : masks) all.add(traceOf({mask}, 0));
    AttentionMask mask{.mayBeCausal = all.mayBeCausal, .triangles = {all.triangles.begin(), all.triangles.end()}};
    if (!all.isOpaque && all.windows.size() < 2) mask.window = all.windows.empty() ? 0 : *all.windows.begin();
    return mask;
}

AttentionMasks::Trace AttentionMasks::traceOf(const GraphInput& input, int depth) {
    if (input.value == kNoValue) return {};
    if (depth == kLongestMaskPath) return {.isOpaque = true};
    // Entered first, since a damaged file may have a cycle.
    const auto [known, isNew] = m_known.try_emplace(input.value);
    Trace& trace = known->second;
    if (!isNew) return trace;
    if (const Wiring::Operator* writer = m_links.writerOf(input.value)) {
        if (!asksForShape(*writer)) trace = traceAfter(*writer, depth + 1);
    } else if (const TensorEntry* entry = m_constants.at(m_wiring, {input.value})) {
        if (holdsPositions(*entry) || isConstant({entry})) return {};
        const std::optional<std::int64_t> band = bandIn(*entry);
        trace.isOpaque = !band;
        if (band > 0) trace.windows = {*band};
        if (band == 0) trace.triangles = {entry};
        trace.mayBeCausal = band.has_value();
    } else {
        // Which tokens are padding, or their positions.
        trace.isOpaque = !input.shape || input.shape->size() > 2;
    }
    return trace;
}

AttentionMasks::Trace AttentionMasks::traceAfter(const Wiring::Operator& step, int depth) {
    if (multipliesMatrices(step)) return {.isOpaque = true};
    const bool compares = comparesPositions(step);
    Trace trace{.mayBeCausal = compares};
    for (const GraphInput& input : step.node.inputs) {
        const Trace each = traceOf(input, depth);
        trace.add(each);
        // A number that only sizes or cuts an array is no part of its values.
        if (compares || step.node.elementwise || &input == step.node.inputs.data())
            addSome(trace.offsets, each.offsets);
        const TensorEntry* constant = m_constants.at(m_wiring, {m_links.originOf(input.value)});
        const double size = compares || step.node.elementwise.shifts() ? std::abs(numberIn(constant).value_or(0)) : 0;
        if (size >= kNarrowestWindow && size <= INT32_MAX && holdsPositions(*constant))
            addSome(trace.offsets, {static_cast<std::int64_t>(size)});
        if (step.node.passing != Passing::Consumed) break;
    }
    if (compares) addSome(trace.windows, std::exchange(trace.offsets, {}));
    return trace;
}

}  // namespace layoutscope::auditing
