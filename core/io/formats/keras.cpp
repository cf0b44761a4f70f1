// Keras 3's .keras: a zip with an HDF5 file inside.

#include <map>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/io/bytes.h"
#include "core/io/formats/hdf5.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/zip_archive.h"

namespace layoutscope {
namespace {

constexpr const char* kWeights = "model.weights.h5";

Match match(const SourceFile& file) {
    return file.bytes.starts_with(kZipMagic) && ZipArchive(file).find(kWeights) != nullptr ? Match::Certain : Match::No;
}

/// Notes the numbers of each BatchNorm and Rescaling in a model's config as metadata: "PATH/epsilon". The weights file
/// numbers the layers of each class in their order there, whatever their names.
void noteNumbers(const nlohmann::json& model, const std::string& path, Listing& listing) {
    static const std::map<std::string, std::string> kGroups{{"BatchNormalization", "batch_normalization"},
                                                            {"Functional", "functional"},
                                                            {"Rescaling", "rescaling"},
                                                            {"Sequential", "sequential"}};
    const auto config = model.find("config");
    if (config == model.end()) return;
    for (const char* key : {"epsilon", "scale", "offset"}) {
        if (config->contains(key) && !config->at(key).is_boolean())
            listing.textMetadata[path + key] = config->at(key).dump();
    }
    if (!config->contains("layers")) return;
    std::map<std::string, int> counts;
    for (const nlohmann::json& layer : config->at("layers")) {
        const auto name = layer.find("class_name");
        const auto group = name != layer.end() && name->is_string() ? kGroups.find(*name) : kGroups.end();
        if (group == kGroups.end()) continue;
        const int number = counts[group->first]++;
        noteNumbers(layer,
                    fmt::format("{}layers/{}{}/", path, group->second, number > 0 ? fmt::format("_{}", number) : ""),
                    listing);
    }
}

void list(const SourceFile& file, Listing& listing) {
    const ZipArchive archive(file);
    const ZipArchive::Member* weights = archive.find(kWeights);
    if (weights == nullptr) fail("the archive has no {}", kWeights);
    listHdf5(archive.contents(*weights), listing);
    const ZipArchive::Member* config = archive.find("config.json");
    try {
        if (config != nullptr) noteNumbers(parseJsonObject(viewOf(archive.contents(*config)->bytes())), "", listing);
    } catch (const Error& error) {
        // Python writes Infinity into JSON, and the weights are sound without the config.
        listing.notes.push_back(fmt::format("its config.json is not read: {}", error.what()));
    }
}

}  // namespace

const Reader kKerasReader{{"keras", "Keras 3", "*.keras"}, match, list};

}  // namespace layoutscope
