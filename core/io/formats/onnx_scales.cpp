// Most quantised operators name their weight's scale among their inputs. MatMulInteger and ConvInteger do not: they
// give integer sums, which later nodes scale.
//
//     x -> DynamicQuantizeLinear -> MatMulInteger(codes) -> Cast -> Mul -> y
//                  '-> x's scale -> Mul(the weight's scale) ---------^

#include "core/io/formats/onnx_scales.h"

#include <algorithm>
#include <unordered_map>

#include "core/io/formats/onnx_nbits.h"
#include "core/io/graph_scales.h"

namespace layoutscope {
namespace {

/// No exporter puts more nodes than this between two that belong together. It keeps the search linear in any file.
constexpr int kMostNodesBetween = 8;
constexpr int kAfterwards = -1;
constexpr int kNone = -1;

/// The places among an operator's inputs of some codes and of what goes with them.
struct CodesInput {
    std::string_view op;
    int codes;
    int scales;  ///< Or kAfterwards.
    int zeroPoints;
    int bias = kNone;  ///< Integers, whose scale is the product of the weight's and of input 1, the activations'.
};

constexpr auto kCodesInputs = std::to_array<CodesInput>({
    {"DequantizeLinear", 0, 1, 2},
    {"MatMulInteger", 0, kAfterwards, 2},
    {"MatMulInteger", 1, kAfterwards, 3},
    {"ConvInteger", 1, kAfterwards, 3},
    {"QLinearConv", 3, 4, 5, 8},
    {"QLinearMatMul", 0, 1, 2},
    {"QLinearMatMul", 3, 4, 5},
    {"QGemm", 0, 1, 2},
    {"QGemm", 3, 4, 5, 6},
    {"QLinearAdd", 0, 1, 2},
    {"QLinearAdd", 3, 4, 5},
    {"QLinearMul", 0, 1, 2},
    {"QLinearMul", 3, 4, 5},
    {"DynamicQuantizeMatMul", 1, 2, 3},
    {"MatMulIntegerToFloat", 1, 3, 5},
});

class ScaleFinder {
public:
    ScaleFinder(const OnnxGraph& graph, Listing& listing) : m_graph(graph), m_listing(listing) {
        for (const GraphNode& node : graph.nodes) {
            for (const std::int64_t value : node.outputs) m_writers.emplace(value, &node);
            for (const GraphInput& input : node.inputs) m_firstReaders.emplace(input.value, &node);
        }
    }

    std::vector<PartOfWeight> run() && {
        for (std::size_t place = 0; place < m_graph.nodes.size(); ++place) {
            for (const CodesInput& input : kCodesInputs) {
                if (input.op == m_graph.nodes[place].op) addScaled(place, input);
            }
            if (m_graph.nodes[place].op == "MatMulNBits" || m_graph.nodes[place].op == "MatMulBnb4") addPacked(place);
            if (m_graph.nodes[place].op == "GatherBlockQuantized") addTable(place);
        }
        return std::move(m_parts);
    }

private:
    using NodeIndex = std::unordered_map<std::int64_t, const GraphNode*>;

    [[nodiscard]] static const GraphNode* nodeIn(const NodeIndex& index, std::int64_t value) {
        const auto found = index.find(value);
        return value == kNoValue || found == index.end() ? nullptr : found->second;
    }

    [[nodiscard]] bool isConstant(std::int64_t value) const {
        return value != kNoValue && value < std::ssize(m_listing.tensors);
    }

    /// The constant that a value is or was copied from; null if it is computed.
    [[nodiscard]] TensorEntry* constantAt(std::int64_t value) const {
        for (int step = 0; step < kMostNodesBetween && !isConstant(value); ++step) {
            const GraphNode* writer = nodeIn(m_writers, value);
            if (writer == nullptr || (writer->op != "Identity" && writer->op != "Cast")) return nullptr;
            value = writer->input(0);
        }
        return isConstant(value) ? &m_listing.tensors[value] : nullptr;
    }

