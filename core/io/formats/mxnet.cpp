// MXNet .params: records in one of four versions, then their names.

#include "core/base/fail.h"
#include "core/io/formats/readers.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr std::uint64_t kListMagic = 0x112;
constexpr std::uint32_t kVersion1 = 0xF993FAC8;
constexpr std::uint32_t kVersion2 = 0xF993FAC9;
constexpr std::uint32_t kVersion3 = 0xF993FACA;

Match match(const SourceFile& file) {
    ByteReader reader(file.bytes);
    return reader.read<std::uint64_t>() == kListMagic && reader.read<std::uint64_t>() == 0 ? Match::Certain : Match::No;
}

DType readType(ByteReader& reader) {
    const auto flag = reader.read<std::int32_t>();
    const std::optional<DType> dtype = dtypeFromCode(Framework::Nnvm, flag);
    if (!dtype) fail("the type flag {} is unknown, and without its size nothing after it can be found", flag);
    return *dtype;
}

Shape readShape(ByteReader& reader) {
    return reader.readShape<std::int64_t>(reader.read<std::uint32_t>());
}

/// Empty for a record that stands for "no array".
std::optional<TensorEntry> readRecord(const SourceFile& file, ByteReader& reader) {
    const auto version = reader.read<std::uint32_t>();
    const bool oldest = version != kVersion1 && version != kVersion2 && version != kVersion3;
    // 0 is dense; row-sparse (1) has one index array and CSR (2) has two.
    const std::int32_t indexArrays = oldest || version == kVersion1 ? 0 : reader.read<std::int32_t>();
    if (indexArrays < -1 || indexArrays > 2) fail("the storage type {} is unknown", indexArrays);
    const Shape valuesShape = indexArrays > 0 ? readShape(reader) : Shape{};
    const std::uint32_t rank = oldest ? version : reader.read<std::uint32_t>();
    if (rank == (version == kVersion3 ? ~0U : 0U)) return std::nullopt;
    const Shape shape = oldest ? reader.readShape<std::uint32_t>(rank) : reader.readShape<std::int64_t>(rank);
    reader.take(8);  // The device.
    const DType dtype = readType(reader);
    if (indexArrays <= 0) {
        return denseEntry("", dtype, shape, file.storage,
                          reader.take(bytesFor(dtype, elementCount(shape)), "a tensor"));
    }
    std::int64_t sizeBytes = bytesFor(dtype, elementCount(valuesShape));
    for (int i = 0; i < indexArrays; ++i) {
        const DType indexType = readType(reader);
        sizeBytes += bytesFor(indexType, elementCount(readShape(reader)));
    }
    reader.take(sizeBytes, "a tensor");
    return unsupportedEntry("", shape, "it is a sparse tensor; save it with tostype('default')");
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    if (reader.read<std::uint64_t>() != kListMagic) fail("it does not start with the magic number of MXNet .params");
    reader.read<std::uint64_t>();
    const auto count = reader.read<std::uint64_t>();
    checkTensorCount(count);
    std::vector<std::optional<TensorEntry>> records;
    while (records.size() < count) records.push_back(readRecord(file, reader));
    const auto names = reader.read<std::uint64_t>();
    if (names != 0 && names != count) fail("it has {} names for {} tensors", names, count);
    for (std::size_t i = 0; i < count; ++i) {
        std::string name = names == 0 ? std::to_string(i) : std::string(reader.readString<std::uint64_t>());
        if (!records[i]) {
            listing.notes.push_back(fmt::format("'{}' holds no array", name));
            continue;
        }
        records[i]->name = std::move(name);
        addEntry(listing, *std::move(records[i]));
    }
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kMxNetReader{{"mxnet", "MXNet .params", "*.params"}, match, list};

}  // namespace layoutscope
