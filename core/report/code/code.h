#pragma once

// A conversion, or its inverse, as text to paste into other programs.

#include <filesystem>
#include <string>

#include "core/analysis/search/transform.h"
#include "core/convert/target.h"
#include "core/io/description.h"

namespace layoutscope {

struct Candidate;

enum class ArrayLibrary { NumPy, PyTorch };

/// Python that defines `convert(x)`, from the source's slots in any shape to the result in its device shape.
/// If the library lacks one of the dtypes, it is a comment that says so.
[[nodiscard]] std::string arrayCode(const Conversion& conversion, ArrayLibrary library);

/// NumPy that defines `undo(data)`, from the other tensor's bytes to an array in the reference's shape and units.
/// `stored` is that tensor's array as its file holds it, and `data` is its footprint(). Values past the end of the data
/// are read as zero bytes. The result has the transform's dtype, or float64 if it is rescaled.
/// With a `scheme`, the array is a quantised weight's values.
[[nodiscard]] std::string undoCode(const Transform& transform, const StoredArray& stored, std::string_view scheme = {});
/// The same, but a fault in a quantised weight's parts cannot be undone from its values, and gets only a comment.
[[nodiscard]] std::string undoCode(const Candidate& candidate, const StoredArray& stored, std::string_view scheme = {});

/// C that defines `target_offset()`, from a logical index to its slot, and `source_offset()` unless the source is
/// row-major.
[[nodiscard]] std::string offsetCode(const Conversion& conversion);

/// One line for a shell. With no path, as for an example or a bare shape, the file is called tensor.npy.
/// It `decodes` a quantised weight's values.
[[nodiscard]] std::string commandLine(const std::filesystem::path& path, const InputDescription& input,
                                      const TargetDescription& target, bool decodes = false);
/// The same for two inputs.
[[nodiscard]] std::string explainCommand(const std::filesystem::path& referencePath, const InputDescription& reference,
                                         const std::filesystem::path& otherPath, const InputDescription& other);
[[nodiscard]] std::string traceCommand(const std::filesystem::path& referencePath, const InputDescription& reference,
                                       const std::filesystem::path& otherPath, const InputDescription& other,
                                       const std::filesystem::path& graph);
[[nodiscard]] std::string auditCommand(const std::filesystem::path& referencePath,
                                       const std::filesystem::path& otherPath, const std::string& expected);

}  // namespace layoutscope
