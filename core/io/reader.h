#pragma once

// What a format's reader provides, and what it builds its entries with. The readers are in formats/.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/io/bytes.h"
#include "core/io/listing.h"
#include "core/io/open.h"

namespace layoutscope {

/// How the few lines start that Git leaves in place of a large file.
inline constexpr std::string_view kGitLfsPointer = "version https://git-lfs.github.com/spec/";

struct SourceFile {
    std::filesystem::path path;
    SharedStorage storage;
    std::string_view bytes;

    [[nodiscard]] static SourceFile open(const std::filesystem::path& path);

    /// Where a path that this file names leads. Throws if that is outside the file's folder. A link may lead on into
    /// the blobs of the Hugging Face cache that the folder is in.
    [[nodiscard]] std::filesystem::path pathBeside(std::string_view relativePath) const;
};

enum class Match {
    No,
    Maybe,    ///< Raw bytes could look like this too, so only a reading that succeeds counts.
    Certain,  ///< A magic number, a dump's name or a text extension: a failure means a broken file.
};

struct Reader {
    FileFormat format;
    /// Looks at little of the file. An Error counts as Match::No.
    Match (*match)(const SourceFile& file);
    /// Adds the tensors, from headers alone. Throws an Error that leaves the file's name to the caller.
    void (*list)(const SourceFile& file, Listing& listing);
};

/// What openListing() does with one file. Its errors leave the file's name to the caller.
[[nodiscard]] Listing listFile(const SourceFile& file, const InputDescription& description = {});
/// The same, without looking for the quantised weights that a config or the tensors' names tell of.
[[nodiscard]] Listing listAsStored(const SourceFile& file, const InputDescription& description);

[[nodiscard]] bool hasExtensionOf(const FileFormat& format, std::string_view fileName);

/// For elements that lie in the file as they are. Throws if the array passes the end of its storage.
[[nodiscard]] TensorEntry viewEntry(std::string_view name, StoredArray array);
/// The same for row-major elements that must take up exactly `data`, a part of `owner`.
[[nodiscard]] TensorEntry denseEntry(std::string_view name, DType dtype, const Shape& shape, const SharedStorage& owner,
                                     std::string_view data, bool bigEndian = false);
/// For elements that must be worked out. `decode` runs on demand, and again only after its result has been dropped.
[[nodiscard]] TensorEntry decodedEntry(std::string_view name, DType dtype, const Shape& shape, std::string encoding,
                                       std::function<StoredArray()> decode);
[[nodiscard]] TensorEntry unsupportedEntry(std::string_view name, const Shape& shape, std::string reason);

/// Throws past the limit on the number of tensors.
void addEntry(Listing& listing, TensorEntry entry);
void addNote(TensorEntry& entry, std::string_view note);
/// Reports the bytes after the last tensor, if there are any.
void noteSpareBytes(Listing& listing, std::size_t count);

/// Returns `work()`, putting `subject` before the message of its errors.
template <typename Work>
auto concerning(std::string_view subject, const Work& work) {
    try {
        return work();
    } catch (const LocatedError&) {
        throw;
    } catch (const Error& error) {
        throw Error(std::string(subject) + ": " + error.what());
    }
}

}  // namespace layoutscope
