#pragma once

// The flags that the window and the command line share. Link layoutscope::flags.

#include <string>
#include <vector>

#include "core/convert/target.h"
#include "core/io/description.h"

namespace CLI {
class App;
}

namespace layoutscope {

/// --tensor, --dtype, --shape, --from, --offset, --strides, --byte-order and --format. With the prefix "ref-" they
/// become --ref-tensor and so on.
void addInputFlags(CLI::App& app, InputDescription& input, const std::string& prefix = "");

/// --to, --cast, --saturate, --scale, --bias and --fill.
void addTargetFlags(CLI::App& app, TargetDescription& target);

/// `auto`, then every backend's name.
[[nodiscard]] std::vector<std::string> backendChoices();

/// --backend, which leaves `backend` as it is unless given.
void addBackendFlag(CLI::App& app, std::string& backend);

/// The error for a terminal: the flag at fault, the message, and a caret under the wrong part of a layout.
[[nodiscard]] std::string explainFieldError(const FieldError& error, const InputDescription& input,
                                            const TargetDescription& target, const std::string& prefix = "");

}  // namespace layoutscope
