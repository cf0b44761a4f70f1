// Audits of tables of positions that a graph holds in another form than its source.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

class Sinusoids : public Auditing {
protected:
    std::string failing(const std::string& type, int positions, const Weights& table) {
        folder.write(
            type + "/config.json",
            fmt::format(R"({{"model_type": "{}", "d_model": 4, "max_position_embeddings": {}, "pad_token_id": 1}})",
                        type, positions));
        folder.write(type + "/model.safetensors", safetensorsFile({dense.named("fc.weight")}));
        OnnxBuilder graph;
        graph.from(graph.node("Gather", {graph.constant("table", {table.rows, 4}, table.values), "x"}, "rows"));
        return failingIn(auditModel(type, graph.dense("w", dense).file()));
    }

    const Weights dense = Weights::random(4, 4, 1);
    /// The waves turn by 1 and by 0.01.
    const Weights marian{4,
                         4,
                         {0, 0, 1, 1, 0.84147098F, 0.0099998333F, 0.54030231F, 0.99995F, 0.90929743F, 0.019998667F,
                          -0.41614684F, 0.99980001F, 0.14112001F, 0.0299955F, -0.9899925F, 0.99955003F}};
    /// By 1 and by 0.0001.
    const Weights fairseq{3, 4, {0, 0, 1, 1, 0, 0, 0, 0, 0.90929743F, 0.0002F, -0.41614684F, 1}};
};

TEST_F(Sinusoids, AGraphMustHoldThoseOfItsModelsCode) {
    EXPECT_EQ(failing("marian", 4, marian), "");
    EXPECT_EQ(failing("m2m_100", 1, fairseq), "");
    EXPECT_EQ(failing("marian", 3, fairseq), "sinusoids.weight ");
    EXPECT_EQ(failing("m2m_100", 2, marian), "sinusoids.weight ");
    const Weights interleaved =
        changed(marian, [&](float, auto row, auto i) { return marian.values[4 * row + i / 2 + 2 * (i % 2)]; });
    EXPECT_EQ(failing("marian", 4, interleaved), "sinusoids.weight ");
}

TEST_F(Auditing, ABiasThatOneGraphLooksUpMayBeAddedToAnothersMask) {
    const Weights table = Weights::random(8, 2, 1);
    OnnxBuilder source;
    source.node("Gather",
                {source.constant("decoder.relative_attention_bias.weight", {8, 2}, table.values),
                 source.integers("buckets", {0, 0, 0, 1, 0, 0, 2, 1, 0})},
                "rows");
    source.node("Reshape", {source.node("Transpose", {"rows"}, "heads"), source.integers("shape", {1, 2, 3, 3})},
                "bias");
    source.then("Add", {"bias"}).then("Softmax", {});
    const auto passes = [&](int farthest) {
        std::vector<float> masked;
        for (const int head : {0, 1}) {
            for (const int bucket : {0, -1, -1, 1, 0, -1, farthest, 1, 0})
                masked.push_back(bucket < 0 ? -1e30F : table.values.at(2 * bucket + head));
        }
        OnnxBuilder graph;
        graph.then("Add", {graph.constant("masked", {1, 2, 3, 3}, masked)}).then("Softmax", {});
        return auditFiles(source.file(), graph.file()).ok();
    };
    EXPECT_TRUE(passes(2));
    EXPECT_FALSE(passes(3));
}

}  // namespace
}  // namespace layoutscope::auditing
