#include "core/session/comparing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/analysis/trace/run.h"
#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/io/shape_fit.h"

namespace layoutscope {
namespace {

bool isBare(const ChosenInput& input) {
    return input.listing->tensors.size() == 1 && !input.listing->tensors[0].dtype;
}

int likenessToReference(const ChosenInput& input) {
    const std::string name = toLower(titleOf(*input.listing));
    const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
    // A GGUF file is what a checkpoint is converted to.
    const bool hasBareDumps =
        2 * std::ranges::count(input.listing->tensors, true, &TensorEntry::raw) > std::ssize(input.listing->tensors);
    return (!isBare(input) && !hasBareDumps                                                       ? 4
            : isDescribed(input.description) && input.description != bareBytes(input.description) ? 3
                                                                                                  : 0) +
           (input.listing->format == "gguf" ? 0 : 1) +
           (std::ranges::any_of(std::array{"ref", "golden", "expect", "orig"}, mentions) ? 2 : 0);
}

void narrowToOneTensor(ChosenInput& input, const std::string& wanted) {
    if (!input.description.tensor.empty()) return;
    input.description.tensor = entryCalled(input.listing, wanted) ? wanted : firstUsable(*input.listing).name;
}

Settings withPairNamed(Settings settings, const std::string& reference, const std::string& other) {
    ComparisonSettings& comparison = *settings.comparison;
    std::vector<DescribedPair>& kept = comparison.describedPairs;
    if (isDescribed(comparison.reference) || isDescribed(settings.input))
        kept.push_back({comparison.reference, settings.input});
    const auto own = std::ranges::find_if(kept, [&](const DescribedPair& pair) {
        return pair.reference.tensor == reference && pair.other.tensor == other;
    });
    comparison.reference = own != kept.end()
                               ? own->reference
                               : InputDescription{.tensor = reference, .format = comparison.reference.format};
    settings.input =
        own != kept.end() ? own->other : InputDescription{.tensor = other, .format = settings.input.format};
    if (own != kept.end()) kept.erase(own);
    settings.pitchBytes = 0;
    return settings;
}

}  // namespace

std::string ChosenInput::title(const Listings& open) const {
    return titleAmong(*listing, open) +
           (listing->tensors.size() > 1 && !isCheckpoint() ? ": " + description.tensor : "");
}

std::vector<ChosenInput> inputsMatching(const Listings& open, std::string_view query) {
    constexpr std::size_t kMostInputs = 200;
    const std::string wanted = toLower(query);
    std::vector<ChosenInput> files;
    std::vector<ChosenInput> tensors;
    for (const auto& listing : open) {
        const std::string file = toLower(titleAmong(*listing, open));
        if (listing->path.empty()) continue;
        if (file.find(wanted) != std::string::npos) files.push_back({listing});
        for (std::size_t i = 0;
             i < listing->tensors.size() && listing->tensors.size() > 1 && tensors.size() < kMostInputs; ++i) {
            const std::string& name = listing->tensors[i].name;
            if (fmt::format("{}: {}", file, toLower(name)).find(wanted) != std::string::npos)
                tensors.push_back({listing, {.tensor = name}});
        }
    }
    files.insert(files.end(), tensors.begin(), tensors.end());
    return files;
}

bool laterIsReference(const ChosenInput& earlier, const ChosenInput& later) {
    return likenessToReference(later) > likenessToReference(earlier);
}

Settings comparing(const Settings& base, ChosenInput reference, ChosenInput other) {
    bool audits = reference.isCheckpoint() || other.isCheckpoint();
    for (ChosenInput* input : {&reference, &other}) {
        if (isBare(*input) && input->description == bareBytes(input->description))
            input->description = undescribed(input->description);
        audits = audits && !isBare(*input) && !isDescribed(input->description);
    }
    ComparisonSettings comparison{.kind = audits ? ComparisonKind::Checkpoints : ComparisonKind::Tensors,
                                  .referencePath = reference.listing->path};
    if (audits) {
        reference.description.tensor = other.description.tensor = "";
        if (base.comparison) comparison.expected = base.comparison->expected;
        if (comparison.expected.empty() && tracing::lookLikeRuns(*reference.listing, *other.listing))
            comparison.kind = ComparisonKind::Runs;
    } else {
        narrowToOneTensor(reference, other.description.tensor);
        narrowToOneTensor(other, reference.description.tensor);
    }
    comparison.reference = reference.description;
    const bool keepsInput = other.listing->path == base.path && other.description == base.input;
    return {other.listing->path, other.description, base.target, base.backend, {}, keepsInput ? base.pitchBytes : 0,
            comparison};
}

Settings askingToCompare(const std::filesystem::path& reference, const std::filesystem::path& other) {
    return {.path = auditing::weightsAt(other),
            .comparison = ComparisonSettings{.kind = ComparisonKind::Checkpoints,
                                             .referencePath = auditing::weightsAt(reference)}};
}

Settings comparingAsAsked(const Settings& asked, const Sources& sources) {
    if (!asked.comparison->expected.empty()) return asked;
    ChosenInput reference = inputOn(Side::Source, asked, sources);
    ChosenInput other = inputOn(Side::Result, asked, sources);
    const bool namesTensor = !reference.description.tensor.empty() || !other.description.tensor.empty();
    if (!namesTensor &&
        (!asked.comparison->graph.empty() || tracing::lookLikeRuns(*reference.listing, *other.listing))) {
        Settings runs = asked;
        runs.comparison->kind = ComparisonKind::Runs;
        runs.comparison->rawDumps = {reference.description, other.description};
        runs.comparison->reference = undescribed(reference.description);
        runs.input = undescribed(other.description);
        return runs;
    }
    if (namesTensor) {
        // A name that only one side gives goes for both. If the other file lacks it, reading it says what there is.
        if (reference.isCheckpoint()) reference.description.tensor = other.description.tensor;
        if (other.isCheckpoint()) other.description.tensor = reference.description.tensor;
    }
    return comparing(asked, reference, other);
}

ChosenInput inputOn(Side side, const Settings& settings, const Sources& sources) {
    if (side == Side::Source && settings.comparison) return {sources.reference, settings.comparison->reference};
    return {sources.listing, settings.input};
}

Settings withInput(const Settings& settings, const Sources& sources, Side side, ChosenInput input) {
    ChosenInput kept = inputOn(opposite(side), settings, sources);
    if (!settings.comparison) side = laterIsReference(kept, input) ? Side::Source : Side::Result;
    if (const ChosenInput old = inputOn(side, settings, sources); settings.comparison && isBare(old) && isBare(input))
        input.description = old.description;
    if (settings.listsPairs() && input.isCheckpoint()) kept.description = undescribed(kept.description);
    return side == Side::Source ? comparing(settings, input, kept) : comparing(settings, kept, input);
}

std::string subjectOf(const Shown& shown, const Listings& open) {
    const Settings& settings = shown.settings;
    const auto titleOn = [&](Side side) { return inputOn(side, settings, shown.sources).title(open); };
    if (settings.compares(ComparisonKind::Probe))
        return settings.path.empty() ? "A probe" : "A probe and " + titleOn(Side::Result);
    return shown.sources.pair ? titleOf(*shown.sources.pair) : titleOn(Side::Source) + " and " + titleOn(Side::Result);
}

std::string shownText(const Shown& shown, Field field, Side side) {
    const Scene& scene = shown.scene;
    if (!scene.compared->sides[side].absence.empty()) return "";
    const bool isProbed = shown.settings.compares(ComparisonKind::Probe);
    // A changed reference is not what its file holds.
    const bool isChanged = shown.diagnosis->undoing && shown.diagnosis->undoing->reading.changes;
    if ((isProbed || isChanged) && side == Side::Source) return "";
    if (field == Field::DType && isProbed)
        return shown.diagnosis->readings.empty() ? "" : shown.diagnosis->readings[0].facts;
    if (field == Field::DType) return scene.storageOf(side);
    if (field == Field::Shape) return shapeArgument(scene.compared->sides[side].tensor.shape());
    if (field == Field::From) return scene.compared->sides[side].tensor.layout().text();
    Settings found{.input = shown.diagnosis->shownAs};
    return side == Side::Result ? textOf(found, field) : "";
}

Settings probing(const Settings& base, const Conversion& conversion) {
    const std::string& layout = conversion.layout.text();
    const InputDescription probe{.dtype = std::string(nameOf(conversion.dtype)),
                                 .shape = shapeArgument(conversion.source.shape()),
                                 .from = layout == "plain" ? "" : layout};
    return {.backend = base.backend,
            .comparison = ComparisonSettings{.kind = ComparisonKind::Probe, .reference = probe, .asStored = true}};
}

Settings withProbeShape(Settings settings, const std::string& shape) {
    settings.comparison->reference.shape = shape;
    settings.comparison->laterOutputs.clear();
    settings.path.clear();
    return settings;
}

Settings withOutputs(Settings settings, std::vector<std::filesystem::path> outputs) {
    std::ranges::sort(outputs, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
    settings.path = outputs.front();
    settings.comparison->laterOutputs.assign(outputs.begin() + 1, outputs.end());
    return settings;
}

Settings swapped(Settings settings) {
    ComparisonSettings& comparison = *settings.comparison;
    std::swap(settings.path, comparison.referencePath);
    std::swap(settings.input, comparison.reference);
    settings.pitchBytes = 0;
    for (DescribedPair& pair : comparison.describedPairs) std::swap(pair.reference, pair.other);
    std::swap(comparison.rawDumps.reference, comparison.rawDumps.other);
    // A convention leads one way.
    comparison.expected.clear();
    std::erase_if(comparison.handPairs, [](const HandPair& pair) { return !pair.other; });
    for (HandPair& pair : comparison.handPairs) std::swap(pair.reference, *pair.other);
    return settings;
}

Settings expecting(Settings settings, const std::optional<std::string>& convention) {
    ComparisonSettings& comparison = *settings.comparison;
    const ComparisonKind kind = convention ? ComparisonKind::Checkpoints : ComparisonKind::Runs;
    comparison.expected = convention.value_or("");
    return std::exchange(comparison.kind, kind) == kind ? settings : withPairNamed(std::move(settings), "", "");
}

Settings withPair(Settings settings, const PairRow& row) {
    return withPairNamed(std::move(settings), row.referenceName(), row.otherName());
}

Settings withHandPair(Settings settings, const HandPair& pair) {
    std::vector<HandPair>& pairs = settings.comparison->handPairs;
    std::erase_if(pairs, [&](const HandPair& old) {
        return old.reference == pair.reference || (old.other && old.other == pair.other);
    });
    pairs.push_back(pair);
    return withPairNamed(std::move(settings), pair.reference, pair.other.value_or(""));
}

Settings withoutComparison(const Settings& settings) {
    const ComparisonSettings& comparison = *settings.comparison;
    Settings alone{comparison.referencePath, comparison.reference, settings.target, settings.backend};
    if (comparison.kind != ComparisonKind::Probe) return alone;
    alone.input.tensor = kAnyShapeExample;
    alone.target = {.to = std::exchange(alone.input.from, "")};
    alone.colouring.by = ColourBy::HostOffset;
    return alone;
}

}  // namespace layoutscope
