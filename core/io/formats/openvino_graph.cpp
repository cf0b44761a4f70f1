// OpenVINO has no operator that dequantises. A compressed weight is a run of ordinary layers:
//
//     codes -> Convert -> [Subtract(zero points) or Gather(table)] -> Multiply(scales) -> [Reshape] -> MatMul
//
// Codes in groups are stored as [outputs, groups, group size], and the Reshape makes that [outputs, inputs].

#include "core/io/formats/openvino_graph.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/base/fail.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/io/formats/narrow_elements.h"
#include "core/io/graph_scales.h"
#include "core/io/wiring.h"

namespace layoutscope {
namespace {

/// Above the number of any constant.
constexpr auto kFirstComputedValue = static_cast<std::int64_t>(kMaxTensors);
/// No converter casts more often than this in a row. It keeps the search linear in any file.
constexpr int kMostCasts = 4;

const OperatorTable& operators() {
    using enum ConstantRole;
    constexpr InputMeaning kAny;
    constexpr InputMeaning kBias{Bias};
    constexpr InputMeaning kScale{Scale};
    constexpr InputMeaning kSetting{Setting};
    constexpr InputMeaning kDense{Weight, "oi"};
    constexpr InputMeaning kFilter{Weight, "oi*"};
    constexpr InputMeaning kFactor{.role = Weight, .onlyIfVector = true};
    constexpr InputMeaning kTerm{.role = Bias, .onlyIfVector = true};
    static const OperatorTable table({
        {"Convert ConvertLike Identity", {}, Passing::SameAxes},
        {"FakeQuantize FakeConvert", {kAny, kScale, kScale, kScale, kScale}, Passing::SameAxes},
        {"Transpose", {}, Passing::Transposed},
        {"Reshape Squeeze Unsqueeze", {}, Passing::Reshaped},
        {"Convolution BinaryConvolution", {kAny, kFilter}},
        {"DeformableConvolution", {kAny, kAny, kFilter}},
        {"ConvolutionBackpropData", {kAny, {Weight, "io*"}}},
        // The groups have an axis of their own, which is the outer part of the next.
        {"GroupConvolution", {kAny, {Weight, "ooi*"}}},
        {"GroupConvolutionBackpropData", {kAny, {Weight, "iio*"}}},
        {"MatMul", {kDense, {Weight, "io"}}},
        {"Gather EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum "
         "EmbeddingSegmentsSum",
         {{Weight, "ec"}}},
        {"Add", {kTerm, kTerm}},
        {"Multiply", {kFactor, kFactor}},
        {"BatchNormInference", {kAny, {Weight}, kBias, {Mean}, {Variance}}},
        {"GroupNormalization PReLU PRelu", {kAny, {Weight}, kBias}},
        {"RNNCell GRUCell", {kAny, kAny, kDense, kDense, kBias}},
        {"LSTMCell RNNSequence GRUSequence", {kAny, kAny, kAny, kDense, kDense, kBias}},
        {"LSTMSequence", {kAny, kAny, kAny, kAny, kDense, kDense, kBias}},
        {"Pad Interpolate", {kAny, kSetting, kSetting, kSetting}},
        {"Range", {kSetting, kSetting, kSetting}},
    });
    return table;
}

class LayerReader {
public:
    void addGraph(pugi::xml_node graph, std::size_t depth) {
        checkNesting(depth);
        std::map<Port, Port> sources;
        for (const pugi::xml_node edge : graph.child("edges").children("edge")) {
            sources[{edge.attribute("to-layer").value(), edge.attribute("to-port").value()}] = {
                edge.attribute("from-layer").value(), edge.attribute("from-port").value()};
        }
        std::map<Port, std::int64_t> values;
        for (const pugi::xml_node layer : graph.child("layers").children("layer")) {
            const auto constant = std::ssize(m_graph.constants);
            if (isConstant(layer)) m_graph.constants.push_back(layer);
            checkTensorCount(m_graph.constants.size());
            for (const pugi::xml_node port : layer.child("output").children("port"))
                values[portOf(layer, port)] = isConstant(layer) ? constant : m_nextValue++;
        }
        const auto valueAt = [&](const Port& input) {
            const auto source = sources.find(input);
            const auto value = source == sources.end() ? values.end() : values.find(source->second);
            return value == values.end() ? kNoValue : value->second;
        };
        for (const pugi::xml_node layer : graph.child("layers").children("layer")) {
            for (const char* body : {"body", "then_body", "else_body"}) {
                if (!layer.child(body).empty()) addGraph(layer.child(body), depth + 1);
            }
            if (layer.child("input").empty()) continue;
            GraphNode node{.op = layer.attribute("type").value(), .name = layer.attribute("name").value()};
            for (const pugi::xml_node port : layer.child("input").children("port"))
                node.inputs.push_back({.value = valueAt(portOf(layer, port)), .shape = shapeAt(port)});
            for (const pugi::xml_node port : layer.child("output").children("port"))
                node.outputs.push_back(values.at(portOf(layer, port)));
            if (const pugi::xml_attribute names = layer.attribute("output_names"))
                node.outputNames = split(names.value(), ',');
            operators().describe(node);
            m_graph.nodes.push_back(std::move(node));
            m_graph.layers.push_back(layer);
        }
    }

