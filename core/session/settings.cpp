#include "core/session/settings.h"

#include <algorithm>

namespace layoutscope {

bool Settings::namesSameTensor(const Settings& other) const {
    if (path != other.path || input.tensor != other.input.tensor) return false;
    if (!comparison || !other.comparison) return !comparison && !other.comparison;
    return comparison->kind == other.comparison->kind && comparison->referencePath == other.comparison->referencePath &&
           comparison->reference.tensor == other.comparison->reference.tensor;
}

std::vector<WantedFile> Settings::files() const {
    std::vector<WantedFile> all{{path, input}};
    if (comparison) {
        all.push_back({comparison->referencePath, comparison->reference});
        for (const std::filesystem::path& output : comparison->laterOutputs) all.push_back({output, input});
    }
    std::erase_if(all, [](const WantedFile& file) { return file.path.empty(); });
    return all;
}

void Settings::replacePath(const std::filesystem::path& from, const std::filesystem::path& to) {
    if (path == from) path = to;
    if (!comparison) return;
    if (comparison->referencePath == from) comparison->referencePath = to;
    std::ranges::replace(comparison->laterOutputs, from, to);
}

}  // namespace layoutscope
