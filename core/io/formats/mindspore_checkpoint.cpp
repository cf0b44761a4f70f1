// MindSpore's .ckpt: one protobuf message of named tensors, perhaps followed by a checksum.

#include "core/base/fail.h"
#include "core/io/checksum.h"
#include "core/io/formats/protobuf.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr int kFileEntry = 1;
enum EntryField { Name = 1, InnerTensor = 2, MapTensor = 3 };
enum TensorField { Dims = 1, Type = 2, Content = 3 };

/// A large tensor is cut into consecutive entries, each with the whole shape.
struct Pieces {
    std::string_view name;
    std::vector<ProtoValues> parts;
};

/// The message, without the checksum that may follow it.
SharedStorage messageOf(const SourceFile& file) {
    constexpr std::string_view kLabel = "crc_num";
    constexpr std::size_t kTrailerBytes = 17;
    // A larger file would open slowly, so it is tested when its values are read.
    constexpr std::size_t kLargestTestedAtOnce = 64 << 20;
    std::string_view bytes = file.bytes;
    if (bytes.size() < kTrailerBytes || !bytes.substr(bytes.size() - kTrailerBytes).starts_with(kLabel))
        return file.storage;
    ByteReader trailer(bytes.substr(bytes.size() - 4));
    trailer.setBigEndian(true);
    bytes.remove_suffix(kTrailerBytes);
    const bool atOnce = bytes.size() <= kLargestTestedAtOnce;
    SharedStorage message = withChecksum(sliceOf(file.storage, bytes), trailer.read<std::uint32_t>(),
                                         fmt::format("{} is damaged: its contents do not match its CRC checksum",
                                                     atOnce ? "it" : validUtf8(file.path.native())));
    if (atOnce) message->verifyChecksum();
    return message;
}

void addTensor(const Pieces& pieces, const SharedStorage& message, Listing& listing) {
    const std::string_view tensor = pieces.parts.front().message;
    const std::string_view type = protoBytes(tensor, Type);
    if (pieces.name == "random_op" || type == "str") {
        listing.notes.push_back(fmt::format("{} is not a tensor", excerpt(pieces.name)));
        return;
    }
    Shape shape = protoShape(tensor, Dims);
    std::optional<DType> dtype = dtypeFromName(Framework::MindSpore, type);
    if (!dtype) {
        addEntry(listing,
                 unsupportedEntry(pieces.name, shape, fmt::format("the type {} is not supported", excerpt(type))));
        return;
    }
    std::int64_t sizeBytes = 0;
    for (const ProtoValues& part : pieces.parts) sizeBytes += protoValueCount(part, DType::UInt8);
    if (shape == Shape{0} && sizeBytes > 0) shape.clear();  // A scalar, up to MindSpore 2.2.
    const bool countsBytes = dtype == DType::Int4 && sizeBytes > 1 && sizeBytes == elementCount(shape);
    TensorEntry entry = protoEntry(pieces.name, countsBytes ? DType::Int8 : *dtype, shape, message, pieces.parts, true);
    if (countsBytes) addNote(entry, "Int4 with a shape that counts bytes; give the dtype int4 to see two in each");
    addEntry(listing, std::move(entry));
}

Match match(const SourceFile& file) {
    if (!file.bytes.starts_with('\x0A')) return Match::No;
    if (hasExtensionOf(kMindSporeCheckpointReader.format, file.path.native())) return Match::Maybe;
    ProtoReader entry(file.bytes);
    const bool named = entry.next() && !protoBytes(protoBytes(entry.bytes(), InnerTensor), Type).empty();
    return named ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    std::vector<Pieces> tensors;
    const SharedStorage message = messageOf(file);
    for (ProtoReader entry(viewOf(message->bytes())); entry.next(kFileEntry);) {
        const std::string_view name = protoBytes(entry.bytes(), Name);
        const std::string_view tensor = protoBytes(entry.bytes(), InnerTensor);
        if (tensor.empty()) {
            listing.notes.push_back(fmt::format("{} is a map of tensors, and is left out", excerpt(name)));
            continue;
        }
        if (tensors.empty() || tensors.back().name != name) tensors.push_back({.name = name});
        tensors.back().parts.push_back({tensor, Content});
        checkTensorCount(tensors.size());
    }
    for (const Pieces& pieces : tensors) addTensor(pieces, message, listing);
}

}  // namespace

const Reader kMindSporeCheckpointReader{{"ckpt", "a MindSpore checkpoint (not encrypted)", "*.ckpt"}, match, list};

}  // namespace layoutscope
