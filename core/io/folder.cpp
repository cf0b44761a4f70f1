#include "core/io/folder.h"

#include <mutex>
#include <set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/compression.h"
#include "core/io/formats/mindspore_dump.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/io/quantisation.h"
#include "core/io/schemes/schemes.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

/// Documents, settings, code and pictures. Such a file is listed if it does read as tensors, and else passed over.
constexpr FileFormat kOtherFiles{.extensions =
                                     "*.md *.rst *.html *.htm *.pdf *.log *.json *.jsonl *.yaml *.yml *.toml *.xml "
                                     "*.ini *.cfg *.py *.sh *.ipynb *.png *.jpg *.jpeg *.gif *.svg"};

/// A Hugging Face cache keeps its files under their hashes. Its snapshots have them all by name.
bool isCacheStore(const fs::path& folder) {
    if (folder.filename() != "blobs" && folder.filename() != "refs") return false;
    std::error_code unreadable;
    return fs::exists(folder / ".huggingface-shared-blobs", unreadable) ||
           (folder.parent_path().filename().native().find("--") != std::string::npos &&
            fs::is_directory(folder.parent_path() / "snapshots", unreadable));
}

/// All that is not a folder or hidden, broken links included.
std::vector<fs::path> filesUnder(const fs::path& folder, const std::stop_token& stop) {
    std::vector<fs::path> files;
    std::error_code error;
    std::vector<fs::path> ancestors{fs::canonical(folder, error)};
    std::uint64_t seen = 0;  // Folders count too, since links can make a few of them unfold into very many.
    fs::recursive_directory_iterator walk(folder, fs::directory_options::follow_directory_symlink, error);
    for (; !error && walk != fs::recursive_directory_iterator(); walk.increment(error)) {
        if (stop.stop_requested()) throw Cancelled();
        checkTensorCount(++seen);
        ancestors.resize(walk.depth() + 1);
        std::error_code broken;
        const bool hidden = walk->path().filename().native().starts_with('.');
        const bool isFolder = walk->is_directory(broken);
        if (!hidden && !isFolder) files.push_back(walk->path());
        const fs::path real = isFolder ? fs::canonical(walk->path(), broken) : fs::path();
        const bool leadsBack = std::ranges::count(ancestors, real) > 0;
        if (hidden || !isFolder || leadsBack || isCacheStore(real)) walk.disable_recursion_pending();
        ancestors.push_back(real);
    }
    if (error) fail("cannot read the folder, or one inside it: {}", error.message());
    std::ranges::sort(files,
                      [](const fs::path& a, const fs::path& b) { return naturallyBefore(a.c_str(), b.c_str()); });
    return files;
}

/// Keeps the file that was loaded from last, so that its next tensor need not parse, inflate or checksum it again.
class LastOpened {
public:
    std::shared_ptr<const Listing> open(const fs::path& file) {
        std::unique_lock lock(m_mutex);
        if (m_listing && m_listing->path == file) return m_listing;
        m_listing.reset();
        lock.unlock();
        auto listing = std::make_shared<const Listing>(openListing(file));
        lock.lock();
        return m_listing = std::move(listing);
    }

private:
    std::mutex m_mutex;
    std::shared_ptr<const Listing> m_listing;
};

[[noreturn]] void failAsChanged(const fs::path& file) {
    fail("{} has changed since its folder was opened; open the folder again", file.filename().string());
}

