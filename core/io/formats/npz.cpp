#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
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

/// `allHeaderBytes` counts the headers of the whole archive.
TensorEntry entryOf(const std::shared_ptr<ZipArchive>& archive, const ZipArchive::Member& member,
                    std::uint64_t& allHeaderBytes) {
    const std::int64_t headerBytes = npyHeaderBytes(viewOf(archive->head(member, kNpyPreambleBytes)->bytes()));
    // NumPy pads an ordinary header to this, and a million of those are within the limits.
    constexpr std::int64_t kUsualHeaderBytes = 128;
    checkHeaderSize(allHeaderBytes += std::max<std::int64_t>(headerBytes - kUsualHeaderBytes, 0));
    const SharedStorage header = archive->head(member, headerBytes);
    ByteReader reader(viewOf(header->bytes()));
    const NumPyArray array = readNpyHeader(reader);
    const std::int64_t spare = array.type.unsupported.empty() ? member.sizeBytes - headerBytes - array.dataBytes() : 0;
    if (spare < 0) throw CutOff("the array", member.sizeBytes - spare, member.sizeBytes);
    if (member.compressed && std::cmp_greater(spare, kMaxHeaderBytes)) {
        fail("it inflates to {} bytes more than its array takes; the limit is 100 MB", withThousands(spare));
    }

    const std::string name = member.name.substr(0, member.name.size() - kSuffix.size());
    TensorEntry entry = array.entry(name, member.compressed ? "deflate" : "", [archive, member, headerBytes] {
        const SharedStorage contents = archive->contents(member);
        return sliceOf(contents, viewOf(contents->bytes()).substr(headerBytes));
    });
    if (spare > 0) addNote(entry, fmt::format("{} bytes are left over after it", spare));
    return entry;
}

void list(const SourceFile& file, Listing& listing) {
    const auto archive = std::make_shared<ZipArchive>(file);
    std::uint64_t headerBytes = 0;
    for (const ZipArchive::Member& member : archive->members()) {
        if (member.name.ends_with(kSuffix) && !member.name.starts_with("__MACOSX/")) {
            addEntry(listing, concerning(excerpt(member.name), [&] { return entryOf(archive, member, headerBytes); }));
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
