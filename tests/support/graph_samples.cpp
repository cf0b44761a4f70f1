#include "tests/support/graph_samples.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>

namespace layoutscope::samples {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using Table = flatbuffers::Offset<void>;

flatbuffers::voffset_t field(flatbuffers::voffset_t place) {
    return flatbuffers::FieldIndexToOffset(place);
}

Table bufferOf(Builder& builder, const TfliteTensor& tensor) {
    const auto data = builder.CreateString(tensor.fileOffset == 0 ? tensor.data : "");
    const auto start = builder.StartTable();
    builder.AddOffset(field(0), data);
    builder.AddElement<std::uint64_t>(field(1), tensor.fileOffset, 0);
    builder.AddElement<std::uint64_t>(field(2), tensor.fileOffset == 0 ? 0 : tensor.data.size(), 0);
    return builder.EndTable(start);
}

Table quantisationOf(Builder& builder, const TfliteTensor& tensor, int index) {
    auto start = builder.StartTable();
    builder.AddElement<std::int32_t>(field(0), index + 1, 0);
    builder.AddElement<std::int32_t>(field(1), -1, 0);
    builder.AddElement<std::int32_t>(field(2), tensor.blockSize, 0);
    const Table blockwise = builder.EndTable(start);
    const auto scales = builder.CreateVector(tensor.scales);
    const auto zeroPoints = builder.CreateVector(tensor.zeroPoints);
    start = builder.StartTable();
    builder.AddOffset(field(2), scales);
    builder.AddOffset(field(3), zeroPoints);
    if (tensor.blockSize > 0) {
        builder.AddElement<std::uint8_t>(field(4), 2, 0);
        builder.AddOffset(field(5), blockwise);
    }
    builder.AddElement<std::int32_t>(field(6), tensor.axis, 0);
    return builder.EndTable(start);
}

Table tensorOf(Builder& builder, const TfliteTensor& tensor, int index) {
    const auto shape = builder.CreateVector(tensor.shape);
    const auto name = builder.CreateString(tensor.name);
    const Table quantisation = quantisationOf(builder, tensor, index);
    const auto start = builder.StartTable();
    builder.AddOffset(field(0), shape);
    builder.AddElement<std::uint8_t>(field(1), static_cast<std::uint8_t>(tensor.type), 0);
    builder.AddElement<std::uint32_t>(field(2), index + 1, 0);
    builder.AddOffset(field(3), name);
    builder.AddOffset(field(4), quantisation);
    return builder.EndTable(start);
}

Table operatorOf(Builder& builder, const TfliteOperator& op, std::uint32_t index) {
    const auto inputs = builder.CreateVector(op.inputs);
    const auto outputs = builder.CreateVector(op.outputs);
    auto start = builder.StartTable();
    builder.AddElement<std::uint8_t>(field(0), static_cast<std::uint8_t>(op.firstOption), 0);
    const Table options(builder.EndTable(start));
    start = builder.StartTable();
    builder.AddOffset(field(4), options);
    builder.AddElement<std::uint32_t>(field(0), index, 0);
    builder.AddOffset(field(1), inputs);
    builder.AddOffset(field(2), outputs);
    return builder.EndTable(start);
}

Table operatorCodeOf(Builder& builder, int code) {
    const auto start = builder.StartTable();
    builder.AddElement<std::uint8_t>(field(0), static_cast<std::uint8_t>(std::min(code, 127)), 0);
    builder.AddElement<std::int32_t>(field(3), code < 127 ? 0 : code, 0);
    return builder.EndTable(start);
}

}  // namespace

std::string onnxInitializer(const std::string& name, int type, const Shape& shape, const std::string& data) {
    std::string tensor;
    for (const std::int64_t extent : shape) tensor += number(1, extent);
    return nested(5, tensor + number(2, type) + nested(8, name) + nested(9, data));
}

std::string onnxAttribute(const std::string& name, std::int64_t value) {
    return nested(5, nested(1, name) + number(3, value));
}

std::string onnxTextAttribute(const std::string& name, const std::string& text) {
    return nested(5, nested(1, name) + nested(4, text));
}

std::string onnxFloatAttribute(const std::string& name, float value) {
    constexpr char kFloatField = 2 << 3 | 5;
    return nested(5, nested(1, name) + kFloatField + floats({value}));
}

std::string onnxNode(const std::string& op, const std::vector<std::string>& inputs,
                     const std::vector<std::string>& outputs, const std::string& attributes) {
    std::string node;
    for (const std::string& input : inputs) node += nested(1, input);
    for (const std::string& output : outputs) node += nested(2, output);
    return nested(1, node + nested(4, op) + attributes);
}

