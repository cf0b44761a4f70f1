#pragma once

#include <gtest/gtest.h>

#include "core/report/audit_words.h"
#include "tests/core/analysis/weights.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {

using Tensors = std::vector<SampleTensor>;

class Auditing : public testing::Test {
protected:
    /// As the layer "fc" of the model "m", with an adapter of rank 1 and strength 1.
    void saveWithLora(const Weights& base, const Weights& down, const Weights& up) {
        folder.write("m/model.safetensors", safetensorsFile({base.named("fc.weight")}));
        folder.write("m/adapter_config.json", R"({"peft_type": "LORA", "r": 1, "lora_alpha": 1})");
        folder.write("m/adapter_model.safetensors", safetensorsFile({down.named("base_model.model.fc.lora_A.weight"),
                                                                     up.named("base_model.model.fc.lora_B.weight")}));
    }

    [[nodiscard]] Audit auditFiles(const std::string& reference, const std::string& other,
                                   const AuditOptions& options = {}) {
        const std::string run = std::to_string(++m_runs);
        return runAudit(openCheckpoint(folder.write("a" + run, reference)),
                        openCheckpoint(folder.write("b" + run, other)), options);
    }
    [[nodiscard]] Audit audit(const Tensors& reference, const Tensors& other, const AuditOptions& options = {}) {
        return auditFiles(safetensorsFile(reference), safetensorsFile(other), options);
    }
    [[nodiscard]] Audit audit(const SmallLlama& llama, const AuditOptions& options = {loadConvention("hf-gguf")}) {
        return auditFiles(safetensorsFile(llama.original), llama.gguf(), options);
    }
    /// The reference is a folder that the test has written.
    [[nodiscard]] Audit auditModel(const std::string& model, const std::string& other,
                                   const AuditOptions& options = {}) {
        return runAudit(openCheckpoint(folder.path() / model),
                        openCheckpoint(folder.write("b" + std::to_string(++m_runs), other)), options);
    }
    [[nodiscard]] Audit auditOpenVino(const Tensors& reference, const samples::OpenVinoModel& other) {
        const std::string run = "b" + std::to_string(++m_runs);
        folder.write(run + ".bin", other.weights);
        return runAudit(openCheckpoint(folder.write(run + ".safetensors", safetensorsFile(reference))),
                        openCheckpoint(folder.write(run + ".xml", other.xml())));
    }
    /// "ok transposed".
    [[nodiscard]] std::string verdictOn(const SampleTensor& reference, const SampleTensor& other) {
        const Audit result = audit({reference}, {other});
        return (result.ok() ? "ok " : "fail ") + summaryOf(result.pairs.at(0));
    }

    ScratchFolder folder;

private:
    int m_runs = 0;
};

template <typename Function>
Weights changed(Weights weights, const Function& function) {
    for (std::int64_t i = 0; i < std::ssize(weights.values); ++i)
        weights.values[i] = function(weights.values[i], i / weights.columns, i % weights.columns);
    return weights;
}

inline Weights times(const Weights& weights, float factor) {
    return changed(weights, [&](float value, auto, auto) { return value * factor; });
}

/// From 0.5 to 2.5.
inline Weights positive(std::int64_t count, unsigned seed) {
    return changed(Weights::random(1, count, seed), [](float value, auto, auto) { return value + 1.5F; });
}

inline std::string textOf(const Audit& audit) {
    std::string text;
    for (const Finding& finding : findingsOf(audit)) {
        text += std::string(nameOf(finding.kind)) + " " + finding.text + "\n";
    }
    return text;
}

/// The references that failed or are lost, each with a space after it.
inline std::string failingIn(const Audit& audit) {
    std::string text;
    for (const AuditedPair& pair : audit.pairs) text += pair.result->ok ? "" : pair.reference.entry->name + " ";
    for (const TensorEntry* entry : audit.unpairedReferences) text += entry->name + " ";
    return text;
}

inline std::string pairsOf(const Audit& audit) {
    std::string text;
    for (const Pair& pair : audit.pairs) text += pair.reference.title() + "=" + pair.other.title() + " ";
    return text;
}

}  // namespace layoutscope::auditing
