// A TFLite (LiteRT) model's constant tensors.

#include "core/base/fail.h"
#include "core/io/formats/flat_table.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/tflite_operators.h"
#include "core/io/graph_scales.h"

namespace layoutscope {
namespace {

// The part of schema.fbs that is read: each field's place in its table. A union takes two, its type and its table.
enum ModelField { OperatorCodes = 1, Subgraphs = 2, Buffers = 4 };
enum OperatorCodeField { NarrowBuiltinCode = 0, CustomCode = 1, BuiltinCode = 3 };
enum SubgraphField { Tensors = 0, Operators = 3 };
enum BufferField { Data = 0, FileOffset = 1, FileSize = 2 };
enum TensorField {
    Extents = 0,
    Type = 1,
    BufferIndex = 2,
    Name = 3,
    Parameters = 4,
    Sparsity = 6,
    OpenExtents = 7,
    External = 10
};
enum ParametersField { Scales = 2, ZeroPoints = 3, DetailsType = 4, Details = 5, QuantisedAxis = 6 };
enum BlockwiseField { ScaleTensor = 0, ZeroPointTensor = 1, BlockSize = 2 };
enum OperatorField { CodeIndex = 0, Inputs = 1, Outputs = 2, Options = 4 };
enum BatchMatMulField { TransposesLeft = 0, TransposesRight = 1 };
enum GatherField { GatherAxis = 0 };
enum DetailsKind { NoDetails = 0, Blockwise = 2 };

std::optional<DType> dtypeOfCode(int code) {
    using enum DType;
    static const std::map<int, DType> dtypes{
        {0, Float32}, {1, Float16},   {2, Int32},    {3, UInt8},         {4, Int64},      {6, Bool},
        {7, Int16},   {9, Int8},      {10, Float64}, {12, UInt64},       {15, UInt32},    {16, UInt16},
        {17, Int4},   {18, BFloat16}, {20, UInt4},   {21, Float8E4M3Fn}, {22, Float8E5M2}};
    const auto found = dtypes.find(code);
    return found == dtypes.end() ? std::nullopt : std::optional(found->second);
}

template <typename Item>
const Item& itemAt(const std::vector<Item>& items, std::int64_t index, std::string_view what) {
    if (index < 0 || index >= std::ssize(items)) fail("it refers to {} {}, but has only {}", what, index, items.size());
    return items[index];
}

class Model {
public:
    Model(const SourceFile& file, Listing& listing) : m_file(file), m_listing(listing), m_flat(file.bytes) {}

    void read() {
        const FlatTable model = m_flat.root();
        m_buffers = model.tables(Buffers);
        for (const FlatTable& code : model.tables(OperatorCodes)) {
            // Codes up to 127 may be in the older field alone.
            const std::int32_t builtin = std::max<std::int32_t>(code.scalar<std::uint8_t>(NarrowBuiltinCode),
                                                                code.scalar<std::int32_t>(BuiltinCode));
            const std::string_view custom = code.text(CustomCode);
            m_operatorNames.push_back(custom.empty() ? tfliteOperatorName(builtin) : custom);
        }
        std::vector<Subgraph> subgraphs;
        for (const FlatTable& table : model.tables(Subgraphs)) subgraphs.push_back(addConstants(table));

        std::vector<GraphNode> nodes;
        std::int64_t nextValue = std::ssize(m_listing.tensors);
        for (Subgraph& subgraph : subgraphs) {
            for (std::size_t i = 0; i < subgraph.values.size(); ++i) {
                if (subgraph.values[i] != kNoValue) addScales(subgraph, i);
            }
            for (std::int64_t& value : subgraph.values) value = value == kNoValue ? nextValue++ : value;
            for (const FlatTable& op : subgraph.table.tables(Operators)) nodes.push_back(nodeOf(op, subgraph));
        }
        recordUses(nodes, m_parts, m_listing);
    }

private:
    struct Subgraph {
        FlatTable table;
        std::vector<FlatTable> tensors;
        std::vector<std::int64_t> values;  ///< Each tensor's number in the graph.
    };

    Subgraph addConstants(const FlatTable& table) {
        Subgraph subgraph{table, table.tables(Tensors), {}};
        for (const FlatTable& tensor : subgraph.tensors) {
            const std::string_view data = dataOf(tensor);
            const bool constant = !data.empty() || tensor.scalar<std::uint32_t>(External) != 0;
            subgraph.values.push_back(constant ? std::ssize(m_listing.tensors) : kNoValue);
            if (constant) addEntry(m_listing, entryOf(tensor, data));
        }
        return subgraph;
    }

