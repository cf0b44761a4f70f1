// model.safetensors.index.json, or PyTorch's like it: a map from each tensor to the file beside it that holds it.

#include "core/io/formats/shard_index.h"

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

Match match(const SourceFile& file) {
    constexpr std::size_t kSearchedBytes = 1 << 16;
    const std::string_view start = trim(file.bytes.substr(0, kSearchedBytes));
    const bool isIndex = start.starts_with('{') && start.find("\"weight_map\"") != std::string_view::npos;
    return isIndex ? Match::Certain : Match::No;
}

void listShard(const std::filesystem::path& path, std::set<std::string> wanted, Listing& listing) {
    Listing shard = openShard(path);
    const std::string name = path.filename().string();
    for (TensorEntry& entry : shard.tensors) {
        if (wanted.erase(entry.name) == 0)
            addNote(entry, fmt::format("it is in {}, but the index does not say so", name));
        addEntry(listing, std::move(entry));
    }
    if (!wanted.empty()) fail("the index puts {} in {}, which does not have it", excerpt(*wanted.begin()), name);
    for (const std::string& note : shard.notes) listing.notes.push_back(fmt::format("{}: {}", name, note));
    listing.files.push_back(path);
}

void list(const SourceFile& file, Listing& listing) {
    for (auto& [shard, names] : namesByShardIn(file)) listShard(file.pathBeside(shard), std::move(names), listing);
    std::ranges::stable_sort(listing.tensors, naturallyBefore, &TensorEntry::name);
}

}  // namespace

const Reader kShardIndexReader{{"shards", "an index of shards", "*.index.json"}, match, list};

std::map<std::string, std::set<std::string>> namesByShardIn(const SourceFile& index) {
    const nlohmann::json json = parseJsonObject(index.bytes);
    const auto weightMap = json.find("weight_map");
    if (weightMap == json.end() || !weightMap->is_object()) fail("it has no weight_map");
    std::map<std::string, std::set<std::string>> namesByShard;
    for (const auto& item : weightMap->items()) {
        if (!item.value().is_string()) fail("the weight_map gives no file name for {}", excerpt(item.key()));
        namesByShard[item.value().get<std::string>()].insert(item.key());
    }
    return namesByShard;
}

Listing openShard(const std::filesystem::path& path) {
    return concerning(path.string(), [&] {
        const SourceFile file = SourceFile::open(path);
        return listAsStored(file, {.format = kPyTorchReader.match(file) == Match::Certain ? "pytorch" : "safetensors"});
    });
}

}  // namespace layoutscope
