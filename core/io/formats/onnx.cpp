// An ONNX model's initializers and constants, or one bare TensorProto.

#include <map>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/onnx_fields.h"
#include "core/io/formats/onnx_scales.h"
#include "core/io/formats/protobuf.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

using namespace onnx;
using Coding = ProtoValues::Coding;

constexpr int kModelGraph = 7;
enum TensorField {
    // clang-format off
    Dims = 1, DataType = 2, Segment = 3, FloatData = 4, Int32Data = 5, StringData = 6, Int64Data = 7, Name = 8,
    RawData = 9, DoubleData = 10, UInt64Data = 11, DocString = 12, ExternalData = 13, DataLocation = 14, Metadata = 16,
    // clang-format on
};

/// Where the elements are when they are not in raw_data.
TensorField typedFieldOf(DType dtype) {
    if (dtype == DType::Float32) return FloatData;
    if (dtype == DType::Float64) return DoubleData;
    if (dtype == DType::Int64) return Int64Data;
    return dtype == DType::UInt64 || dtype == DType::UInt32 ? UInt64Data : Int32Data;
}

bool isModel(const ProtoOutline& outline) {
    return outline.staysWithin({1, 5}, {2, 3, 4, 6, kModelGraph, 8, 14, 20, 25, 26}) && outline.hasOther(kModelGraph);
}

bool isTensor(const ProtoOutline& outline) {
    return outline.hasVarint(DataType) &&
           outline.staysWithin({Dims, DataType, Int32Data, Int64Data, UInt64Data, DataLocation},
                               {Dims, FloatData, Int32Data, StringData, Int64Data, Name, RawData, DoubleData,
                                UInt64Data, DocString, ExternalData, Metadata});
}

class Model {
public:
    Model(const SourceFile& file, Listing& listing) : m_file(file), m_listing(listing) {}

    void addGraph(std::string_view graph, std::size_t depth) {
        checkNesting(depth);
        const char* outer = std::exchange(m_currentGraph, graph.data());
        for (ProtoReader field(graph); field.next();) {
            if (field.number() == Node) addNode(field.bytes(), depth);
            if (field.number() == Initializer) addTensor(field.bytes(), std::nullopt, false);
            if (field.number() == SparseInitializer) addSparse(protoBytes(protoBytes(field.bytes(), 1), Name));
        }
        m_currentGraph = outer;
    }

    /// A graph that cannot be followed leaves the tensors as they are stored.
    void followGraph(std::string_view message) {
        try {
            const OnnxGraph graph = readOnnxGraph(message, m_constants, m_listing);
            const std::vector<PartOfWeight> parts = attachOnnxScales(graph, m_listing);
            recordUses(graph.nodes, parts, m_listing);
        } catch (const Error& error) {
            m_listing.notes.push_back(fmt::format("its operators cannot be read: {}", error.what()));
        }
    }

    void addTensor(std::string_view tensor, std::optional<std::string_view> givenName, bool countNow) {
        Shape shape;
        std::string_view name;
        std::int64_t code = 0;
        bool external = false;
        std::uint32_t dataField = 0;
        for (ProtoReader field(tensor); field.next();) {
            const std::uint32_t number = field.number();
            if (number == Dims) field.appendTo(shape);
            if (number == DataType) code = field.integer();
            if (number == Name) name = field.bytes();
            if (number == DataLocation) external = field.integer() == 1;
            if (number < FloatData || number > UInt64Data || number == Name || field.payload().empty()) continue;
            if (dataField != 0 && dataField != number) fail("a tensor has its values in two different fields");
            dataField = number;
        }
        name = givenName.value_or(name);
        const std::optional<DType> dtype = dtypeFromCode(Framework::Onnx, code);
        if (!dtype) {
            const std::string_view kind = code == 8 ? " (strings)" : code == 14 || code == 15 ? " (complex)" : "";
            add(unsupportedEntry(name, shape, fmt::format("the ONNX type {}{} is not supported", code, kind)));
        } else if (external) {
            add(externalEntry(name, *dtype, shape, tensor));
        } else {
            if (dataField != 0 && dataField != RawData && dataField != typedFieldOf(*dtype)) {
                fail("a {} tensor has its values in field {}, which is for another type", nameOf(*dtype), dataField);
            }
            const bool varints = dataField == Int32Data || dataField == Int64Data || dataField == UInt64Data;
            add(protoEntry(name, *dtype, shape, m_file.storage,
                           {{tensor, dataField, varints ? Coding::Varints : Coding::Bytes}}, countNow));
        }
    }

private:
    void add(TensorEntry entry) {
        m_constants[m_currentGraph].push_back(std::ssize(m_listing.tensors));
        addEntry(m_listing, std::move(entry));
    }