/// A process can map only some 65,000 files, so an entry lets go of its file and opens it again when it is loaded.
void detach(TensorEntry& entry, const fs::path& file, const std::shared_ptr<LastOpened>& opener) {
    if (!entry.load) return;
    const auto reopen = [opener, file, name = entry.name, dtype = entry.dtype, encoding = entry.encoding,
                         shape = entry.shape] {
        const std::shared_ptr<const Listing> listing = opener->open(file);
        const auto found = std::ranges::find(listing->tensors, name, &TensorEntry::name);
        if (found == listing->tensors.end() || !found->load || found->dtype != dtype || found->encoding != encoding ||
            found->shape != shape) {
            failAsChanged(file);
        }
        return *found;
    };
    entry.load = decodedEntry("", DType::UInt8, {}, "", [reopen] { return reopen().load(); }).load;
    if (entry.parseAs) entry.parseAs = [reopen](DType dtype) { return reopen().parseAs(dtype); };
    if (entry.blocks) entry.blocks = [reopen] { return reopen().blocks(); };
    if (!entry.quantised) return;
    QuantisedWeight weight = *entry.quantised;
    weight.describe = [reopen, file, weightShape = weight.shape] {
        const std::shared_ptr<const QuantisedWeight> now = reopen().quantised;
        if (!now || now->shape != weightShape) failAsChanged(file);
        return now->describe();
    };
    entry.quantised = std::make_shared<const QuantisedWeight>(std::move(weight));
}

void putPathInNames(TensorEntry& entry, const std::string& path) {
    if (path == ".") return;
    entry.name = entry.name.empty() ? path : fmt::format("{}/{}", path, entry.name);
    if (!entry.quantised) return;
    QuantisedWeight weight = *entry.quantised;
    if (!weight.name.empty()) weight.name = fmt::format("{}/{}", path, weight.name);
    for (std::string& part : weight.parts) part = fmt::format("{}/{}", path, part);
    entry.quantised = std::make_shared<const QuantisedWeight>(std::move(weight));
}

/// The reader whose extension the file has, under any compressor's; null if there is none.
const Reader* readerNamedBy(const fs::path& file) {
    const std::string name = unpackedName(file).filename().string();
    const auto* found =
        std::ranges::find_if(kReaders, [&](const Reader* reader) { return hasExtensionOf(reader->format, name); });
    return found == kReaders.end() ? nullptr : *found;
}

/// For a file that no format reads: false only if its name or its content plainly says that it is something else.
/// `damaged` is whether a format took it for its own and then failed.
bool mayHoldTensors(const SourceFile& file, bool damaged) {
    const Reader* named = readerNamedBy(file.path);
    if (named != nullptr && named != &kTextReader) return true;
    if (hasExtensionOf(kOtherFiles, unpackedName(file.path).native())) return false;
    if (file.bytes.empty()) return named != nullptr;
    if (isGzip(file.bytes) || file.bytes.starts_with(kGitLfsPointer)) return true;
    const TextKind kind = kindOfText(file.bytes);
    return kind == TextKind::Numbers || (kind == TextKind::Binary && damaged);
}

Listing unreadable(const fs::path& file, std::string_view reason) {
    return {.path = file, .tensors = {unsupportedEntry("", {}, validUtf8(reason))}, .files = {file}};
}

SourceFile openFound(const fs::path& file) {
    std::error_code error;
    if (fs::is_symlink(file, error) && !fs::exists(file, error)) {
        fail("it is a broken link to {}", fs::read_symlink(file, error).string());
    }
    if (fs::is_other(file, error)) fail("it is not a regular file");
    return SourceFile::open(file);
}

/// Empty for a file that is passed over. Any other that cannot be read is one entry that says why.
/// Adds the files that hold its tensors to `parts`. A config, or a shard that only lends a scale, is not among them.
std::optional<Listing> listFound(const fs::path& path, std::set<fs::path>& parts) {
    SourceFile file{.path = path};
    try {
        file = openFound(path);
        Listing listing = listAsStored(file, {});
        for (const fs::path& part : listing.files) {
            if (part != path) parts.insert(part.lexically_normal());
        }
        findQuantisedWeights(listing);
        if (listing.format != kRawReader.format.name || readerNamedBy(path) == &kRawReader) return listing;
        if (!mayHoldTensors(file, false)) return std::nullopt;
        return unreadable(path, listing.notes.empty() ? "it is in no known format" : listing.notes.front());
    } catch (const Error& error) {
        passOnLackOfRoom(error);
        // A link that leads nowhere may have been a folder, so only its name can excuse it.
        const bool matters = file.storage
                                 ? mayHoldTensors(file, true)
                                 : readerNamedBy(path) != nullptr || !hasExtensionOf(kOtherFiles, path.native());
        return matters ? std::optional(unreadable(path, error.what())) : std::nullopt;
    } catch (const std::bad_alloc&) {
        return unreadable(path, "out of memory while reading its header");
    }
}

