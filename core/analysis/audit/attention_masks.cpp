#include "core/analysis/audit/attention_masks.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/measure/masks.h"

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

/// Or a shape, or a matrix of their distances.
bool holdsPositions(const TensorEntry& entry) {
    if (entry.dtype != DType::Int32 && entry.dtype != DType::Int64) return false;
    if (std::ranges::count_if(entry.shape, [](std::int64_t extent) { return extent > 1; }) < 2) return true;
    const std::optional<Values> values = tryToOpen({&entry});
    return values && values->count() > 2 && std::abs(values->at(2) - values->at(0)) == 2;
}

struct Band {
    std::int64_t window = 0;
    bool isCausal = false;
};

/// Of a mask that lets each token see a run of those before it, and perhaps as many after it. Its queries are the last
/// of its keys. It holds zeros and huge negative values, or if it `mayChoose`, zeros and ones. Empty for any other
/// tensor.
std::optional<Band> bandIn(const TensorEntry& entry, bool mayChoose) {
    constexpr std::int64_t kLargestMask = 1 << 26;
    const std::optional<Values> values = tryToOpen({&entry});
    if (!values || values->shape().size() < 2 || values->count() == 0 || values->count() > kLargestMask)
        return std::nullopt;
    const std::int64_t keys = values->shape().back();
    const std::int64_t queries = values->shape().end()[-2];
    if (queries > keys) return std::nullopt;
    auto runOf = [&, seen = values->at(keys - queries), row = std::vector<double>(keys)](std::int64_t place) mutable {
        values->read({place * keys, (place + 1) * keys}, row.data());
        const auto first = std::ranges::find(row, seen);
        const auto end = std::find_if(first, row.end(), [&](double each) { return each != seen; });
        const auto hides = [&](double each) {
            return (seen == 0 && each <= -kLeastMaskSize) ||
                   (mayChoose && (seen == 0 || seen == 1) && each == 1 - seen);
        };
        return std::all_of(row.begin(), first, hides) && std::all_of(end, row.end(), hides)
                   ? std::pair(first - row.begin(), end - row.begin())
                   : std::pair<std::int64_t, std::int64_t>(-1, -1);
    };
    const std::int64_t before = keys - 1 - runOf(queries - 1).first;
    const std::int64_t after = runOf(0).second - 1 - (keys - queries);
    if ((after != 0 && after != before) || (queries == 1 && values->at(0) > kWeakestMask)) return std::nullopt;
    for (std::int64_t row = 0; row < values->count() / keys; ++row) {
        const std::int64_t own = row % queries + keys - queries;
        if (runOf(row) != std::pair(std::max<std::int64_t>(own - before, 0), std::min(own + after + 1, keys)))
            return std::nullopt;
    }
    return Band{before == keys - 1 ? 0 : after == 0 ? before + 1 : before, after == 0};
}

}  // namespace

void AttentionMasks::Trace::add(const Trace& input) {
    isOpaque = isOpaque || input.isOpaque;
    mayBeCausal = mayBeCausal || input.mayBeCausal;
    addSome(windows, input.windows);
    addSome(bands, input.bands);
}

AttentionMask AttentionMasks::madeOf(const std::vector<std::int64_t>& masks) {
    Trace all;
    for (const std::int64_t mask : masks) all.add(traceOf({mask}, 0));
    AttentionMask mask{.mayBeCausal = all.mayBeCausal, .bands = {all.bands.begin(), all.bands.end()}};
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
        if (holdsPositions(*entry) || isUniform({entry})) return {};
        const std::optional<Band> band = bandIn(*entry, depth > 0 || entry->dtype == DType::Bool);
        trace.isOpaque = !band;
        if (band && band->window > 0) trace.windows = {band->window};
        if (band) trace.bands = {entry};
        trace.mayBeCausal = band && band->isCausal;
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
        if (step.node.passing != Passing::Consumed || toLower(step.op).starts_with("gather")) break;
    }
    if (compares) addSome(trace.windows, std::exchange(trace.offsets, {}));
    return trace;
}

}  // namespace layoutscope::auditing
