// A graph that takes raw pixels, and whose first filters have taken in the division.

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class InputNormalisation : public Auditing {
protected:
    using Colours = std::vector<float>;

    /// Each colour has four taps.
    [[nodiscard]] Weights filtersTimes(const Colours& factors, bool reversed = false) const {
        return changed(filters, [&](float /*value*/, auto row, auto column) {
            const auto colour = reversed ? 2 - column / 4 : column / 4;
            return filters.values[row * 12 + colour * 4 + column % 4] * factors[column / 4];
        });
    }
    [[nodiscard]] static std::string graphOf(const Colours& mean, const Colours& divisors, const Weights& held) {
        OnnxBuilder graph;
        graph.then("Sub",
                   {graph.node("Cast", {graph.constant("m", {1, 3, 1, 1}, mean)}, "cast", onnxAttribute("to", 1))});
        if (!divisors.empty()) graph.then("Div", {graph.constant("d", {1, 3, 1, 1}, divisors)});
        return graph.then("Conv", {graph.constant("w", {8, 3, 2, 2}, held.values)}).file();
    }

    Weights filters = Weights::random(8, 12, 1);
    Colours mean{0.2F, 0.4F, 0.6F};
    Colours deviation{0.5F, 0.25F, 0.125F};
};

TEST_F(InputNormalisation, AFoldersDeviationMayGoIntoTheFirstFilters) {
    folder.write("m/model.safetensors",
                 safetensorsFile({{"conv.weight", "F32", {8, 3, 2, 2}, floats(filters.values)}}));
    folder.write("m/config.json", "{}");
    folder.write("m/preprocessor_config.json", R"({"image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.25, 0.125]})");
    const auto passes = [&](const Colours& subtracted, const Colours& divisors, const Weights& held) {
        return auditModel("m", graphOf(subtracted, divisors, held)).ok();
    };
    EXPECT_TRUE(passes(mean, deviation, filters));
    EXPECT_TRUE(passes(mean, {}, filtersTimes({2, 4, 8})));
    EXPECT_TRUE(passes({51, 102, 153}, {}, filtersTimes({2 / 255.F, 4 / 255.F, 8 / 255.F})));
    EXPECT_TRUE(passes({0.6F, 0.4F, 0.2F}, {}, filtersTimes({8, 4, 2}, true)));

    EXPECT_FALSE(passes(mean, deviation, filtersTimes({2, 4, 8})));
    EXPECT_FALSE(passes({51, 102, 153}, {}, filtersTimes({2, 4, 8})));
    EXPECT_FALSE(passes(mean, {}, filtersTimes({8, 4, 2}, true)));
    EXPECT_FALSE(passes(mean, {}, filtersTimes({2, 4, 7})));
    EXPECT_FALSE(passes(mean, {}, filters));
    EXPECT_FALSE(passes({0.5F, 0.5F, 0.5F}, deviation, filters));
}

TEST_F(InputNormalisation, ASourceGraphStatesItsOwn) {
    const std::string source = graphOf(mean, deviation, filters);
    EXPECT_TRUE(auditFiles(source, graphOf(mean, {}, filtersTimes({2, 4, 8}))).ok());
    EXPECT_FALSE(auditFiles(source, graphOf(mean, {}, filters)).ok());
    for (const float sign : {-1.F, 1.F}) {
        OnnxBuilder sum;
        sum.then("Add", {sum.constant("m", {1, 3, 1, 1}, {0.2F * sign, 0.4F * sign, 0.6F * sign})});
        sum.then("Conv", {sum.constant("w", {8, 3, 2, 2}, filters.values)});
        EXPECT_EQ(auditFiles(graphOf(mean, {}, filters), sum.file()).ok(), sign < 0);
    }
    EXPECT_FALSE(auditFiles(source, graphOf({0.2F, 0.4F, 0.5F}, {}, filtersTimes({2, 4, 8}))).ok());
}

TEST_F(InputNormalisation, ImageNetsMeanShowsTheOrderOfColoursWhereNoFileDoes) {
    const std::string model = safetensorsFile({{"conv.weight", "F32", {8, 3, 2, 2}, floats(filters.values)}});
    const Weights reversed = filtersTimes({1, 1, 1}, true);
    EXPECT_TRUE(auditFiles(model, graphOf({0.406F, 0.456F, 0.485F}, {0.225F, 0.224F, 0.229F}, reversed)).ok());
    EXPECT_FALSE(auditFiles(model, graphOf({0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}, reversed)).ok());
    EXPECT_FALSE(auditFiles(model, graphOf(mean, deviation, reversed)).ok());
    EXPECT_TRUE(auditFiles(model, graphOf(mean, deviation, filters)).ok());
}

}  // namespace
}  // namespace layoutscope::auditing
