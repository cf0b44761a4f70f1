#include "core/io/formats/safetensors.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/io/shape_fit.h"
#include "core/tensor/dtype_names.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kLayoutKey = "layoutscope.layout";
constexpr const char* kShapeKey = "layoutscope.logical_shape";

struct Record {
    std::string name;
    std::string type;
    Shape shape;
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

std::vector<std::int64_t> sizesAt(const Json& fields, const char* key) {
    const auto list = fields.find(key);
    if (list == fields.end() || !list->is_array()) fail("it has no list '{}'", key);
    checkRank(list->size());
    std::vector<std::int64_t> sizes;
    for (const Json& size : *list) {
        if (!size.is_number_unsigned() || size.get<std::uint64_t>() > kMaxSize) {
            fail("'{}' holds something other than sizes from 0 to 2^56", key);
        }
        sizes.push_back(size.get<std::int64_t>());
    }
    return sizes;
}

Record recordOf(const std::string& name, const Json& fields) {
    const auto type = fields.find("dtype");
    if (type == fields.end() || !type->is_string()) fail("it has no dtype");
    const std::vector<std::int64_t> offsets = sizesAt(fields, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) fail("its data_offsets are not a start and an end");
    return {name, type->get<std::string>(), sizesAt(fields, "shape"), offsets[0], offsets[1]};
}

/// Returns where the data ends.
std::int64_t checkTiling(std::vector<Record>& records) {
    std::ranges::sort(records, {}, [](const Record& record) { return std::pair(record.begin, record.end); });
    std::int64_t end = 0;
    for (const Record& record : records) {
        if (record.begin != end) {
            fail("{} starts at data byte {}, but the tensor before it ends at {}: {}", excerpt(record.name),
                 withThousands(record.begin), withThousands(end),
                 record.begin < end ? "they overlap" : "there is a gap");
        }
        end = record.end;
    }
    return end;
}

/// Other tools copy metadata while they change tensors, so it counts only if it still gives the stored shape.
void applyRecordedLayout(const Json& metadata, TensorEntry& entry) {
    const auto layout = metadata.find(kLayoutKey);
    const auto shape = metadata.find(kShapeKey);
    if (layout == metadata.end() || shape == metadata.end() || !entry.dtype) return;
    try {
        if (!layout->is_string() || !shape->is_string()) fail("it is not text");
        const Layout made =
            Layout::make(layout->get<std::string>(), parseShape(shape->get<std::string>()), *entry.dtype);
        if (made.deviceShape() != entry.shape) fail("it does not give the stored shape");
        entry.layout = made.text();
        entry.logicalShape = made.shape();
    } catch (const Error& error) {
        addNote(entry, fmt::format("the recorded layout is ignored: {}", error.what()));
    }
}

Match match(const SourceFile& file) {
    ByteReader reader(file.bytes);
    const auto size = reader.read<std::uint64_t>();
    if (size < 2 || reader.take(1) != "{") return Match::No;
    const std::string_view next = trim(reader.rest().substr(0, 64));
    if (!next.starts_with('"') && !next.starts_with('}')) return Match::No;
    return size <= kMaxHeaderBytes ? Match::Certain : Match::Maybe;
}

void list(const SourceFile& file, Listing& listing) {
    if (!listAsWhole(file, listing)) listSafetensors(file, listing);
}

}  // namespace

const Reader kSafetensorsReader{{"safetensors", "safetensors", "*.safetensors"}, match, list};

std::map<std::string, std::string> listSafetensors(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    const auto size = reader.read<std::uint64_t>();
    checkHeaderSize(size);
    const Json header = parseJsonObject(reader.take(size));
    std::vector<Record> records;
    for (const auto& item : header.items()) {
        if (item.key() == kMetadataKey) continue;
        checkTensorCount(records.size() + 1);
        records.push_back(concerning(excerpt(item.key()), [&] { return recordOf(item.key(), item.value()); }));
    }
    const std::string_view data = reader.take(checkTiling(records), "its tensors");
    noteSpareBytes(listing, reader.rest().size());

    std::ranges::sort(records, naturallyBefore, &Record::name);
    for (const Record& record : records) {
        const std::optional<DType> dtype = dtypeFromName(Framework::Safetensors, record.type);
        addEntry(listing, dtype ? denseEntry(record.name, *dtype, record.shape, file.storage,
                                             data.substr(record.begin, record.end - record.begin))
                                : unsupportedEntry(record.name, record.shape,
                                                   fmt::format("the type {} is not supported", excerpt(record.type))));
    }
    std::map<std::string, std::string> metadata;
    if (!header.contains(kMetadataKey)) return metadata;
    if (records.size() == 1) applyRecordedLayout(header[kMetadataKey], listing.tensors.front());
    for (const auto& item : header[kMetadataKey].items()) {
        if (item.value().is_string()) metadata.emplace(item.key(), item.value().get<std::string>());
    }
    return metadata;
}

std::string safetensorsHeader(const std::string& name, DType dtype, const Layout& layout) {
    const std::optional<FrameworkDType> type = dtypeIn(Framework::Safetensors, dtype);
    if (!type) fail("safetensors has no {}; write .npy or raw bytes instead", nameOf(dtype));
    // The library hands such a tensor to PyTorch as pairs along its last axis.
    if (const Shape& shape = layout.deviceShape(); bitsOf(dtype) == 4 && (shape.empty() || shape.back() % 2 != 0)) {
        fail(
            "safetensors needs an even number of 4-bit elements on the last axis, and {} does not have that; write "
            ".npy or raw bytes instead",
            shapeText(shape));
    }
    Json header;
    Json& tensor = header[name == kMetadataKey ? "tensor" : validUtf8(name)];
    tensor["dtype"] = type->name;
    tensor["shape"] = layout.deviceShape();
    tensor["data_offsets"] = Shape{0, bytesFor(dtype, layout.slotCount())};
    if (!equalsIgnoringCase(layout.text(), "plain")) {
        header[kMetadataKey][kLayoutKey] = validUtf8(layout.text());
        header[kMetadataKey][kShapeKey] = shapeArgument(layout.shape());
    }
    std::string text = header.dump();
    text.resize(roundUp(std::ssize(text), 8), ' ');
    std::string size(8, '\0');
    storeElement(reinterpret_cast<std::byte*>(size.data()), 0, 64, text.size());
    return size + text;
}

}  // namespace layoutscope
