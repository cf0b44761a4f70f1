// The results are worked out by hand from ONNX's descriptions of its operators.

#include "core/analysis/audit/constant_operators.h"

#include <gtest/gtest.h>

#include "core/base/error.h"

namespace layoutscope::auditing {
namespace {

using Doubles = std::vector<double>;

HeldArray held(const Shape& shape, const Doubles& values, bool isWhole = false) {
    HeldArray array(shape, isWhole);
    array.values.assign(values.begin(), values.end());
    return array;
}

HeldArray wholes(const Doubles& values) {
    return held({std::ssize(values)}, values, true);
}

std::pair<Shape, Doubles> ran(const std::string& op, const std::vector<HeldArray>& arrays,
                              const OperatorSettings& settings = {}) {
    Wiring::Operator step{.op = op};
    step.node.settings = settings;
    std::vector<const HeldArray*> inputs;
    inputs.reserve(arrays.size());
    for (const HeldArray& array : arrays) inputs.push_back(&array);
    const HeldArray result = resultOf(step, inputs);
    return {result.shape, {result.values.begin(), result.values.end()}};
}

std::pair<Shape, Doubles> is(const Shape& shape, const Doubles& values) {
    return {shape, values};
}

TEST(ConstantOperators, Rearrange) {
    const HeldArray six = held({2, 3}, {1, 2, 3, 4, 5, 6});
    EXPECT_EQ(ran("Transpose", {six}), is({3, 2}, {1, 4, 2, 5, 3, 6}));
    EXPECT_EQ(ran("Reshape", {six, wholes({0, 1, -1})}).first, (Shape{2, 1, 3}));
    EXPECT_EQ(ran("Unsqueeze", {six, wholes({-1, 0})}).first, (Shape{1, 2, 3, 1}));
    EXPECT_EQ(ran("Flatten", {six}, {{"axis", {2}}}).first, (Shape{6, 1}));
    EXPECT_EQ(ran("Slice", {six, wholes({-1}), wholes({-9e18}), wholes({1}), wholes({-2})}), is({2, 2}, {3, 1, 6, 4}));
    EXPECT_EQ(ran("Gather", {six, held({}, {-1}, true)}, {{"axis", {1}}}), is({2}, {3, 6}));
    EXPECT_EQ(ran("GatherND", {six, held({2, 2}, {1, 0, 0, 2}, true)}), is({2}, {4, 3}));
    EXPECT_EQ(ran("ScatterND", {six, held({1, 1}, {1}, true), held({1, 3}, {7, 8, 9})}),
              is({2, 3}, {1, 2, 3, 7, 8, 9}));
    EXPECT_EQ(ran("Concat", {six, held({2, 1}, {7, 8})}, {{"axis", {-1}}}), is({2, 4}, {1, 2, 3, 7, 4, 5, 6, 8}));
    EXPECT_EQ(ran("Tile", {held({2}, {1, 2}), wholes({2})}), is({4}, {1, 2, 1, 2}));
    EXPECT_EQ(ran("Expand", {held({2, 1}, {1, 2}), wholes({1, 2})}), is({2, 2}, {1, 1, 2, 2}));
    EXPECT_EQ(ran("Trilu", {six, held({}, {1}, true)}), is({2, 3}, {0, 2, 3, 0, 0, 6}));
    EXPECT_EQ(ran("Shape", {six}, {{"start", {1}}}), is({1}, {3}));
}

TEST(ConstantOperators, Compute) {
    const HeldArray four = held({2, 2}, {1, 3, 2, 6});
    EXPECT_EQ(ran("Sub", {four, held({2}, {1, 2})}), is({2, 2}, {0, 1, 1, 4}));
    EXPECT_EQ(ran("Div", {wholes({7, -7}), wholes({2})}), is({2}, {3, -3}));
    EXPECT_EQ(ran("MatMul", {four, held({2, 1}, {1, 10})}), is({2, 1}, {31, 62}));
    EXPECT_EQ(ran("Gemm", {four, held({1, 2}, {1, 10}), held({1}, {1})}, {{"transB", {1}}, {"alpha", {2}}}),
              is({2, 1}, {63, 125}));
    EXPECT_EQ(ran("ReduceMean", {four}, {{"axes", {1}}, {"keepdims", {0}}}), is({2}, {2, 4}));
    EXPECT_EQ(ran("ReduceL2", {held({1, 2}, {3, 4})}), is({1, 1}, {5}));
    EXPECT_EQ(ran("Where", {wholes({0, 1}), four, held({}, {9})}), is({2, 2}, {9, 3, 9, 6}));
    EXPECT_EQ(ran("Range", {wholes({5}), wholes({0}), wholes({-2})}), is({3}, {5, 3, 1}));
    const HeldArray batch = reshaped(four, {1, 2, 2});
    const std::vector norm{batch, held({2}, {1, 3}), held({2}, {0, 1}), held({2}, {1, 0}), held({2}, {4, 9})};
    EXPECT_EQ(ran("BatchNormalization", norm, {{"epsilon", {0}}}), is({1, 2, 2}, {0, 1, 3, 7}));
    EXPECT_EQ(ran("BatchNormalization", norm, {{"epsilon", {0}}, {"training_mode", {1}}}),
              is({1, 2, 2}, {-1, 1, -2, 4}));
}

TEST(ConstantOperators, MoveAlongAxes) {
    const HeldArray four = held({2, 2}, {1, 3, 2, 6});
    EXPECT_EQ(ran("CumSum", {four, held({}, {0}, true)}), is({2, 2}, {1, 3, 3, 9}));
    EXPECT_EQ(ran("ReduceMax", {four}, {{"axes", {0}}}), is({1, 2}, {2, 6}));
    EXPECT_EQ(ran("Mod", {wholes({-1, 5}), wholes({3})}), is({2}, {2, 2}));
    EXPECT_EQ(ran("Softmax", {held({2}, {3, 3})}), is({2}, {0.5, 0.5}));
    EXPECT_EQ(ran("LayerNormalization", {four, held({2}, {1, 2})}, {{"epsilon", {0}}}), is({2, 2}, {-1, 2, -1, 2}));
    EXPECT_EQ(ran("Pad", {four, wholes({0, 1, 0, -1}), held({}, {9})}), is({2, 2}, {9, 1, 9, 2}));
    const std::vector doubled{held({2}, {0, 4}), HeldArray({0}), held({1}, {2})};
    EXPECT_EQ(ran("Resize", doubled), is({4}, {0, 0, 4, 4}));
    EXPECT_EQ(ran("Resize", doubled, {{"mode", {}}, {"mode=linear", {}}}), is({4}, {0, 1, 3, 4}));
    EXPECT_EQ(ran("Conv", {reshaped(four, {1, 2, 2}), held({1, 2, 1}, {1, 10}), held({1}, {5})}),
              is({1, 1, 2}, {26, 68}));
}

TEST(ConstantOperators, GiveTheShapesOfHollowArrays) {
    const HeldArray picture = HeldArray::hollow({1, 3, 224, 224});
    EXPECT_EQ(ran("Conv", {picture, HeldArray({64, 3, 7, 7})}, {{"strides", {2, 2}}, {"pads", {3, 3, 3, 3}}}),
              is({1, 64, 112, 112}, {}));
    EXPECT_EQ(ran("MaxPool", {picture}, {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, {"ceil_mode", {1}}}),
              is({1, 3, 112, 112}, {}));
    EXPECT_EQ(ran("Reshape", {picture, wholes({3, -1})}), is({3, 50176}, {}));
    EXPECT_EQ(ran("Gather", {HeldArray({5, 2}), picture}), is({1, 3, 224, 224, 2}, {}));
    EXPECT_EQ(ran("MatMul", {picture, HeldArray({224, 2})}), is({1, 3, 224, 2}, {}));
    EXPECT_EQ(ran("Einsum", {picture, HeldArray({3, 5})}, {{"equation=bchw,ck->bk", {}}}), is({1, 5}, {}));
    EXPECT_EQ(ran("Shape", {picture}), is({4}, {1, 3, 224, 224}));
    EXPECT_THROW(ran("Reshape", {picture, HeldArray::hollow({2})}), Error);
}

TEST(ConstantOperators, RefuseWhatDoesNotFit) {
    const HeldArray two = held({2}, {1, 2});
    EXPECT_THROW(ran("Gather", {two, wholes({2})}), Error);
    EXPECT_THROW(ran("Add", {two, held({3}, {1, 2, 3})}), Error);
    EXPECT_THROW(ran("Unsqueeze", {two, wholes({0, 0, 5})}), Error);
    EXPECT_THROW(ran("Expand", {two, wholes({1e12, 1e12, 2})}), Error);
    EXPECT_THROW(ran("Range", {wholes({0}), wholes({1}), wholes({0})}), Error);
    EXPECT_THROW(ran("MatMul", {two}), Error);
}

}  // namespace
}  // namespace layoutscope::auditing