    /// Empty for a tensor that is computed.
    [[nodiscard]] std::string_view dataOf(const FlatTable& tensor) const {
        const auto index = tensor.scalar<std::uint32_t>(BufferIndex);
        if (index == 0) return {};
        const FlatTable& buffer = itemAt(m_buffers, index, "buffer");
        const auto offset = buffer.scalar<std::uint64_t>(FileOffset);
        if (offset <= 1) return buffer.elements(Data, 1);
        ByteReader reader(m_file.bytes);
        reader.take(offset, "a tensor");
        return reader.take(buffer.scalar<std::uint64_t>(FileSize), "a tensor");
    }

    [[nodiscard]] TensorEntry entryOf(const FlatTable& tensor, std::string_view data) const {
        const std::string_view name = tensor.text(Name);
        const Shape shape = tensor.integers(Extents);
        checkRank(shape.size());
        static_cast<void>(elementCount(shape));
        const int code = tensor.scalar<std::uint8_t>(Type);
        const std::optional<DType> dtype = dtypeOfCode(code);
        if (!dtype) {
            const std::string_view kind = code == 5                 ? " (strings)"
                                          : code == 8 || code == 11 ? " (complex)"
                                          : code == 19              ? " (int2)"
                                                                    : "";
            return unsupportedEntry(name, shape, fmt::format("the TFLite type {}{} is not supported", code, kind));
        }
        if (tensor.table(Sparsity)) return unsupportedEntry(name, shape, "it is a sparse tensor");
        if (data.empty()) return unsupportedEntry(name, shape, "its data is in another file, which is not supported");
        try {
            return denseEntry(name, *dtype, shape, m_file.storage, data);
        } catch (const Error& error) {
            return unsupportedEntry(name, shape, error.what());
        }
    }

    [[nodiscard]] TensorEntry vectorEntry(DType dtype, std::string_view data) const {
        return denseEntry("", dtype, {std::ssize(data) / bytesFor(dtype, 1)}, m_file.storage, data);
    }

    void addScales(const Subgraph& subgraph, std::size_t tensor) {
        TensorEntry& codes = m_listing.tensors[subgraph.values[tensor]];
        const std::optional<FlatTable> parameters = subgraph.tensors[tensor].table(Parameters);
        // Converters leave the parameters of a calibration on tensors that stayed floats.
        if (!parameters || !codes.dtype || (isFloat(*codes.dtype) && bitsOf(*codes.dtype) > 8)) return;
        const int kind = parameters->scalar<std::uint8_t>(DetailsType);
        if (const auto details = kind == Blockwise ? parameters->table(Details) : std::nullopt)
            return addBlockScales(subgraph, subgraph.values[tensor], *details);
        if (kind != NoDetails)
            return refuseScales(codes, fmt::format("TFLite's quantisation of kind {} is not supported", kind));

        const std::string_view scaleBytes = parameters->elements(Scales, sizeof(float));
        const std::string_view zeroBytes = parameters->elements(ZeroPoints, sizeof(std::int64_t));
        if (scaleBytes.empty()) return;
        const TensorEntry scales = vectorEntry(DType::Float32, scaleBytes);
        const auto zeros = zeroBytes.empty() ? std::nullopt : std::optional(vectorEntry(DType::Int64, zeroBytes));
        // Older converters gave a bias the axis of its filter.
        const std::int64_t axis = codes.shape.size() == 1 ? 0 : parameters->scalar<std::int32_t>(QuantisedAxis);
        attachScales(codes, {.scales = &scales, .zeroPoints = zeros ? &*zeros : nullptr, .axis = axis});
    }

    /// Blocks run along the last axis, and their scales are tensors of their own, which no operator names.
    void addBlockScales(const Subgraph& subgraph, std::int64_t codes, const FlatTable& details) {
        const auto part = [&](int field, ConstantRole role) -> const TensorEntry* {
            const std::int64_t index = details.scalar<std::int32_t>(field);
            if (index < 0 || index >= std::ssize(subgraph.values) || subgraph.values[index] == kNoValue) return nullptr;
            m_parts.push_back({subgraph.values[index], role, codes});
            return &m_listing.tensors[subgraph.values[index]];
        };
        const TensorEntry* scales = part(ScaleTensor, ConstantRole::Scale);
        const TensorEntry* zeros = part(ZeroPointTensor, ConstantRole::ZeroPoint);
        if (scales == nullptr || (zeros == nullptr && details.scalar<std::int32_t>(ZeroPointTensor) >= 0))
            return refuseScales(m_listing.tensors[codes],
                                "its scales or zero points are not among the file's constants");
        attachScales(
            m_listing.tensors[codes],
            {.scales = scales, .zeroPoints = zeros, .axis = -1, .blockSize = details.scalar<std::int32_t>(BlockSize)});
    }

