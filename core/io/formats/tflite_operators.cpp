#include "core/io/formats/tflite_operators.h"

#include "core/base/text.h"

namespace layoutscope {
namespace {

/// The enumeration BuiltinOperator of LiteRT's schema, from 0.
constexpr std::string_view kBuiltinNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR "
    "FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC "
    "LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH "
    "SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN "
    "GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM "
    "STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM "
    "CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN "
    "TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN "
    "FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE "
    "MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG "
    "QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND "
    "SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO "
    "RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE "
    "RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
    "UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC "
    "STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP "
    "STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL "
    "STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR "
    "STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER "
    "STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE "
    "STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER "
    "STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT "
    "STABLEHLO_CBRT STABLEHLO_CASE";

}  // namespace

std::string_view tfliteOperatorName(std::int32_t code) {
    static const auto names = split(kBuiltinNames, ' ');
    return code >= 0 && code < std::ssize(names) ? names[code] : "UNKNOWN";
}

void describeTfliteElements(const std::optional<FlatTable>& options, GraphNode& node) {
    // The place of fused_activation_function in each operator's options, and its enumeration from 1.
    static const std::map<std::string_view, int> kFields{{"ADD", 0},
                                                         {"SUB", 0},
                                                         {"MUL", 0},
                                                         {"DIV", 0},
                                                         {"FULLY_CONNECTED", 0},
                                                         {"CONV_2D", 3},
                                                         {"TRANSPOSE_CONV", 3},
                                                         {"CONV_3D", 4},
                                                         {"CONV_3D_TRANSPOSE", 4},
                                                         {"DEPTHWISE_CONV_2D", 4}};
    constexpr auto kActivations = std::to_array<std::string_view>({"RELU", "RELU_N1_TO_1", "RELU6", "TANH"});
    // An operator that is borrowed from TensorFlow has that one's name after this.
    constexpr std::string_view kBorrowed = "Flex";
    if (node.op.starts_with(kBorrowed)) node.elementwise = elementwiseNamed(node.op.substr(kBorrowed.size()));
    if (node.op == "LEAKY_RELU") node.elementwise.settings = {options ? options->scalar<float>(0) : 0};
    // The two dilations follow the activation.
    for (const int place : {1, 2}) {
        if (options && (node.op == "CONV_2D" || node.op == "DEPTHWISE_CONV_2D"))
            node.settings["dilations"].push_back(options->scalar<std::int32_t>(kFields.at(node.op) + place, 1));
    }
    const std::size_t code =
        options && kFields.contains(node.op) ? options->scalar<std::uint8_t>(kFields.at(node.op)) : 0;
    if (code > 0)
        node.activation =
            code <= kActivations.size() ? elementwiseNamed(kActivations.at(code - 1)) : unknownElementwise();
}

const OperatorTable& tfliteOperators() {
    using enum ConstantRole;
    constexpr InputMeaning kAny;
    constexpr InputMeaning kBias{Bias};
    constexpr InputMeaning kSetting{Setting};
    constexpr InputMeaning kDense{Weight, "oi"};
    constexpr InputMeaning kTable{Weight, "ec"};
    constexpr InputMeaning kFactor{.role = Weight, .onlyIfVector = true};
    constexpr InputMeaning kTerm{.role = Bias, .onlyIfVector = true};
    static const OperatorTable table({
        {"QUANTIZE DEQUANTIZE CAST DENSIFY", {}, Passing::SameAxes},
        {"TRANSPOSE", {}, Passing::Transposed},
        {"RESHAPE SQUEEZE EXPAND_DIMS", {}, Passing::Reshaped},
        {"CONV_2D", {kAny, {Weight, "ohwi"}, kBias}},
        {"DEPTHWISE_CONV_2D", {kAny, {Weight, "ihwo"}, kBias}},
        {"TRANSPOSE_CONV", {kSetting, {Weight, "ohwi"}, kAny, kBias}},
        {"CONV_3D", {kAny, {Weight, "dhwio"}, kBias}},
        {"CONV_3D_TRANSPOSE", {kSetting, {Weight, "dhwoi"}, kAny, kBias}},
        {"FULLY_CONNECTED", {kAny, kDense, kBias}},
        {"BATCH_MATMUL", {kDense, {Weight, "io"}}},
        {"EMBEDDING_LOOKUP", {kAny, kTable}},
        {"GATHER", {kTable}},
        {"ADD", {kTerm, kTerm}},
        {"MUL", {kFactor, kFactor}},
        {"PRELU", {kAny, {Weight}}},
        {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", {kAny, kDense, kDense, kBias}},
        // Four gates from the input, four from the state, three peepholes, four biases, and a projection.
        {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
         {kAny,
          kDense,
          kDense,
          kDense,
          kDense,
          kDense,
          kDense,
          kDense,
          kDense,
          {Weight},
          {Weight},
          {Weight},
          kBias,
          kBias,
          kBias,
          kBias,
          kDense,
          kBias}},
        {"PADV2", {kAny, kSetting, kSetting}},
        {"RANGE", {kSetting, kSetting, kSetting}},
    });
    return table;
}

}  // namespace layoutscope
