// torch.distributed.checkpoint. Each rank writes its shards into .distcp files: one torch.save archive after another,
// or all of them as one safetensors file. The pickle .metadata says where each shard lies, in its file and in its
// tensor. Ranks that save without talking to each other write one __<rank>.metadata each.
//
// HuggingFaceStorageWriter writes bare safetensors files with no index. Each tells only where its shards start.

#include <map>
#include <mutex>
#include <set>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/formats/joined_tensor.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/pytorch.h"
#include "core/io/formats/safetensors.h"
#include "core/io/formats/unpickler.h"
#include "core/io/formats/zip_archive.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexName = ".metadata";
constexpr std::string_view kRankIndexName = "__#.metadata";
constexpr std::string_view kBareShardName = "shard-#-model-#-of-#.safetensors";
constexpr const char* kStartsKey = "DCP_SHARDING_INFO";

/// PyTorch counts pairs of 4-bit elements on the last axis.
Shape inElements(Shape counts, std::optional<DType> dtype) {
    if (dtype && bitsOf(*dtype) == 4 && !counts.empty()) counts.back() = checkedMultiply(counts.back(), 2);
    return counts;
}

struct SavedShard {
    TensorEntry entry;
    Index start;
};

/// The tensors of a safetensors file that holds shards, by name.
std::map<std::string, SavedShard> shardsIn(const SourceFile& file) {
    Listing listing;
    const std::map<std::string, std::string> metadata = listSafetensors(file, listing);
    if (!metadata.contains(kStartsKey)) fail("it has no {}, which says where its shards belong", kStartsKey);
    const nlohmann::json starts = parseJsonObject(metadata.at(kStartsKey));
    std::map<std::string, SavedShard> shards;
    for (const TensorEntry& entry : listing.tensors) {
        try {
            const Index start = inElements(starts.at(entry.name).at("saved_offsets").get<Index>(), entry.dtype);
            shards.emplace(entry.name, SavedShard{entry, start});
        } catch (const nlohmann::json::exception& error) {
            fail("its {} does not say where {} starts: {}", kStartsKey, excerpt(entry.name), causeOf(error));
        }
    }
    return shards;
}

StoredArray loaded(const TensorEntry& entry) {
    if (!entry.load) fail("{}", entry.unsupported);
    return entry.load();
}

/// One .distcp file. Safe to use from several threads.
class DataFile {
public:
    explicit DataFile(SourceFile file) : m_file(std::move(file)) {}

    /// Throws if the file is too short.
    [[nodiscard]] SourceFile slice(std::uint64_t offsetBytes, std::uint64_t sizeBytes) const {
        ByteReader reader(m_file.bytes);
        reader.take(offsetBytes, "a shard");
        const std::string_view bytes = reader.take(sizeBytes, "a shard");
        return {.path = m_file.path, .storage = sliceOf(m_file.storage, bytes), .bytes = bytes};
    }

    [[nodiscard]] StoredArray load(const SourceFile& item, const std::string& name, const Index& start) {
        m_file.storage->checkIntact();
        if (item.bytes.starts_with(kZipMagic)) {
            Listing listing;
            listTorchArchive(item, listing);
            if (listing.tensors.size() != 1) fail("the shard of {} is not one tensor", excerpt(name));
            return loaded(listing.tensors.front());
        }
        // In the safetensors form, all tensors have the offset of the one header, and it runs to the end of the file.
        const std::scoped_lock lock(m_mutex);
        const std::size_t offsetBytes = item.bytes.data() - m_file.bytes.data();
        if (m_shards.empty()) m_shards = shardsIn(slice(offsetBytes, m_file.bytes.size() - offsetBytes));
        const auto found = m_shards.find(name);
        if (found == m_shards.end() || found->second.start != start) {
            fail("it lacks the shard of {} at {}", excerpt(name), shapeText(start));
        }
        return loaded(found->second.entry);
    }

private:
    SourceFile m_file;
    std::mutex m_mutex;
    std::map<std::string, SavedShard> m_shards;
};

/// Gathers the shards of each tensor, from one file after another.
class ShardedTensors {
public:
    struct Tensor {
        std::optional<DType> dtype;
        Shape shape;
        std::string unsupported;
        std::vector<TensorPiece> pieces;
    };

