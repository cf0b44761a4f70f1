// What a graph must do around its weights: residual sums, fixed activations and an adapter that was not merged.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class GraphWiring : public Auditing {
protected:
    void save(const std::string& settings, const Tensors& tensors) {
        folder.write("m/model.safetensors", safetensorsFile(tensors));
        folder.write("m/config.json", "{" + settings + "}");
    }

    const std::array<Weights, 3> layers{Weights::random(8, 8, 1), Weights::random(8, 8, 2), Weights::random(8, 8, 3)};
};

TEST_F(GraphWiring, ALayerKeepsItsResidualSum) {
    const auto graphWithout = [&](int lost) {
        OnnxBuilder graph;
        for (int i = 0; i < 3; ++i) {
            const std::string stream = graph.then("Relu", {}).latest();
            graph.dense(fmt::format("w{}", i), layers.at(i));
            if (i != lost) graph.then("Add", {stream});
        }
        return graph.file();
    };
    const auto checkpointOf = [&](const std::string& layer) {
        Tensors tensors;
        for (int i = 0; i < 3; ++i) tensors.push_back(layers.at(i).named(fmt::format("h.{}.{}.weight", i, layer)));
        return safetensorsFile(tensors);
    };
    EXPECT_TRUE(auditFiles(checkpointOf("o_proj"), graphWithout(-1)).ok());
    for (const int lost : {0, 1, 2}) {
        EXPECT_CONTAINS(textOf(auditFiles(checkpointOf("o_proj"), graphWithout(lost))),
                        fmt::format("fail h.{}.o_proj.residual is missing", lost));
        EXPECT_FALSE(auditFiles(graphWithout(-1), graphWithout(lost)).ok());
        EXPECT_TRUE(auditFiles(graphWithout(lost), graphWithout(lost)).ok());
    }
    // The first block of a CNN's stage has none.
    EXPECT_TRUE(auditFiles(checkpointOf("conv"), graphWithout(0)).ok());
}

TEST_F(GraphWiring, AConventionFixesTheActivationsThatNoConfigStates) {
    const auto graphWith = [&](const std::string& op) {
        return OnnxBuilder().dense("a", layers[0]).then(op, {}).dense("b", layers[1]).file();
    };
    const Tensors head{layers[0].named("bert.pooler.dense.weight"), layers[1].named("classifier.weight")};
    save(R"("model_type": "bert")", head);
    EXPECT_TRUE(auditModel("m", graphWith("Tanh")).ok());
    EXPECT_CONTAINS(textOf(auditModel("m", graphWith("Identity"))), "fail bert.pooler.dense.activation is missing");
    EXPECT_FALSE(auditModel("m", graphWith("Relu")).ok());
    save(R"("model_type": "own")", head);
    EXPECT_TRUE(auditModel("m", graphWith("Identity")).ok());
    const AuditOptions own{
        .pairs = parseConvention("own", R"({"activations": [{"layer": "*.dense", "function": "relu"}]})")};
    EXPECT_TRUE(auditModel("m", graphWith("Relu"), own).ok());
    EXPECT_FALSE(auditModel("m", graphWith("Tanh"), own).ok());
    EXPECT_CONTAINS(
        errorOf([] { std::ignore = parseConvention("own", R"({"activations": [{"layer": "a", "function": "b"}]})"); }),
        "the function 'b' is not known");
}