    [[nodiscard]] OpenVinoGraph result() && { return std::move(m_graph); }

private:
    /// The ids of a layer and of one of its ports.
    using Port = std::pair<std::string_view, std::string_view>;

    static Port portOf(pugi::xml_node layer, pugi::xml_node port) {
        return {layer.attribute("id").value(), port.attribute("id").value()};
    }
    static std::optional<Shape> shapeAt(pugi::xml_node port) {
        Shape shape;
        for (const pugi::xml_node extent : port.children("dim")) {
            if (shape.size() == kMostStatedAxes) return std::nullopt;
            shape.push_back(std::max(parseInteger(extent.child_value()).value_or(kOpenExtent), kOpenExtent));
        }
        return shape.empty() ? std::nullopt : std::optional(shape);
    }
    static bool isConstant(pugi::xml_node layer) {
        return std::string_view(layer.attribute("type").value()) == "Const";
    }

    OpenVinoGraph m_graph;
    std::int64_t m_nextValue = kFirstComputedValue;
};

/// The box of codes that share each element of a part, as broadcasting has it. Empty if the part does not fit.
Shape broadcastBlock(const Shape& codes, Shape part) {
    if (part.size() > codes.size()) return {};
    part.insert(part.begin(), codes.size() - part.size(), 1);
    Shape block;
    for (std::size_t axis = 0; axis < codes.size(); ++axis) {
        if (part[axis] != 1 && part[axis] != codes[axis]) return {};
        block.push_back(part[axis] == 1 ? codes[axis] : 1);
    }
    return block;
}

class ConstantDescriber {
public:
    ConstantDescriber(OpenVinoGraph graph, Listing& listing) : m_graph(std::move(graph)), m_listing(listing) {
        for (GraphNode& node : m_graph.nodes) {
            for (const std::int64_t value : node.outputs) m_writers.emplace(value, &node);
            for (const GraphInput& input : node.inputs) m_firstReaders.emplace(input.value, &node);
        }
    }

    void run() && {
        for (GraphNode& node : m_graph.nodes) applyAttributes(node);
        for (std::int64_t constant = 0; constant < std::ssize(m_listing.tensors); ++constant) {
            const TensorEntry& entry = m_listing.tensors[constant];
            const bool mayBeCodes = entry.dtype && entry.dtype != DType::Bool && entry.dtype != DType::Float8E8M0Fnu &&
                                    bitsOf(*entry.dtype) <= (isFloat(*entry.dtype) ? 8 : 16);
            if (mayBeCodes && entry.load && !entry.shape.empty()) addScales(constant);
        }
        // Scales that have a factor look like codes too.
        for (const PartOfWeight& part : m_parts) m_listing.tensors[part.part].quantised.reset();
        recordUses(m_graph.nodes, m_parts, m_listing);
        if (m_graph.mostCorrection > 0) markCorrectedBiases();
    }

private:
    /// Those that are added to the result of a quantised weight.
    void markCorrectedBiases() {
        for (const TensorEntry& weight : m_listing.tensors) {
            if (!weight.quantised || !weight.use || weight.use->axes.find('o') == std::string::npos) continue;
            const std::vector<Wiring::Operator>& operators = weight.use->wiring->operators;
            for (const std::int64_t reader : operators[weight.use->order].readers) {
                for (const Wiring::Read& read : operators[reader].constants) {
                    std::optional<ConstantUse>& use = m_listing.tensors[read.constant].use;
                    if (use && read.role == ConstantRole::Bias) use->mostCorrection = m_graph.mostCorrection;
                }
            }
        }
    }

