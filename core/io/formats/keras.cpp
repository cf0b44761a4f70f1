// Keras 3's .keras: a zip with an HDF5 file inside.

#include "core/base/fail.h"
#include "core/io/bytes.h"
#include "core/io/formats/hdf5.h"
#include "core/io/formats/keras_config.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/zip_archive.h"

namespace layoutscope {
namespace {

constexpr const char* kWeights = "model.weights.h5";

Match match(const SourceFile& file) {
    return file.bytes.starts_with(kZipMagic) && ZipArchive(file).find(kWeights) != nullptr ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    const ZipArchive archive(file);
    const ZipArchive::Member* weights = archive.find(kWeights);
    if (weights == nullptr) fail("the archive has no {}", kWeights);
    listHdf5(archive.contents(*weights), listing);
    const ZipArchive::Member* config = archive.find("config.json");
    if (config != nullptr)
        noteKerasConfig([&] { return std::string(viewOf(archive.contents(*config)->bytes())); }, listing);
}

}  // namespace

const Reader kKerasReader{{"keras", "Keras 3", "*.keras"}, match, list};

}  // namespace layoutscope
