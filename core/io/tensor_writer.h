#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/io/output_file.h"
#include "core/layout/layout.h"

namespace layoutscope {

/// Writes one device buffer, piece by piece, as Converter::stream() makes it. The path's extension picks the format:
/// `.npy`, `.safetensors` (which also records the layout and the logical shape), or else raw little-endian bytes.
/// The guarantees are OutputFile's.
class TensorWriter {
public:
    /// `name` is the tensor's in a .safetensors file, and may be empty. `inputs` must not be overwritten.
    /// Throws if the extension is another format's, if the format cannot hold the dtype, or if the file cannot be made.
    TensorWriter(const std::filesystem::path& path, const std::string& name, DType dtype, const Layout& layout,
                 const std::vector<std::filesystem::path>& inputs, OutputFile::Dash dash = OutputFile::Dash::Refused);

    /// The next bytes of the buffer: little-endian, 4-bit types two to a byte.
    void write(std::span<const std::byte> piece);
    /// Makes the file appear. Throws unless exactly the whole buffer was written.
    void commit();

private:
    OutputFile m_file;
    std::int64_t m_bytesLeft = 0;
    std::int64_t m_nibblesLeft = -1;  ///< Counts down where each 4-bit element takes a byte, as in .npy; else -1.
};

}  // namespace layoutscope