std::string onnxModelOf(const std::string& graph) {
    return number(1, 8) + nested(7, graph + nested(11, nested(1, "x")));
}

std::string quantisedOnnxModel() {
    const std::string attributes =
        onnxAttribute("K", 17) + onnxAttribute("N", 2) + onnxAttribute("bits", 2) + onnxAttribute("block_size", 16);
    return onnxModelOf(
        onnxInitializer("a", 3, {2, 2}, "\1\2\3\4") + onnxInitializer("b", 2, {2, 2}, "\1\2\3\4") +
        onnxInitializer("c", 2, {2, 2, 4}, std::string("\xE4\0\0\0\3\xFF\xFF\xFF\x55\x55\x55\x55\2\xFF\xFF\xFF", 16)) +
        onnxInitializer("p", 1, {2}, floats({1, 10})) + onnxInitializer("q", 2, {2}, "\1\2") +
        onnxInitializer("r", 1, {4}, floats({1, 2, 3, 4})) + onnxInitializer("s", 2, {2}, "\x04\x0C") +
        onnxNode("DequantizeLinear", {"a", "p"}, {"aValues"}, onnxAttribute("axis", 0)) +
        onnxNode("Gemm", {"x", "aValues"}, {"y"}, onnxAttribute("transB", 1)) +
        onnxNode("DynamicQuantizeLinear", {"y"}, {"yCodes", "yScale", "yZero"}) +
        onnxNode("Mul", {"yScale", "p"}, {"scale"}) +
        onnxNode("MatMulInteger", {"yCodes", "b", "yZero", "q"}, {"sums"}) + onnxNode("Cast", {"sums"}, {"real"}) +
        onnxNode("Mul", {"real", "scale"}, {"z"}) + onnxNode("MatMulNBits", {"z", "c", "r", "s"}, {"out"}, attributes));
}

std::string tfliteModelOf(const std::vector<TfliteTensor>& tensors, const std::vector<TfliteOperator>& operators) {
    Builder builder;
    std::vector<Table> buffers{bufferOf(builder, {})};
    std::vector<Table> tensorTables;
    for (int index = 0; const TfliteTensor& tensor : tensors) {
        buffers.push_back(bufferOf(builder, tensor));
        tensorTables.push_back(tensorOf(builder, tensor, index++));
    }
    std::vector<Table> codes;
    std::vector<Table> operatorTables;
    for (std::uint32_t index = 0; const TfliteOperator& op : operators) {
        codes.push_back(operatorCodeOf(builder, op.code));
        operatorTables.push_back(operatorOf(builder, op, index++));
    }
    const auto tensorVector = builder.CreateVector(tensorTables);
    const auto operatorVector = builder.CreateVector(operatorTables);
    auto start = builder.StartTable();
    builder.AddOffset(field(0), tensorVector);
    builder.AddOffset(field(3), operatorVector);
    const auto subgraphs = builder.CreateVector(std::vector<Table>{builder.EndTable(start)});
    const auto codeVector = builder.CreateVector(codes);
    const auto bufferVector = builder.CreateVector(buffers);
    start = builder.StartTable();
    builder.AddOffset(field(1), codeVector);
    builder.AddOffset(field(2), subgraphs);
    builder.AddOffset(field(4), bufferVector);
    builder.Finish(Table(builder.EndTable(start)), "TFL3");
    return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::string tfliteModel() {
    return tfliteModelOf({{.name = "x"},
                          {.name = "filter",
                           .type = 9,
                           .shape = {1, 1, 2, 2},
                           .data = "\1\2\3\xFC",
                           .scales = {1, 10},
                           .zeroPoints = {0, 1},
                           .axis = 3},
                          {.name = "bias",
                           .type = 2,
                           .shape = {2},
                           .data = u32(1000) + u32(3),
                           .scales = {0.5, 2},
                           .zeroPoints = {0},
                           .axis = 3},
                          {.name = "features"},
                          {.name = "shape", .type = 2, .shape = {2}, .data = u32(1) + u32(4)},
                          {.name = "flat"},
                          {.name = "dense", .type = 17, .shape = {2, 4}, .data = "\x21\x8F\x43\x65", .blockSize = 2},
                          {.name = "dense_scales", .shape = {2, 2}, .data = floats({1, 2, 3, 4})},
                          {.name = "y"}},
                         {{4, {0, 1, 2}, {3}}, {22, {3, 4}, {5}}, {9, {5, 6, -1}, {8}}});
}

}  // namespace layoutscope::samples