    /// The first to name a tensor gives its dtype and shape.
    Tensor& named(std::string_view name, std::optional<DType> dtype, const Shape& shape) {
        checkTensorCount(m_tensors.size());
        return m_tensors.try_emplace(std::string(name), Tensor{.dtype = dtype, .shape = shape}).first->second;
    }

    void addTo(Listing& listing) && {
        for (auto& [name, tensor] : m_tensors) {
            addEntry(listing, tensor.unsupported.empty()
                                  ? joinedEntry(name, *tensor.dtype, tensor.shape, std::move(tensor.pieces))
                                  : unsupportedEntry(name, tensor.shape, tensor.unsupported));
        }
        std::ranges::stable_sort(listing.tensors, naturallyBefore, &TensorEntry::name);
    }

private:
    std::map<std::string, Tensor> m_tensors;
};

const PickleValue* optionalAttribute(const PickleValue& object, std::string_view name) {
    const PickleValue* value = object.state != nullptr ? object.state->find(name) : nullptr;
    return value != nullptr && value->kind != PickleValue::Kind::None ? value : nullptr;
}

const PickleValue& attribute(const PickleValue& object, std::string_view name) {
    const PickleValue* value = optionalAttribute(object, name);
    if (value == nullptr) fail("the checkpoint's metadata is malformed: {} has no {}", excerpt(object.text), name);
    return *value;
}

class IndexedCheckpoint {
public:
    explicit IndexedCheckpoint(Listing& listing) : m_listing(listing) {}

    void addIndex(const SourceFile& index) {
        if (!isTorchDistributedIndex(index.bytes)) {
            fail("{} is not the metadata of torch.distributed.checkpoint", index.path.filename().string());
        }
        ByteReader reader(index.bytes);
        const Pickle pickle = concerning(index.path.filename().string(), [&] { return Pickle(reader); });
        m_stepsLeft = kStepsForAByte * std::ssize(index.bytes);
        m_places.clear();
        const PickleValue& places = attribute(pickle.root(), "storage_data");
        for (std::size_t i = 0; i + 1 < places.items.size(); i += 2) {
            const std::string_view name = attribute(*places.items[i], "fqn").text;
            const PickleValue* start = optionalAttribute(*places.items[i], "offset");
            spend(name);
            m_places[{name, start != nullptr ? start->asIntegers() : Index{}}] = places.items[i + 1];
        }
        const PickleValue& items = attribute(pickle.root(), "state_dict_metadata");
        for (std::size_t i = 0; i + 1 < items.items.size(); i += 2) {
            spend(items.items[i]->text);
            if (items.items[i + 1]->text.ends_with(".BytesStorageMetadata")) {
                addObject(index, items.items[i]->text);
            } else {
                addTensor(index, items.items[i]->text, *items.items[i + 1]);
            }
        }
        index.storage->checkIntact();
    }

    void finish() && {
        std::move(m_tensors).addTo(m_listing);
        for (const NumberedName& file : numberedFilesBeside(m_listing.path, "__#_#.distcp")) {
            // A rank with nothing to save leaves an empty file.
            std::error_code unreadable;
            if (m_files.contains(file.name) || fs::is_empty(m_listing.path.parent_path() / file.name, unreadable))
                continue;
            m_listing.notes.push_back(fmt::format("the metadata does not name {}, so it is left out", file.name));
        }
    }

private:
    static constexpr std::int64_t kStepsForAByte = 4;

    /// A pickle can name one long list of shards, or one long name, over and over.
    void spend(std::string_view name) {
        m_stepsLeft -= 16 + std::ssize(name) / 4;
        if (m_stepsLeft < 0) fail("its shared lists unfold past the limit of {} times its size", kStepsForAByte);
    }

    struct Item {
        std::shared_ptr<DataFile> file;
        SourceFile bytes;
        std::string_view transform;  ///< Such as "stream.zstd/1"; usually empty.
    };