std::string noteOnSkipped(std::vector<std::string> names) {
    constexpr std::size_t kMostNamed = 5;
    const std::int64_t count = std::ssize(names);
    if (names.size() > kMostNamed) {
        names.resize(kMostNamed);
        names.emplace_back("...");
    }
    return fmt::format("files with no tensors in a known format: {} ({})", withThousands(count), join(names, ", "));
}

}  // namespace

Listing listFolder(const fs::path& folder, const std::stop_token& stop) {
    Listing whole{.path = folder, .format = "folder", .files = filesUnder(folder, stop)};
    struct Found {
        Listing listing;
        fs::path namedBy;
    };
    std::vector<Found> found;
    std::vector<fs::path> passedOver;
    std::set<fs::path> parts;  // Shards and external data, which another file lists.
    std::set<fs::path> heads;  // Keeps a broken whole from being tried once for each of its parts.
    std::set<fs::path> used;
    std::size_t tensorCount = 0;
    const auto opener = std::make_shared<LastOpened>();
    // An index comes first, so that its shards are not listed on their own too.
    std::vector<fs::path> files = whole.files;
    std::ranges::stable_partition(files,
                                  [](const fs::path& file) { return readerNamedBy(file) == &kShardIndexReader; });
    for (const fs::path& given : files) {
        if (stop.stop_requested()) throw Cancelled();
        if (given.filename() == kLongNamesFile || parts.contains(given.lexically_normal())) continue;
        const std::optional<Whole> partOf = wholeOf(given);
        const fs::path& head = partOf ? partOf->head : given;
        if (!heads.insert(head).second) continue;
        std::error_code unreadable;
        const fs::path& file = partOf && fs::exists(head, unreadable) ? head : given;
        std::optional<Listing> listing = listFound(file, parts);
        // A part is never passed over, even if its index is not recognised.
        if (!listing && partOf) listing = listFound(given, parts);
        if (!listing) {
            passedOver.push_back(file);
            continue;
        }
        checkTensorCount(tensorCount += listing->tensors.size());
        for (TensorEntry& entry : listing->tensors) detach(entry, file, opener);
        for (const fs::path& each : listing->files) used.insert(each.lexically_normal());
        if (file.filename().native().starts_with('.')) whole.files.push_back(file);
        const bool broken = listing->format.empty();
        const fs::path namedBy = partOf && partOf->format->fillsFolder && !broken ? file.parent_path() : file;
        found.push_back({*std::move(listing), namedBy});
    }
    std::ranges::stable_sort(found, naturallyBefore, [](const Found& each) { return each.namedBy.c_str(); });

    const auto shortName = [&](const fs::path& file) { return validUtf8(file.lexically_relative(folder).native()); };
    // Among many bare dumps, some start like another format by chance. That is worth no note.
    constexpr std::ptrdiff_t kManyBareFiles = 8;
    const auto isBare = [](const Listing& listing) { return listing.format == kRawReader.format.name; };
    const bool holdsBareDumps = std::ranges::count_if(found, isBare, &Found::listing) >= kManyBareFiles;
    for (auto& [listing, namedBy] : found) {
        if (holdsBareDumps && isBare(listing)) listing.notes.clear();
        if (parts.contains(listing.path.lexically_normal())) continue;
        const std::string path = shortName(namedBy);
        for (const std::string& note : listing.notes) {
            whole.notes.push_back(path == "." ? note : fmt::format("{}: {}", path, note));
        }
        for (TensorEntry& entry : listing.tensors) {
            putPathInNames(entry, path);
            addEntry(whole, std::move(entry));
        }
    }
    if (whole.tensors.empty()) fail("the folder holds no tensor files");
    std::vector<std::string> skipped;
    for (const fs::path& file : passedOver) {
        if (!used.contains(file.lexically_normal())) skipped.push_back(shortName(file));
    }
    if (!skipped.empty()) whole.notes.push_back(noteOnSkipped(std::move(skipped)));
    return whole;
}

}  // namespace layoutscope
