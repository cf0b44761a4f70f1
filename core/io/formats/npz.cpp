#include "core/base/fail.h"
#include "core/io/formats/npy.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/zip_archive.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

constexpr std::string_view kSuffix = ".npy";

/// Any zip that no earlier reader took, so that a broken or foreign one gets its message here.
Match match(const SourceFile& file) {
    return file.bytes.starts_with(kZipMagic) || file.bytes.starts_with("PK\5\6") ? Match::Certain : Match::No;
}

TensorEntry entryOf(const std::shared_ptr<ZipArchive>& archive, const ZipArchive::Member& member) {
    constexpr std::int64_t kLongestHeader = 10 + 0xFFFF;
    const SharedStorage start = member.compressed ? archive->head(member, kLongestHeader) : archive->contents(member);
    ByteReader reader(viewOf(start->bytes()));
    const NumPyArray array = readNpyHeader(reader);
    const std::size_t headerBytes = reader.position();
    const std::int64_t spare = member.sizeBytes - static_cast<std::int64_t>(headerBytes) - array.dataBytes();
    if (spare < 0 && array.type.unsupported.empty())
        throw CutOff("the array", member.sizeBytes - spare, member.sizeBytes);

    const std::string name = member.name.substr(0, member.name.size() - kSuffix.size());
    TensorEntry entry = array.entry(name, member.compressed ? "deflate" : "", [archive, member, headerBytes] {
        const SharedStorage contents = archive->contents(member);
        return sliceOf(contents, viewOf(contents->bytes()).substr(headerBytes));
    });
    if (spare > 0 && entry.load) addNote(entry, fmt::format("{} bytes are left over after it", spare));
    return entry;
}

void list(const SourceFile& file, Listing& listing) {
    const auto archive = std::make_shared<ZipArchive>(file);
    for (const ZipArchive::Member& member : archive->members()) {
        if (member.name.ends_with(kSuffix) && !member.name.starts_with("__MACOSX/")) {
            addEntry(listing, concerning(excerpt(member.name), [&] { return entryOf(archive, member); }));
        } else if (!member.name.ends_with('/')) {
            listing.notes.push_back(fmt::format("the member {} is not an array", excerpt(member.name)));
        }
    }
    if (listing.tensors.empty() && !archive->members().empty()) {
        fail("it is a zip archive, but not of NumPy, PyTorch or Keras; unpack it and open the folder");
    }
}

}  // namespace

const Reader kNpzReader{{"npz", "NumPy .npz", "*.npz"}, match, list};

}  // namespace layoutscope
