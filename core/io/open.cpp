#include "core/io/open.h"

#include <unordered_set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/compression.h"
#include "core/io/folder.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/io/schemes/schemes.h"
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

void rejectFailedDownload(std::string_view bytes) {
    if (bytes.starts_with(kGitLfsPointer)) {
        fail("it is a Git LFS pointer, not the data itself; fetch the file with `git lfs pull`");
    }
    std::string start = toLower(bytes.substr(0, 512));
    start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
    for (const std::string_view opening : {"<!doctype html", "<html", "<head>", "<?xml"}) {
        if (start.starts_with(opening)) {
            fail("it is an {} page, probably a server's error or sign-in page saved in place of the download",
                 opening == "<?xml" ? "XML or HTML" : "HTML");
        }
    }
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
            if (failure.empty() || (isPromised(reader) && !promisedFailure)) {
                failure = fmt::format("as {}, {}", reader->format.title, error.what());
                promisedFailure = isPromised(reader);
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

Listing listUnpacked(const SourceFile& file, const Reader* named, const InputDescription& description) {
    rejectFailedDownload(file.bytes);
    rejectPackedContent(file.bytes);
    if (named != nullptr) return listWith(*named, file);

    const bool describedAsRaw =
        !trim(description.dtype).empty() && !trim(description.shape).empty() && description.tensor.empty();
    if (file.bytes.empty() && !describedAsRaw) fail("it is empty (0 bytes), as after a failed download or write");
    std::vector<const Reader*> candidates;
    for (const Reader* reader : kReaders) {
        const Match match = matchOf(*reader, file);
        if (match == Match::Certain) return listWith(*reader, file);
        if (match == Match::Maybe) candidates.push_back(reader);
    }
    rejectPackedName(file.path);
    return describedAsRaw ? listWith(kRawReader, file) : listByTrial(candidates, file);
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
        return std::filesystem::is_directory(path, unreadable) ? listFolder(path, stop)
                                                               : listFile(SourceFile::open(path), description);
    } catch (const FieldError& error) {
        throw FieldError(error.field(), named(error), error.suggestion());
    } catch (const Error& error) {
        throw Error(named(error));
    } catch (const std::bad_alloc&) {
        throw Error(named(Error("out of memory while reading its header")));
    }
}

}  // namespace layoutscope
