#include "core/io/folder.h"

#include <set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/mindspore_dump.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> filesUnder(const fs::path& folder, const std::stop_token& stop) {
    std::vector<fs::path> files;
    std::error_code error;
    fs::recursive_directory_iterator walk(folder, error);
    for (; !error && walk != fs::recursive_directory_iterator(); walk.increment(error)) {
        if (stop.stop_requested()) throw Cancelled();
        std::error_code dangling;
        if (walk->path().filename().native().starts_with('.')) {
            walk.disable_recursion_pending();
        } else if (walk->is_regular_file(dangling)) {
            files.push_back(walk->path());
            checkTensorCount(files.size());
        }
    }
    if (error) fail("cannot read the folder, or one inside it: {}", error.message());
    std::ranges::sort(files,
                      [](const fs::path& a, const fs::path& b) { return naturallyBefore(a.c_str(), b.c_str()); });
    return files;
}

/// A process can map only some 65,000 files, so an entry lets go of its file and opens it again when it is loaded.
void detach(TensorEntry& entry, const fs::path& file) {
    if (!entry.load) return;
    const auto reopen = [file, name = entry.name, dtype = entry.dtype, encoding = entry.encoding, shape = entry.shape] {
        const Listing listing = openListing(file);
        const auto found = std::ranges::find(listing.tensors, name, &TensorEntry::name);
        if (found == listing.tensors.end() || !found->load || found->dtype != dtype || found->encoding != encoding ||
            found->shape != shape) {
            fail("{} has changed since its folder was opened; open the folder again", file.filename().string());
        }
        return *found;
    };
    entry.load = decodedEntry("", DType::UInt8, {}, "", [reopen] { return reopen().load(); }).load;
    if (entry.parseAs) entry.parseAs = [reopen](DType dtype) { return reopen().parseAs(dtype); };
    if (entry.blocks) entry.blocks = [reopen] { return reopen().blocks(); };
    if (entry.scales) entry.scales = [reopen] { return reopen().scales(); };
}

Listing listDetached(const fs::path& file) {
    try {
        Listing listing = openListing(file);
        for (TensorEntry& entry : listing.tensors) detach(entry, file);
        return listing;
    } catch (const Error& error) {
        std::string_view reason = error.what();
        if (reason.starts_with(file.native() + ": ")) reason.remove_prefix(file.native().size() + 2);
        return {.path = file, .tensors = {unsupportedEntry("", {}, std::string(reason))}, .files = {file}};
    }
}

}  // namespace

Listing listFolder(const fs::path& folder, const std::stop_token& stop) {
    Listing whole{.path = folder, .format = "folder", .files = filesUnder(folder, stop)};
    std::vector<Listing> listings;
    std::set<fs::path> parts;  // Shards and external data, which another file lists.
    std::size_t tensorCount = 0;
    for (const fs::path& file : whole.files) {
        if (stop.stop_requested()) throw Cancelled();
        if (file.filename() == kLongNamesFile) continue;
        const Listing& listing = listings.emplace_back(listDetached(file));
        checkTensorCount(tensorCount += listing.tensors.size());
        for (const fs::path& part : listing.files) {
            if (part != file) parts.insert(part.lexically_normal());
        }
    }

    std::int64_t skipped = 0;
    for (Listing& listing : listings) {
        if (parts.contains(listing.path.lexically_normal())) continue;
        const std::string path = validUtf8(listing.path.lexically_relative(folder).native());
        if (listing.format == kRawReader.format.name && !hasExtensionOf(kRawReader.format, path)) {
            ++skipped;
            continue;
        }
        for (const std::string& note : listing.notes) whole.notes.push_back(fmt::format("{}: {}", path, note));
        for (TensorEntry& entry : listing.tensors) {
            entry.name = entry.name.empty() ? path : fmt::format("{}/{}", path, entry.name);
            addEntry(whole, std::move(entry));
        }
    }
    if (whole.tensors.empty()) fail("the folder holds no tensor files");
    if (skipped > 0)
        whole.notes.push_back(fmt::format("files in no known format, left out: {}", withThousands(skipped)));
    return whole;
}

}  // namespace layoutscope
