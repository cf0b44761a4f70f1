#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/convert/target.h"
#include "core/io/description.h"
#include "core/view/colour_scale.h"

namespace layoutscope {

/// What the user has asked for, as typed. A plain value with no tensor bytes in it, so a copy is a step of history.
struct Settings {
    std::filesystem::path path;  ///< Of an open file or folder; empty for the examples.
    InputDescription input;
    TargetDescription target;
    std::string backend = "auto";
    ColourMap colourMap = ColourMap::Automatic;

    [[nodiscard]] bool namesSameTensor(const Settings& other) const {
        return path == other.path && input.tensor == other.input.tensor;
    }

    friend bool operator==(const Settings&, const Settings&) = default;
};

/// Why the panes do not show what was asked for.
struct Problem {
    std::string message;
    std::optional<Field> field;     ///< The one to change, if any would help.
    std::optional<TextSpan> where;  ///< In the field's text.
    std::string suggestion;         ///< Text for the field that would fit.
};

}  // namespace layoutscope
