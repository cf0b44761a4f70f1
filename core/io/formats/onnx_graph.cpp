#include "core/io/formats/onnx_graph.h"

#include <cstring>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <fmt/core.h>
#include "core/io/bytes.h"
#include "core/io/formats/onnx_fields.h"
#include "core/io/formats/protobuf.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

/// The standard operators and onnxruntime's own, as far as they take more than operands and integers.
const OperatorTable& operators() {
    using enum ConstantRole;
    constexpr InputMeaning kAny;
    constexpr InputMeaning kScale{Scale};
    constexpr InputMeaning kZero{ZeroPoint};
    constexpr InputMeaning kBias{Bias};
    constexpr InputMeaning kSetting{Setting};
    constexpr InputMeaning kLeft{Weight, "oi"};
    constexpr InputMeaning kRight{Weight, "io"};
    constexpr InputMeaning kFilter{Weight, "oi*"};
    constexpr InputMeaning kTable{Weight, "ec"};
    constexpr InputMeaning kFactor{.role = Weight, .onlyIfVector = true};
    constexpr InputMeaning kTerm{.role = Bias, .onlyIfVector = true};
    static const OperatorTable table({
        {"Identity Cast CastLike", {}, Passing::SameAxes},
        {"QuantizeLinear DequantizeLinear", {kAny, kScale, kZero}, Passing::SameAxes},
        {"Transpose", {}, Passing::Transposed},
        {"Reshape Squeeze Unsqueeze Flatten ReorderInput ReorderOutput", {}, Passing::Reshaped},
        {"Conv FusedConv", {kAny, kFilter, kBias}},
        {"ConvTranspose", {kAny, {Weight, "io*"}, kBias}},
        {"ConvInteger", {kAny, kFilter, kZero, kZero}},
        {"QLinearConv", {kAny, kScale, kZero, kFilter, kScale, kZero, kScale, kZero, kBias}},
        {"MatMul FusedMatMul Gemm FusedGemm", {kLeft, kRight, kBias}},
        {"MatMulInteger", {kLeft, kRight, kZero, kZero}},
        {"QLinearMatMul", {kLeft, kScale, kZero, kRight, kScale, kZero, kScale, kZero}},
        {"QGemm", {kLeft, kScale, kZero, kRight, kScale, kZero, kBias, kScale, kZero}},
        {"DynamicQuantizeMatMul", {kAny, kRight, kScale, kZero, kBias}},
        {"MatMulIntegerToFloat", {kLeft, kRight, kScale, kScale, kZero, kZero, kBias}},
        {"MatMulNBits MatMulBnb4", {kAny, {Weight, "oi"}, kScale, kZero, kSetting, kBias}},
        {"Gather", {kTable}},
        {"GatherBlockQuantized", {kTable, kSetting, kScale, kZero}},
        {"Add", {kTerm, kTerm}},
        {"Mul", {kFactor, kFactor}},
        {"QLinearAdd", {kTerm, kScale, kZero, kTerm, kScale, kZero, kScale, kZero}},
        {"QLinearMul", {kFactor, kScale, kZero, kFactor, kScale, kZero, kScale, kZero}},
        {"QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearAveragePool QLinearGlobalAveragePool",
         {kAny, kScale, kZero, kScale, kZero}},
        {"BatchNormalization", {kAny, {Weight}, kBias, {Mean}, {Variance}}},
        {"LayerNormalization InstanceNormalization GroupNormalization RMSNormalization SimplifiedLayerNormalization "
         "PRelu",
         {kAny, {Weight}, kBias}},
        {"SkipLayerNormalization", {kAny, kAny, {Weight}, kBias, kBias}},
        {"SkipSimplifiedLayerNormalization", {kAny, kAny, {Weight}, kBias}},
        {"EmbedLayerNormalization", {kAny, kAny, kTable, kTable, kTable, {Weight}, kBias}},
        {"Attention PackedAttention", {kAny, kRight, kBias}},
        {"QAttention", {kAny, kRight, kBias, kScale, kScale, kAny, kZero, kZero}},
        {"MultiHeadAttention", {kAny, kAny, kAny, kBias}},
        {"BiasGelu FastGelu", {kAny, kBias}},
        {"RNN GRU LSTM", {kAny, {Weight}, {Weight}, kBias}},
        {"DynamicQuantizeLSTM",
         {kAny, {Weight}, {Weight}, kBias, kSetting, kAny, kAny, kAny, kScale, kZero, kScale, kZero}},
        {"Clip Pad Resize Upsample Dropout", {kAny, kSetting, kSetting}},
        {"Range", {kSetting, kSetting, kSetting}},
    });
    return table;
}

