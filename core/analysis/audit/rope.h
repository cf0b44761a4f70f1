#pragma once

// The frequencies by which a rotary position embedding turns. No checkpoint holds them: its config gives them.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

inline constexpr std::int64_t kWidestHead = 1 << 16;

/// In radians for each position.
using Frequencies = std::vector<double>;

/// Of a graph's table, without the last axis along which the graph may then repeat each value.
[[nodiscard]] inline Shape tableShapeOf(Shape shape) {
    if (shape.size() > 2 && shape.back() == 1) shape.pop_back();
    return shape;
}

/// One rope of a config, which must outlive it. Gemma 3 has one for each kind of layer.
class Rope {
public:
    /// `scopes` are where its keys may lie, each with its final dot.
    Rope(const ModelConfig& config, std::vector<std::string> scopes, std::string baseKey)
        : m_config(&config), m_scopes(std::move(scopes)), m_baseKey(std::move(baseKey)) {}

    [[nodiscard]] const std::string& baseKey() const { return m_baseKey; }
    [[nodiscard]] double base() const { return m_config->number({m_baseKey}).value_or(1e4); }
    /// Of its scaling. Empty if it has none.
    [[nodiscard]] std::string type() const;
    /// How many values of a head it turns. Empty unless the config says that they are only some, since configs have
    /// many ways to give a head's width.
    [[nodiscard]] std::optional<double> partialWidth() const;
    /// Of a config with two.
    [[nodiscard]] bool servesFirstLayer() const;
    [[nodiscard]] std::vector<float> list(const std::string& key) const { return m_config->numbers(keysFor(key)); }
    /// What each frequency is divided by; empty for an unknown type.
    [[nodiscard]] std::vector<float> factors(double width) const;
    [[nodiscard]] Frequencies frequencies(double width, const std::vector<float>& factors) const;
    /// What its sines and cosines are multiplied by. Empty for LongRoPE, where each model has its own rule.
    [[nodiscard]] std::optional<double> gain() const;

private:
    [[nodiscard]] ModelConfig::Keys keysFor(const std::string& key) const;
    [[nodiscard]] double setting(const std::string& key, double usual) const;
    [[nodiscard]] double firstContext() const;
    [[nodiscard]] double slowing() const;
    [[nodiscard]] double keptByLlama3(double place, double width) const;
    [[nodiscard]] double keptByYarn(double place, double width) const;

    const ModelConfig* m_config;
    std::vector<std::string> m_scopes;
    std::string m_baseKey;
};

/// Those whose base it states, and that some layer uses. None for a model of pictures, whose positions are no counts.
[[nodiscard]] std::vector<Rope> ropesOf(const ModelConfig& config);

/// Adds the tensors of rotary factors that a GGUF file needs for this config.
void addRotaryFactors(Checkpoint& source, const ModelConfig& config);
/// The reverse: moves them into the config, as LongRoPE's lists, which divide the frequencies in the same way.
void takeRotaryFactors(Checkpoint& gguf, ModelConfig& config);

}  // namespace layoutscope::auditing
