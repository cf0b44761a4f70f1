#pragma once

// The numbers that describe a model apart from its weights. A wrong one damages a model whose weights are perfect.

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "core/analysis/audit/convention.h"

namespace layoutscope::auditing {

/// Of a list as JSON writes it. Empty for any other text.
[[nodiscard]] std::vector<float> numbersInList(const std::string& list);

/// The weights in a Hugging Face model's folder; any other path as it is.
[[nodiscard]] std::filesystem::path weightsAt(const std::filesystem::path& path);
/// The folder whose model these weights are. Empty for any other file, which the files beside it may not be about.
[[nodiscard]] std::optional<std::filesystem::path> modelFolderOf(const Listing& listing);

/// A JSON file's values under keys such as "rope_scaling.factor". Each call takes the first of its keys that is there.
class ModelConfig {
public:
    using Keys = std::vector<std::string>;

    ModelConfig() = default;
    /// Those under "text_config" replace the others. Throws an Error that names the file.
    explicit ModelConfig(const std::filesystem::path& file);
    explicit ModelConfig(std::map<std::string, std::string> values) : m_values(std::move(values)) {}
    /// The config.json of a model's folder; an empty one if there is none.
    [[nodiscard]] static ModelConfig of(const Listing& listing);

    [[nodiscard]] const std::filesystem::path& file() const { return m_file; }
    [[nodiscard]] std::optional<std::string> firstKey(const Keys& keys) const;
    /// At any depth, the outermost first.
    [[nodiscard]] Keys keysEndingIn(const Keys& endings) const;
    [[nodiscard]] std::optional<std::string> text(const Keys& keys) const;
    [[nodiscard]] std::optional<double> number(const Keys& keys) const;
    /// Of a list. Empty if there is none.
    [[nodiscard]] std::vector<float> numbers(const Keys& keys) const;
    /// Whether the name of one of its "architectures" has this text in it.
    [[nodiscard]] bool namesClass(std::string_view part) const;
    /// The settings of the tower, the encoder or the decoder that a tensor belongs to. Empty for a part, such as a
    /// connector, that the config is not known to describe.
    [[nodiscard]] ModelConfig partHolding(const std::string& tensor) const;
    /// Of one head of attention; 0 if it does not say.
    [[nodiscard]] double headWidth() const;
    [[nodiscard]] const std::map<std::string, std::string>& values() const { return m_values; }
    /// Adds a setting that another of the model's files states.
    void add(const std::string& key, const std::string& value) {
        if (m_values.try_emplace(key, value).second) m_added.insert(key);
    }
    /// Whether its value came from there, or from other keys, and is not written in this file.
    [[nodiscard]] bool wasAdded(const std::string& key) const { return m_added.contains(key); }
    /// The values in an object, by their own keys.
    [[nodiscard]] std::map<std::string, std::string> group(const std::string& key) const;

private:
    /// What GGUF files record, and a config only implies.
    void addDerivedValues();

    std::filesystem::path m_file;
    std::map<std::string, std::string> m_values;
    std::set<std::string> m_added;
};

/// One setting, as each side has it.
struct CheckedSetting {
    struct Side {
        std::string key;
        std::string value;
        bool assumed = false;  ///< The file lacks it, so a runtime takes this value.
    };

    Side reference;
    Side other;
    bool ok = false;
    std::int64_t layers = 1;     ///< It stands for so many with this result.
    bool isNoted = false;        ///< It is ok, though the two differ.
    bool isWithinOther = false;  ///< The other contradicts itself, and `reference` is the part of it that does.
};

/// A stated number and what a graph's constants multiply out to. Zero is called "none".
[[nodiscard]] CheckedSetting comparedNumbers(const std::string& key, double stated, const std::string& name,
                                             double found);
/// Those that differ only in their layers become the first of them.
[[nodiscard]] std::vector<CheckedSetting> gathered(const std::vector<CheckedSetting>& settings);
/// With their two sides exchanged.
[[nodiscard]] std::vector<CheckedSetting> flipped(std::vector<CheckedSetting> settings);

}  // namespace layoutscope::auditing