/// Empty if the node has none of that name.
std::string_view attributeOf(std::string_view node, std::string_view name) {
    for (ProtoReader field(node); field.next(onnx::Attribute);) {
        if (protoBytes(field.bytes(), onnx::AttributeName) == name) return field.bytes();
    }
    return "";
}

float realAttributeOf(std::string_view node, std::string_view name, float whenAbsent) {
    const std::string_view attribute = attributeOf(node, name);
    if (attribute.empty()) return whenAbsent;
    ProtoReader field(attribute);
    return field.next(onnx::Float) ? ByteReader(field.payload()).read<float>() : 0;
}

/// The one number of a ConstantOfShape, and then 1 if its type is whole or else 0. Empty if it is stored unusually.
std::vector<double> fillOf(std::string_view tensor) {
    constexpr int kDataType = 2;
    constexpr int kFloatData = 4;
    constexpr int kRawData = 9;
    ProtoReader type(tensor);
    const std::optional<DType> dtype = dtypeFromCode(Framework::Onnx, type.next(kDataType) ? type.integer() : 0);
    const std::string_view raw = protoBytes(tensor, kRawData);
    ProtoReader floats(tensor);
    const std::string_view bytes = raw.empty() && floats.next(kFloatData) ? floats.payload() : raw;
    std::uint64_t bits = 0;
    if (!dtype || std::ssize(bytes) != bytesFor(*dtype, 1) || bytes.size() > sizeof bits) return {};
    std::memcpy(&bits, bytes.data(), bytes.size());
    return {valueOf(bits, *dtype), isFloat(*dtype) ? 0.0 : 1.0};
}

/// Its attributes that are numbers, as far as a constant result may depend on them.
OperatorSettings settingsOf(std::string_view node) {
    static const std::set<std::string_view> kLists{"axes", "dilations", "kernel_shape", "pads", "perm", "strides"};
    constexpr std::size_t kLongestText = 32;
    OperatorSettings settings;
    for (ProtoReader attribute(node); attribute.next(onnx::Attribute);) {
        const std::string_view name = protoBytes(attribute.bytes(), onnx::AttributeName);
        std::vector<double> numbers;
        for (ProtoReader field(attribute.bytes()); field.next();) {
            if (field.number() == onnx::Float) numbers = {ByteReader(field.payload()).read<float>()};
            if (field.number() == onnx::Int) numbers = {static_cast<double>(field.integer())};
            if (field.number() == onnx::InnerTensor) numbers = fillOf(field.bytes());
            if (field.number() == onnx::Text && field.bytes().size() <= kLongestText)
                settings[fmt::format("{}={}", name, field.bytes())];
        }
        for (const std::int64_t each : kLists.contains(name) ? protoShape(attribute.bytes(), onnx::Ints) : Shape{})
            numbers.push_back(static_cast<double>(each));
        settings.emplace(name, std::move(numbers));
    }
    return settings;
}

/// From a ValueInfoProto.
std::optional<Shape> statedShapeIn(std::string_view info) {
    constexpr int kType = 2;
    constexpr int kTensorType = 1;
    constexpr int kShape = 2;
    constexpr int kExtent = 1;
    Shape shape;
    for (ProtoReader axis(protoBytes(protoBytes(protoBytes(info, kType), kTensorType), kShape)); axis.next(kExtent);) {
        ProtoReader extent(axis.bytes());
        if (shape.size() == kMostStatedAxes) return std::nullopt;
        shape.push_back(extent.next(kExtent) ? std::max(extent.integer(), kOpenExtent) : kOpenExtent);
    }
    return shape.empty() ? std::nullopt : std::optional(shape);
}

/// onnxruntime fuses activations into convolutions, products and biases.
void describeElements(std::string_view message, GraphNode& node) {
    const auto take = [&](const char* name, double& setting) {
        setting = realAttributeOf(message, name, static_cast<float>(setting));
    };
    take(node.op == "Clip" ? "min" : "alpha", node.elementwise.settings[0]);
    take(node.op == "Clip" ? "max" : node.op == "Selu" ? "gamma" : "beta", node.elementwise.settings[1]);
    if (node.op == "BiasGelu" || node.op == "FastGelu") {
        node.elementwise = elementwiseNamed("Add");
        node.activation = elementwiseNamed("Gelu");
    }
    const std::string_view fused = protoBytes(attributeOf(message, "activation"), onnx::Text);
    if (fused.empty()) return;
    node.activation = elementwiseNamed(fused);
    if (!node.activation) node.activation = unknownElementwise();
    take("activation_alpha", node.activation.settings[0]);
    take("activation_beta", node.activation.settings[1]);
    std::size_t place = 0;
    for (ProtoReader field(attributeOf(message, "activation_params")); field.next(onnx::Floats);) {
        ByteReader numbers(field.payload());
        for (std::size_t left = field.payload().size() / sizeof(float); left > 0 && place < 2; --left)
            node.activation.settings.at(place++) = numbers.read<float>();
    }
}

