// model.safetensors.index.json, or PyTorch's like it: a map from each tensor to the file beside it that holds it.
// Keras's model.weights.json maps each group of tensors, such as "/layers/dense/vars", to the files that it is spread
// over.

#include "core/io/formats/shard_index.h"

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/formats/hdf5.h"
#include "core/io/formats/parts.h"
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

bool isKerasShard(const std::filesystem::path& path) {
    return path.extension() == ".h5";
}

void listShard(const SourceFile& file, std::set<std::string> wanted, Listing& listing) {
    Listing shard = openShard(file);
    const std::string name = file.path.filename().string();
    for (TensorEntry& entry : shard.tensors) {
        if (wanted.erase(entry.name) == 0)
            addNote(entry, fmt::format("it is in {}, but the index does not say so", name));
        addEntry(listing, std::move(entry));
    }
    if (!wanted.empty()) fail("the index puts {} in {}, which does not have it", excerpt(*wanted.begin()), name);
    for (const std::string& note : shard.notes) listing.notes.push_back(fmt::format("{}: {}", name, note));
}

/// The index may name a file for a group that has nothing in it, so only the files together must have each group.
void listKerasShards(const SourceFile& index, const std::map<std::string, std::set<std::string>>& groupsByShard,
                     Listing& listing) {
    std::set<std::string> wanted;
    for (const auto& [shard, groups] : groupsByShard) {
        const SourceFile file = openPart(index, shard, listing);
        concerning(file.path.string(), [&] { listHdf5(file.storage, listing); });
        wanted.insert(groups.begin(), groups.end());
    }
    for (const TensorEntry& entry : listing.tensors) wanted.erase('/' + entry.name.substr(0, entry.name.rfind('/')));
    if (!wanted.empty()) fail("the index has {}, but none of its shards does", excerpt(*wanted.begin()));
}

void list(const SourceFile& file, Listing& listing) {
    auto namesByShard = namesByShardIn(file);
    if (!namesByShard.empty() && isKerasShard(namesByShard.begin()->first)) {
        listKerasShards(file, namesByShard, listing);
    } else {
        for (auto& [shard, names] : namesByShard) listShard(openPart(file, shard, listing), std::move(names), listing);
    }
    std::ranges::stable_sort(listing.tensors, naturallyBefore, &TensorEntry::name);
}

/// People also number whole files like this, by epoch, so only an index that names the file makes it a shard.
std::optional<std::filesystem::path> kerasIndexOf(const std::filesystem::path& file) {
    const std::optional<NumberedName> name = numberedName(file, kKerasShardEnding);
    if (!name) return std::nullopt;
    const std::filesystem::path index = file.parent_path() / (name->stem + ".weights.json");
    return namesByShardIn(SourceFile::open(index)).contains(name->name) ? std::optional(index) : std::nullopt;
}

void listFromKerasShard(const SourceFile& shard, Listing& listing) {
    listing.format = kShardIndexReader.format.name;
    list(openPart(shard, numberedName(shard.path, kKerasShardEnding)->stem + ".weights.json", listing), listing);
}

}  // namespace

const Reader kShardIndexReader{{"shards", "an index of shards", "*.index.json *.weights.json"}, match, list};
const PartedFormat kKerasShards{kerasIndexOf, listFromKerasShard};

std::map<std::string, std::set<std::string>> namesByShardIn(const SourceFile& index) {
    const nlohmann::json json = parseJsonObject(index.bytes);
    const auto weightMap = json.find("weight_map");
    if (weightMap == json.end() || !weightMap->is_object()) fail("it has no weight_map");
    std::map<std::string, std::set<std::string>> namesByShard;
    std::uint64_t nameBytes = 0;
    for (const auto& item : weightMap->items()) {
        // This goes through a list's items, and takes a single value as it is.
        for (const nlohmann::json& shard : item.value()) {
            if (!shard.is_string()) fail("the weight_map gives no file name for {}", excerpt(item.key()));
            checkHeaderSize(nameBytes += item.key().size());
            namesByShard[shard.get<std::string>()].insert(item.key());
        }
        if (item.value().empty()) fail("the weight_map gives no file name for {}", excerpt(item.key()));
    }
    return namesByShard;
}

Listing openShard(const SourceFile& shard) {
    return concerning(shard.path.string(), [&] {
        return listAsStored(shard,
                            {.format = kPyTorchReader.match(shard) == Match::Certain ? "pytorch" : "safetensors"});
    });
}

}  // namespace layoutscope
