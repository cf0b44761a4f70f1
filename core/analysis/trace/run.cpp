#include "core/analysis/trace/run.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/base/fail.h"
#include "core/base/glob.h"
#include "core/base/text.h"
#include "core/io/formats/mindspore_dump.h"
#include "core/io/mapped_file.h"
#include "core/io/names.h"
#include "core/io/wiring.h"

namespace layoutscope::tracing {
namespace {

/// Fewer names than this may be in alphabetical order by chance.
constexpr std::size_t kFewestSortedOnPurpose = 6;
constexpr std::size_t kLongestMatchedName = 24;  ///< In words.

/// Where each layer comes, as far as one source tells.
using Places = std::vector<std::optional<std::int64_t>>;

bool areMost(std::size_t some, std::size_t all) {
    return 2 * some > all;
}

/// The entries' names without what says nothing of a layer: the folders that all share, the name of a folder's only
/// file, and the name of a file's only tensor.
std::vector<std::string> tellingNames(const Listing& listing) {
    std::unordered_set<std::string> files;
    for (const std::filesystem::path& file : listing.format == "folder" ? listing.files : decltype(listing.files){})
        files.insert(validUtf8(file.lexically_relative(listing.path).native()));
    std::vector<std::string> names;
    std::vector<std::string> homes;
    std::unordered_map<std::string, int> tenants;
    for (const TensorEntry& entry : listing.tensors) {
        std::size_t end = entry.name.find('/');
        while (end != std::string::npos && !files.contains(entry.name.substr(0, end)))
            end = entry.name.find('/', end + 1);
        ++tenants[homes.emplace_back(entry.name.substr(0, end))];
    }
    for (std::size_t i = 0; i < homes.size(); ++i) {
        const std::string& home = homes[i];
        if (tenants[home] > 1 || !files.contains(home)) {
            names.push_back(listing.tensors[i].name);
        } else {
            names.push_back(home.substr(0, home.rfind('/') + 1) + validUtf8(originalDumpName(listing.path / home)));
        }
    }
    std::string_view shared = names.front();
    for (const std::string& name : names) shared = {shared.begin(), std::ranges::mismatch(shared, name).in1};
    const std::size_t length = files.empty() ? 0 : shared.rfind('/') + 1;
    for (std::string& name : names) name.erase(0, length);
    return names;
}

std::string joined(std::span<const std::string> words) {
    return join({words.begin(), words.end()}, " ");
}

/// PyTorch exports the module "down.0" of "layer2.0" as "/layer2/layer2.0/down/down.0/Conv".
std::string withoutRepeatedScopes(const std::string& name) {
    const std::vector<std::string_view> scopes = split(name, '/');
    std::string shorter;
    for (std::size_t i = 0; i < scopes.size(); ++i) {
        if (i + 1 == scopes.size() || !scopes[i + 1].starts_with(std::string(scopes[i]) + '.'))
            shorter.append(scopes[i]) += '/';
    }
    return shorter;
}

/// A dump is an operator's if it has that name or a result's, perhaps with more around it. A module's dump has only a
/// part of the names of its operators, and comes with the last of them, if possible one whose name starts so.
Places placesInGraph(const std::vector<Layer>& layers, const Listing& graph) {
    const auto user =
        std::ranges::find_if(graph.tensors, [](const auto& each) { return each.use && each.use->wiring; });
    if (user == graph.tensors.end())
        fail("{} has no graph; give an ONNX, TFLite, OpenVINO or ncnn model", graph.path.string());
    const auto forEachPart = [](const std::string& name, const auto& visit) {
        const std::vector<std::string> words = auditing::wordsOf(name);
        for (std::size_t length = std::min(words.size(), kLongestMatchedName); length > 0; --length) {
            for (std::size_t first = 0; first + length <= words.size(); ++first)
                visit(joined(std::span(words).subspan(first, length)), first == 0);
        }
    };
    std::unordered_map<std::string, std::size_t> layerByName;
    for (std::size_t i = 0; i < layers.size(); ++i) layerByName[joined(auditing::wordsOf(layers[i].name.stem))] = i;
    std::unordered_map<std::string, std::int64_t> operatorByName;
    Places places(layers.size());
    std::vector<bool> startsName(layers.size());
    const std::vector<Wiring::Operator>& operators = user->use->wiring->operators;
    for (std::int64_t order = 0; order < std::ssize(operators); ++order) {
        for (const std::string& name : operators[order].names) {
            operatorByName[joined(auditing::wordsOf(name))] = order;
            forEachPart(withoutRepeatedScopes(name), [&](const std::string& part, bool isStart) {
                const auto layer = layerByName.find(part);
                if (layer == layerByName.end() || (startsName[layer->second] && !isStart)) return;
                places[layer->second] = order;
                startsName[layer->second] = isStart;
            });
        }
    }
    for (std::size_t i = 0; i < layers.size(); ++i) {
        const LayerName& name = layers[i].name;
        const auto whole = operatorByName.find(joined(auditing::wordsOf(name.title)));
        if (whole != operatorByName.end()) places[i] = whole->second;
        forEachPart(name.stem, [&](const std::string& part, bool /*isStart*/) {
            if (!places[i] && operatorByName.contains(part) && !parseInteger(part)) places[i] = operatorByName[part];
        });
    }
    return places;
}

/// Empty if two operators share a figure, as when it counts blocks or is the day of the run.
Places placesByFigure(const std::vector<Layer>& layers, std::optional<std::int64_t> LayerName::* figure) {
    Places places;
    std::unordered_map<std::int64_t, const std::string*> stems;
    std::size_t shared = 0;
    for (const Layer& layer : layers) {
        const std::optional<std::int64_t> place = places.emplace_back(layer.name.*figure);
        if (place && *stems.try_emplace(*place, &layer.name.stem).first->second != layer.name.stem) ++shared;
    }
    // Two streams may finish in the same microsecond.
    const std::size_t excused = figure == &LayerName::time ? layers.size() / 4 : 0;
    return shared > excused ? Places{} : places;
}

/// For names that differ only in one number: "out_0", "out_1".
Places placesByCounter(const std::vector<Layer>& layers) {
    std::string_view before = layers.front().name.title;
    std::string_view after = before;
    for (const Layer& layer : layers) {
        const std::string& title = layer.name.title;
        before = {before.begin(), std::ranges::mismatch(before, title).in1};
        after = {std::mismatch(after.rbegin(), after.rend(), title.rbegin(), title.rend()).first.base(), after.end()};
    }
    while (!before.empty() && isDigit(before.back())) before.remove_suffix(1);
    while (!after.empty() && isDigit(after.front())) after.remove_prefix(1);
    Places places;
    for (const Layer& layer : layers) {
        const std::string_view rest = std::string_view(layer.name.title).substr(before.size());
        places.push_back(parseInteger(rest.substr(0, rest.size() - std::min(after.size(), rest.size()))));
        if (!places.back()) return {};
    }
    return places;
}

/// Empty if the tensors are in several files, or were sorted by name, which their writer or our reader may have done.
Places placesInContainer(const std::vector<Layer>& layers, const Listing& stored) {
    const std::string& first = stored.tensors.front().name;
    const std::string file = stored.format == "folder" ? first.substr(0, first.find('/') + 1) : "";
    const auto isInFile = [&](const TensorEntry& entry) { return entry.name.starts_with(file); };
    if (stored.format == "folder" && (file.empty() || !std::ranges::all_of(stored.tensors, isInFile))) return {};
    const bool isSafetensors = stored.format == "safetensors" || file.ends_with(".safetensors/");
    std::vector<std::pair<std::int64_t, const TensorEntry*>> written;
    for (const TensorEntry& entry : stored.tensors) {
        if (!isSafetensors) {
            written.emplace_back(std::ssize(written), &entry);
        } else if (entry.load && elementCount(entry.shape) > 0) {
            written.emplace_back(offsetInFile(entry.load().footprint().data()).value_or(0), &entry);
        }
    }
    std::ranges::stable_sort(written, {}, [](const auto& each) { return each.first; });
    // The safetensors library sorts each dtype on its own.
    const auto isSortedBy = [&](const auto& before) {
        std::set<std::optional<DType>> finished;
        return std::ranges::adjacent_find(written, [&](const auto& a, const auto& b) {
                   if (!isSafetensors || a.second->dtype == b.second->dtype)
                       return before(b.second->name, a.second->name);
                   finished.insert(a.second->dtype);
                   return finished.contains(b.second->dtype);
               }) == written.end();
    };
    const bool mayBeChance = written.size() < kFewestSortedOnPurpose &&
                             (stored.format == "npz" || stored.format == "pytorch" || stored.format == "polygraphy");
    if (!mayBeChance && (isSortedBy(std::less{}) || isSortedBy(naturallyBefore))) return {};
    std::unordered_map<std::string_view, std::int64_t> placeByName;
    for (const auto& [place, entry] : written) {
        placeByName[entry->name] = place;
        if (entry->quantised) placeByName[entry->quantised->name] = place;
    }
    Places places;
    for (const Layer& layer : layers) {
        const auto found = placeByName.find(layer.entry->name);
        places.push_back(found == placeByName.end() ? std::nullopt : std::optional(found->second));
    }
    return places;
}

/// False, with nothing moved, unless most have a place. Of the rest, a model's inputs come first and the others last.
bool sortByPlaces(std::vector<Layer>& layers, const Places& places) {
    const auto placed = std::ranges::count_if(places, [](const auto& place) { return place.has_value(); });
    if (!areMost(placed, layers.size())) return false;
    std::vector<std::pair<std::int64_t, Layer>> sorted;
    for (std::size_t i = 0; i < layers.size(); ++i) {
        const bool isInput = layers[i].name.role.starts_with("input");
        sorted.emplace_back(places[i].value_or(isInput ? -1 : INT64_MAX), std::move(layers[i]));
    }
    std::ranges::stable_sort(sorted, {}, [](const auto& each) { return each.first; });
    for (std::size_t i = 0; i < layers.size(); ++i) layers[i] = std::move(sorted[i].second);
    return true;
}

}  // namespace

Values valuesOfDump(const TensorEntry& entry, const InputDescription& raw) {
    if (entry.dtype || !entry.unsupported.empty() || (!entry.raw && raw.dtype.empty()))
        return auditing::Piece{&entry}.values();
    InputDescription description = raw;
    if (description.dtype.empty()) description.dtype = "uint8";
    // With no shape, each layer of the reference lends the layout its own.
    if (description.shape.empty()) description.from.clear();
    return readValues(entry, description).values;
}

Run::Run(const std::shared_ptr<const Listing>& stored, InputDescription rawDescription, const Listing* graph,
         const std::vector<std::string>& ignored)
    : listing(listingOfWeights(stored)), raw(std::move(rawDescription)) {
    if (listing->tensors.empty()) fail("{} holds no tensors", listing->path.string());
    if (listing->tensors.size() > kMostLayers)
        fail("{} holds {} tensors, and a run may have {}; trace one step or one folder at a time",
             listing->path.string(), withThousands(std::ssize(listing->tensors)), withThousands(kMostLayers));
    const std::vector<std::string> names = tellingNames(*listing);
    for (std::size_t i = 0; i < names.size(); ++i) {
        const Layer layer{&listing->tensors[i], LayerName(names[i])};
        const auto isMeant = [&](const std::string& glob) {
            return matchesGlob(glob, layer.entry->name) || matchesGlob(glob, layer.name.title) ||
                   matchesGlob(glob, layer.name.stem);
        };
        if (std::ranges::none_of(ignored, isMeant)) layers.push_back(layer);
    }
    if (layers.empty()) fail("every layer of {} is ignored", listing->path.string());
    const bool hasOutputs =
        std::ranges::any_of(layers, [](auto& each) { return each.name.slot == LayerName::Slot::Output; });
    for (Layer& layer : layers) layer.isOptional = hasOutputs && layer.name.slot == LayerName::Slot::Input;

    using enum OrderSource;
    // Sorting moves the layers, so these places hold only until one source succeeds.
    const Places inGraph = graph != nullptr ? placesInGraph(layers, *graph) : Places{};
    const bool isWhole = std::ranges::all_of(inGraph, [](const auto& place) { return place.has_value(); });
    order = isWhole && sortByPlaces(layers, inGraph)                                         ? Graph
            : sortByPlaces(layers, placesByFigure(layers, &LayerName::time))                 ? TimeStamps
            : sortByPlaces(layers, placesByFigure(layers, &LayerName::number))               ? Numbers
            : layers.size() == 1 || sortByPlaces(layers, placesInContainer(layers, *stored)) ? Container
            : sortByPlaces(layers, inGraph)                                                  ? Graph
            : sortByPlaces(layers, placesByCounter(layers))                                  ? Numbers
                                                                                             : None;
    isPartlyOrdered = order == Graph && !isWhole;
}

bool lookLikeRuns(const Listing& reference, const Listing& other) {
    constexpr std::size_t kSampledEntries = 200;
    bool eitherIsRun = false;
    for (const Listing* listing : {&reference, &other}) {
        const std::vector<TensorEntry>& tensors = listing->tensors;
        std::size_t seen = 0;
        std::size_t weights = 0;
        std::size_t dumps = 0;
        for (std::size_t i = 0; i < tensors.size(); i += tensors.size() / kSampledEntries + 1, ++seen) {
            const TensorEntry& entry = tensors[i];
            const LayerName name(entry.name);
            const bool isBatchOfOne = entry.shape.size() > 1 && entry.shape[0] == 1;
            weights += entry.use || auditing::namesParameter(name.title) ? 1 : 0;
            dumps += entry.raw || isBatchOfOne || name.time ||
                             (name.number && !name.role.empty() && listing->format == "folder")
                         ? 1
                         : 0;
        }
        if (seen < 2 || areMost(2 * weights, seen)) return false;
        eitherIsRun = eitherIsRun || areMost(dumps, seen);
    }
    return eitherIsRun;
}

}  // namespace layoutscope::tracing
