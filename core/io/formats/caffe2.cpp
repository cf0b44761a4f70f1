// Caffe2: a TensorProto, a list of them, a BlobProto, or an init net whose operators carry the weights.

#include <map>

#include "core/base/fail.h"
#include "core/io/formats/protobuf.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

using Coding = ProtoValues::Coding;

enum TensorField {
    // clang-format off
    Dims = 1, DataType = 2, FloatData = 3, Int32Data = 4, ByteData = 5, StringData = 6, Name = 7, Device = 8,
    DoubleData = 9, Int64Data = 10, Segment = 11, StorageType = 12, RawData = 13, DataFormat = 15,
    // clang-format on
};
enum BlobField { BlobName = 1, BlobType = 2, BlobTensor = 3 };
enum OperatorField { Output = 2, OperatorType = 4, Argument = 5 };
enum ArgumentField { ArgumentName = 1, Float = 2, Int = 3, String = 4, Floats = 5, Ints = 6, Strings = 7 };
constexpr int kListedTensor = 1;
constexpr int kNetOperator = 2;

/// A whole tensor, or the chunk of one that its segment marks.
struct Chunk {
    std::string_view name;
    Shape shape;
    std::int64_t code = 1;
    std::optional<DType> dtype;
    ProtoValues values;
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

bool suits(std::uint32_t dataField, DType dtype) {
    if (dataField == FloatData) return dtype == DType::Float32;
    if (dataField == DoubleData) return dtype == DType::Float64;
    if (dataField == Int64Data) return dtype == DType::Int64;
    if (dataField == Int32Data) return dtype == DType::Int32 || bitsOf(dtype) <= 16;
    return dataField == ByteData ? bitsOf(dtype) <= 16 : dataField != StringData;
}

Chunk readChunk(std::string_view tensor) {
    Chunk chunk{.values = {.message = tensor}};
    std::string_view segment;
    bool bfloat16 = false;
    for (ProtoReader field(tensor); field.next();) {
        const std::uint32_t number = field.number();
        if (number == Dims) field.appendTo(chunk.shape);
        if (number == DataType) chunk.code = field.integer();
        if (number == Name) chunk.name = field.bytes();
        if (number == Segment) segment = field.bytes();
        if (number == DataFormat) bfloat16 = field.integer() == 1;
        // ONNX has a tensor's name here.
        if (number == Device && !field.bytes().empty() &&
            !ProtoOutline(field.bytes()).staysWithin({1, 2, 3, 5, 6}, {4, 6})) {
            fail("a tensor's device is malformed");
        }
        const bool holdsData = (number >= FloatData && number <= StringData) || number == DoubleData ||
                               number == Int64Data || number == RawData;
        if (!holdsData || field.payload().empty()) continue;
        if (chunk.values.number != 0 && chunk.values.number != number)
            fail("a tensor has its values in two different fields");
        chunk.values.number = number;
    }
    chunk.dtype = bfloat16 && chunk.code == 1 ? DType::BFloat16 : dtypeFromCode(Framework::Caffe2, chunk.code);
    if (chunk.dtype && !suits(chunk.values.number, *chunk.dtype)) {
        fail("a {} tensor has its values in field {}, which is for another type", nameOf(*chunk.dtype),
             chunk.values.number);
    }
    if (chunk.values.number == Int32Data || chunk.values.number == Int64Data) chunk.values.coding = Coding::Varints;
    chunk.end = elementCount(chunk.shape);
    for (ProtoReader field(segment); field.next();) (field.number() == 1 ? chunk.begin : chunk.end) = field.integer();
    return chunk;
}

/// @pre The chunks are of one tensor, in order.
TensorEntry joined(const std::vector<Chunk>& chunks, const SourceFile& file, bool countNow) {
    const Chunk& first = chunks.front();
    if (!first.dtype) {
        return unsupportedEntry(
            first.name, first.shape,
            fmt::format("the Caffe2 type {}{} is not supported", first.code, first.code == 4 ? " (strings)" : ""));
    }
    std::vector<ProtoValues> parts;
    std::int64_t end = 0;
    for (const Chunk& chunk : chunks) {
        if (chunk.begin != end) break;
        parts.push_back(chunk.values);
        end = chunk.end;
    }
    if (end != elementCount(first.shape)) {
        return unsupportedEntry(first.name, first.shape,
                                fmt::format("the file holds only a chunk of it, from element {} up to {} of {}",
                                            first.begin, chunks.back().end, elementCount(first.shape)));
    }
    return protoEntry(first.name, *first.dtype, first.shape, file.storage, std::move(parts), countNow);
}

void listTensors(const SourceFile& file, Listing& listing) {
    std::vector<std::vector<Chunk>> tensors;
    std::map<std::string_view, std::size_t> chunked;
    for (ProtoReader field(file.bytes); field.next(kListedTensor);) {
        const Chunk chunk = readChunk(field.bytes());
        const bool whole = chunk.begin == 0 && chunk.end == elementCount(chunk.shape);
        const std::size_t at = whole ? tensors.size() : chunked.emplace(chunk.name, tensors.size()).first->second;
        if (at == tensors.size()) tensors.emplace_back();
        tensors[at].push_back(chunk);
        checkTensorCount(tensors.size());
    }
    for (std::vector<Chunk>& chunks : tensors) {
        std::ranges::sort(chunks, {}, &Chunk::begin);
        addEntry(listing, joined(chunks, file, true));
    }
}

std::optional<DType> dtypeOfFill(std::string_view type) {
    if (type == "GivenTensorFill") return DType::Float32;
    if (type == "Int8GivenTensorFill" || type == "GivenTensorByteStringToUInt8Fill") return DType::UInt8;
    if (type == "Int8GivenIntTensorFill") return DType::Int32;
    constexpr std::string_view kPrefix = "GivenTensor";
    if (!type.starts_with(kPrefix) || !type.ends_with("Fill")) return std::nullopt;
    return dtypeFromName(Framework::PyTorch, type.substr(kPrefix.size(), type.size() - kPrefix.size() - 4));
}

/// Stops at the name, because a list of floats has a field for each.
std::string_view nameOfArgument(std::string_view argument) {
    ProtoReader field(argument);
    return field.next(ArgumentName) ? field.bytes() : "";
}

ProtoValues valuesIn(std::string_view argument) {
    for (ProtoReader field(argument); field.next();) {
        if (field.number() == Floats) return {argument, Floats, Coding::Floats};
        if (field.number() == Ints) return {argument, Ints, Coding::Varints};
        if (field.number() == String || field.number() == Strings) return {argument, field.number()};
    }
    return {};
}

TensorEntry fillEntry(std::string_view op, std::string_view type, const SourceFile& file) {
    std::map<std::string_view, std::string_view> arguments;
    for (ProtoReader field(op); field.next(Argument);) arguments[nameOfArgument(field.bytes())] = field.bytes();
    ProtoReader output(op);
    const std::string_view name = output.next(Output) ? output.bytes() : "";
    const Shape shape = protoShape(arguments["shape"], Ints);
    std::optional<DType> dtype = dtypeOfFill(type);
    if (ProtoReader code(arguments["dtype"]); type == "GivenTensorFill" && code.next(Int)) {
        dtype = dtypeFromCode(Framework::Caffe2, code.integer());
    }
    const ProtoValues values = valuesIn(arguments["values"]);
    if (!dtype || (values.coding == Coding::Varints && isFloat(*dtype))) {
        return unsupportedEntry(name, shape, fmt::format("the type of this {} is not supported", type));
    }
    TensorEntry entry = protoEntry(name, *dtype, shape, file.storage, {values}, false);
    if (ProtoReader scale(arguments["Y_scale"]); scale.next(Float)) {
        ProtoReader zeroPoint(arguments["Y_zero_point"]);
        addNote(entry,
                fmt::format("quantized with scale {} and zero point {}", ByteReader(scale.payload()).read<float>(),
                            zeroPoint.next(Int) ? zeroPoint.integer() : 0));
    }
    return entry;
}

void listNet(const SourceFile& file, Listing& listing) {
    for (ProtoReader op(file.bytes); op.next(kNetOperator);) {
        const std::string_view type = protoBytes(op.bytes(), OperatorType);
        if (type.find("Given") != std::string_view::npos) addEntry(listing, fillEntry(op.bytes(), type, file));
    }
    if (listing.tensors.empty()) fail("it is a net with no weights, as predict_net.pb is; open its init net instead");
}

bool isTensor(const ProtoOutline& outline) {
    return outline.staysWithin({Dims, DataType, Int32Data, Int64Data, StorageType, DataFormat},
                               {Dims, FloatData, Int32Data, ByteData, StringData, Name, Device, DoubleData, Int64Data,
                                Segment, RawData}) &&
           (outline.hasVarint(Dims) || outline.hasVarint(DataType) || outline.hasOther(FloatData));
}

Match match(const SourceFile& file) {
    const ProtoOutline outline(file.bytes);
    const bool listOrNet =
        outline.staysWithin({4, 5, 6}, {1, 2, 3, 5, 6, 7, 8, 9}) && (outline.hasOther(1) || outline.hasOther(2));
    return isTensor(outline) || listOrNet ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    const ProtoOutline outline(file.bytes);
    if (isTensor(outline)) {
        addEntry(listing, joined({readChunk(file.bytes)}, file, true));
    } else if (!outline.hasOther(kNetOperator)) {
        listTensors(file, listing);
    } else if (outline.hasOther(BlobTensor) && protoBytes(file.bytes, BlobType) == "Tensor") {
        Chunk chunk = readChunk(protoBytes(file.bytes, BlobTensor));
        chunk.name = protoBytes(file.bytes, BlobName);
        addEntry(listing, joined({chunk}, file, true));
    } else {
        listNet(file, listing);
    }
}

}  // namespace

const Reader kCaffe2Reader{{"caffe2", "Caffe2", "*.pb"}, match, list};

}  // namespace layoutscope
