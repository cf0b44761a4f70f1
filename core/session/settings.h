#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "core/convert/target.h"
#include "core/io/description.h"
#include "core/view/colour_scale.h"

namespace layoutscope {

/// What the user has asked for, as typed. A plain value with no tensor bytes in it, so a copy is a step of history.
struct Settings {
    std::filesystem::path path;  ///< Of a file or a folder; empty for the examples.
    InputDescription input;
    TargetDescription target;
    std::string backend = "auto";
    Colouring colouring;
    std::int64_t pitchBytes = 0;  ///< Unless 0, the input's strides follow from it as the shape and the dtype change.

    [[nodiscard]] bool namesSameTensor(const Settings& other) const {
        return path == other.path && input.tensor == other.input.tensor;
    }

    friend bool operator==(const Settings&, const Settings&) = default;
};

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

[[nodiscard]] inline std::string& textOf(Settings& settings, Field field) {
    return kFieldTexts[static_cast<std::size_t>(field)].in(settings);
}

}  // namespace layoutscope