    Item itemAt(const SourceFile& index, std::string_view name, const Index& start) {
        const auto found = m_places.find({name, start});
        if (found == m_places.end()) {
            fail("the checkpoint's metadata names no file for {} at {}", excerpt(name), shapeText(start));
        }
        const PickleValue& place = *found->second;
        const std::string fileName(attribute(place, "relative_path").text);
        spend(fileName);
        std::shared_ptr<DataFile>& file = m_files[fileName];
        if (!file) {
            SourceFile part = openPart(index, fileName, m_listing);
            m_objectBytesLeft += std::ssize(part.bytes);
            file = std::make_shared<DataFile>(std::move(part));
        }
        const SourceFile bytes = concerning(fileName, [&] {
            return file->slice(attribute(place, "offset").asInteger(), attribute(place, "length").asInteger());
        });
        const PickleValue* transforms = optionalAttribute(place, "transform_descriptors");
        return {file, bytes, transforms != nullptr && !transforms->items.empty() ? transforms->at(0).text : ""};
    }

    void addTensor(const SourceFile& index, std::string_view name, const PickleValue& described) {
        const PickleValue& properties = attribute(described, "properties");
        const bool asTuple = properties.state != nullptr && !properties.state->keyed;
        const std::string_view type = (asTuple ? properties.state->at(0) : attribute(properties, "dtype")).text;
        const std::optional<DType> dtype = dtypeFromName(Framework::PyTorch, type);
        const Shape shape = inElements(attribute(described, "size").asIntegers(), dtype);
        ShardedTensors::Tensor& tensor = m_tensors.named(name, dtype, shape);
        if (tensor.dtype != dtype || tensor.shape != shape) tensor.unsupported = "ranks differ on its dtype or shape";
        if (!dtype) tensor.unsupported = fmt::format("the type {} is not supported", excerpt(type));
        for (const PickleValue* chunk : attribute(described, "chunks").items) {
            spend(name);
            const Index start = attribute(*chunk, "offsets").asIntegers();
            TensorPiece piece{inElements(start, dtype), inElements(attribute(*chunk, "sizes").asIntegers(), dtype), {}};
            const Item item = itemAt(index, name, start);
            if (!item.transform.empty()) {
                tensor.unsupported = fmt::format("it was saved through the extension {}", excerpt(item.transform));
            }
            piece.load = [file = item.file, bytes = item.bytes, name = std::string(name), start = piece.start] {
                return concerning(bytes.path.string(), [&] { return file->load(bytes, name, start); });
            };
            tensor.pieces.push_back(std::move(piece));
        }
    }

    /// What is not a tensor is saved whole. It is most often a number, but may hold arrays.
    void addObject(const SourceFile& index, std::string_view name) {
        const Item item = itemAt(index, name, {});
        if (!m_objectNames.emplace(name).second || !item.transform.empty()) return;
        m_objectBytesLeft -= std::ssize(item.bytes.bytes);
        if (m_objectBytesLeft < 0) fail("the checkpoint's metadata is malformed: its items overlap");
        Listing inside;
        try {
            listTorchArchive(item.bytes, inside);
        } catch (const Error& error) {
            inside.tensors.assign(1, unsupportedEntry("", {}, error.what()));
        }
        for (TensorEntry& entry : inside.tensors) {
            entry.name = fmt::format("{}{}{}", name, entry.name.empty() ? "" : ".", entry.name);
            spend(name);
            addEntry(m_listing, std::move(entry));
        }
    }

    Listing& m_listing;
    ShardedTensors m_tensors;
    std::map<std::string, std::shared_ptr<DataFile>> m_files;
    std::set<std::string> m_objectNames;
    std::int64_t m_objectBytesLeft = 0;
    // Of the index that is being read.
    std::map<std::pair<std::string_view, Index>, const PickleValue*> m_places;
    std::int64_t m_stepsLeft = 0;
};

bool isRankIndex(const fs::path& file) {
    const std::optional<NumberedName> name = numberedName(file, kRankIndexName);
    return name && name->stem.empty();
}

std::optional<fs::path> indexOf(const fs::path& file) {
    const fs::path shared = file.parent_path() / kIndexName;
    fs::path ofFirstRank = file.parent_path() / "__0.metadata";
    if (isRankIndex(file)) return ofFirstRank;
    if (file.extension() != ".distcp") return std::nullopt;
    std::error_code unreadable;
    return !fs::exists(shared, unreadable) && fs::exists(ofFirstRank, unreadable) ? ofFirstRank : shared;
}

