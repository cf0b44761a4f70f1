#include "core/session/workspace.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/convention.h"
#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/io/reader.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;
/// Keys are written in the order in which people would read them.
using WrittenJson = nlohmann::ordered_json;

/// Only a comparison takes the later version, so that earlier releases open all that they can show.
constexpr int kConversionVersion = 1;
constexpr int kVersion = 2;

// Each in the order of its enum.
constexpr std::array kKindNames{"tensors", "checkpoints", "probe", "runs"};
constexpr std::array kSideNames{"source", "result"};
constexpr std::array kRoleNames{"rows", "columns", "tiles", "slider", "colour"};
constexpr std::array kColourByNames{"value",         "index", "host offset", "cast error", "code", "scale",
                                    "device offset", "bank",  "thread",      "warp",       "lane", "register"};

template <typename Enum>
const char* nameIn(std::span<const char* const> names, Enum value) {
    return names[static_cast<std::size_t>(value)];
}

template <typename Enum>
Enum valueIn(std::span<const char* const> names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) fail("'{}' stands where a word such as '{}' is expected", name, names.front());
    return static_cast<Enum>(found - names.begin());
}

/// The library would take 1.5, or true, for 1.
std::int64_t wholeNumber(const Json& json, const char* key) {
    const double number = json.is_number() ? json.get<double>() : NAN;
    if (!(std::abs(number) <= kMaxSize) || number != std::trunc(number))
        fail("\"{}\" takes whole numbers up to 2^56", key);
    return json.get<std::int64_t>();
}

/// Leaves `value` as it is if the key is absent.
template <typename T>
void read(const Json& object, const char* key, T& value) {
    if (!object.contains(key)) return;
    const Json& json = object[key];
    try {
        if constexpr (std::is_same_v<T, Index>) {
            value.clear();
            for (const Json& item : json.get_ref<const Json::array_t&>()) value.push_back(wholeNumber(item, key));
        } else if constexpr (std::is_same_v<T, std::optional<double>>) {
            value = json.get<double>();
        } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
            const std::int64_t number = wholeNumber(json, key);
            if (number < 0) fail("\"{}\" cannot be negative", key);
            value = number;
        } else {
            json.get_to(value);
        }
    } catch (const Json::exception& error) {
        fail("\"{}\": {}", key, causeOf(error));
    }
}

WrittenJson colouringJson(const Colouring& colouring) {
    WrittenJson json{{"by", nameIn(kColourByNames, colouring.by)}, {"map", nameIn(kColourMapNames, colouring.map)}};
    if (colouring.axis > 0) json["axis"] = colouring.axis;
    if (colouring.range.low) json["low"] = *colouring.range.low;
    if (colouring.range.high) json["high"] = *colouring.range.high;
    return json;
}

Colouring parseColouring(const Json& json) {
    Colouring colouring{.by = valueIn<ColourBy>(kColourByNames, json.value("by", "value")),
                        .map = valueIn<ColourMap>(kColourMapNames, json.value("map", "automatic"))};
    read(json, "axis", colouring.axis);
    read(json, "low", colouring.range.low);
    read(json, "high", colouring.range.high);
    return colouring;
}

WrittenJson paneJson(const Arrangement& arrangement, const Camera& camera) {
    WrittenJson json{{"axes", WrittenJson::array()}, {"at", arrangement.pinned}};
    for (const AxisRole role : arrangement.roles) json["axes"].push_back(nameIn(kRoleNames, role));
    if (arrangement.blueFirst) json["bgr"] = true;
    if (camera.cellPx) json.update({{"cell", *camera.cellPx}, {"x", camera.scrollX}, {"y", camera.scrollY}});
    return json;
}

void parsePane(const Json& json, Arrangement& arrangement, Camera& camera) {
    for (const std::string& role : json.value("axes", std::vector<std::string>{})) {
        arrangement.roles.push_back(valueIn<AxisRole>(kRoleNames, role));
    }
    arrangement.pinned.resize(arrangement.roles.size());
    read(json, "at", arrangement.pinned);
    read(json, "bgr", arrangement.blueFirst);
    read(json, "cell", camera.cellPx);
    if (!camera.cellPx) return;
    read(json, "x", camera.scrollX);
    read(json, "y", camera.scrollY);
}

WrittenJson selectionJson(const Selection& selection) {
    WrittenJson json{{"side", nameIn(kSideNames, selection.focus.side)}, {"slot", selection.focus.slot}};
    if (selection.box) json.update({{"first", selection.box->first}, {"last", selection.box->last}});
    return json;
}

