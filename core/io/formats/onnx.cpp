// An ONNX model's initializers and constants, those of its functions too, or one bare TensorProto.

#include <map>
#include <set>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/narrow_elements.h"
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
constexpr int kModelFunctions = 25;
enum FunctionField { FunctionName = 1, FunctionNode = 7, FunctionDefault = 11 };
/// In a function, an attribute may only name one that the caller gives.
constexpr int kCallersAttribute = 21;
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

/// Null unless the type has 2 bits.
const NarrowPacking* packingOf(std::int64_t code) {
    return code == 25 ? &kUInt2Packing : code == 26 ? &kInt2Packing : nullptr;
}

bool isModel(const ProtoOutline& outline) {
    return outline.staysWithin({1, 5}, {2, 3, 4, 6, kModelGraph, 8, 14, 20, kModelFunctions, 26}) &&
           outline.hasOther(kModelGraph);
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

    void addModel(std::string_view model) {
        const std::string_view graph = protoBytes(model, kModelGraph);
        if (graph.empty()) fail("it has no graph; it may be cut off");
        for (ProtoReader function(model); function.next(kModelFunctions);) {
            m_functionNames.insert(protoBytes(function.bytes(), FunctionName));
        }
        addGraph(graph, 0);
        followGraph(graph);
        addFunctions(model);
    }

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
        const NarrowPacking* packing = packingOf(code);
        const std::optional<DType> dtype = packing != nullptr ? DType::UInt8 : dtypeFromCode(Framework::Onnx, code);
        if (!dtype) {
            const std::string_view kind = code == 8 ? " (strings)" : code == 14 || code == 15 ? " (complex)" : "";
            add(unsupportedEntry(name, shape, fmt::format("the ONNX type {}{} is not supported", code, kind)));
            return;
        }
        if (!external && dataField != 0 && dataField != RawData && dataField != typedFieldOf(*dtype)) {
            fail("a {} tensor has its values in field {}, which is for another type", nameOf(*dtype), dataField);
        }
        const Shape stored = packing != nullptr ? packing->packedShape(shape) : shape;
        const bool varints = dataField == Int32Data || dataField == Int64Data || dataField == UInt64Data;
        TensorEntry entry =
            external ? externalEntry(name, *dtype, stored, tensor)
                     : protoEntry(name, *dtype, stored, m_file.storage,
                                  {{tensor, dataField, varints ? Coding::Varints : Coding::Bytes}}, countNow);
        add(packing != nullptr ? narrowEntry(entry, shape, *packing) : std::move(entry));
    }

private:
    /// Each function has names of its own, so one that is used elsewhere too gets the function's name in front.
    void addFunctions(std::string_view model) {
        const std::size_t first = m_listing.tensors.size();
        std::vector<std::string_view> owners;
        for (ProtoReader function(model); function.next(kModelFunctions);) {
            const std::string_view name = protoBytes(function.bytes(), FunctionName).substr(0, kLongestOwnerName);
            for (ProtoReader field(function.bytes()); field.next();) {
                if (field.number() == FunctionNode) addNode(field.bytes(), 0);
                if (field.number() == FunctionDefault) addTensorAttribute(name, field.bytes());
            }
            owners.resize(m_listing.tensors.size() - first, name);
        }
        if (owners.empty()) return;
        std::map<std::string, int> uses;
        for (const TensorEntry& entry : m_listing.tensors) ++uses[entry.name];
        for (std::size_t i = 0; i < owners.size(); ++i) {
            std::string& name = m_listing.tensors[first + i].name;
            if (uses[name] > 1) name = fmt::format("{}/{}", owners[i], name);
        }
    }

    /// A tensor that is handed to a function, or is its default.
    void addTensorAttribute(std::string_view owner, std::string_view attribute) {
        const std::string_view tensor = protoBytes(attribute, InnerTensor);
        if (tensor.empty()) return;
        addTensor(tensor,
                  fmt::format("{}.{}", owner.substr(0, kLongestOwnerName), protoBytes(attribute, AttributeName)),
                  false);
    }

    void add(TensorEntry entry) {
        m_constants[m_currentGraph].push_back(std::ssize(m_listing.tensors));
        addEntry(m_listing, std::move(entry));
    }

    void addSparse(std::string_view name) { add(unsupportedEntry(name, {}, "it is a sparse tensor")); }

    void addNode(std::string_view node, std::size_t depth) {
        const bool constant = protoBytes(node, OpType) == "Constant";
        const bool callsFunction = !constant && m_functionNames.contains(protoBytes(node, OpType));
        const std::string_view name = constant || callsFunction ? protoBytes(node, Output) : "";
        const std::size_t tensorsBefore = m_listing.tensors.size();
        for (ProtoReader attribute(node); attribute.next(Attribute);) {
            if (callsFunction) addTensorAttribute(name, attribute.bytes());
            if (constant) addConstant(name, attribute.bytes());
            if (constant && m_listing.tensors.size() > tensorsBefore + 1)
                fail("the constant {} has two values", excerpt(name));
            for (ProtoReader field(attribute.bytes()); field.next();) {
                if (field.number() == Graph || field.number() == Graphs) addGraph(field.bytes(), depth + 1);
            }
        }
    }

    void addConstant(std::string_view name, std::string_view attribute) {
        if (!protoBytes(attribute, kCallersAttribute).empty()) return;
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

    /// One name may go in front of very many, which must not multiply its length.
    static constexpr std::size_t kLongestOwnerName = 256;

    const SourceFile& m_file;
    Listing& m_listing;
    std::map<std::string_view, SourceFile> m_externalFiles;
    std::set<std::string_view> m_functionNames;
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
    } else {
        model.addModel(file.bytes);
    }
}

}  // namespace

const Reader kOnnxReader{{"onnx", "ONNX", "*.onnx *.pb"}, match, list};

}  // namespace layoutscope
