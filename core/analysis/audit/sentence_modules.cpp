#include "core/analysis/audit/sentence_modules.h"

#include <algorithm>

#include "core/analysis/audit/pairing.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

namespace fs = std::filesystem;

/// "mean", or a list of several modes. Older releases have a flag for each. Empty for another kind of module.
std::string poolingModeOf(const ModelConfig& module) {
    std::vector<std::string> modes;
    for (const auto& [key, value] : module.values()) {
        constexpr std::string_view kFlag = "pooling_mode_";
        if (!key.starts_with(kFlag) || value != "true") continue;
        const std::string mode = key.substr(kFlag.size());
        modes.push_back(mode.starts_with("mean_sqrt") ? mode : mode.substr(0, mode.find('_')));
    }
    return module.text({"pooling_mode"}).value_or(modes.size() > 1 ? nlohmann::json(modes).dump() : join(modes, ""));
}

}  // namespace

SentenceModules::SentenceModules(const Listing& weights) : m_areListed(weights.format == "folder") {
    const std::optional<fs::path> folder = modelFolderOf(weights);
    if (std::error_code unreadable; !folder || !fs::is_regular_file(*folder / "modules.json", unreadable)) return;
    m_file = *folder / "modules.json";
    concerning(m_file.string(), [&] {
        const nlohmann::json modules = parseJson(SourceFile::open(m_file).bytes);
        if (!modules.is_array()) fail("its JSON is not a list of modules");
        for (const nlohmann::json& module : modules) {
            const auto textOf = [&](const char* key) {
                if (!module.contains(key) || !module[key].is_string()) fail("a module has no \"{}\"", key);
                return module[key].get<std::string>();
            };
            m_kinds.push_back(leafOf(textOf("type")));
            const fs::path path = (fs::path(".") / textOf("path") / "").lexically_normal();
            if (path.is_absolute() || *path.begin() == "..")
                fail("the module in '{}' lies outside its folder", textOf("path"));
            if (&module != &modules.front() && path != ".") m_laterPaths.insert(path.string());
        }
    });
}

bool SentenceModules::hold(const std::string& name) const {
    return m_laterPaths.contains(name.substr(0, name.rfind('/', name.rfind('/') - 1) + 1));
}

void SentenceModules::addTo(Checkpoint& model) const {
    if (m_file.empty() || m_areListed) return;
    model.addFile(m_file);
    for (const std::string& path : m_laterPaths) {
        const fs::path folder = m_file.parent_path() / path;
        const fs::path file = weightsAt(folder);
        if (file == folder) continue;
        Listing module = openListing(file);
        for (const fs::path& each : module.files) model.addFile(each);
        for (TensorEntry& entry : module.tensors) {
            entry.name.insert(0, path + file.filename().string() + "/");
            model.add(std::move(entry));
        }
    }
}

void SentenceModules::addSettingsTo(ModelConfig& config) const {
    if (!m_kinds.empty()) config.add("modules", join(m_kinds, ", "));
    for (const std::string& path : m_laterPaths) {
        const fs::path file = m_file.parent_path() / path / "config.json";
        if (std::error_code unreadable; !fs::is_regular_file(file, unreadable)) continue;
        const ModelConfig module(file);
        if (const std::string mode = poolingModeOf(module); !mode.empty()) config.add("pooling_mode", mode);
        if (const auto activation = module.text({"activation_function"}))
            config.add(path + "activation_function", leafOf(*activation));
    }
}

}  // namespace layoutscope::auditing