/// Without its constants, and each after those whose results it takes. Converters to float16 append their casts, and
/// runtimes accept that.
std::vector<std::string_view> sortedNodesOf(std::string_view graph) {
    std::vector<std::string_view> listed;
    std::unordered_map<std::string_view, std::size_t> makers;
    for (ProtoReader node(graph); node.next(onnx::Node);) {
        if (protoBytes(node.bytes(), onnx::OpType) == "Constant") continue;
        for (ProtoReader output(node.bytes()); output.next(onnx::Output);)
            makers.emplace(output.bytes(), listed.size());
        listed.push_back(node.bytes());
    }
    makers.erase("");
    std::vector<std::string_view> sorted;
    std::vector<bool> seen(listed.size());
    std::vector<std::pair<std::size_t, ProtoReader>> waiting;
    const auto await = [&](std::size_t place) {
        if (!seen[place]) waiting.emplace_back(place, ProtoReader(listed[place]));
        seen[place] = true;
    };
    for (std::size_t place = 0; place < listed.size(); ++place) {
        for (await(place); !waiting.empty();) {
            if (ProtoReader& input = waiting.back().second; !input.next(onnx::NodeInput)) {
                sorted.push_back(listed[waiting.back().first]);
                waiting.pop_back();
            } else if (const auto maker = makers.find(input.bytes()); maker != makers.end()) {
                await(maker->second);
            }
        }
    }
    return sorted;
}

class GraphReader {
public:
    GraphReader(const OnnxConstants& constants, const Listing& listing)
        : m_constants(constants), m_listing(listing), m_nextValue(std::ssize(listing.tensors)) {}

    /// @pre The depth of nesting has been checked.
    void addGraph(std::string_view graph) {
        m_scopes.emplace_back();
        for (ProtoReader input(graph); input.next(onnx::GraphInputs);) define(protoBytes(input.bytes(), 1));
        for (const std::uint32_t field : {onnx::GraphInputs, onnx::ValueInfo}) {
            for (ProtoReader info(m_scopes.size() == 1 ? graph : ""); info.next(field);)
                m_shapes[protoBytes(info.bytes(), 1)] = statedShapeIn(info.bytes());
        }
        if (const auto own = m_constants.find(graph.data()); own != m_constants.end()) {
            for (const std::int64_t place : own->second) m_scopes.back()[m_listing.tensors[place].name] = place;
        }
        for (const std::string_view node : sortedNodesOf(graph)) addNode(node);
        for (ProtoReader output(graph); output.next(onnx::GraphOutputs);)
            m_needed.insert(valueNamed(protoBytes(output.bytes(), 1)));
        m_scopes.pop_back();
    }

    [[nodiscard]] OnnxGraph result() && {
        if (!m_needed.empty() && !m_needed.contains(kNoValue)) markNodesThatLeadNowhere();
        return std::move(m_graph);
    }

private:
    std::int64_t define(std::string_view name) { return m_scopes.back()[name] = m_nextValue++; }

    void markNodesThatLeadNowhere() {
        for (GraphNode& node : m_graph.nodes | std::views::reverse) {
            node.leadsNowhere =
                std::ranges::none_of(node.outputs, [&](std::int64_t value) { return m_needed.contains(value); });
            for (const GraphInput& input : node.inputs) {
                if (!node.leadsNowhere) m_needed.insert(input.value);
            }
        }
    }

    /// A subgraph sees the values of the graphs around it.
    [[nodiscard]] std::int64_t valueNamed(std::string_view name) const {
        for (std::size_t depth = m_scopes.size(); depth-- > 0 && !name.empty();) {
            if (const auto found = m_scopes[depth].find(name); found != m_scopes[depth].end()) return found->second;
        }
        return kNoValue;
    }

    void addNode(std::string_view message) {
        for (ProtoReader attribute(message); attribute.next(onnx::Attribute);) {
            for (ProtoReader field(attribute.bytes()); field.next();) {
                if (field.number() == onnx::Graph || field.number() == onnx::Graphs) addGraph(field.bytes());
            }
        }
        GraphNode node{.op = protoBytes(message, onnx::OpType), .name = protoBytes(message, onnx::NodeName)};
        for (ProtoReader input(message); input.next(onnx::NodeInput);) {
            node.inputs.push_back({.value = valueNamed(input.bytes()), .shape = m_shapes[input.bytes()]});
            if (node.inputs.back().value == kNoValue && !input.bytes().empty()) m_needed.insert(kNoValue);
        }
        for (ProtoReader output(message); output.next(onnx::Output);) {
            if (node.name.empty()) node.name = output.bytes();
            node.outputs.push_back(define(output.bytes()));
            node.outputNames.push_back(output.bytes());
        }
        operators().describe(node);
        if (node.op.starts_with("Skip")) splitOffSum(node, message);
        m_graph.nodes.push_back(std::move(node));
        m_graph.messages.push_back(message);
        applyAttributes(m_graph.nodes.size() - 1);
    }

