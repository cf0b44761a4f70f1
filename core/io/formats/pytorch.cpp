// torch.save: a pickle whose tensors are strided views of storages. These are members of a zip, or in the legacy form
// follow the pickle. torch.jit.save writes the same zip, with a module as the pickle's root and a second pickle for the
// constants of its code.

#include "core/io/formats/pytorch.h"

#include <map>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/pickled_tensors.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/zip_archive.h"
#include "core/io/names.h"
#include "core/io/quantisation.h"
#include "core/tensor/dtype_names.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

using Kind = PickleValue::Kind;

constexpr std::string_view kLegacyMagic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr std::string_view kPickleName = "data.pkl";

/// The tuple ('storage', class, key, device, size[, view]).
struct StorageId {
    explicit StorageId(const PickleValue& id) : key(id.argument(2).text), type(id.argument(1).text) {
        type.remove_prefix(type.rfind('.') + 1);
        if (type.ends_with("Storage")) type.remove_suffix(7);
        // The oldest files can describe a storage as (key, offset, size) in another.
        if (id.arguments->items.size() > 5 && id.argument(5).kind == Kind::Sequence) {
            offsetElems = id.argument(5).at(1).asInteger();
        }
    }

    [[nodiscard]] std::optional<DType> dtype() const {
        if (type == "Untyped" || type == "QUInt8") return DType::UInt8;
        return dtypeFromName(Framework::PyTorch, type == "QInt8" || type == "QInt32" ? type.substr(1) : type);
    }

    [[nodiscard]] int elementBytes() const {
        if (const std::optional<DType> known = dtype()) return unpackedBytesOf(*known);
        if (type == "ComplexFloat" || type == "ComplexDouble") return type == "ComplexFloat" ? 8 : 16;
        if (type == "QUInt4x2" || type == "QUInt2x4") return 1;
        fail("the storage class {} is unknown, and without its size nothing after it can be found", excerpt(type));
    }

    std::string key;
    std::string_view type;  ///< "Float", of torch.FloatStorage.
    std::int64_t offsetElems = 0;
};

struct Storages {
    std::function<SharedStorage(const std::string& key)> load;
    bool compressed = false;
    bool bigEndian = false;
};

StoredArray negated(const StoredArray& array) {
    const std::int64_t count = elementCount(array.shape);
    const NumberFormat format = formatOf(array.dtype);
    auto buffer = std::make_shared<SpillBuffer>(bytesFor(array.dtype, count));
    for (std::int64_t i = 0; i < count; ++i) {
        const std::uint64_t bits = array.bitsAt(i);
        storeElement(buffer->writable().data(), i, format.bits,
                     isFloat(array.dtype) ? bits ^ signBit(format) : 0 - bits);
    }
    array.storage->checkIntact();
    array.storage->verifyChecksum();
    return {.storage = buffer, .dtype = array.dtype, .shape = array.shape};
}

/// PyTorch counts pairs of 4-bit elements. Each pair becomes two neighbours on the last axis.
TensorEntry unpackedPairs(const TensorEntry& pairs, DType dtype) {
    Shape shape = pairs.shape.empty() ? Shape{1} : pairs.shape;
    shape.back() *= 2;
    return decodedEntry("", dtype, shape, pairs.encoding, [load = pairs.load, dtype, shape] {
        StoredArray array = densified(load());
        array.dtype = dtype;
        array.shape = shape;
        return array;
    });
}

/// The arguments start with storage, offset, shape and strides.
TensorEntry stridedEntry(std::string_view function, const PickleValue& arguments, const Storages& storages) {
    const Shape shape = arguments.at(2).asIntegers();
    const StorageId id(arguments.at(0));
    const bool ownType = function == "_rebuild_tensor_v3";
    const std::string_view type = ownType ? arguments.at(6).text : id.type;
    const std::optional<DType> dtype = ownType ? dtypeFromName(Framework::PyTorch, type) : id.dtype();
    if (!dtype) return unsupportedEntry("", shape, fmt::format("the type {} is not supported", excerpt(type)));

    const StoredArray view{.offsetBytes = checkedMultiply(checkedAdd(id.offsetElems, arguments.at(1).asInteger()),
                                                          unpackedBytesOf(*dtype)),
                           .dtype = bitsOf(*dtype) == 4 ? DType::UInt8 : *dtype,
                           .shape = shape,
                           .strideElems = arguments.at(3).asIntegers(),
                           .bigEndian = storages.bigEndian};
    const auto viewed = [view, key = id.key, load = storages.load] {
        StoredArray array = view;
        array.storage = load(key);
        return viewEntry("", std::move(array));
    };
    TensorEntry entry = storages.compressed
                            ? decodedEntry("", view.dtype, shape, "deflate", [viewed] { return viewed().load(); })
                            : viewed();
    if (bitsOf(*dtype) == 4) return unpackedPairs(entry, *dtype);
    if (const PickleValue* negative = arguments.items.back()->find("neg");
        negative != nullptr && negative->integer != 0) {
        return decodedEntry("", *dtype, shape, "negated", [load = entry.load] { return negated(load()); });
    }
    return entry;
}