Selection parseSelection(const Json& json) {
    Selection selection{
        {valueIn<Side>(kSideNames, json.value("side", "source")), wholeNumber(json.at("slot"), "slot")}};
    if (json.contains("first")) {
        selection.box.emplace();
        read(json, "first", selection.box->first);
        read(json, "last", selection.box->last);
    }
    return selection;
}

/// Under the key "file" or "folder"; empty if there is neither.
std::filesystem::path parsePlace(const Json& json, const std::filesystem::path& folder, Workspace& workspace) {
    const bool isFolder = json.contains("folder");
    const std::string path = json.value(isFolder ? "folder" : "file", "");
    if (path.empty()) return {};
    if (isFolder) workspace.folders.push_back((folder / path).lexically_normal());
    return (folder / path).lexically_normal();
}

void writePlace(WrittenJson& json, const std::filesystem::path& path, const std::filesystem::path& folder,
                const Workspace& workspace) {
    const std::string text = path.lexically_proximate(folder).generic_string();
    if (!text.empty()) json[std::ranges::count(workspace.folders, path) > 0 ? "folder" : "file"] = text;
}

InputDescription parseDescription(const Json& json) {
    InputDescription description;
    for (const FieldText& field : kFieldTexts) {
        if (field.ofInput != nullptr) read(json, field.key, description.*field.ofInput);
    }
    return description;
}

WrittenJson descriptionJson(const InputDescription& description) {
    WrittenJson json = WrittenJson::object();
    for (const FieldText& field : kFieldTexts) {
        if (field.ofInput != nullptr && !(description.*field.ofInput).empty())
            json[field.key] = description.*field.ofInput;
    }
    return json;
}

bool namesShippedConvention(const std::string& text) {
    return std::ranges::any_of(auditing::shippedConventions(),
                               [&](const auditing::Convention& each) { return equalsIgnoringCase(each.name, text); });
}

ComparisonSettings parseComparison(const Json& json, const std::filesystem::path& folder, Workspace& workspace) {
    const Json reference = json.value("reference", Json::object());
    ComparisonSettings comparison{.kind = valueIn<ComparisonKind>(kKindNames, json.value("compare", "tensors")),
                                  .referencePath = parsePlace(reference, folder, workspace)};
    comparison.reference = parseDescription(reference);
    for (const Json& pair : json.value("described", Json::array()))
        comparison.describedPairs.push_back(
            {parseDescription(pair.at("reference")), parseDescription(pair.at("other"))});
    if (json.contains("raw"))
        comparison.rawDumps = {parseDescription(json["raw"].at("reference")),
                               parseDescription(json["raw"].at("other"))};
    if (json.contains("graph")) comparison.graph = (folder / json["graph"].get<std::string>()).lexically_normal();
    read(json, "as-stored", comparison.asStored);
    read(json, "expect", comparison.expected);
    if (!comparison.expected.empty() && !namesShippedConvention(comparison.expected))
        comparison.expected = (folder / comparison.expected).lexically_normal();
    for (const Json& pair : json.value("pairs", Json::array())) {
        HandPair& added = comparison.handPairs.emplace_back(HandPair{pair.at("reference").get<std::string>()});
        if (pair.contains("other")) added.other = pair["other"].get<std::string>();
    }
    for (const std::string& output : json.value("later-outputs", std::vector<std::string>{}))
        comparison.laterOutputs.push_back((folder / output).lexically_normal());
    return comparison;
}

void writeComparison(WrittenJson& json, const std::filesystem::path& folder, const Workspace& workspace) {
    const ComparisonSettings& comparison = *workspace.settings.comparison;
    const auto relative = [&](const std::filesystem::path& path) {
        return std::filesystem::absolute(path).lexically_proximate(folder).generic_string();
    };
    json["compare"] = nameIn(kKindNames, comparison.kind);
    WrittenJson reference = WrittenJson::object();
    if (!comparison.referencePath.empty()) writePlace(reference, comparison.referencePath, folder, workspace);
    reference.update(descriptionJson(comparison.reference));
    json["reference"] = reference;
    if (comparison.asStored) json["as-stored"] = true;
    if (const std::string& expected = comparison.expected; !expected.empty()) {
        // A file that is called like a shipped convention must stay a path.
        const std::string path =
            namesShippedConvention(relative(expected)) ? "./" + relative(expected) : relative(expected);
        json["expect"] = namesShippedConvention(expected) ? expected : path;
    }
    for (const DescribedPair& pair : comparison.describedPairs)
        json["described"].push_back(
            {{"reference", descriptionJson(pair.reference)}, {"other", descriptionJson(pair.other)}});
    if (const DescribedPair& raw = comparison.rawDumps; raw != DescribedPair{})
        json["raw"] = {{"reference", descriptionJson(raw.reference)}, {"other", descriptionJson(raw.other)}};
    if (!comparison.graph.empty()) json["graph"] = relative(comparison.graph);
    for (const HandPair& pair : comparison.handPairs) {
        json["pairs"].push_back({{"reference", pair.reference}});
        if (pair.other) json["pairs"].back()["other"] = *pair.other;
    }
    for (const std::filesystem::path& output : comparison.laterOutputs)
        json["later-outputs"].push_back(relative(output));
}