    /// Empty unless the tensor holds codes of 8 bits with one zero point.
    [[nodiscard]] std::optional<bool> hasCodesBelowZero(const FlatTable& tensor) const {
        const std::optional<DType> dtype = dtypeOfCode(tensor.scalar<std::uint8_t>(Type));
        const std::optional<FlatTable> parameters = tensor.table(Parameters);
        const std::string_view zeros = parameters ? parameters->elements(ZeroPoints, sizeof(std::int64_t)) : "";
        if (zeros.size() != sizeof(std::int64_t) || (dtype != DType::Int8 && dtype != DType::UInt8))
            return std::nullopt;
        return static_cast<std::int64_t>(vectorEntry(DType::Int64, zeros).load().bitsAt(0)) >
               (dtype == DType::Int8 ? INT8_MIN : 0);
    }

    [[nodiscard]] static std::optional<Shape> shapeOf(const FlatTable& tensor) {
        const int field = tensor.elements(OpenExtents, sizeof(std::int32_t)).empty() ? Extents : OpenExtents;
        const std::size_t rank = tensor.elements(field, sizeof(std::int32_t)).size() / sizeof(std::int32_t);
        return rank > 0 && rank <= kMostStatedAxes ? std::optional(tensor.integers(field)) : std::nullopt;
    }

    [[nodiscard]] GraphNode nodeOf(const FlatTable& op, const Subgraph& subgraph) const {
        GraphNode node{.op = itemAt(m_operatorNames, op.scalar<std::uint32_t>(CodeIndex), "operator code")};
        const auto valueOf = [&](std::int64_t index) {
            return index < 0 ? kNoValue : itemAt(subgraph.values, index, "tensor");
        };
        for (const std::int64_t index : op.integers(Inputs)) {
            node.inputs.push_back({valueOf(index)});
            if (index >= 0) node.inputs.back().shape = shapeOf(subgraph.tensors[index]);
        }
        for (const std::int64_t index : op.integers(Outputs)) {
            node.outputs.push_back(valueOf(index));
            if (node.name.empty() && index >= 0) node.name = subgraph.tensors[index].text(Name);
            if (index >= 0) node.keepsNegatives = hasCodesBelowZero(subgraph.tensors[index]);
        }
        tfliteOperators().describe(node);
        if (node.passing == Passing::Transposed) node.permutation = permutationIn(node.input(1));
        if (node.passing == Passing::Transposed && node.permutation.empty()) node.passing = Passing::Reshaped;

        describeTfliteElements(op.table(Options), node);
        const std::optional<FlatTable> options = node.inputs.size() >= 2 ? op.table(Options) : std::nullopt;
        if (options && node.op == "GATHER" && options->scalar<std::int32_t>(GatherAxis) != 0)
            node.inputs[0].meaning = {};
        if (options && node.op == "BATCH_MATMUL") {
            if (options->scalar<std::uint8_t>(TransposesLeft) != 0) node.inputs[0].meaning.axes = "io";
            if (options->scalar<std::uint8_t>(TransposesRight) != 0) node.inputs[1].meaning.axes = "oi";
        }
        return node;
    }

    /// Empty unless the value is a short constant list of int32.
    [[nodiscard]] std::vector<std::int64_t> permutationIn(std::int64_t value) const {
        if (value == kNoValue || value >= std::ssize(m_listing.tensors)) return {};
        const TensorEntry& entry = m_listing.tensors[value];
        if (entry.dtype != DType::Int32 || elementCount(entry.shape) > std::int64_t{kMaxDeviceRank}) return {};
        const StoredArray array = entry.load();
        std::vector<std::int64_t> axes(elementCount(entry.shape));
        for (std::int64_t i = 0; i < std::ssize(axes); ++i) axes[i] = static_cast<std::int32_t>(array.bitsAt(i));
        return axes;
    }

    const SourceFile& m_file;
    Listing& m_listing;
    FlatFile m_flat;
    std::vector<FlatTable> m_buffers;
    std::vector<std::string_view> m_operatorNames;
    std::vector<PartOfWeight> m_parts;
};

Match match(const SourceFile& file) {
    if (file.bytes.size() >= 8 && file.bytes.substr(4, 4) == "TFL3") return Match::Certain;
    return file.path.extension() == ".tflite" ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    if (match(file) != Match::Certain) fail("it lacks the mark TFL3 at byte 4");
    Model(file, listing).read();
}

}  // namespace

const Reader kTfliteReader{{"tflite", "TFLite", "*.tflite"}, match, list};

}  // namespace layoutscope