using ArrayLoader = std::function<StoredArray()>;

ArrayLoader oneNumber(double value) {
    return [value] {
        return StoredArray{
            .storage = Buffer::copyOf(std::as_bytes(std::span(&value, 1))), .dtype = DType::Float64, .shape = {1}};
    };
}

ArrayLoader oneForEachChannel(const PickleValue& call, std::int64_t channels, const Storages& storages) {
    if (!call.isCallOf("torch._utils._rebuild_tensor_v2") || call.arguments == nullptr) fail("they are not a tensor");
    const TensorEntry entry = stridedEntry("_rebuild_tensor_v2", *call.arguments, storages);
    if (!entry.load) fail("{}", entry.unsupported);
    if (entry.shape != Shape{channels})
        fail("they have the shape {}, for {} channels", shapeText(entry.shape), channels);
    return entry.load;
}

/// `quantiser` is (scheme, scale, zero point), or (scheme, scales, zero points, axis).
std::function<Quantisation()> describerOf(const TensorEntry& codes, const PickleValue& quantiser,
                                          const Storages& storages) {
    Shape block = codes.shape;
    const std::string_view scheme = quantiser.at(0).text;
    ArrayLoader scales;
    ArrayLoader zeroPoints;
    if (scheme == "torch.per_tensor_affine") {
        scales = oneNumber(quantiser.at(1).asReal());
        zeroPoints = oneNumber(quantiser.at(2).asReal());
    } else if (scheme.starts_with("torch.per_channel_affine")) {
        const std::int64_t axis = quantiser.at(3).asInteger();
        if (axis < 0 || axis >= std::ssize(block)) fail("{} has no axis {}", shapeText(block), axis);
        const std::int64_t channels = std::exchange(block[axis], 1);
        scales = oneForEachChannel(quantiser.at(1), channels, storages);
        zeroPoints = oneForEachChannel(quantiser.at(2), channels, storages);
    } else {
        fail("the scheme {} is not supported", excerpt(scheme));
    }
    for (std::int64_t& extent : block) extent = std::max<std::int64_t>(extent, 1);
    return
        [load = codes.load, scales, zeroPoints, block] { return scaledCodes(load(), block, scales(), zeroPoints()); };
}

/// The codes can still be read when their scales cannot.
TensorEntry quantisedEntry(const PickleValue& arguments, const Storages& storages) {
    TensorEntry entry = stridedEntry("_rebuild_qtensor", arguments, storages);
    if (!entry.load) return entry;
    addNote(entry, "quantized; these are the stored integers, without the scale");
    QuantisedWeight weight{.scheme = scaledName(entry.dtype.value_or(DType::UInt8)), .shape = entry.shape};
    try {
        weight.describe = describerOf(entry, arguments.at(4), storages);
    } catch (const Error& error) {
        weight.describe = [cause = std::string(error.what())]() -> Quantisation {
            fail("its scales and zero points cannot be read: {}", cause);
        };
    }
    entry.quantised = std::make_shared<const QuantisedWeight>(std::move(weight));
    return entry;
}

std::optional<TensorEntry> tensorEntry(std::string_view function, const PickleValue* arguments,
                                       const Storages& storages, std::size_t depth = 0);

