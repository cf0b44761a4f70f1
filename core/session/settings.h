#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/convert/target.h"
#include "core/io/description.h"
#include "core/view/colour_scale.h"

namespace layoutscope {

enum class ComparisonKind {
    Tensors,
    Checkpoints,  ///< The two descriptions name the pair that is shown.
    Probe,        ///< The reference is made from its dtype and shape, and its layout is what the packer should make.
    Runs,         ///< Two runs' layers. As of checkpoints, the descriptions name the pair that is shown.
};

/// The user's own say on which tensor of a checkpoint became which.
struct HandPair {
    std::string reference;
    std::optional<std::string> other;  ///< Empty for none.

    friend bool operator==(const HandPair&, const HandPair&) = default;
};

struct DescribedPair {
    InputDescription reference;
    InputDescription other;

    friend bool operator==(const DescribedPair&, const DescribedPair&) = default;
};

/// What turns the settings' input into the other one of two.
struct ComparisonSettings {
    ComparisonKind kind = ComparisonKind::Tensors;
    std::filesystem::path referencePath;
    InputDescription reference;
    bool asStored = false;  ///< The other is drawn in its own layout.
    std::string expected;   ///< The name or the path of a convention.
    std::vector<HandPair> handPairs;
    std::vector<std::filesystem::path> laterOutputs;  ///< Of a packer that took several probes.
    std::vector<DescribedPair> describedPairs;        ///< What was typed for pairs other than the one that is shown.
    DescribedPair rawDumps;                           ///< Of two runs: what goes for each one's bare bytes.
    std::filesystem::path graph;                      ///< Of two runs: the model that gives their order, if any.

    friend bool operator==(const ComparisonSettings&, const ComparisonSettings&) = default;
};

/// Threads that load one input from the device's layout.
struct ThreadSettings {
    std::string layout;     ///< Empty for none.
    std::string load;       ///< For accessOptionsOf().
    bool asStored = false;  ///< The device's pane shows its memory, and not their registers.

    friend bool operator==(const ThreadSettings&, const ThreadSettings&) = default;
};

/// A file or a folder to open, and what bears on how it is opened.
struct WantedFile {
    std::filesystem::path path;
    InputDescription description;
};

/// What the user has asked for, as typed. A plain value with no tensor bytes in it, so a copy is a step of history.
struct Settings {
    std::filesystem::path path;  ///< Of a file or a folder. Empty for the examples, and until a probe has outputs.
    InputDescription input;
    TargetDescription target;
    std::string backend = "auto";
    Colouring colouring;
    std::int64_t pitchBytes = 0;  ///< Unless 0, the input's strides follow from it as the shape and the dtype change.
    std::optional<ComparisonSettings> comparison;
    ThreadSettings threads;
    bool showsPath = false;  ///< The order of the device's memory is drawn over the host's pane.

    [[nodiscard]] bool compares(ComparisonKind kind) const { return comparison && comparison->kind == kind; }
    [[nodiscard]] bool listsPairs() const {
        return compares(ComparisonKind::Checkpoints) || compares(ComparisonKind::Runs);
    }
    /// In a comparison, that goes for the reference too.
    [[nodiscard]] bool namesSameTensor(const Settings& other) const;
    /// The input first. Examples are left out.
    [[nodiscard]] std::vector<WantedFile> files() const;
    /// Wherever it is named.
    void replacePath(const std::filesystem::path& from, const std::filesystem::path& to);

    friend bool operator==(const Settings&, const Settings&) = default;
};

/// Bare bytes are first shown as these. With an offset, bytes may be left over, so the picture follows the description
/// while it is being found.
[[nodiscard]] inline InputDescription bareBytes(const InputDescription& of = {}) {
    return {.tensor = of.tensor, .dtype = "uint8", .offset = "0", .format = of.format};
}

/// Only what picks the tensor.
[[nodiscard]] inline InputDescription undescribed(const InputDescription& of) {
    return {.tensor = of.tensor, .format = of.format};
}

[[nodiscard]] inline bool isDescribed(const InputDescription& description) {
    return description != undescribed(description);
}

/// Where settings keep the text of one field.
struct FieldText {
    Field field;
    const char* key;  ///< As in a workspace, and as the flag is called.
    std::string InputDescription::* ofInput = nullptr;
    std::string TargetDescription::* ofTarget = nullptr;

    [[nodiscard]] auto& in(auto& settings) const {
        return ofInput ? settings.input.*ofInput : settings.target.*ofTarget;
    }
};

/// In the order of the enum.
inline constexpr FieldText kFieldTexts[] = {
    {Field::Tensor, "tensor", &InputDescription::tensor},
    {Field::Format, "format", &InputDescription::format},
    {Field::DType, "dtype", &InputDescription::dtype},
    {Field::Shape, "shape", &InputDescription::shape},
    {Field::From, "from", &InputDescription::from},
    {Field::Offset, "offset", &InputDescription::offset},
    {Field::Strides, "strides", &InputDescription::strides},
    {Field::ByteOrder, "byte-order", &InputDescription::byteOrder},
    {Field::To, "to", nullptr, &TargetDescription::to},
    {Field::Cast, "cast", nullptr, &TargetDescription::cast},
    {Field::Scale, "scale", nullptr, &TargetDescription::scale},
    {Field::Bias, "bias", nullptr, &TargetDescription::bias},
    {Field::Fill, "fill", nullptr, &TargetDescription::fill},
};

/// @pre With `ofReference`, the settings compare, and the field describes an input.
[[nodiscard]] inline std::string& textOf(Settings& settings, Field field, bool ofReference = false) {
    const FieldText& text = kFieldTexts[static_cast<std::size_t>(field)];
    return ofReference ? settings.comparison->reference.*text.ofInput : text.in(settings);
}

}  // namespace layoutscope
