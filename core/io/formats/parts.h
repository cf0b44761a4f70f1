#pragma once

// A checkpoint that is spread over several files opens as a whole from any of them, and a folder lists it once.

#include <optional>

#include "core/io/reader.h"

namespace layoutscope {

/// One way to spread a checkpoint over files.
struct PartedFormat {
    /// The file that stands for the whole, which is its index or its first part, and may be missing. Empty if `file` is
    /// no such part. An Error counts as empty.
    std::optional<std::filesystem::path> (*headOf)(const std::filesystem::path& file);
    /// Adds the tensors and the files of the whole, starting from any part. Throws if one is missing.
    void (*list)(const SourceFile& part, Listing& whole);
    bool fillsFolder = false;  ///< Its files have fixed names, so people know it by its folder's name.
};

extern const PartedFormat kKerasShards;
extern const PartedFormat kSplitGguf;
extern const PartedFormat kTorchDistributed;
extern const PartedFormat kTorchDistributedSafetensors;

struct Whole {
    const PartedFormat* format = nullptr;
    std::filesystem::path head;
};

/// Empty for a file that stands alone.
[[nodiscard]] std::optional<Whole> wholeOf(const std::filesystem::path& file);

/// For a reader's list(). False, with nothing done, if the file stands alone.
[[nodiscard]] bool listAsWhole(const SourceFile& file, Listing& listing);

/// The file `name` beside `from`, which is added to the files of `whole`. Throws, naming it, if it is missing, cannot
/// be read or lies outside the folder, and past the limit on the number of parts.
[[nodiscard]] SourceFile openPart(const SourceFile& from, std::string_view name, Listing& whole);

struct NumberedName {
    std::string name;
    std::string stem;  ///< What comes before the ending.
    std::vector<std::int64_t> numbers;
};

/// Empty unless the file's name has the ending, in which `#` stands for a number: "-#-of-#.gguf".
[[nodiscard]] std::optional<NumberedName> numberedName(const std::filesystem::path& file, std::string_view ending);

/// The files in the folder of `file` whose whole names fit such a pattern, in the order of their numbers.
[[nodiscard]] std::vector<NumberedName> numberedFilesBeside(const std::filesystem::path& file,
                                                            std::string_view pattern);

}  // namespace layoutscope