/// The arguments are a function, the class, that function's arguments, and the attributes with or without slots.
TensorEntry distributedEntry(const PickleValue& arguments, const Storages& storages, std::size_t depth) {
    const PickleValue& state = arguments.at(3);
    const PickleValue& slots = state.keyed ? state : state.at(1);
    const PickleValue* local = slots.find("_local_tensor");
    std::optional<TensorEntry> entry =
        local != nullptr ? tensorEntry(local->text, local->arguments, storages, depth + 1) : std::nullopt;
    if (!entry) return unsupportedEntry("", {}, "it is a DTensor with no local tensor");
    if (const Shape whole = arguments.at(2).at(2).asIntegers(); entry->load && whole != entry->shape) {
        addNote(*entry, fmt::format("one rank's shard of a DTensor {}", shapeText(whole)));
    }
    const PickleValue* spec = slots.find("_spec");
    const PickleValue* placements =
        spec != nullptr && spec->state != nullptr ? spec->state->find("placements") : nullptr;
    if (placements == nullptr) return *std::move(entry);
    checkRank(placements->items.size());
    if (std::ranges::any_of(placements->items,
                            [](const PickleValue* each) { return each->text.ends_with("Partial"); })) {
        addNote(*entry, "one rank's share of a DTensor that has yet to be reduced over the ranks");
    }
    return *std::move(entry);
}

std::optional<TensorEntry> tensorEntry(std::string_view function, const PickleValue* arguments,
                                       const Storages& storages, std::size_t depth) {
    checkNesting(depth);
    if ((!function.starts_with("torch.") && !function.starts_with("torch_npu.")) || arguments == nullptr) {
        return std::nullopt;
    }
    function.remove_prefix(function.rfind('.') + 1);
    // An NPU tensor is saved in the host's order. Its last argument only says which format to cast it to on loading.
    if (function.starts_with("_rebuild_tensor") || function == "_rebuild_npu_tensor") {
        return stridedEntry(function, *arguments, storages);
    }
    if (function == "_rebuild_qtensor") return quantisedEntry(*arguments, storages);
    if (function.starts_with("_rebuild_parameter") || function == "Parameter" ||
        function == "_rebuild_device_tensor_from_cpu_tensor") {
        return tensorEntry(arguments->at(0).text, arguments->at(0).arguments, storages, depth + 1);
    }
    if (function.starts_with("_rebuild_from_type")) {
        if (arguments->at(1).text.ends_with(".DTensor")) return distributedEntry(*arguments, storages, depth);
        return tensorEntry(arguments->at(0).text, &arguments->at(2), storages, depth + 1);
    }
    if (function.starts_with("_rebuild_sparse")) {
        return unsupportedEntry("", {}, "it is a sparse tensor; save it with to_dense()");
    }
    if (function.starts_with("_rebuild_meta"))
        return unsupportedEntry("", {}, "it is a meta tensor, which has no data");
    if (function.starts_with("_rebuild_")) {
        return unsupportedEntry("", {}, fmt::format("tensors that are made by {} are not supported", function));
    }
    return std::nullopt;
}

void listTensors(const Pickle& pickle, const SharedStorage& owner, const Storages& storages, Listing& listing) {
    listPickledTensors(
        pickle, owner, [&](const PickleValue& call) { return tensorEntry(call.text, call.arguments, storages); },
        listing);
}

/// All members lie in one folder, which has the name that the file was saved under.
const ZipArchive::Member* findPickle(const ZipArchive& archive) {
    const auto found = std::ranges::find_if(archive.members(), [](const ZipArchive::Member& member) {
        return member.name.substr(member.name.find('/') + 1) == kPickleName;
    });
    return found == archive.members().end() ? nullptr : &*found;
}

/// The zip library would show one of the archives, and say nothing of the others.
void rejectJoinedArchives(std::string_view bytes) {
    constexpr std::size_t kEndRecordBytes = 22;
    constexpr std::size_t kZip64RecordsBytes = 76;
    ByteReader end(bytes.substr(bytes.size() - std::min(bytes.size(), kEndRecordBytes)));
    if (!end.rest().starts_with("PK\5\6")) return;
    end.take(12);
    const std::uint64_t directoryBytes = end.read<std::uint32_t>();
    const auto directoryStart = end.read<std::uint32_t>();
    if (directoryStart == std::numeric_limits<std::uint32_t>::max()) return;
    if (directoryStart + directoryBytes + kZip64RecordsBytes + kEndRecordBytes >= bytes.size()) return;
    fail(
        "it holds several torch.save archives, one after another; if it is a part of a distributed checkpoint, it must "
        "keep its name and lie beside its .metadata");
}

