#include "core/analysis/audit/model_files.h"

#include <algorithm>
#include <ranges>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/open.h"

namespace layoutscope::auditing {
namespace {

/// Its graphs and GGUF models, and then one for all its other tensors. Just itself if it has no such file.
std::vector<ModelFile> filesIn(const std::shared_ptr<const Listing>& folder, const std::stop_token& stop) {
    if (folder->format != "folder") return {{folder, folder}};
    std::map<std::string, std::filesystem::path> byPath;
    for (const std::filesystem::path& file : folder->files)
        byPath.emplace(validUtf8(file.lexically_relative(folder->path).native()) + "/", file);
    const auto fileOf = [&](const TensorEntry& entry) {
        const auto after = byPath.upper_bound(entry.name);
        return after != byPath.begin() && entry.name.starts_with(std::prev(after)->first) ? std::prev(after)->first
                                                                                          : "";
    };
    std::vector<ModelFile> files;
    std::map<std::string, bool> isModel{{"", false}};
    for (const TensorEntry& entry : folder->tensors) {
        const std::string path = fileOf(entry);
        if (isModel.contains(path) || (!entry.use && !path.ends_with(".gguf/"))) continue;
        const auto listing = std::make_shared<const Listing>(openListing(byPath.at(path), {}, stop));
        isModel[path] = entry.use || !architectureOf(*listing).empty();
        if (isModel[path]) files.push_back({listing, folder, path});
    }
    if (files.empty()) return {{folder, folder}};
    const auto rest = std::make_shared<Listing>(*folder);
    std::erase_if(rest->tensors, [&](const TensorEntry& entry) { return isModel[fileOf(entry)]; });
    if (!rest->tensors.empty()) files.push_back({rest, folder});
    return files;
}

std::string stemOf(const ModelFile& file) {
    return file.path.empty() ? "" : file.listing->path.stem().string();
}

bool shareArchitecture(const ModelFile& a, const ModelFile& b) {
    return !architectureOf(*a.listing).empty() && architectureOf(*a.listing) == architectureOf(*b.listing);
}

/// The one whose name is most of the other's, as "decoder" is of "openvino_decoder", or else a GGUF file of its
/// architecture, best one that is not quantised. Null if there is none.
const ModelFile* counterpartOf(const ModelFile& other, const std::vector<ModelFile>& references) {
    const auto isNamesake = [&](const ModelFile& file) {
        return !stemOf(file).empty() && stemOf(other).find(stemOf(file)) != std::string::npos;
    };
    const auto meritOf = [&](const ModelFile& file) {
        return std::tuple(file.path == other.path, isNamesake(file) ? stemOf(file).size() : 0,
                          !hasQuantisedWeights(*file.listing));
    };
    const ModelFile* best = nullptr;
    for (const ModelFile& each : references) {
        const bool suits = references.size() == 1 || isNamesake(each) || shareArchitecture(each, other);
        if (suits && (best == nullptr || meritOf(each) > meritOf(*best))) best = &each;
    }
    return best;
}

/// False if one of them names a tensor of another file.
bool dropPath(std::vector<NamePattern>& patterns, const ModelFile& file) {
    const std::string start = NamePattern::exactly(file.path).text();
    for (NamePattern& pattern : patterns) {
        if (pattern.text().starts_with(start)) pattern = NamePattern(pattern.text().substr(start.size()));
        const std::optional<std::string> name = file.path.empty() ? std::nullopt : pattern.filled();
        if (name && std::ranges::count(file.whole->tensors, *name, &TensorEntry::name) > 0) return false;
    }
    return true;
}

/// Whether a decoder takes the keys and values of each block as inputs, and has no branch that works them out.
bool takesCache(const std::shared_ptr<const Listing>& graph, std::size_t blocks) {
    /// Of its own attention, and of the one to the encoder.
    constexpr std::size_t kInputsPerBlock = 4;
    const std::shared_ptr<const Wiring> wiring = Checkpoint(graph).wiring();
    if (!wiring) return false;
    std::set<std::int64_t> inputs;
    for (const Wiring::Operator& step : wiring->operators | std::views::reverse) {
        if (step.op == "If") return false;
        for (const std::int64_t output : step.node.outputs) inputs.erase(output);
        for (const GraphInput& input : step.node.inputs) {
            if (input.value >= std::ssize(wiring->uses)) inputs.insert(input.value);
        }
    }
    return inputs.size() >= kInputsPerBlock * blocks;
}

/// What one file holds of its reference.
struct Holdings {
    explicit Holdings(const Audit& audit) : architecture(architectureOf(*audit.other)), names(audit.pairedOutside) {
        for (const AuditedPair& pair : audit.pairs) {
            (pair.how == PairedBy::Tie ? tied : names).insert(pair.reference.entry->name);
            if (const auto& computation = pair.expectation.computation; computation && !pair.expectation.computesOther)
                names.insert(computation->inputs.begin(), computation->inputs.end());
        }
        for (const std::string& name : names) {
            if (blockOf(name).empty()) continue;
            blocks.insert(blockOf(name));
            kins.insert(kinOf(name));
        }
        hasCache = takesCache(audit.other, blocks.size());
    }

