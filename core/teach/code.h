#pragma once

// A conversion as text to paste into other programs.

#include <filesystem>
#include <string>

#include "core/convert/target.h"
#include "core/io/description.h"

namespace layoutscope::teach {

enum class ArrayLibrary { NumPy, PyTorch };

/// Python that defines `convert(x)`, from the source's slots in any shape to the result in its device shape.
/// If the library lacks one of the dtypes, it is a comment that says so.
[[nodiscard]] std::string arrayCode(const Conversion& conversion, ArrayLibrary library);

/// C that defines `target_offset()`, from a logical index to its slot, and `source_offset()` unless the source is
/// row-major.
[[nodiscard]] std::string offsetCode(const Conversion& conversion);

/// One line for a shell. With no path, as for an example or a bare shape, the file is called tensor.npy.
[[nodiscard]] std::string commandLine(const std::filesystem::path& path, const InputDescription& input,
                                      const TargetDescription& target);

}  // namespace layoutscope::teach
