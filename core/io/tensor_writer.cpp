#include "core/io/tensor_writer.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/compression.h"
#include "core/io/formats/npy.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/safetensors.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

/// Well known, but neither read nor written.
constexpr FileFormat kForeignFormats{
    .extensions =
        "*.zip *.tgz *.json *.jsonl *.yaml *.yml *.xml *.html *.md *.pdf *.svg *.png *.jpg *.jpeg *.bmp *.gif *.tif "
        "*.tiff *.webp *.exr *.ppm *.pgm *.wav *.mat *.hdf *.nc *.nii *.fits *.zarr *.parquet *.arrow *.feather *.xls "
        "*.xlsx *.joblib *.msgpack *.tflite *.tfrecord *.mlmodel *.caffemodel *.pdparams *.ggml *.safetensor"};

/// Raw bytes under the name of another format would open nowhere.
std::filesystem::path writableName(const std::filesystem::path& path) {
    const auto claims = [&](const Reader* reader) { return hasExtensionOf(reader->format, path.native()); };
    if (claims(&kNpyReader) || claims(&kSafetensorsReader) || claims(&kRawReader)) return path;
    if (std::ranges::any_of(kReaders, claims) || hasExtensionOf(kForeignFormats, path.native()) ||
        unpackedName(path) != path) {
        fail(
            "cannot write {}: tensors are not written as {}; name the output .npy, .safetensors, or .bin for raw bytes",
            path.string(), path.extension().string());
    }
    return path;
}

}  // namespace

TensorWriter::TensorWriter(const std::filesystem::path& path, const std::string& name, DType dtype,
                           const Layout& layout, const std::vector<std::filesystem::path>& inputs,
                           OutputFile::Dash dash)
    : m_file(writableName(path), inputs, dash), m_bytesLeft(bytesFor(dtype, layout.slotCount())) {
    const std::string extension = toLower(path.extension().string());
    std::string header;
    if (extension == ".npy") {
        header = npyHeader(dtype, layout.deviceShape());
        if (bitsOf(dtype) == 4) m_nibblesLeft = layout.slotCount();
    } else if (extension == ".safetensors") {
        header = safetensorsHeader(name.empty() ? "tensor" : name, dtype, layout);
    }
    m_file.reserve(std::ssize(header) + std::max(m_bytesLeft, m_nibblesLeft));
    m_file.write(std::as_bytes(std::span(header)));
}

void TensorWriter::write(std::span<const std::byte> piece) {
    m_bytesLeft -= std::ssize(piece);
    if (m_nibblesLeft < 0) {
        m_file.write(piece);
        return;
    }
    constexpr std::int64_t kStepBytes = 1 << 20;
    std::vector<std::byte> nibbles;
    for (std::int64_t done = 0; done < std::ssize(piece); done += kStepBytes) {
        nibbles.resize(std::min(2 * std::min(kStepBytes, std::ssize(piece) - done), m_nibblesLeft));
        for (std::int64_t i = 0; i < std::ssize(nibbles); ++i) {
            nibbles[i] = static_cast<std::byte>(loadElement(&piece[done], i, {.valueBits = 4, .pitchBits = 4}));
        }
        m_nibblesLeft -= std::ssize(nibbles);
        m_file.write(nibbles);
    }
}

void TensorWriter::commit() {
    if (m_bytesLeft != 0) fail("the output is off its size by {} bytes, so it was not kept", -m_bytesLeft);
    m_file.commit();
}

}  // namespace layoutscope
