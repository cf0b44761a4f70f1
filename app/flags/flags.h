#pragma once

// The flags that the window, the command line and Python share. Link layoutscope::flags.

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/convert/target.h"
#include "core/io/description.h"

namespace CLI {
class App;
}

namespace layoutscope {

enum class Need { Optional, Required };

/// A name with no dashes is a positional argument.
struct Flag {
    std::string names;
    std::string valueName;
    std::string help;
    std::variant<std::string*, std::vector<std::string>*, bool*> value;  ///< One value, several, or a switch.
    Need need = Need::Optional;
    std::string_view group;  ///< Its heading in the help, if it has one.
};

using Flags = std::vector<Flag>;

/// --tensor, --dtype, --shape, --from, --offset, --strides, --byte-order and --format. With the prefix "ref-" they
/// become --ref-tensor and so on.
[[nodiscard]] Flags inputFlags(InputDescription& input, const std::string& prefix = "");

/// --to, --cast, --saturate, --scale, --bias and --fill.
[[nodiscard]] Flags targetFlags(TargetDescription& target);

/// `auto`, then every backend's name.
[[nodiscard]] std::vector<std::string> backendChoices();

/// --backend, which leaves `backend` as it is unless given.
[[nodiscard]] Flags backendFlags(std::string& backend);

void addFlags(CLI::App& app, const Flags& flags);

/// The error for a terminal: the flag at fault, the message, and a caret under the wrong part of a layout.
[[nodiscard]] std::string explainFieldError(const FieldError& error, const InputDescription& input,
                                            const TargetDescription& target, const std::string& prefix = "");

}  // namespace layoutscope