    /// Whether it should have a tensor that the other file has.
    [[nodiscard]] bool needs(const std::string& name, const Holdings& holder) const {
        if (!architecture.empty() && architecture == holder.architecture) return true;
        if (std::ranges::none_of(blocks, [&](const auto& block) { return holder.blocks.contains(block); }))
            return false;
        const bool isCached = hasCache && namesCrossAttention(name) && branchNamedBy(name) > Branch::Query;
        return kins.contains(kinOf(name)) || (blocks == holder.blocks && !isCached);
    }

    std::string architecture;
    std::set<std::string> names;
    std::set<std::string> tied;  ///< It holds an equal tensor, which does not show that it has a use for these.
    std::set<std::string> blocks;
    std::set<Words> kins;
    bool hasCache = false;
};

/// Those of the other side's tensors that no audit pairs.
void addExtras(Audit& whole, const std::vector<Audit>& audits) {
    std::set<std::string> paired;
    for (const Audit& audit : audits) {
        for (const AuditedPair& pair : audit.pairs) {
            paired.insert(pair.other.entry->name);
            if (const auto& computation = pair.expectation.computation; computation && pair.expectation.computesOther)
                paired.insert(computation->inputs.begin(), computation->inputs.end());
        }
    }
    std::map<std::string, const TensorEntry*> extras;
    for (const Audit& audit : audits) {
        for (const TensorEntry* entry : audit.unpairedOthers) {
            if (paired.contains(entry->name)) continue;
            const auto [first, isNew] = extras.emplace(entry->name, entry);
            if (isNew) whole.unpairedOthers.push_back(entry);
            if (audit.intruders.contains(entry)) whole.intruders.insert(first->second);
        }
    }
}

/// One that is wrong in some files only is named with its file.
std::vector<CheckedSetting> settingsOf(const std::vector<Audit>& audits,
                                       const std::vector<std::array<ModelFile, 2>>& files) {
    const auto keyOf = [](const CheckedSetting& each) {
        return std::tuple(each.reference.key, each.reference.value, each.other.key, each.other.value, each.ok);
    };
    std::map<decltype(keyOf({})), std::size_t> counts;
    for (const Audit& audit : audits) {
        for (const CheckedSetting& setting : audit.settings) ++counts[keyOf(setting)];
    }
    std::vector<CheckedSetting> settings;
    for (std::size_t i = 0; i < audits.size(); ++i) {
        for (CheckedSetting setting : audits[i].settings) {
            std::size_t& count = counts[keyOf(setting)];
            if (count == 0) continue;
            if (setting.ok || count == audits.size()) count = 0;
            if (count > 0) setting.other.key.insert(0, files[i][1].path);
            settings.push_back(setting);
        }
    }
    return settings;
}

}  // namespace

std::vector<std::array<ModelFile, 2>> filesToAudit(const std::shared_ptr<const Listing>& reference,
                                                   const std::shared_ptr<const Listing>& other,
                                                   const std::stop_token& stop) {
    const std::vector<ModelFile> references = filesIn(reference, stop);
    std::vector<std::array<ModelFile, 2>> files;
    std::set<const ModelFile*> served;
    const std::vector<ModelFile> others = filesIn(other, stop);
    if (others.size() == 1 &&
        (others[0].path.empty() || references.size() == 1 || !architectureOf(*others[0].listing).empty())) {
        for (const ModelFile& each : references) files.push_back({each, others[0]});
        return files;
    }
    for (const ModelFile& each : others) {
        const ModelFile* counterpart = counterpartOf(each, references);
        served.insert(counterpart);
        if (counterpart != nullptr) files.push_back({*counterpart, each});
        for (const ModelFile& variant : references) {
            if (shareArchitecture(variant, each)) served.insert(&variant);
        }
    }
    // One exporter may need a single decoder where another has one for the first token and one for the rest.
    for (const ModelFile& each : references) {
        const auto isItsStem = [&](const std::array<ModelFile, 2>& two) {
            const Words own = wordsOf(stemOf(each));
            const Words stem = wordsOf(stemOf(two[0]));
            return !stem.empty() && two[0].listing->format != two[1].listing->format &&
                   std::ranges::all_of(stem,
                                       [&](const std::string& word) { return std::ranges::count(own, word) > 0; });
        };
        const auto kin = served.contains(&each) ? files.end() : std::ranges::find_if(files, isItsStem);
        if (kin == files.end()) continue;
        served.insert(&each);
        files.push_back({each, (*kin)[1]});
    }
    // A merged decoder holds nothing but the two that it was made of.
    for (const ModelFile& each : references) {
        const auto isItsSource = [&](const std::array<ModelFile, 2>& two) {
            return stemOf(two[0]) + "_merged" == stemOf(each);
        };
        if (std::ranges::any_of(files, isItsSource)) served.insert(&each);
    }
    if (served.size() == references.size() && !served.contains(nullptr)) return files;
    return {{{{reference, reference}, {other, other}}}};
}

AuditOptions optionsFor(const std::array<ModelFile, 2>& files, AuditOptions options) {
    options.paths = {files[0].path, files[1].path};
    for (std::optional<Convention>* convention : {&options.expected, &options.pairs}) {
        if (!*convention || (files[0].path.empty() && files[1].path.empty())) continue;
        std::vector<Rule> rules;
        for (Rule rule : (*convention)->rules) {
            if (dropPath(rule.reference, files[0]) && dropPath(rule.other, files[1])) rules.push_back(std::move(rule));
        }
        (*convention)->rules = std::move(rules);
        for (NamePattern& pattern : (*convention)->ignored) {
            if (std::vector own{pattern}; dropPath(own, files[0])) pattern = own[0];
        }
    }
    return options;
}

void untieHeadsHeldElsewhere(std::vector<Audit>& audits, const std::vector<std::array<ModelFile, 2>>& files) {
    std::map<const Listing*, std::set<std::string>> untied;
    for (std::size_t i = 0; i < audits.size(); ++i) {
        for (const AuditedPair& pair : audits[i].pairs) {
            const std::string& name = pair.other.entry->name;
            if (pair.how != PairedBy::Tie && namesHead(name)) untied[files[i][1].listing.get()].insert(name);
        }
    }
    for (std::size_t i = 0; i < audits.size() && audits.size() > 1; ++i) {
        std::erase_if(audits[i].pairs, [&](const AuditedPair& pair) {
            return pair.how == PairedBy::Tie && pair.reference.entry->use &&
                   untied[files[i][1].listing.get()].contains(pair.other.entry->name);
        });
    }
}

Audit joined(std::vector<Audit> audits, const std::vector<std::array<ModelFile, 2>>& files) {
    if (files.size() == 1 && files[0][0].path.empty() && files[0][1].path.empty()) return std::move(audits[0]);
    Audit whole{.reference = files[0][0].whole, .other = files[0][1].whole, .convention = audits[0].convention};
    whole.settings = settingsOf(audits, files);
    addExtras(whole, audits);
    const std::vector<Holdings> holdings(audits.begin(), audits.end());
    std::set<std::string> listed;
    const auto isHeld = [&](const TensorEntry* entry, const Holdings* inPlaceOf) {
        return std::ranges::any_of(holdings, [&](const Holdings& each) {
            if (inPlaceOf == nullptr) return each.names.contains(entry->name) || each.tied.contains(entry->name);
            return each.names.contains(entry->name) && inPlaceOf->needs(entry->name, each);
        });
    };
    for (std::size_t i = 0; i < audits.size(); ++i) {
        const Audit& audit = audits[i];
        whole.parts.insert(whole.parts.end(), {audit.reference, audit.other});
        std::ranges::copy(audit.pairs, std::back_inserter(whole.pairs));
        whole.calledForByConfig.insert(audit.calledForByConfig.begin(), audit.calledForByConfig.end());
        if (!whole.foldedEpsilon) whole.foldedEpsilon = audit.foldedEpsilon;
        for (const TensorEntry* entry : audit.unpairedReferences) {
            const bool isMissed = isHeld(entry, &holdings[i]);
            if (isMissed) whole.missedBy[entry] = files[i][1].listing->path.filename().string();
            if (isMissed || (!isHeld(entry, nullptr) && listed.insert(entry->name).second))
                whole.unpairedReferences.push_back(entry);
        }
    }
    for (const Audit& audit : audits) {
        std::ranges::copy_if(audit.ignored, std::back_inserter(whole.ignored), [&](const TensorEntry* entry) {
            return !isHeld(entry, nullptr) && listed.insert(entry->name).second;
        });
    }
    // A projector needs no language model, but its folder does.
    const auto isProjector = [](const Holdings& each) { return each.architecture == "clip"; };
    if (!files[0][1].path.empty() && std::ranges::all_of(holdings, isProjector))
        whole.settings.push_back(
            {{"model", "a language model with a projector"}, {"the folder's model", "a projector alone"}});
    return whole;
}

}  // namespace layoutscope::auditing
