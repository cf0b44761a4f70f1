#include "core/analysis/trace/content_match.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/io/bytes.h"
#include "core/io/shape_fit.h"

namespace layoutscope::tracing {
namespace {

constexpr auto kActivationDTypes = std::to_array<DType>(
    {DType::Float32, DType::Float16, DType::BFloat16, DType::Int8, DType::UInt8, DType::Int16, DType::UInt16,
     DType::Int32, DType::Int64, DType::Float64, DType::Float8E4M3Fn, DType::Float8E5M2});

/// In standard deviations. Among thousands of readings, chance reaches 5.
constexpr double kLeastSignificance = 7;
/// By so much a reading must do better than the usual one, to be learned or chosen.
constexpr double kUnusualCost = 0.3;
constexpr double kEqualAgreement = 0.05;
/// How many layers on either side of the cursor are compared with a dump: under its formats, and in a search.
constexpr std::size_t kReach = 1024;
constexpr std::size_t kSearchReach = 64;
constexpr std::size_t kUnorderedReachFactor = 16;
/// These bound the time that a run takes whose dumps resemble nothing.
constexpr int kMostFruitlessSearches = 8;
constexpr std::size_t kMostCatalogs = 256;
constexpr std::size_t kMostLearnedFormats = 16;
constexpr std::int64_t kMostPaddingRatio = 64;
constexpr std::int64_t kLargestAlignment = 4096;

bool mayOverwrite(const Run& run, std::size_t later, std::size_t earlier) {
    return run.isOrdered() && run.layers[later].name.namesActivation() && !run.layers[earlier].name.namesActivation();
}

}  // namespace

/// One dump, opened.
class ContentMatch::Bytes {
public:
    Bytes(const Run& run, std::size_t layer)
        : entry(*run.layers[layer].entry),
          values(run.valuesOf(run.layers[layer])),
          size(bytesFor(values.dtype(), values.count())),
          isBare(!entry.dtype && run.raw.dtype.empty()) {}

    /// NumPy has no bfloat16, so people save its bits as integers.
    [[nodiscard]] bool mayBe(const ByteReading& reading) const {
        const DType dtype = reading.dtype;
        if (isBare || reading.bigEndian) return isBare && (!reading.bigEndian || (isFloat(dtype) && bitsOf(dtype) > 8));
        const bool mayBeBits = entry.dtype && !isFloat(*entry.dtype) && bitsOf(*entry.dtype) == 16;
        return dtype == values.dtype() || (mayBeBits && bitsOf(dtype) == 16 && isFloat(dtype));
    }

    [[nodiscard]] std::vector<ByteReading> readings() const {
        std::vector<ByteReading> all;
        if (!isBare) all.push_back({values.dtype()});
        for (const bool bigEndian : {false, true}) {
            for (const DType dtype : kActivationDTypes) {
                if (mayBe({dtype, bigEndian}) && (isBare || dtype != values.dtype())) all.push_back({dtype, bigEndian});
            }
        }
        return all;
    }

    /// Calls `visit(shelf, placement, hasSpareBytes)` for those that take up the dump.
    void forEachFit(PlacementsBySize& placements, bool isAligned, const auto& visit) const {
        const std::int64_t alignment = isAligned && entry.raw ? std::min(size & -size, kLargestAlignment) : 1;
        for (auto each = placements.upper_bound(size - alignment); each != placements.end() && each->first <= size;
             ++each) {
            auto& [shelf, placement] = each->second;
            if (entry.raw || areRegroupings(placement.layout.deviceShape(), values.shape()))
                visit(shelf, placement, each->first < size);
        }
    }

