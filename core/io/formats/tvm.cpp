// NNVM and TVM .params: the names, then a DLPack record for each.

#include "core/base/fail.h"
#include "core/io/formats/narrow_elements.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr std::uint64_t kListMagic = 0xF7E58D4F05049CB7;
constexpr std::uint64_t kRecordMagic = 0xDD5E40F096B4A13F;

Match match(const SourceFile& file) {
    return ByteReader(file.bytes).read<std::uint64_t>() == kListMagic ? Match::Certain : Match::No;
}

TensorEntry readRecord(const SourceFile& file, ByteReader& reader, std::string_view name) {
    if (reader.read<std::uint64_t>() != kRecordMagic) fail("the record of {} lacks its magic number", excerpt(name));
    reader.take(16);  // Reserved, and the device.
    const auto rank = reader.read<std::uint32_t>();
    const int code = reader.read<std::uint8_t>();
    const int bits = reader.read<std::uint8_t>();
    const int lanes = reader.read<std::uint16_t>();
    Shape shape = reader.readShape<std::int64_t>(rank);
    if (lanes != 1) shape.push_back(lanes);
    const std::string_view data = reader.take(reader.read<std::uint64_t>(), excerpt(name));

    const std::optional<DType> dtype = dtypeFromDlPack(code, bits);
    if (!dtype)
        return unsupportedEntry(name, shape, fmt::format("DLPack type {} of {} bits is not supported", code, bits));
    if (bits != 4) return denseEntry(name, *dtype, shape, file.storage, data);
    const NarrowPacking packing{.bits = 4, .dtype = *dtype, .highBitsFirst = true, .encoding = "high nibble first"};
    const Shape packed = packing.packedShape(shape);
    // TVM makes room for a byte for each element, but fills only the first half of it.
    const std::string_view used = std::ssize(data) == elementCount(shape) ? data.substr(0, packed.front()) : data;
    return narrowEntry(denseEntry(name, DType::UInt8, packed, file.storage, used), shape, packing);
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    if (reader.read<std::uint64_t>() != kListMagic) fail("it does not start with the magic number of TVM .params");
    reader.read<std::uint64_t>();
    const auto count = reader.read<std::uint64_t>();
    checkTensorCount(count);
    std::vector<std::string_view> names;
    while (names.size() < count) names.push_back(reader.readString<std::uint64_t>());
    if (const auto records = reader.read<std::uint64_t>(); records != count) {
        fail("it has {} names for {} tensors", count, records);
    }
    for (const std::string_view name : names) addEntry(listing, readRecord(file, reader, name));
    std::ranges::stable_sort(listing.tensors, naturallyBefore, &TensorEntry::name);
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kTvmReader{{"tvm", "NNVM/TVM .params", "*.params"}, match, list};

}  // namespace layoutscope
