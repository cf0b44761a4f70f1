#include "core/analysis/audit/sentence_modules.h"

#include <algorithm>

#include "core/analysis/audit/model_config.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/io/open.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {

namespace fs = std::filesystem;

SentenceModules::SentenceModules(const Listing& weights) {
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
            m_pools = m_pools || textOf("type").ends_with("Pooling");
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
    if (m_file.empty() || model.listing()->format == "folder") return;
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

}  // namespace layoutscope::auditing