    using NodeIndex = std::unordered_map<std::int64_t, GraphNode*>;

    /// A layer that combines a value with a constant.
    struct Step {
        GraphNode* node = nullptr;
        std::int64_t constant = kNoValue;
        bool constantFirst = false;
        std::int64_t factor =
            kNoValue;  ///< One number that the constant is multiplied by first, as NVFP4's scales are.
    };

    static GraphNode* nodeIn(const NodeIndex& index, std::int64_t value) {
        const auto found = index.find(value);
        return value == kNoValue || found == index.end() || found->second->outputs.empty() ? nullptr : found->second;
    }

    [[nodiscard]] pugi::xml_node layerOf(const GraphNode& node) const {
        return m_graph.layers[&node - m_graph.nodes.data()];
    }

    [[nodiscard]] std::int64_t beforeCasts(std::int64_t value) const {
        for (int cast = 0; cast < kMostCasts; ++cast) {
            const GraphNode* writer = nodeIn(m_writers, value);
            if (writer != nullptr && writer->op == "Convert") value = writer->input(0);
        }
        return value;
    }

    /// The constant that a value is or was cast from; kNoValue if it is computed.
    [[nodiscard]] std::int64_t constantAt(std::int64_t value) const {
        value = beforeCasts(value);
        return value < std::ssize(m_listing.tensors) ? value : kNoValue;
    }

    /// The same, or a constant and the one number that it is multiplied by.
    [[nodiscard]] std::pair<std::int64_t, std::int64_t> scaledConstantAt(std::int64_t value) const {
        const GraphNode* product = nodeIn(m_writers, beforeCasts(value));
        if (product == nullptr || product->op != "Multiply") return {constantAt(value), kNoValue};
        const std::int64_t left = constantAt(product->input(0));
        const std::int64_t right = constantAt(product->input(1));
        if (left == kNoValue || right == kNoValue) return {kNoValue, kNoValue};
        if (elementCount(m_listing.tensors[right].shape) == 1) return {left, right};
        return {elementCount(m_listing.tensors[left].shape) == 1 ? right : kNoValue, left};
    }

    [[nodiscard]] std::int64_t afterCasts(std::int64_t value) const {
        for (int cast = 0; cast < kMostCasts; ++cast) {
            const GraphNode* reader = nodeIn(m_firstReaders, value);
            if (reader != nullptr && reader->op == "Convert") value = reader->outputs[0];
        }
        return value;
    }

    /// Empty unless the value is a short constant list of integers.
    [[nodiscard]] std::vector<std::int64_t> integersAt(std::int64_t value) const {
        const std::int64_t constant = constantAt(value);
        if (constant == kNoValue) return {};
        const TensorEntry& entry = m_listing.tensors[constant];
        const bool isWide = entry.dtype == DType::Int64;
        if ((!isWide && entry.dtype != DType::Int32) || elementCount(entry.shape) > std::int64_t{kMaxDeviceRank})
            return {};
        const StoredArray array = entry.load();
        std::vector<std::int64_t> integers(elementCount(entry.shape));
        for (std::int64_t i = 0; i < std::ssize(integers); ++i) {
            integers[i] =
                isWide ? static_cast<std::int64_t>(array.bitsAt(i)) : static_cast<std::int32_t>(array.bitsAt(i));
        }
        return integers;
    }