    const TensorEntry& entry;
    Values values;
    std::int64_t size;
    bool isBare;
};

ContentMatch::ContentMatch(const Run& reference, const Run& other, const PassControl& control)
    : m_reference(reference), m_other(other), m_references(reference.layers.size()), m_dumps(other.layers.size()) {
    sketchReferences(control);
    for (std::size_t i = 0; i < m_dumps.size(); ++i) {
        if (control.stop.stop_requested()) throw Cancelled();
        if (control.progress) control.progress((1 + static_cast<double>(i) / static_cast<double>(m_dumps.size())) / 2);
        Dump& dump = m_dumps[i];
        try {
            const Bytes bytes(other, i);
            addStatedFormats(bytes);
            viewUnderFormats(dump, bytes);
            if (!dump.best.isClose && !other.layers[i].isOptional) searchFormats(dump, bytes);
            viewUnderFormats(dump, bytes);
            dump.isRead = true;
        } catch (const Error& error) {
            passOnLackOfRoom(error);
            m_unreadable.push_back({other.layers[i].entry, error.what()});
        }
        if (dump.best.isClose) m_cursor = dump.best.reference;
    }
    // What later dumps have taught goes for the earlier ones too.
    for (std::size_t i = 0; i < m_dumps.size(); ++i) {
        if (control.stop.stop_requested()) throw Cancelled();
        Dump& dump = m_dumps[i];
        if (dump.best.isClose) m_cursor = dump.best.reference;
        if (dump.isRead && dump.formatsTried < m_formats.size()) viewUnderFormats(dump, Bytes(other, i));
        vote(i);
    }
    findRepeats();
}

void ContentMatch::findRepeats() {
    const auto byContent = [&](std::size_t a, std::size_t b) {
        const View& first = m_dumps[a].views.front();
        const View& second = m_dumps[b].views.front();
        return std::tie(first.placement, first.sketch) < std::tie(second.placement, second.sketch);
    };
    std::set<std::size_t, decltype(byContent)> originals(byContent);
    for (std::size_t i = 0; i < m_dumps.size(); ++i) {
        if (m_dumps[i].views.empty()) continue;
        const std::size_t original = *originals.insert(i).first;
        Dump& first = m_dumps[original];
        // A ReLU of its input is what an in-place activation leaves. One that did nothing leaves the input.
        const bool isActivated = first.best.isClose && m_reference.layers[first.best.reference].name.namesActivation();
        const bool overwrites = isActivated && !first.isOverwritten && mayOverwrite(m_other, i, original);
        first.isOverwritten = first.isOverwritten || overwrites;
        m_dumps[i].isRepeat = original != i && !overwrites;
    }
}

void ContentMatch::sketchReferences(const PassControl& control) {
    std::map<Shape, std::size_t> shelves;
    const auto byContent = [&](std::size_t a, std::size_t b) {
        return std::tie(m_references[a].shelf, m_references[a].sketch) <
               std::tie(m_references[b].shelf, m_references[b].sketch);
    };
    std::set<std::size_t, decltype(byContent)> originals(byContent);
    for (std::size_t i = 0; i < m_references.size(); ++i) {
        if (control.stop.stop_requested()) throw Cancelled();
        if (control.progress) control.progress(static_cast<double>(i) / static_cast<double>(2 * m_references.size()));
        Reference& layer = m_references[i];
        layer.original = i;
        try {
            const Values values = m_reference.valuesOf(m_reference.layers[i]);
            const auto [place, isNew] = shelves.try_emplace(values.shape(), m_shelves.size());
            if (isNew) m_shelves.push_back({values.shape()});
            Shelf& shelf = m_shelves[place->second];
            std::vector<double> sample;
            for (const std::int64_t position : drawPositions(values.count(), Sketch::kSample)) {
                sample.push_back(values.at(position));
                if (isNew) shelf.sample.push_back(unflatten(shelf.shape, position));
            }
            layer = {place->second, Sketch(std::move(sample), isFloat(values.dtype()) || bitsOf(values.dtype()) > 16)};
            layer.original = *originals.insert(i).first;
        } catch (const Error& error) {
            passOnLackOfRoom(error);
            m_unreadable.push_back({m_reference.layers[i].entry, error.what()});
        }
    }
    std::map<std::size_t, std::size_t> activations;  // By the first layer that each has overwritten.
    for (std::size_t i = 0; i < m_references.size(); ++i) {
        if (mayOverwrite(m_reference, i, m_references[i].original)) activations.emplace(m_references[i].original, i);
    }
    for (std::size_t i = 0; i < m_references.size(); ++i) {
        Reference& layer = m_references[i];
        if (const auto activation = activations.find(layer.original); activation != activations.end())
            layer.original = activation->second;
        if (layer.shelf && layer.original == i) m_shelves[*layer.shelf].originals.push_back(i);
    }
}

void ContentMatch::addFormat(const ByteReading& reading, const std::string& layout, bool isAligned) {
    const DType dtype = reading.dtype;
    const auto isIt = [&](const Format& format) {
        return format.reading == reading && format.layout == layout && format.isAligned == isAligned;
    };
    if (std::ranges::any_of(m_formats, isIt)) return;
    Format& format = m_formats.emplace_back(Format{reading, layout, isAligned});
    for (std::size_t shelf = 0; shelf < m_shelves.size(); ++shelf) {
        if (const std::optional<Layout> made = tryLayout(layout, m_shelves[shelf].shape, dtype))
            format.placements.emplace(bytesFor(dtype, made->slotCount()), std::pair(shelf, Placement{*made}));
    }
}

void ContentMatch::addStatedFormats(const Bytes& bytes) {
    if (bytes.isBare) return;
    const std::string& stated = !bytes.entry.dtype         ? m_other.raw.from
                                : bytes.entry.logicalShape ? ""
                                                           : bytes.entry.layout;
    if (!stated.empty() && (bytes.entry.dtype || m_other.raw.shape.empty())) addFormat({bytes.values.dtype()}, stated);
    addFormat({bytes.values.dtype()}, "plain");
}

Sketch ContentMatch::sketchOf(const Bytes& bytes, const ByteReading& reading, std::size_t shelf,
                              Placement& placement) const {
    const std::vector<Index>& sample = m_shelves[shelf].sample;
    for (std::size_t i = placement.slots.size(); i < sample.size(); ++i)
        placement.slots.push_back(placement.layout.slotOf(sample[i]));
    std::vector<double> found(sample.size());
    if (reading == ByteReading{bytes.values.dtype()}) {
        for (std::size_t i = 0; i < found.size(); ++i) found[i] = bytes.values.at(placement.slots[i]);
    } else {
        const SlotValues slots(densified(bytes.values.whole().stored()), reading);
        for (std::size_t i = 0; i < found.size(); ++i) found[i] = slots[placement.slots[i]];
    }
    return {std::move(found), isFloat(reading.dtype)};
}

ContentMatch::Best ContentMatch::bestOn(std::size_t shelf, const Sketch& sketch, std::size_t reach) const {
    const std::vector<std::size_t>& layers = m_shelves[shelf].originals;
    if (!m_reference.isOrdered() || !m_other.isOrdered()) reach *= kUnorderedReachFactor;
    const auto middle = static_cast<std::size_t>(std::ranges::lower_bound(layers, m_cursor) - layers.begin());
    Best best;
    for (std::size_t i = middle - std::min(middle, reach); i < std::min(middle + reach, layers.size()); ++i) {
        const double agreement = sketch.agreementWith(m_references[layers[i]].sketch);
        if (agreement > best.agreement) best = {layers[i], agreement};
    }
    best.isClose = best.agreement >= kCloseAgreement && sketch.significanceOf(best.agreement) >= kLeastSignificance;
    return best;
}

void ContentMatch::viewUnderFormats(Dump& dump, const Bytes& bytes) {
    for (; dump.formatsTried < m_formats.size(); ++dump.formatsTried) {
        Format& format = m_formats[dump.formatsTried];
        if (!bytes.mayBe(format.reading)) continue;
        bytes.forEachFit(format.placements, format.isAligned, [&](std::size_t shelf, Placement& placement, bool) {
            const View& view = dump.views.emplace_back(
                View{shelf, dump.formatsTried, &placement, sketchOf(bytes, format.reading, shelf, placement)});
            const Best best = bestOn(shelf, view.sketch, kReach);
            if (std::pair(best.isClose, best.agreement) > std::pair(dump.best.isClose, dump.best.agreement))
                dump.best = best;
        });
    }
}

ContentMatch::PlacementsBySize* ContentMatch::catalogOf(std::size_t shelf, DType dtype) {
    auto& catalogs = m_shelves[shelf].catalogs;
    if (const auto made = catalogs.find(bitsOf(dtype)); made != catalogs.end()) return &made->second;
    if (m_catalogCount == kMostCatalogs) return nullptr;
    ++m_catalogCount;
    PlacementsBySize& catalog = catalogs[bitsOf(dtype)];
    const Shape& shape = m_shelves[shelf].shape;
    const std::string& stated = m_other.raw.from;
    std::set<std::string> patterns;
    for (const std::string& text : stated.empty() ? storageLayouts(shape) : std::vector<std::string>{stated, "plain"}) {
        const std::optional<Layout> layout = tryLayout(text, shape, dtype);
        if (layout && patterns.insert(layout->pattern()).second)
            catalog.emplace(bytesFor(dtype, layout->slotCount()), std::pair(shelf, Placement{*layout}));
    }
    return &catalog;
}

void ContentMatch::searchFormats(const Dump& dump, const Bytes& bytes) {
    if (m_learnedCount == kMostLearnedFormats || m_fruitlessSearches[bytes.size] == kMostFruitlessSearches) return;
    // The shapes of the layers that are due come first, in case there is not time for all.
    std::vector<std::size_t> shelves;
    std::vector<bool> listed(m_shelves.size());
    for (std::size_t step = 0; step < m_references.size() && shelves.size() < m_shelves.size(); ++step) {
        const std::optional<std::size_t> shelf = m_references[(m_cursor + step) % m_references.size()].shelf;
        if (shelf && !listed[*shelf]) shelves.push_back(*shelf);
        if (shelf) listed[*shelf] = true;
    }
    std::optional<Format> found;
    double toBeat = dump.best.agreement + kUnusualCost;
    for (const ByteReading& reading : bytes.readings()) {
        const DType dtype = reading.dtype;
        // Under any other dtype the bits of related values are related too, so that takes a close match.
        const bool isNewDType = !m_formats.empty() && std::ranges::count(m_formats, reading, &Format::reading) == 0;
        for (const std::size_t shelf : shelves) {
            const std::int64_t needed = bytesFor(dtype, elementCount(m_shelves[shelf].shape));
            if (needed > bytes.size || needed * kMostPaddingRatio < bytes.size) continue;
            PlacementsBySize* catalog = catalogOf(shelf, dtype);
            if (catalog == nullptr) continue;
            bytes.forEachFit(*catalog, true, [&](std::size_t, Placement& placement, bool hasSpareBytes) {
                const Sketch sketch = sketchOf(bytes, reading, shelf, placement);
                const double agreement =
                    bestOn(shelf, sketch, kSearchReach).agreement - (hasSpareBytes ? kUnusualCost : 0);
                if (agreement <= toBeat || sketch.significanceOf(agreement) < kLeastSignificance) return;
                if (isNewDType && agreement < kCloseAgreement) return;
                toBeat = agreement + kEqualAgreement;
                found = {reading, placement.layout.text(), hasSpareBytes};
            });
        }
        if (toBeat > 2 * kCloseAgreement) break;
    }
    m_fruitlessSearches[bytes.size] += found ? 0 : 1;
    if (!found) return;
    ++m_learnedCount;
    addFormat(found->reading, found->layout, found->isAligned);
    addFormat(found->reading, "plain", found->isAligned);
}

void ContentMatch::vote(std::size_t other) {
    const Dump& dump = m_dumps[other];
    const Reference& layer = m_references[dump.best.reference];
    if (layer.sketch.significanceOf(dump.best.agreement) < kLeastSignificance) return;
    for (const View& view : dump.views) {
        if (view.shelf == layer.shelf &&
            view.sketch.agreementWith(layer.sketch) > dump.best.agreement - kEqualAgreement)
            m_formats[view.format].voters[m_shelves[view.shelf].shape.size()].push_back(other);
    }
}

std::ptrdiff_t ContentMatch::votesFor(const View& view, std::size_t before) const {
    const auto& voters = m_formats[view.format].voters;
    const auto found = voters.find(m_shelves[view.shelf].shape.size());
    return found == voters.end() ? 0 : std::ranges::lower_bound(found->second, before) - found->second.begin();
}

const ContentMatch::View* ContentMatch::usualView(std::size_t reference, std::size_t other, std::size_t before) const {
    const Reference& layer = m_references[reference];
    const View* usual = nullptr;
    for (const View& view : m_dumps[other].views) {
        if (view.shelf == layer.shelf && (usual == nullptr || votesFor(view, before) > votesFor(*usual, before)))
            usual = &view;
    }
    return usual;
}

const ContentMatch::View* ContentMatch::bestView(std::size_t reference, std::size_t other, double& agreement) const {
    const Reference& layer = m_references[reference];
    const View* usual = usualView(reference, other, kMostLayers);
    const View* best = nullptr;
    for (const View& view : m_dumps[other].views) {
        if (view.shelf != layer.shelf) continue;
        const double paid = view.sketch.agreementWith(layer.sketch) - (&view == usual ? 0 : kUnusualCost);
        if (best == nullptr || paid > agreement) std::tie(best, agreement) = std::pair(&view, paid);
    }
    return best;
}

std::optional<ContentMatch::Link> ContentMatch::link(std::size_t reference, std::size_t other) const {
    double agreement = 0;
    const View* view = bestView(reference, other, agreement);
    if (view == nullptr) return std::nullopt;
    return Link{agreement, view->sketch.kinshipWith(m_references[reference].sketch)};
}

std::optional<ContentMatch::Readings> ContentMatch::readingsOf(std::size_t reference, std::size_t other) const {
    double agreement = 0;
    const View* view = bestView(reference, other, agreement);
    if (view == nullptr) return std::nullopt;
    const auto transformOf = [&](const View& each) {
        const ByteReading& reading = m_formats[each.format].reading;
        return Transform{each.placement->layout, reading.dtype, reading.bigEndian};
    };
    Readings readings{transformOf(*view)};
    const View* usual = usualView(reference, other, other);
    if (votesFor(*view, other) == 0 && votesFor(*usual, other) >= 2 &&
        readings.found.reading() == m_formats[usual->format].reading)
        readings.usual = transformOf(*usual);
    return readings;
}

}  // namespace layoutscope::tracing
