#pragma once

// The form in which readers of graph formats describe their operators, so that each constant learns its use.
//
// Values are numbered. The first numbers are the listing's tensors, in its order, and the rest are computed. With
// "w" as tensor 0, an input as value 1 and the nodes
//
//     Transpose  reads {0}, writes {2}, passes on its input with the permutation {1, 0}
//     MatMul     reads {1}, {2, Weight, "io"}, writes {3}
//
// "w" is the weight of MatMul, with the axes "oi".

#include <span>

#include "core/io/elementwise.h"
#include "core/io/listing.h"

namespace layoutscope {

/// In place of an optional input that is left out.
inline constexpr std::int64_t kNoValue = -1;

/// In place of an extent that depends on the size of the graph's inputs.
inline constexpr std::int64_t kOpenExtent = -1;
/// A shape with more is left out.
inline constexpr std::size_t kMostStatedAxes = 12;

/// What an operator takes at one of its inputs.
struct InputMeaning {
    ConstantRole role = ConstantRole::Operand;
    /// A literal, as in ConstantUse. A `*` stands for a kernel's axes, however many there are.
    std::string_view axes = {};
    /// The operator takes any operand here. Only a vector, one value for each channel, has the role.
    bool onlyIfVector = false;
};

struct GraphInput {
    std::int64_t value = kNoValue;
    InputMeaning meaning;
    double factor = 1;           ///< What the operator's own settings multiply it by, as a Gemm's alpha and beta do.
    std::optional<Shape> shape;  ///< As the file states it, perhaps with kOpenExtent. ONNX has none for a constant.
};

/// What becomes of an operator's first input.
enum class Passing {
    Consumed,
    SameAxes,    ///< It is cast, quantised or dequantised.
    Transposed,  ///< By GraphNode::permutation.
    Reshaped,
};

/// An operator's attributes that are numbers, or short lists of them. A text is part of its key: "mode=linear".
using OperatorSettings = std::map<std::string, std::vector<double>, std::less<>>;

/// Its texts point into the file or at constants.
struct GraphNode {
    std::string_view op;
    std::string_view name;
    std::vector<GraphInput> inputs;
    std::vector<std::int64_t> outputs;
    Passing passing = Passing::Consumed;
    std::vector<std::int64_t> permutation;  ///< For each axis of the result, the axis that it was. Empty to reverse.
    std::vector<std::string_view> outputNames;
    std::optional<double> epsilon;  ///< What a batch normalisation adds to its variances, if the file says.
    OperatorSettings settings;      ///< All of ONNX's. Of other formats, the few that an audit compares.
    /// It takes its filters and its bias with the channels padded, and the filters in blocks of a size that it does not
    /// record. So do the convolutions that ONNX Runtime makes for one processor.
    bool blocksChannels = false;
    bool leadsNowhere = false;  ///< None of its results reaches an output of the graph. Known only in ONNX.
    /// Of an operator that quantises its result by numbers that are not its inputs: whether some codes are below zero.
    std::optional<bool> keepsNegatives;
    Elementwise elementwise;  ///< What it does, if it treats each element by itself.
    Elementwise activation;   ///< What it then does to its result, if a converter has fused that into it.

    /// Empty unless that setting is one number.
    [[nodiscard]] std::optional<double> number(std::string_view setting) const {
        const auto found = settings.find(setting);
        return found != settings.end() && found->second.size() == 1 ? std::optional(found->second[0]) : std::nullopt;
    }

    /// kNoValue if there is no such input.
    [[nodiscard]] std::int64_t input(std::size_t place) const {
        return place < inputs.size() ? inputs[place].value : kNoValue;
    }
};

/// A row of a format's table of operators. Inputs past those listed are operands.
struct OperatorMeaning {
    std::string_view ops;  ///< Their names, with spaces between.
    std::vector<InputMeaning> inputs;
    Passing passing = Passing::Consumed;
};

/// Finds rows by an operator's name. The rows' texts must outlive it.
class OperatorTable {
public:
    explicit OperatorTable(const std::vector<OperatorMeaning>& rows);

    /// Fills in the node's passing, what it does to each element, and the meanings of its inputs. An unknown operator
    /// is left with operands.
    void describe(GraphNode& node) const;

private:
    std::map<std::string_view, OperatorMeaning> m_rows;
};

/// A tensor of scales or zero points. It belongs to its weight's operator, whichever node reads it.
struct PartOfWeight {
    std::int64_t part = 0;
    ConstantRole role = ConstantRole::Scale;
    std::int64_t codes = 0;
};

/// Gives a `use` to each tensor that one of `nodes` reads. They are in the order of execution. Of several uses the
/// first is kept, but any other role comes before an operand or a setting. @pre Quantised tensors are marked as such.
void recordUses(std::span<const GraphNode> nodes, std::span<const PartOfWeight> parts, Listing& listing);

}  // namespace layoutscope
