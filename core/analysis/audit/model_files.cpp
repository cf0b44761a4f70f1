#include "core/analysis/audit/model_files.h"

#include <algorithm>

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

/// The one whose name is most of the other's, as "decoder" is of "openvino_decoder". Null if there is none.
const ModelFile* namesakeOf(const ModelFile& other, const std::vector<ModelFile>& references) {
    const ModelFile* best = nullptr;
    for (const ModelFile& each : references) {
        const bool suits =
            references.size() == 1 || (!stemOf(each).empty() && stemOf(other).find(stemOf(each)) != std::string::npos);
        const auto meritOf = [&](const ModelFile& file) {
            return std::pair(file.path == other.path, stemOf(file).size());
        };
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

/// What one file holds of its reference.
struct Holdings {
    explicit Holdings(const Audit& audit) {
        for (const TensorEntry& entry : audit.reference->tensors) names.insert(entry.name);
        for (const Entries* absent : {&audit.unpairedReferences, &audit.ignored}) {
            for (const TensorEntry* entry : *absent) names.erase(entry->name);
        }
        for (const std::string& name : names) {
            if (blockOf(name).empty()) continue;
            blocks.insert(blockOf(name));
            kins.insert(kinOf(name));
        }
    }

    /// Whether it should have a tensor that the other file has. A decoder with a cache is given the keys and values of
    /// the encoder's result.
    [[nodiscard]] bool needs(const std::string& name, const Holdings& holder) const {
        const bool mayBeCached = namesCrossAttention(name) && branchNamedBy(name) > Branch::Query;
        if (blocks.empty() ||
            std::ranges::none_of(blocks, [&](const auto& block) { return holder.blocks.contains(block); }))
            return false;
        return kins.contains(kinOf(name)) || (blocks == holder.blocks && !mayBeCached);
    }

    std::set<std::string> names;
    std::set<std::string> blocks;
    std::set<Words> kins;
};

/// One that is wrong in some files only is named with its file.
std::vector<CheckedSetting> settingsOf(const std::vector<Audit>& audits,
                                       const std::vector<std::array<ModelFile, 2>>& files) {
    const auto keyOf = [](const CheckedSetting& each) {
        return std::array{each.reference.key, each.other.key, each.other.value};
    };
    std::map<std::array<std::string, 3>, std::size_t> counts;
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
    for (const ModelFile& each : filesIn(other, stop)) {
        const ModelFile* namesake = namesakeOf(each, references);
        served.insert(namesake);
        if (namesake != nullptr) files.push_back({*namesake, each});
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

Audit joined(std::vector<Audit> audits, const std::vector<std::array<ModelFile, 2>>& files) {
    if (files.size() == 1 && files[0][0].path.empty() && files[0][1].path.empty()) return std::move(audits[0]);
    Audit whole{.reference = files[0][0].whole, .other = files[0][1].whole, .convention = audits[0].convention};
    whole.settings = settingsOf(audits, files);
    const std::vector<Holdings> holdings(audits.begin(), audits.end());
    std::set<std::string> listed;
    const auto isHeld = [&](const TensorEntry* entry, const Holdings* inPlaceOf) {
        return std::ranges::any_of(holdings, [&](const Holdings& each) {
            return each.names.contains(entry->name) && (inPlaceOf == nullptr || inPlaceOf->needs(entry->name, each));
        });
    };
    for (std::size_t i = 0; i < audits.size(); ++i) {
        const Audit& audit = audits[i];
        whole.parts.insert(whole.parts.end(), {audit.reference, audit.other});
        std::ranges::copy(audit.pairs, std::back_inserter(whole.pairs));
        std::ranges::copy(audit.unpairedOthers, std::back_inserter(whole.unpairedOthers));
        whole.intruders.insert(audit.intruders.begin(), audit.intruders.end());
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
    return whole;
}

}  // namespace layoutscope::auditing
