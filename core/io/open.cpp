#include "core/io/open.h"

#include <unordered_set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/compression.h"
#include "core/io/folder.h"
#include "core/io/foreign_formats.h"
#include "core/io/formats/bit_words.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/io/schemes/schemes.h"
#include "core/io/video_frames.h"
#include "core/layout/field_error.h"

namespace layoutscope {
namespace {

const Reader& readerCalled(std::string_view name) {
    std::vector<std::string> names;
    for (const Reader* reader : kReaders) {
        if (equalsIgnoringCase(name, reader->format.name)) return *reader;
        names.emplace_back(reader->format.name);
    }
    throw FieldError(Field::Format, fmt::format("unknown format '{}'; there are {}", name, join(names, ", ")),
                     closestSpelling(name, names));
}

/// Makes every name valid and distinct, so that each tensor can be asked for.
void settleNames(Listing& listing) {
    std::unordered_set<std::string_view> taken;
    for (std::size_t i = 0; i < listing.tensors.size(); ++i) {
        TensorEntry& entry = listing.tensors[i];
        std::ranges::replace(entry.name, '\0', ' ');
        entry.name = entry.name.empty() && listing.tensors.size() > 1 ? std::to_string(i) : validUtf8(entry.name);
        if (taken.contains(entry.name)) addNote(entry, "an earlier tensor has the same name");
        while (taken.contains(entry.name)) entry.name += fmt::format("#{}", i);
        taken.insert(entry.name);
        entry.note = validUtf8(entry.note);
        entry.unsupported = validUtf8(entry.unsupported);
    }
}

Listing listWith(const Reader& reader, const SourceFile& file) {
    Listing listing{.path = file.path, .format = std::string(reader.format.name), .files = {file.path}};
    try {
        reader.list(file, listing);
    } catch (const Error&) {
        file.storage->checkIntact();
        throw;
    }
    file.storage->checkIntact();
    settleNames(listing);
    const auto& tensors = listing.tensors;
    if (!tensors.empty() && std::ranges::none_of(tensors, &std::string::empty, &TensorEntry::unsupported)) {
        if (tensors.front().name.empty()) fail("{}", tensors.front().unsupported);
        fail("it has no tensor that can be read; {}: {}", excerpt(tensors.front().name), tensors.front().unsupported);
    }
    return listing;
}

Match matchOf(const Reader& reader, const SourceFile& file) {
    try {
        return reader.match(file);
    } catch (const Error&) {
        return Match::No;
    }
}

/// Keeps the one reading that works. With none, the file is broken if its name promises a format, and otherwise raw.
Listing listByTrial(const std::vector<const Reader*>& candidates, const SourceFile& file) {
    const auto isPromised = [&](const Reader* reader) {
        return reader != &kRawReader && hasExtensionOf(reader->format, file.path.filename().string());
    };
    std::optional<Listing> found;
    std::string failure;
    bool promisedFailure = false;
    for (const Reader* reader : candidates) {
        Listing listing;
        try {
            listing = listWith(*reader, file);
            if (listing.tensors.empty()) fail("it holds no tensors");
        } catch (const Error& error) {
            // Those two are candidates only for a .bin that has their graph beside it.
            const bool promised = isPromised(reader) || reader == &kOpenVinoReader || reader == &kNcnnReader;
            if (failure.empty() || (promised && !promisedFailure)) {
                failure = fmt::format("as {}, {}", reader->format.title, error.what());
                promisedFailure = promised;
            }
            continue;
        }
        if (!found) {
            found = std::move(listing);
        } else if (found->tensors.front().dtype != listing.tensors.front().dtype) {
            throw FieldError(Field::Format, fmt::format("it reads both as {} and as {}, with different dtypes; name "
                                                        "the format",
                                                        found->format, listing.format));
        }
    }
    if (found) return *std::move(found);
    if (promisedFailure) fail("{}", failure);
    if (const auto* promised = std::ranges::find_if(kReaders, isPromised); promised != kReaders.end()) {
        throw FieldError(Field::Format,
                         fmt::format("its name says {}, but its {} bytes are not in that or any other known format",
                                     (*promised)->format.title, withThousands(std::ssize(file.bytes))),
                         "raw");
    }
    Listing listing = listWith(kRawReader, file);
    if (!failure.empty()) listing.notes.push_back(fmt::format("taken as raw bytes; {}", failure));
    return listing;
}

/// Raw bytes that say why they are not read. Asked for alone they are an error, but a folder may pass them over.
Listing listForeign(const SourceFile& file, const std::string& reason) {
    Listing listing = listWith(kRawReader, file);
    listing.tensors.front() = unsupportedEntry("", {}, reason);
    listing.notes.push_back(reason);
    return listing;
}

Listing listUnpacked(const SourceFile& file, const Reader* named, const InputDescription& description) {
    rejectFailedDownload(file.bytes);
    rejectPackedContent(file.bytes);
    if (named != nullptr) return listWith(*named, file);

    const bool describedAsRaw =
        !trim(description.dtype).empty() && !trim(description.shape).empty() && description.tensor.empty();
    if (file.bytes.empty() && !describedAsRaw) fail("it is empty (0 bytes), as after a failed download or write");
    const std::string foreign = describeForeignFormat(file.path, file.bytes);
    rejectAmbiguousDigits(file);
    std::vector<const Reader*> candidates;
    for (const Reader* reader : kReaders) {
        const Match match = matchOf(*reader, file);
        if (match == Match::Maybe) candidates.push_back(reader);
        // Frames have no mark, so only their name can tell that they are of another kind.
        if (match != Match::Certain || (!foreign.empty() && findFrameFormat(reader->format.name) != nullptr)) continue;
        try {
            return listWith(*reader, file);
        } catch (const Error&) {
            // Some of those formats are zip archives, or text.
            if (foreign.empty()) throw;
            return listForeign(file, foreign);
        }
    }
    rejectPackedName(file.path);
    if (describedAsRaw) return listWith(kRawReader, file);
    return foreign.empty() ? listByTrial(candidates, file) : listForeign(file, foreign);
}

Listing openFile(const std::filesystem::path& path, const InputDescription& description) {
    Listing listing = listFile(SourceFile::open(path), description);
    if (listing.format == kRawReader.format.name && !listing.tensors.front().load)
        throw FieldError(Field::Format, listing.tensors.front().unsupported, "raw");
    return listing;
}

/// Throws if the folder is a model in a format that is not read.
void rejectForeignFolder(const std::filesystem::path& folder) {
    std::error_code unreadable;
    std::string foreign = describeForeignFormat(std::filesystem::canonical(folder, unreadable), "");
    for (std::filesystem::directory_iterator file(folder, unreadable);
         foreign.empty() && !unreadable && file != end(file); file.increment(unreadable))
        foreign = describeForeignFormat(file->path(), "");
    if (!foreign.empty()) fail("{}", foreign);
}

/// Beside a checkpoint, whose tensors have names within their file, pictures are only its documentation.
void leaveOutIllustrations(Listing& folder) {
    std::unordered_set<std::string> files;
    for (const std::filesystem::path& file : folder.files)
        files.insert(validUtf8(file.lexically_relative(folder.path).native()));
    const auto isWholeFile = [&](const TensorEntry& entry) { return files.contains(entry.name); };
    if (std::ranges::all_of(folder.tensors, isWholeFile)) return;
    const std::size_t count = std::erase_if(folder.tensors, [&](const TensorEntry& entry) {
        return isWholeFile(entry) &&
               (hasExtensionOf(kPngReader.format, entry.name) || hasExtensionOf(kJpegReader.format, entry.name));
    });
    if (count > 0) folder.notes.push_back(fmt::format("pictures beside the checkpoint, left out: {}", count));
}

Listing openFolder(const std::filesystem::path& folder, const std::stop_token& stop) {
    Listing listing;
    try {
        listing = listFolder(folder, stop);
    } catch (const Error&) {
        rejectForeignFolder(folder);
        throw;
    }
    leaveOutIllustrations(listing);
    if (std::ranges::none_of(listing.tensors, &std::string::empty, &TensorEntry::unsupported))
        rejectForeignFolder(folder);
    return listing;
}

}  // namespace

Listing listAsStored(const SourceFile& file, const InputDescription& description) {
    const Reader* named = trim(description.format).empty() ? nullptr : &readerCalled(trim(description.format));
    if (named == &kRawReader) return listWith(kRawReader, file);
    if (!isGzip(file.bytes)) return listUnpacked(file, named, description);

    Listing listing = listUnpacked(inflated(file), named, description);
    listing.path = listing.files.front() = file.path;
    for (TensorEntry& entry : listing.tensors) {
        if (entry.encoding.empty()) entry.encoding = "gzip";
    }
    return listing;
}

Listing listFile(const SourceFile& file, const InputDescription& description) {
    Listing listing = listAsStored(file, description);
    findQuantisedWeights(listing);
    return listing;
}

std::vector<FileFormat> fileFormats() {
    std::vector<FileFormat> formats;
    formats.reserve(kReaders.size());
    for (const Reader* reader : kReaders) formats.push_back(reader->format);
    return formats;
}

Listing openListing(const std::filesystem::path& path, const InputDescription& description,
                    const std::stop_token& stop) {
    const auto named = [&](const Error& error) {
        return validUtf8(fmt::format("{}: {}", path.string(), error.what()));
    };
    try {
        std::error_code unreadable;
        return std::filesystem::is_directory(path, unreadable) ? openFolder(path, stop) : openFile(path, description);
    } catch (const FieldError& error) {
        throw FieldError(error.field(), named(error), error.suggestion());
    } catch (const Error& error) {
        throw Error(named(error));
    } catch (const std::bad_alloc&) {
        throw Error(named(Error("out of memory while reading its header")));
    }
}

}  // namespace layoutscope