    void applyAttributes(GraphNode& node) const {
        const pugi::xml_node data = layerOf(node).child("data");
        const auto number = [&](const char* name) { return parseReal(data.attribute(name).value()).value_or(NAN); };
        if (node.op == "Clamp") node.elementwise.settings = {number("min"), number("max")};
        if (node.op == "Elu") node.elementwise.settings = {number("alpha")};
        if (node.inputs.size() < 2) return;
        if (node.passing == Passing::Transposed) node.permutation = integersAt(node.input(1));
        if (node.passing == Passing::Transposed && node.permutation.empty()) node.passing = Passing::Reshaped;
        if (node.op == "Gather" && integersAt(node.input(2)) != std::vector<std::int64_t>{0})
            node.inputs[0].meaning = {};
        if (node.op == "BatchNormInference") node.epsilon = parseReal(data.attribute("epsilon").value());
        const bool isNorm = node.op == "MVN" && equalsIgnoringCase(data.attribute("eps_mode").value(), "inside_sqrt");
        if (const auto epsilon = isNorm ? parseReal(data.attribute("eps").value()) : std::nullopt)
            node.settings["epsilon"] = {*epsilon};
        if (node.op == "Pad") node.settings["mode=" + toLower(data.attribute("pad_mode").value())];
        if (node.op == "Interpolate")
            node.settings["coordinate_transformation_mode=" +
                          toLower(data.attribute("coordinate_transformation_mode").value())];
        for (const std::string_view step : split(data.attribute("dilations").value(), ',')) {
            if (const auto each = parseReal(trim(step))) node.settings["dilations"].push_back(*each);
        }
        if (data.attribute("causal").as_bool()) node.settings["is_causal"] = {1};
        if (node.op != "MatMul") return;
        if (data.attribute("transpose_a").as_bool()) node.inputs[0].meaning.axes = "io";
        if (data.attribute("transpose_b").as_bool()) node.inputs[1].meaning.axes = "oi";
    }

    /// If `op` is next to read `value`, and its other operand is a constant, moves `value` on to its result.
    [[nodiscard]] std::optional<Step> follow(std::int64_t& value, std::string_view op) const {
        const std::int64_t cast = afterCasts(value);
        GraphNode* reader = nodeIn(m_firstReaders, cast);
        if (reader == nullptr || reader->op != op) return std::nullopt;
        const bool constantFirst = reader->input(0) != cast;
        const std::int64_t other = reader->input(constantFirst ? 0 : 1);
        const auto [constant, factor] =
            op == "Multiply" ? scaledConstantAt(other) : std::pair(constantAt(other), kNoValue);
        const bool inOrder = op == "Multiply" || constantFirst == (op == "Gather");
        if (constant == kNoValue || !inOrder || reader->input(constantFirst ? 1 : 0) != cast) return std::nullopt;
        value = reader->outputs[0];
        return Step{reader, constant, constantFirst, factor};
    }

    /// If a Reshape then joins the axes of groups and of their members, gives the weight that shape.
    void joinGroups(std::int64_t scaled, const Shape& stored, AxisScales& scaling) const {
        GraphNode* reshape = nodeIn(m_firstReaders, afterCasts(scaled));
        if (reshape == nullptr || reshape->op != "Reshape") return;
        Shape joined;
        for (const pugi::xml_node extent : layerOf(*reshape).child("output").child("port").children("dim")) {
            if (joined.size() == stored.size()) return;
            joined.push_back(extent.text().as_llong());
        }
        for (std::size_t axis = 0; axis + 1 < stored.size(); ++axis) {
            const auto join = [&](Shape extents) {
                extents[axis] *= extents[axis + 1];
                extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
                return extents;
            };
            const bool staysABox = scaling.block[axis] == 1 || scaling.block[axis + 1] == stored[axis + 1];
            if (!staysABox || join(stored) != joined) continue;
            scaling.shape = joined;
            scaling.block = join(scaling.block);
            reshape->passing = Passing::SameAxes;
            return;
        }
    }