TEST_F(GraphWiring, GatheredExpertsKeepTheirOrderAndTheirActivation) {
    // Each gate above its up projection is square, and the shared expert beside them is transposed.
    Tensors model{Weights::random(2, 8, 9).named("h.0.mlp.shared_experts.gate_proj.weight")};
    std::array<Weights, 3> stacks;
    for (unsigned expert = 0; expert < 2; ++expert) {
        const std::array own{Weights::random(4, 8, 10 + expert), Weights::random(4, 8, 20 + expert),
                             Weights::random(8, 4, 30 + expert)};
        for (std::size_t i = 0; const char* name : {"gate", "up", "down"})
            model.push_back(own.at(i++).named(fmt::format("h.0.mlp.experts.{}.{}_proj.weight", expert, name)));
        stacks[0] = stacks[0].above(own[0].above(own[1]));
        stacks[1] = stacks[1].above(expert == 0 ? own[0].above(own[1]) : own[0].above(own[1]).transposed());
        stacks[2] = stacks[2].above(own[2]);
    }
    save(R"("hidden_act": "relu")", model);
    const auto passes = [&](const Weights& first, const std::string& activation) {
        OnnxBuilder graph;
        const std::string picked = graph.dense("r", Weights::random(2, 8, 9)).then("ArgMax", {}).latest();
        graph.from(graph.constant("s", {2, 8, 8}, first.values)).then("GatherND", {picked}).then("MatMul", {"x"});
        graph.split({"gate", "up"});
        const std::string inner = graph.from("gate").then(activation, {}).then("Mul", {"up"}).latest();
        graph.from(graph.constant("t", {2, 8, 4}, stacks[2].values)).then("GatherND", {picked}).then("MatMul", {inner});
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes(stacks[0], "Relu"));
    EXPECT_FALSE(passes(stacks[1], "Relu"));
    EXPECT_FALSE(passes(stacks[0], "Tanh"));
}

TEST_F(GraphWiring, AnAdapterMayRunBesideItsLayerAtItsStrength) {
    const Weights down = Weights::random(4, 8, 4);
    const Weights up = Weights::random(8, 4, 5);
    const std::string layer = "base_model.model.fc.lora_";
    save("", {layers[0].named("fc.weight")});
    folder.write("m/adapter_model.safetensors",
                 safetensorsFile({down.named(layer + "A.weight"), up.named(layer + "B.weight")}));
    folder.write("m/adapter_config.json", R"({"peft_type": "LORA", "r": 4, "lora_alpha": 8})");
    const auto failing = [&](float held, float applied) {
        OnnxBuilder graph;
        graph.dense("w", layers[0]).from("x").dense("a", down);
        graph.dense("b", changed(up, [&](float value, auto, auto) { return value * held; }));
        if (applied != 1) graph.then("Mul", {graph.constant("strength", {}, {applied})});
        return failingIn(auditModel("m", graph.then("Add", {"w_out"}).file()));
    };
    EXPECT_EQ(failing(1, 2), "");
    EXPECT_EQ(failing(2, 1), "");
    for (const auto& [held, applied] : {std::pair(1.F, 1.F), {1.F, 8.F}, {2.F, 2.F}})
        EXPECT_EQ(failing(held, applied), layer + "B.weight ") << held << " " << applied;
    EXPECT_EQ(failingIn(auditModel("m", OnnxBuilder().dense("w", layers[0]).file())), "fc.weight ");
    OnnxBuilder fused;
    fused.dense("w", layers[0]).from("x").dense("a", down);
    fused.then("FusedMatMul", {fused.constant("b", {4, 8}, up.transposed().values)}, onnxFloatAttribute("alpha", 2));
    EXPECT_TRUE(auditModel("m", fused.then("Add", {"w_out"}).file()).ok());
    EXPECT_TRUE(
        runAudit(openCheckpoint(folder.write("first", fused.file())), openCheckpoint(folder.path() / "m")).ok());

    folder.write("m/adapter_config.json", R"({"peft_type": "LORA", "init_lora_weights": "pissa_niter_4"})");
    EXPECT_CONTAINS(errorOf([&] { std::ignore = failing(1, 2); }), "PEFT changes the base model");
}

