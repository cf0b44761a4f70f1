#include "core/analysis/trace/cut_short.h"

#include <fmt/core.h>

#include <map>

#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/slot_values.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/trace/sketch.h"
#include "core/base/text.h"
#include "core/io/bytes.h"

namespace layoutscope::tracing {
namespace {

constexpr std::size_t kFewestHeldValues = 32;
/// A correlation of 0.995. See Sketch::agreementWith().
constexpr double kSameStart = 3;

/// The bytes that the layer would take if it were stored as `like`, provided that the dump holds only the first of
/// them.
std::optional<std::int64_t> bytesIfCutShort(const Values& layer, const StoredArray& dump, const Transform& like) {
    const std::optional<Layout> layout = tryLayout(like.layout.text(), layer.shape(), like.dtype);
    const SlotValues slots(dump, {like.dtype, like.bigEndian});
    if (!layout || slots.count() >= layout->slotCount()) return std::nullopt;
    std::vector<double> wanted;
    std::vector<double> found;
    for (const std::int64_t slot : drawPositions(slots.count(), Sketch::kSample)) {
        const std::optional<Index> index = layout->indexAt(slot);
        if (!index) continue;
        wanted.push_back(layer.at(flatten(layer.shape(), *index)));
        found.push_back(slots[slot]);
    }
    if (found.size() < kFewestHeldValues ||
        Sketch(found, isFloat(like.dtype)).agreementWith(Sketch(wanted, isFloat(layer.dtype()))) < kSameStart)
        return std::nullopt;
    return bytesFor(like.dtype, layout->slotCount());
}

}  // namespace

void findDumpsCutShort(Trace& trace) {
    std::map<std::pair<DType, std::string>, const Transform*> readings;
    for (const TracedPair& pair : trace.pairs) {
        if (pair.reading) readings.try_emplace({pair.reading->dtype, pair.reading->layout.text()}, &*pair.reading);
    }
    std::multimap<std::vector<std::string>, const Layer*> fusedByName;
    for (const Layer* layer : trace.fusedAway) fusedByName.emplace(layer->name.words, layer);
    std::erase_if(trace.onlyInOther, [&](const Layer* dump) {
        if (dump->entry->dtype) return false;
        std::vector<const Layer*> layers;
        const auto next = std::ranges::find_if(trace.pairs, [&](const TracedPair& pair) { return pair.other > dump; });
        if (next != trace.pairs.end()) layers = next->hidden;
        if (const auto named = fusedByName.find(dump->name.words); named != fusedByName.end())
            layers.push_back(named->second);
        for (const Layer* layer : layers) {
            const StoredArray bytes = densified(trace.other->valuesOf(*dump).whole().stored());
            for (const auto& [kind, reading] : readings) {
                const std::optional<std::int64_t> needed =
                    bytesIfCutShort(trace.reference->valuesOf(*layer), bytes, *reading);
                if (!needed) continue;
                trace.unreadable.push_back(
                    {dump->entry, fmt::format("it is cut short: it holds the first {} of the {} bytes of {}",
                                              withThousands(std::ssize(bytes.footprint())), withThousands(*needed),
                                              layer->entry->name)});
                std::erase(trace.fusedAway, layer);
                return true;
            }
        }
        return false;
    });
}

}  // namespace layoutscope::tracing