    void addScales(std::int64_t constant) {
        TensorEntry& codes = m_listing.tensors[constant];
        const auto entryOf = [&](const std::optional<Step>& step) {
            return step ? &m_listing.tensors[step->constant] : nullptr;
        };
        std::int64_t value = constant;
        const std::optional<Step> table = follow(value, "Gather");
        const std::optional<Step> zeros = follow(value, "Subtract");
        const std::optional<Step> scales = follow(value, "Multiply");
        const bool isNormal =
            std::string_view(m_graph.constants[constant].child("data").attribute("element_type").value()) == "nf4";
        AxisScales scaling{.scales = entryOf(scales), .zeroPoints = entryOf(zeros), .levels = entryOf(table)};
        if (scales) scaling.block = broadcastBlock(codes.shape, scaling.scales->shape);
        if (elementCount(codes.shape) == 0 || (table && scaling.levels->shape.size() != 1)) return;
        if (!scales || scaling.block.empty()) {
            // Wider integers may be values in their own right.
            if (bitsOf(codes.dtype.value_or(DType::UInt8)) < 8 || widenedFrom(codes) != nullptr)
                refuseScales(codes, "no layer multiplies its codes by constant scales that fit them");
            return;
        }
        if (zeros && elementCount(scaling.zeroPoints->shape) != 1 &&
            broadcastBlock(codes.shape, scaling.zeroPoints->shape) != scaling.block) {
            return refuseScales(codes,
                                fmt::format("its zero points are {}, but its scales are {}",
                                            shapeText(scaling.zeroPoints->shape), shapeText(scaling.scales->shape)));
        }
        const TensorEntry normalLevels = floatsEntry(kNormalLevels);
        if (isNormal) scaling.levels = &normalLevels;
        if (scales->factor != kNoValue) scaling.factor = &m_listing.tensors[scales->factor];
        // NNCF's symmetric quantiser guards against filters of zeros.
        constexpr float kNncfLeastScaleShare = 0.01F;
        if (codes.dtype == DType::Int8 && !zeros) scaling.leastScaleShare = kNncfLeastScaleShare;
        // Layers that it left at 8 bits are only rounded.
        const auto used = [&](const char* method) {
            return bitsOf(codes.dtype.value_or(DType::UInt8)) < 8 &&
                   m_graph.compression.child(method).attribute("value").as_bool();
        };
        scaling.carriesErrors = used("gptq");
        scaling.fitsScales = used("scale_estimation");
        joinGroups(value, codes.shape, scaling);
        attachScales(codes, scaling);
        for (const auto& [step, role] :
             {std::pair(table, ConstantRole::Scale), {zeros, ConstantRole::ZeroPoint}, {scales, ConstantRole::Scale}}) {
            if (!step) continue;
            if (step->constantFirst) std::swap(step->node->inputs[0], step->node->inputs[1]);
            step->node->passing = Passing::SameAxes;
            m_parts.push_back({step->constant, role, constant});
            if (step->factor != kNoValue) m_parts.push_back({step->factor, role, constant});
        }
    }

    OpenVinoGraph m_graph;
    Listing& m_listing;
    NodeIndex m_writers;
    NodeIndex m_firstReaders;
    std::vector<PartOfWeight> m_parts;
};

}  // namespace

OpenVinoGraph readOpenVinoGraph(pugi::xml_node net) {
    LayerReader reader;
    reader.addGraph(net, 0);
    OpenVinoGraph graph = std::move(reader).result();
    graph.compression = net.first_element_by_path("rt_info/nncf/weight_compression");
    const pugi::xml_node quantisation = net.first_element_by_path("rt_info/nncf/quantization");
    const std::string_view settings = quantisation.child("advanced_parameters").attribute("value").value();
    // On real CNNs and transformers, its corrections of most biases stay within these shares.
    constexpr double kMostFastCorrection = 0.05;
    constexpr double kMostSlowCorrection = 0.15;
    const pugi::xml_attribute isFast = quantisation.child("fast_bias_correction").attribute("value");
    if (!isFast.empty() && settings.find("'disable_bias_correction': True") == std::string_view::npos)
        graph.mostCorrection = isFast.as_bool() ? kMostFastCorrection : kMostSlowCorrection;
    return graph;
}

void describeOpenVinoConstants(OpenVinoGraph graph, Listing& listing) {
    ConstantDescriber(std::move(graph), listing).run();
}

}  // namespace layoutscope