    /// onnxruntime's SkipLayerNormalization first adds the residual and the bias of the layer before it, and may give
    /// that sum as a result. As a step of its own, the bias is told from the norm's, and the sum's readers from its.
    void splitOffSum(GraphNode& node, std::string_view message) {
        constexpr std::size_t kSum = 3;
        const std::size_t place = node.op == "SkipLayerNormalization" ? 4 : 3;
        const bool hasBias = node.input(place) != kNoValue && node.inputs[place].meaning.role == ConstantRole::Bias;
        const bool givesSum = node.op.ends_with("LayerNormalization") && node.outputs.size() > kSum;
        if (node.inputs.size() < 2 || (!hasBias && !givesSum)) return;
        const std::int64_t sum = givesSum ? std::exchange(node.outputs[kSum], m_nextValue++) : m_nextValue++;
        GraphNode first{.op = node.op, .inputs = {node.inputs[0], node.inputs[1]}, .outputs = {sum}};
        if (hasBias) first.inputs.push_back(std::exchange(node.inputs[place], {}));
        m_graph.nodes.push_back(std::move(first));
        m_graph.messages.push_back(message);
        node.inputs[0].value = sum;
        node.inputs[1].value = kNoValue;
    }

    void applyAttributes(std::size_t place) {
        GraphNode& node = m_graph.nodes[place];
        node.settings = settingsOf(m_graph.messages[place]);
        describeElements(m_graph.messages[place], node);
        node.blocksChannels = protoBytes(m_graph.messages[place], onnx::Domain) == "com.microsoft.nchwc";
        if (node.passing == Passing::Transposed)
            node.permutation = protoShape(attributeOf(m_graph.messages[place], "perm"), onnx::Ints);
        if (node.op == "BatchNormalization") node.epsilon = realAttributeOf(m_graph.messages[place], "epsilon", 1e-5F);
        if (node.op == "LayerNormalization" || node.op == "RMSNormalization")
            node.settings.try_emplace("epsilon", std::vector<double>{1e-5F});
        const std::string_view gatherAxis = node.op == "Gather" ? "axis" : "gather_axis";
        if (node.op.starts_with("Gather") && !node.inputs.empty() && m_graph.attribute(place, gatherAxis, 0) != 0)
            node.inputs[0].meaning = {};
        const bool transposesLeft = m_graph.attribute(place, "transA", 0) != 0;
        const bool transposesRight = m_graph.attribute(place, "transB", 0) != 0;
        for (GraphInput& input : node.inputs) {
            std::string_view& axes = input.meaning.axes;
            axes = axes == "oi" && transposesLeft ? "io" : axes == "io" && transposesRight ? "oi" : axes;
            // FusedMatMul's alpha is a multiplication that the model's own code made, and no fault in a weight.
            if (node.op.ends_with("Gemm"))
                input.factor = realAttributeOf(m_graph.messages[place],
                                               input.meaning.role == ConstantRole::Bias ? "beta" : "alpha", 1);
        }
    }

    const OnnxConstants& m_constants;
    const Listing& m_listing;
    std::int64_t m_nextValue;
    std::vector<std::unordered_map<std::string_view, std::int64_t>> m_scopes;
    std::unordered_map<std::string_view, std::optional<Shape>> m_shapes;
    /// The values that lead to an output. kNoValue is among them if some name is unknown, so that there is no telling.
    std::unordered_set<std::int64_t> m_needed;
    OnnxGraph m_graph;
};

}  // namespace

std::int64_t OnnxGraph::attribute(std::size_t node, std::string_view name, std::int64_t whenAbsent) const {
    const std::string_view found = attributeOf(messages[node], name);
    if (found.empty()) return whenAbsent;
    ProtoReader field(found);
    return field.next(onnx::Int) ? field.integer() : 0;  // A writer may leave a zero out.
}

OnnxGraph readOnnxGraph(std::string_view graph, const OnnxConstants& constants, const Listing& listing) {
    GraphReader reader(constants, listing);
    reader.addGraph(graph);
    return std::move(reader).result();
}

}  // namespace layoutscope
