#include "core/io/reader.h"

#include <mutex>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/mapped_file.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

bool leavesFolder(const fs::path& relative) {
    return relative.empty() || relative.is_absolute() || *relative.lexically_normal().begin() == "..";
}

/// The files in a Hugging Face cache's <repository>/snapshots/<revision> are links into <repository>/blobs. Those may
/// be links again, into the blobs folder that all repositories share.
std::vector<fs::path> blobFoldersOf(fs::path folder) {
    std::vector<fs::path> blobs;
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
        if (folder.filename() != "snapshots") continue;
        blobs.push_back(folder.parent_path() / "blobs");
        blobs.push_back(folder.parent_path().parent_path() / "blobs");
    }
    return blobs;
}

bool isStridedLikeRowMajor(const StoredArray& array) {
    const std::vector<std::int64_t> dense = denseStrides(array.shape);
    for (std::size_t axis = 0; axis < array.strideElems.size(); ++axis) {
        if (array.shape[axis] > 1 && array.strideElems[axis] != dense[axis]) return false;
    }
    return true;
}

}  // namespace

SourceFile SourceFile::open(const fs::path& path) {
    SharedStorage storage = mapFile(path);
    const std::string_view bytes = viewOf(storage->bytes());
    return {.path = path, .storage = std::move(storage), .bytes = bytes};
}

fs::path SourceFile::pathBeside(std::string_view relativePath) const {
    const fs::path beside = path.parent_path() / relativePath;
    const auto resolved = [](const fs::path& link) {
        std::error_code unresolved;
        return fs::weakly_canonical(fs::absolute(link), unresolved);
    };
    const fs::path target = resolved(beside);
    const auto isUnder = [&](const fs::path& folder) { return !leavesFolder(target.lexically_relative(folder)); };
    const fs::path folder = resolved(fs::absolute(path).parent_path());
    // Where this file is a link, its neighbours may be links into the same other folder.
    if (relativePath.find('\0') != std::string_view::npos || leavesFolder(relativePath) ||
        !(isUnder(folder) || isUnder(resolved(path).parent_path()) ||
          std::ranges::any_of(blobFoldersOf(folder), isUnder))) {
        fail("the path {} leads outside the file's folder, so it is not followed", excerpt(relativePath));
    }
    return beside;
}

bool hasExtensionOf(const FileFormat& format, std::string_view fileName) {
    const std::string name = toLower(fileName);
    return std::ranges::any_of(split(format.extensions, ' '), [&](std::string_view pattern) {
        return !pattern.empty() && name.ends_with(pattern.substr(1));
    });
}

TensorEntry viewEntry(std::string_view name, StoredArray array) {
    checkRank(array.shape.size());
    array.checkFootprint();
    if (elementCount(array.shape) == 0) array.offsetBytes = 0;
    if (elementCount(array.shape) == 0 || isStridedLikeRowMajor(array)) array.strideElems.clear();
    TensorEntry entry{.name = std::string(name), .dtype = array.dtype, .shape = array.shape};
    entry.load = [view = std::move(array)] {
        view.storage->checkIntact();
        return view;
    };
    return entry;
}

TensorEntry denseEntry(std::string_view name, DType dtype, const Shape& shape, const SharedStorage& owner,
                       std::string_view data, bool bigEndian) {
    const std::int64_t needed = bytesFor(dtype, elementCount(shape));
    if (needed != std::ssize(data)) {
        fail("{} is {} {}, which takes {} bytes, but it has {}", name.empty() ? "the tensor" : excerpt(name),
             nameOf(dtype), shapeText(shape), withThousands(needed), withThousands(std::ssize(data)));
    }
    return viewEntry(name, {.storage = sliceOf(owner, data), .dtype = dtype, .shape = shape, .bigEndian = bigEndian});
}

TensorEntry decodedEntry(std::string_view name, DType dtype, const Shape& shape, std::string encoding,
                         std::function<StoredArray()> decode) {
    checkRank(shape.size());
    static_cast<void>(elementCount(shape));
    struct Cache {
        std::mutex mutex;
        std::weak_ptr<const Storage> storage;
        StoredArray array;  ///< Without its storage.
    };
    TensorEntry entry{.name = std::string(name), .dtype = dtype, .shape = shape, .encoding = std::move(encoding)};
    entry.load = [decode = std::move(decode), cache = std::make_shared<Cache>()] {
        const std::scoped_lock lock(cache->mutex);
        StoredArray array = cache->array;
        array.storage = cache->storage.lock();
        if (array.storage) return array;
        cache->array = array = decode();
        cache->storage = std::exchange(cache->array.storage, nullptr);
        return array;
    };
    return entry;
}

TensorEntry unsupportedEntry(std::string_view name, const Shape& shape, std::string reason) {
    return {.name = std::string(name), .shape = shape, .unsupported = std::move(reason)};
}

void addEntry(Listing& listing, TensorEntry entry) {
    checkTensorCount(listing.tensors.size() + 1);
    listing.tensors.push_back(std::move(entry));
}

void addNote(TensorEntry& entry, std::string_view note) {
    if (!entry.note.empty() && !note.empty()) entry.note += "; ";
    entry.note += note;
}

void noteSpareBytes(Listing& listing, std::size_t count) {
    if (count == 0) return;
    listing.notes.push_back(
        fmt::format("{} bytes are left over after the last tensor", withThousands(static_cast<std::int64_t>(count))));
}

}  // namespace layoutscope