TEST_F(GraphWiring, ParallelFiltersMayBeAddedIntoOne) {
    // Two groups of two channels. With the epsilon, each variance of these is 4.
    const Weights wide = Weights::random(4, 18, 1);
    const Weights narrow = Weights::random(4, 2, 2);
    Tensors model{{"b.dense.conv.weight", "F32", {4, 2, 3, 3}, floats(wide.values)},
                  {"b.point.conv.weight", "F32", {4, 2, 1, 1}, floats(narrow.values)}};
    const std::array scales{positive(4, 3), positive(4, 4), positive(4, 5)};
    const std::array shifts{Weights::random(1, 4, 6), Weights::random(1, 4, 7), Weights::random(1, 4, 8)};
    for (std::size_t i = 0; const std::string norm : {"b.dense.bn.", "b.point.bn.", "b.identity."}) {
        model.insert(model.end(), {scales.at(i).vector(norm + "weight"), shifts.at(i).vector(norm + "bias"),
                                   Weights{1, 4, {0, 0, 0, 0}}.vector(norm + "running_mean"),
                                   Weights{1, 4, std::vector(4, 4 - 1e-5F)}.vector(norm + "running_var")});
        ++i;
    }
    const Weights bias = changed(
        shifts[0], [&](float value, auto, auto i) { return value + shifts[1].values[i] + shifts[2].values[i]; });
    for (const int centre : {4, 0}) {
        const Weights sum = changed(wide, [&](float value, auto output, auto column) {
            const float others = narrow.values[output * 2 + column / 9] * scales[1].values[output] +
                                 (column / 9 == output % 2 ? scales[2].values[output] : 0);
            return (value * scales[0].values[output] + (column % 9 == centre ? others : 0)) / 2;
        });
        OnnxBuilder graph;
        graph.then("Conv", {graph.constant("w", {4, 2, 3, 3}, sum.values), graph.constant("c", {4}, bias.values)});
        EXPECT_EQ(auditFiles(safetensorsFile(model), graph.file()).ok(), centre == 4);
    }
}

TEST_F(GraphWiring, NormsThatWereNeverLoadedShareAConstantAndAFinding) {
    OnnxBuilder graph;
    Tensors model;
    const std::string ones = graph.constant("h.0.norm.weight", {8}, std::vector(8, 1.F));
    for (unsigned i = 0; i < 3; ++i) {
        model.push_back(positive(8, i).vector(fmt::format("h.{}.norm.weight", i)));
        graph.then("Mul", {ones}).then("Relu", {});
    }
    EXPECT_EQ(textOf(auditFiles(safetensorsFile(model), graph.file())),
              "fail 3 norm tensors all 1, as if never loaded\n");
}

TEST_F(GraphWiring, GemmasEmbeddingIsMultipliedByTheRootOfItsWidth) {
    const Weights table = Weights::random(6, 9, 1);
    const auto passes = [&](const std::string& type, float factor) {
        save(R"("hidden_size": 9, "model_type": ")" + type + "\"", {table.named("model.embed_tokens.weight")});
        OnnxBuilder graph;
        graph.from(graph.constant("table", {6, 9}, table.values)).then("Gather", {"x"});
        if (factor != 1) graph.then("Mul", {graph.constant("factor", {}, {factor})});
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes("gemma", 3));
    EXPECT_FALSE(passes("gemma", 1));
    EXPECT_FALSE(passes("gemma", 4));
    EXPECT_TRUE(passes("llama", 1));
}

TEST_F(GraphWiring, ABufferMayBeNegatedOrInverted) {
    const Weights mean = Weights::random(1, 8, 4);
    const Weights deviation = positive(8, 5);
    const std::string model = safetensorsFile({mean.vector("mu"), deviation.vector("sd")});
    const auto passes = [&](const std::string& shift, const std::string& scale) {
        OnnxBuilder graph;
        graph.then(shift,
                   {graph.constant("a", {8}, changed(mean, [](float value, auto, auto) { return -value; }).values)});
        graph.then(scale, {graph.constant(
                              "b", {8}, changed(deviation, [](float value, auto, auto) { return 1 / value; }).values)});
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passes("Add", "Mul"));
    EXPECT_FALSE(passes("Sub", "Mul"));
    EXPECT_FALSE(passes("Add", "Div"));
}

TEST_F(GraphWiring, APreluWithOneSlopeMayBecomeALeakyRelu) {
    const std::string model = safetensorsFile({layers[0].named("0.weight"), Weights{1, 1, {0.25F}}.vector("1.weight")});
    for (const float slope : {0.25F, 0.3F}) {
        OnnxBuilder graph;
        graph.dense("w", layers[0]).then("LeakyRelu", {}, onnxFloatAttribute("alpha", slope));
        EXPECT_EQ(failingIn(auditFiles(model, graph.file())), slope == 0.25F ? "" : "1.weight ");
    }
}

}  // namespace
}  // namespace layoutscope::auditing