    /// Codes may be picked from or rearranged before they are scaled. Follows them back to their constant, and changes
    /// the axis to suit. Null if they are computed, or if there is no telling which scale is whose.
    [[nodiscard]] TensorEntry* codesAt(std::int64_t value, AxisScales& scaling) const {
        const bool single = elementCount(scaling.scales->shape) == 1;
        for (int step = 0; step < kMostNodesBetween && !isConstant(value); ++step) {
            const GraphNode* writer = nodeIn(m_writers, value);
            if (writer == nullptr) return nullptr;
            const bool moves = writer->op == "Gather" || writer->passing == Passing::Reshaped ||
                               writer->passing == Passing::Transposed;
            if (writer->passing == Passing::Transposed && !single && scaling.blockSize == 0) {
                const std::int64_t rank = std::ssize(writer->permutation);
                if (rank > 0 && (scaling.axis < -rank || scaling.axis >= rank)) return nullptr;
                scaling.axis = rank == 0 ? ~scaling.axis : writer->permutation[(scaling.axis + rank) % rank];
            } else if (writer->op != "Identity" && !(moves && single)) {
                return nullptr;
            }
            value = writer->input(0);
        }
        return isConstant(value) ? &m_listing.tensors[value] : nullptr;
    }

    /// The constant that multiplies a node's sums, beside the scale of its other operand. Null if there is none.
    [[nodiscard]] const TensorEntry* scaleAfter(const GraphNode& node, std::int64_t activations) const {
        const GraphNode* quantiser = nodeIn(m_writers, activations);
        const GraphNode* last = &node;
        for (int step = 0; step < kMostNodesBetween && !last->outputs.empty(); ++step) {
            const std::int64_t sums = last->outputs[0];
            last = nodeIn(m_firstReaders, sums);
            if (last == nullptr || (last->op != "Cast" && last->op != "Add" && last->op != "Mul")) return nullptr;
            if (last->op != "Mul") continue;
            const std::int64_t factor = last->input(last->input(0) == sums ? 1 : 0);
            if (const TensorEntry* constant = constantAt(factor)) {
                // Unless the other scale is only known when the model runs, it may have been folded into this one.
                return quantiser != nullptr && quantiser->op == "DynamicQuantizeLinear" ? constant : nullptr;
            }
            const GraphNode* product = nodeIn(m_writers, factor);
            if (product == nullptr || product->op != "Mul") continue;
            const TensorEntry* ofActivations =
                quantiser != nullptr && quantiser->op == "QuantizeLinear" ? constantAt(quantiser->input(1)) : nullptr;
            const TensorEntry* left = constantAt(product->input(0));
            const TensorEntry* right = constantAt(product->input(1));
            if (left == nullptr || left == ofActivations) return right;
            return right == nullptr || right == ofActivations ? left : nullptr;
        }
        return nullptr;
    }

    /// An operator with several scales has one for each output.
    [[nodiscard]] static std::int64_t axisOfOutputs(std::string_view axes) {
        return axes == "io" ? -1 : axes == "oi" ? -2 : 0;
    }

    void addScaled(std::size_t place, const CodesInput& at) {
        const GraphNode& node = m_graph.nodes[place];
        if (node.input(at.codes) == kNoValue) return;
        const bool dequantises = node.op == "DequantizeLinear";
        AxisScales scaling{.scales = at.scales == kAfterwards ? scaleAfter(node, node.input(1 - at.codes))
                                                              : constantAt(node.input(at.scales)),
                           .zeroPoints = constantAt(node.input(at.zeroPoints)),
                           .axis = dequantises ? m_graph.attribute(place, "axis", 1)
                                               : axisOfOutputs(node.inputs[at.codes].meaning.axes),
                           .blockSize = dequantises ? m_graph.attribute(place, "block_size", 0) : 0};
        if (scaling.scales == nullptr || (scaling.zeroPoints == nullptr && node.input(at.zeroPoints) != kNoValue))
            return;
        TensorEntry* codes = codesAt(node.input(at.codes), scaling);
        if (claim(codes, scaling.scales, scaling.zeroPoints)) attachScales(*codes, scaling);

        TensorEntry* bias = at.bias == kNone ? nullptr : constantAt(node.input(at.bias));
        const TensorEntry* factor = constantAt(node.input(1));
        if (factor != nullptr && elementCount(factor->shape) == 1 && claim(bias, nullptr, nullptr))
            attachScales(*bias, {.scales = scaling.scales, .factor = factor, .axis = -1});
    }