Workspace parse(const Json& json, const std::filesystem::path& folder) {
    if (!json.contains("layoutscope")) fail("it is not a workspace: the key \"layoutscope\" is missing");
    const std::int64_t version = wholeNumber(json["layoutscope"], "layoutscope");
    if (version > kVersion) {
        fail("it has version {}, and this release reads up to version {}", version, kVersion);
    }
    Workspace workspace;
    Settings& settings = workspace.settings;
    settings.path = parsePlace(json, folder, workspace);
    if (version > kConversionVersion && (json.contains("compare") || json.contains("reference")))
        settings.comparison = parseComparison(json, folder, workspace);
    for (const FieldText& field : kFieldTexts) read(json, field.key, field.in(settings));
    read(json, "saturate", settings.target.saturate);
    read(json, "pitch", settings.pitchBytes);
    read(json, "threads", settings.threads.layout);
    read(json, "load", settings.threads.load);
    if (!settings.comparison) read(json, "as-stored", settings.threads.asStored);
    read(json, "memory-path", settings.showsPath);
    read(json, "backend", settings.backend);
    settings.colouring = parseColouring(json.value("colour", Json::object()));

    Framing& framing = workspace.framing;
    for (const Side side : kSides) {
        parsePane(json.value(nameIn(kSideNames, side), Json::object()), framing.arrangements[side],
                  framing.cameras[side]);
    }
    if (json.contains("selection")) framing.selection = parseSelection(json["selection"]);
    read(json, "page", workspace.page);
    read(json, "title", workspace.title);
    read(json, "text", workspace.text);
    return workspace;
}

std::filesystem::path folderOf(const std::filesystem::path& path) {
    return std::filesystem::absolute(path).lexically_normal().parent_path();
}

}  // namespace

std::string workspaceJson(const Workspace& workspace, const std::filesystem::path& folder) {
    const Settings& settings = workspace.settings;
    WrittenJson json{{"layoutscope", settings.comparison ? kVersion : kConversionVersion}};
    const auto write = [&](const char* key, const std::string& text) {
        if (!text.empty()) json[key] = text;
    };
    write("title", workspace.title);
    write("text", workspace.text);
    if (settings.comparison) writeComparison(json, folder, workspace);
    writePlace(json, settings.path, folder, workspace);
    for (const FieldText& field : kFieldTexts) write(field.key, field.in(settings));
    if (settings.target.saturate) json["saturate"] = true;
    if (settings.pitchBytes > 0) json["pitch"] = settings.pitchBytes;
    write("threads", settings.threads.layout);
    write("load", settings.threads.load);
    if (!settings.comparison && settings.threads.asStored) json["as-stored"] = true;
    if (settings.showsPath) json["memory-path"] = true;
    json["backend"] = settings.backend;
    json["colour"] = colouringJson(settings.colouring);

    const Framing& framing = workspace.framing;
    for (const Side side : kSides) {
        json[nameIn(kSideNames, side)] = paneJson(framing.arrangements[side], framing.cameras[side]);
    }
    if (framing.selection) json["selection"] = selectionJson(*framing.selection);
    write("page", workspace.page);
    try {
        return json.dump(2) + "\n";
    } catch (const Json::exception&) {
        fail("a workspace is UTF-8 text, and the path of its file is not");
    }
}

Workspace parseWorkspace(std::string_view json, const std::filesystem::path& folder) {
    try {
        return parse(concerning("it is not a workspace", [&] { return parseJsonObject(json); }), folder);
    } catch (const Json::exception& error) {
        fail("it is not a workspace: {}", causeOf(error));
    }
}

Workspace readWorkspace(const std::filesystem::path& path) {
    return concerning(path.string(), [&] { return parseWorkspace(SourceFile::open(path).bytes, folderOf(path)); });
}

void writeWorkspace(const Workspace& workspace, const std::filesystem::path& path) {
    const std::string json = workspaceJson(workspace, folderOf(path));
    std::vector<std::filesystem::path> inputs;
    for (const WantedFile& file : workspace.settings.files()) inputs.push_back(file.path);
    OutputFile(path, inputs).commitText(json);
}

}  // namespace layoutscope