/// The storages of the pickle X.pkl are in the folder X.
void listPickle(const std::shared_ptr<const ZipArchive>& archive, const ZipArchive::Member* member, bool bigEndian,
                Listing& listing) {
    const std::string folder = member->name.substr(0, member->name.rfind('.')) + '/';
    const auto load = [archive, folder](const std::string& key) {
        const ZipArchive::Member* storage = archive->find(folder + key);
        if (storage == nullptr) fail("the archive lacks its storage {}", excerpt(key));
        return archive->contents(*storage);
    };
    const auto isCompressedStorage = [&](const ZipArchive::Member& each) {
        return each.compressed && each.name.starts_with(folder);
    };
    const Storages storages{.load = load,
                            .compressed = std::ranges::any_of(archive->members(), isCompressedStorage),
                            .bigEndian = bigEndian};
    if (member->compressed) checkHeaderSize(member->sizeBytes);
    // Parsing reads all of a pickle, unless it is so large that it must hold arrays. Those are tested when they are
    // read.
    constexpr std::int64_t kLargestPickleWithoutArrays = 16 << 20;
    const SharedStorage bytes = member->sizeBytes <= kLargestPickleWithoutArrays
                                    ? archive->head(*member, member->sizeBytes)
                                    : archive->contents(*member);
    ByteReader reader(viewOf(bytes->bytes()));
    listTensors(Pickle(reader), bytes, storages, listing);
}

/// Five pickles, then each storage's element count and bytes, in the order of the last pickle's keys.
void listLegacy(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    const Pickle magic(reader);
    const Pickle version(reader);
    const Pickle system(reader);
    const Pickle object(reader);
    const Pickle keys(reader);

    std::map<std::string, int, std::less<>> elementBytes;
    for (const PickleValue& value : object.values()) {
        if (value.kind != Kind::PersistentId || value.argument(0).text != "storage") continue;
        const StorageId id(value);
        elementBytes.emplace(id.key, id.elementBytes());
    }
    std::map<std::string, SharedStorage, std::less<>> byKey;
    for (const PickleValue* key : keys.root().items) {
        const auto width = elementBytes.find(key->text);
        if (width == elementBytes.end())
            fail("no tensor uses the storage {}, so its size is unknown", excerpt(key->text));
        const std::int64_t sizeBytes = checkedMultiply(reader.read<std::int64_t>(), width->second);
        byKey.emplace(key->text, sliceOf(file.storage, reader.take(sizeBytes, "a tensor")));
    }
    const auto load = [&byKey](const std::string& key) {
        const auto found = byKey.find(key);
        if (found == byKey.end()) fail("the file lacks its storage {}", excerpt(key));
        return found->second;
    };
    listTensors(object, file.storage, {.load = load}, listing);
    noteSpareBytes(listing, reader.rest().size());
}

Match match(const SourceFile& file) {
    if (file.path.extension() == ".distcp" || isTorchDistributedIndex(file.bytes)) return Match::Certain;
    if (file.bytes.starts_with(kZipMagic)) return findPickle(ZipArchive(file)) != nullptr ? Match::Certain : Match::No;
    // From protocol 4 on, a frame comes before the number.
    const bool legacy =
        file.bytes.starts_with('\x80') && file.bytes.substr(0, 23).find(kLegacyMagic) != std::string_view::npos;
    return legacy ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    if (isTorchDistributedIndex(file.bytes)) {
        kTorchDistributed.list(file, listing);
    } else if (!listAsWhole(file, listing)) {
        (file.bytes.starts_with(kZipMagic) ? listTorchArchive : listLegacy)(file, listing);
    }
}

}  // namespace

const Reader kPyTorchReader{{"pytorch", "PyTorch", "*.pt *.pth *.distcp"}, match, list};

void listTorchArchive(const SourceFile& file, Listing& listing) {
    rejectJoinedArchives(file.bytes);
    const auto archive = std::make_shared<const ZipArchive>(file, ZipArchive::ZeroCrc::MeansNone);
    const ZipArchive::Member* member = findPickle(*archive);
    if (member == nullptr) fail("the archive has no {}", kPickleName);
    const std::string folder = member->name.substr(0, member->name.size() - kPickleName.size());
    const ZipArchive::Member* byteOrder = archive->find(folder + "byteorder");
    const bool bigEndian = byteOrder != nullptr && viewOf(archive->head(*byteOrder, 3)->bytes()) == "big";
    listPickle(archive, member, bigEndian, listing);

    // Freezing moves all of a module's weights here. They get the names that its code has for them.
    const ZipArchive::Member* constants = archive->find(folder + "constants.pkl");
    if (constants == nullptr) return;
    const std::size_t first = listing.tensors.size();
    listPickle(archive, constants, bigEndian, listing);
    for (TensorEntry& entry : std::span(listing.tensors).subspan(first)) entry.name.insert(0, "CONSTANTS.c");
}

}  // namespace layoutscope