    void addSparse(std::string_view name) { add(unsupportedEntry(name, {}, "it is a sparse tensor")); }

    void addNode(std::string_view node, std::size_t depth) {
        const bool constant = protoBytes(node, OpType) == "Constant";
        const std::string_view name = constant ? protoBytes(node, Output) : "";
        const std::size_t tensorsBefore = m_listing.tensors.size();
        for (ProtoReader attribute(node); attribute.next(Attribute);) {
            if (constant) addConstant(name, attribute.bytes());
            if (constant && m_listing.tensors.size() > tensorsBefore + 1)
                fail("the constant {} has two values", excerpt(name));
            for (ProtoReader field(attribute.bytes()); field.next();) {
                if (field.number() == Graph || field.number() == Graphs) addGraph(field.bytes(), depth + 1);
            }
        }
    }

    void addConstant(std::string_view name, std::string_view attribute) {
        const std::string_view kind = protoBytes(attribute, AttributeName);
        if (kind == "value") addTensor(protoBytes(attribute, InnerTensor), name, false);
        if (kind == "sparse_value") addSparse(name);
        const bool real = kind == "value_float" || kind == "value_floats";
        if (!real && kind != "value_int" && kind != "value_ints") return;

        const bool many = kind.ends_with('s');
        const ProtoValues values{attribute, real ? (many ? Floats : Float) : (many ? Ints : Int),
                                 real ? Coding::Bytes : Coding::Varints};
        const DType dtype = real ? DType::Float32 : DType::Int64;
        const std::int64_t count = protoValueCount(values, dtype);
        if (!many && count == 0) {  // A writer may leave a zero out.
            add(viewEntry(name, {.storage = Buffer::copyOf(std::array<std::byte, 8>{}), .dtype = dtype}));
            return;
        }
        add(protoEntry(name, dtype, many ? Shape{count} : Shape{}, m_file.storage, {values}, true));
    }

    /// A missing or short data file spoils only the tensors that are in it.
    TensorEntry externalEntry(std::string_view name, DType dtype, const Shape& shape, std::string_view tensor) {
        std::map<std::string_view, std::string_view> keys;
        for (ProtoReader field(tensor); field.next(ExternalData);) {
            keys[protoBytes(field.bytes(), 1)] = protoBytes(field.bytes(), 2);
        }
        const auto size = [&](std::string_view key, std::int64_t whenAbsent) {
            const std::optional<std::int64_t> value = keys.contains(key) ? parseInteger(keys[key]) : whenAbsent;
            if (!value || *value < 0) fail("its {} {} is not a size", key, excerpt(keys[key]));
            return *value;
        };
        try {
            const SourceFile& data = externalFile(keys["location"]);
            ByteReader reader(data.bytes);
            reader.take(size("offset", 0), "the tensor");
            const std::int64_t length = size("length", bytesFor(dtype, elementCount(shape)));
            return denseEntry(name, dtype, shape, data.storage, reader.take(length, "the tensor"));
        } catch (const Error& error) {
            return unsupportedEntry(name, shape,
                                    fmt::format("its data is in {}: {}", excerpt(keys["location"]), error.what()));
        }
    }

    const SourceFile& externalFile(std::string_view location) {
        if (const auto known = m_externalFiles.find(location); known != m_externalFiles.end()) return known->second;
        const SourceFile file = SourceFile::open(m_file.pathBeside(location));
        m_listing.files.push_back(file.path);
        return m_externalFiles[location] = file;
    }

    const SourceFile& m_file;
    Listing& m_listing;
    std::map<std::string_view, SourceFile> m_externalFiles;
    const char* m_currentGraph = nullptr;
    OnnxConstants m_constants;
};

Match match(const SourceFile& file) {
    const ProtoOutline outline(file.bytes);
    return isModel(outline) || isTensor(outline) || file.path.extension() == ".onnx" ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    Model model(file, listing);
    if (ProtoOutline(file.bytes).hasVarint(DataType)) {
        model.addTensor(file.bytes, std::nullopt, true);
        return;
    }
    const std::string_view graph = protoBytes(file.bytes, kModelGraph);
    if (graph.empty()) fail("it has no graph; it may be cut off");
    model.addGraph(graph, 0);
    model.followGraph(graph);
}

}  // namespace

const Reader kOnnxReader{{"onnx", "ONNX", "*.onnx *.pb"}, match, list};

}  // namespace layoutscope
