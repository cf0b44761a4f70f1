#include "core/io/formats/hdf5.h"

#include <H5pubconf.h>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/checksum.h"
#include "core/io/child_process.h"
#include "core/io/formats/hdf5_library.h"
#include "core/io/formats/keras_config.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

constexpr std::string_view kMagic = "\x89HDF\r\n\x1A\n";

/// After a user block, the superblock is at 512, 1024, 2048...
std::optional<std::size_t> findSuperblock(std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at = std::max<std::size_t>(512, 2 * at)) {
        if (bytes.substr(at).starts_with(kMagic)) return at;
    }
    return std::nullopt;
}

/// The library would only say that it cannot open the image.
void checkLength(std::string_view bytes) {
    const std::optional<std::size_t> superblock = findSuperblock(bytes);
    if (!superblock) fail("it has no HDF5 signature");
    ByteReader reader(bytes);
    reader.take(*superblock + kMagic.size());
    const int version = reader.read<std::uint8_t>();
    reader.take(version < 2 ? 4 : 0);
    if (reader.read<std::uint8_t>() != sizeof(std::uint64_t)) return;
    reader.take((version == 0 ? 10 : version == 1 ? 14 : 2) + 2 * sizeof(std::uint64_t));
    const auto end = reader.read<std::uint64_t>();
    if (end > bytes.size()) throw CutOff("by its header the file", end, bytes.size());
}

std::string askLibrary(const Storage& image, const std::string& dataset = {}, std::span<std::byte> out = {}) {
    image.checkIntact();
    std::optional<std::string> reply = askHdf5Child({viewOf(image.bytes()), dataset, out});
    image.checkIntact();
    if (!reply) failInHdf5("the library crashed on it, or did not come to an end");
    return *std::move(reply);
}

std::vector<Hdf5Dataset> unpacked(std::string_view bytes) {
    ByteReader reader(bytes);
    reader.setBigEndian(std::endian::native == std::endian::big);
    std::vector<Hdf5Dataset> datasets;
    while (!reader.rest().empty()) {
        datasets.push_back({.name = std::string(reader.readString<std::size_t>()),
                            .shape = reader.readShape<std::int64_t>(reader.read<std::size_t>()),
                            .unsupported = std::string(reader.readString<std::size_t>()),
                            .facts = reader.read<Hdf5Dataset::Facts>()});
    }
    return datasets;
}

StoredArray decoded(const SharedStorage& image, const Hdf5Dataset& dataset) {
    const auto buffer = std::make_shared<SpillBuffer>(bytesFor(dataset.facts.dtype, elementCount(dataset.shape)),
                                                      SpillBuffer::Writer::ForkedChild);
    if (!buffer->bytes().empty()) askLibrary(*image, dataset.name, buffer->writable());
    return {.storage = decodedFrom(image, buffer),
            .dtype = dataset.facts.dtype,
            .shape = dataset.shape,
            .bigEndian = dataset.facts.bigEndian};
}

TensorEntry entryOf(const SharedStorage& image, const Hdf5Dataset& dataset) {
    const auto& [name, shape, unsupported, facts] = dataset;
    if (!unsupported.empty()) return unsupportedEntry(name, shape, unsupported);
    if (!facts.inPlace) {
        return decodedEntry(name, facts.dtype, shape, facts.chunked ? "chunked" : "",
                            [image, dataset] { return decoded(image, dataset); });
    }
    try {
        ByteReader reader(viewOf(image->bytes()));
        reader.take(facts.offsetBytes, excerpt(name));
        const std::string_view data = reader.take(bytesFor(facts.dtype, elementCount(shape)), excerpt(name));
        return denseEntry(name, facts.dtype, shape, image, data, facts.bigEndian);
    } catch (const Error& error) {
        return unsupportedEntry(name, shape, error.what());
    }
}

Match match(const SourceFile& file) {
    return findSuperblock(file.bytes) ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    if (listAsWhole(file, listing)) return;
    listHdf5(file.storage, listing);
    // Keras numbers its shards with five digits.
    const std::optional<NumberedName> name = numberedName(file.path, kKerasShardEnding);
    if (name && name->name == fmt::format("{}_{:05}.weights.h5", name->stem, name->numbers[0])) {
        listing.notes.push_back(fmt::format(
            "it is named like one of Keras's shards, but is read alone because no {}.weights.json beside it lists it",
            validUtf8(name->stem)));
    }
}

}  // namespace

const Reader kHdf5Reader{{"hdf5", "HDF5", "*.h5 *.hdf5"}, match, list};

std::string packedDatasets(const std::vector<Hdf5Dataset>& datasets) {
    std::string bytes;
    const auto put = [&](const auto& value) { bytes += viewOf(std::as_bytes(std::span(&value, 1))); };
    for (const Hdf5Dataset& dataset : datasets) {
        put(dataset.name.size());
        bytes += dataset.name;
        put(dataset.shape.size());
        for (const std::int64_t extent : dataset.shape) put(extent);
        put(dataset.unsupported.size());
        bytes += dataset.unsupported;
        put(dataset.facts);
    }
    return bytes;
}

void failInHdf5(std::string_view cause) {
    fail("it is damaged, or needs a newer HDF5 library than " H5_PACKAGE_VERSION "{}{}", cause.empty() ? "" : ": ",
         cause);
}

void listHdf5(const SharedStorage& image, Listing& listing) {
    checkLength(viewOf(image->bytes()));
    std::vector<Hdf5Dataset> datasets = unpacked(askLibrary(*image));
    std::ranges::sort(datasets, naturallyBefore, &Hdf5Dataset::name);
    for (const Hdf5Dataset& dataset : datasets) addEntry(listing, entryOf(image, dataset));
    if (std::ranges::any_of(datasets, [](const Hdf5Dataset& each) { return each.name.starts_with("model_weights/"); }))
        noteKerasConfig([&] { return askLibrary(*image, "model_config"); }, listing);
}

}  // namespace layoutscope