/// `file` may also be an index under any name.
void listIndexed(const SourceFile& file, Listing& listing) {
    listing.format = "pytorch";
    IndexedCheckpoint checkpoint(listing);
    const fs::path index = indexOf(file.path).value_or(file.path);
    if (isRankIndex(index)) {
        // A rank's data tells of its index, even if that is the last one.
        std::int64_t lastRank = 0;
        for (const std::string_view pattern : {kRankIndexName, std::string_view("__#_#.distcp")}) {
            const std::vector<NumberedName> files = numberedFilesBeside(index, pattern);
            if (!files.empty()) lastRank = std::max(lastRank, files.back().numbers.front());
        }
        for (std::int64_t rank = 0; rank <= lastRank; ++rank) {
            checkpoint.addIndex(openPart(file, fmt::format("__{}.metadata", rank), listing));
        }
    } else {
        checkpoint.addIndex(openPart(file, index.filename().string(), listing));
    }
    std::move(checkpoint).finish();
}

std::optional<fs::path> firstBareShardOf(const fs::path& file) {
    constexpr std::size_t kSearchedBytes = 4096;
    const std::optional<NumberedName> name = numberedName(file, kBareShardName);
    if (!name || !name->stem.empty()) return std::nullopt;
    if (SourceFile::open(file).bytes.substr(0, kSearchedBytes).find(kStartsKey) == std::string_view::npos) {
        return std::nullopt;
    }
    return file.parent_path() / fmt::format("shard-00001-model-00001-of-{:05}.safetensors", name->numbers[2]);
}

void addBareShard(const SavedShard& shard, ShardedTensors& tensors) {
    const auto& [entry, start] = shard;
    ShardedTensors::Tensor& tensor = tensors.named(entry.name, entry.dtype, Shape(entry.shape.size()));
    if (tensor.dtype != entry.dtype || tensor.shape.size() != entry.shape.size() || tensor.shape.size() != start.size())
        tensor.unsupported = "its shards differ in their dtype or their number of axes";
    if (!entry.load) tensor.unsupported = entry.unsupported;
    if (!tensor.unsupported.empty()) return;
    for (std::size_t axis = 0; axis < start.size(); ++axis) {
        tensor.shape[axis] = std::max(tensor.shape[axis], checkedAdd(start[axis], entry.shape[axis]));
    }
    tensor.pieces.push_back({start, entry.shape, entry.load});
}

void listBareShards(const SourceFile& file, Listing& listing) {
    const std::int64_t groupCount = numberedName(file.path, kBareShardName)->numbers[2];
    ShardedTensors tensors;
    std::set<std::int64_t> groups;
    std::int64_t lastRank = 0;
    for (const NumberedName& name : numberedFilesBeside(file.path, kBareShardName)) {
        if (name.numbers[2] != groupCount) continue;
        lastRank = name.numbers[0];
        groups.insert(name.numbers[1]);
        const SourceFile part = openPart(file, name.name, listing);
        concerning(name.name, [&] {
            for (const auto& each : shardsIn(part)) addBareShard(each.second, tensors);
        });
    }
    for (std::int64_t group = 1; group <= groupCount; ++group) {
        if (groups.contains(group)) continue;
        fail("the checkpoint is spread over several files, and all of shard-*-model-{:05}-of-{:05} are missing", group,
             groupCount);
    }
    std::move(tensors).addTo(listing);
    listing.notes.push_back(
        fmt::format("its files record no whole shapes, so shard-{:05} is taken to be from the last rank", lastRank));
}

}  // namespace

const PartedFormat kTorchDistributed{indexOf, listIndexed, true};
const PartedFormat kTorchDistributedSafetensors{firstBareShardOf, listBareShards, true};

bool isTorchDistributedIndex(std::string_view bytes) {
    // The root's class comes first. Before PyTorch 1.13 its module was torch.distributed._shard.checkpoint.metadata.
    const std::string_view start = bytes.substr(0, 64);
    return start.starts_with('\x80') && start.find("torch.distributed.") != std::string_view::npos &&
           start.find(".checkpoint.metadata") != std::string_view::npos;
}

}  // namespace layoutscope