    void addTable(std::size_t place) {
        const GraphNode& node = m_graph.nodes[place];
        const AxisScales scaling{.scales = constantAt(node.input(2)),
                                 .zeroPoints = constantAt(node.input(3)),
                                 .axis = m_graph.attribute(place, "quantize_axis", 1),
                                 .blockSize = m_graph.attribute(place, "block_size", 128)};
        TensorEntry* codes = constantAt(node.input(0));
        if (!claim(codes, scaling.scales, scaling.zeroPoints)) return;
        if (scaling.scales == nullptr || (scaling.zeroPoints == nullptr && node.input(3) != kNoValue)) {
            refuseScales(*codes, "its scales or zero points are not among the file's constants");
        } else if (codes->dtype == DType::UInt8) {
            refuseScales(*codes,
                         "GatherBlockQuantized is supported for int4 and uint4, but not for codes packed in uint8");
        } else {
            attachScales(*codes, scaling);
        }
    }

    void addPacked(std::size_t place) {
        const GraphNode& node = m_graph.nodes[place];
        using enum NBitsOperator::Levels;
        const NBitsOperator op{.levels = node.op == "MatMulNBits"                         ? Even
                                         : m_graph.attribute(place, "quant_type", 0) == 0 ? Fp4
                                                                                          : Nf4,
                               .outputs = m_graph.attribute(place, "N", 0),
                               .inputs = m_graph.attribute(place, "K", 0),
                               .bits = m_graph.attribute(place, "bits", 4),
                               .blockSize = m_graph.attribute(place, "block_size", 0),
                               .scales = constantAt(node.input(2)),
                               .zeroPoints = constantAt(node.input(3)),
                               .groupIndex = constantAt(node.input(4))};
        TensorEntry* codes = constantAt(node.input(1));
        if (!claim(codes, op.scales, op.zeroPoints)) return;
        if (op.scales == nullptr || (op.zeroPoints == nullptr && node.input(3) != kNoValue) ||
            (op.groupIndex == nullptr && node.input(4) != kNoValue)) {
            refuseScales(*codes, "its scales, zero points or groups are not among the file's constants");
        } else {
            attachNBits(*codes, op);
        }
    }

    /// Notes whose parts these are. False if there are no codes, or if an earlier operator has described them.
    bool claim(const TensorEntry* codes, const TensorEntry* scales, const TensorEntry* zeroPoints) {
        if (codes == nullptr || codes->quantised) return false;
        const TensorEntry* first = m_listing.tensors.data();
        if (scales != nullptr) m_parts.push_back({scales - first, ConstantRole::Scale, codes - first});
        if (zeroPoints != nullptr) m_parts.push_back({zeroPoints - first, ConstantRole::ZeroPoint, codes - first});
        return true;
    }

    const OnnxGraph& m_graph;
    Listing& m_listing;
    NodeIndex m_writers;
    NodeIndex m_firstReaders;
    std::vector<PartOfWeight> m_parts;
};

}  // namespace

std::vector<PartOfWeight> attachOnnxScales(const OnnxGraph& graph, Listing& listing) {
    return ScaleFinder(graph, listing).run();
}

}  // namespace layoutscope
