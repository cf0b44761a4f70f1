#pragma once

// Builds small files for tests, byte by byte and without the product's own writers.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// An empty folder that is removed with the object.
class ScratchFolder {
public:
    ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return m_path; }
    /// Makes any folders in `name`, and returns the file's path.
    std::filesystem::path write(const std::string& name, std::string_view bytes) const;
    [[nodiscard]] std::string read(const std::string& name) const;
    /// Sorted, hidden ones included.
    [[nodiscard]] std::vector<std::string> fileNames() const;

private:
    std::filesystem::path m_path;
};

/// Little-endian.
template <typename T>
[[nodiscard]] std::string bytesOf(const std::vector<T>& values) {
    return values.empty() ? "" : std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

[[nodiscard]] std::string u32(std::uint32_t value);
[[nodiscard]] std::string u64(std::uint64_t value);
/// A 64-bit length, then the text.
[[nodiscard]] std::string counted(std::string_view text);

/// `shape` is a Python tuple.
[[nodiscard]] std::string npyFile(std::string_view descr, std::string_view shape, std::string_view data,
                                  bool fortranOrder = false);

struct SampleTensor {
    std::string name;
    std::string type;  ///< As the format spells it: "F32", "BF16", or in GGUF "Q8_0".
    Shape shape;
    std::string data;
};

[[nodiscard]] std::string safetensorsFile(const std::vector<SampleTensor>& tensors);
/// Of "Q4_K" and the like. "Q4_2" is one that ggml retired.
[[nodiscard]] std::uint32_t ggmlCodeOf(const std::string& type);
/// `lists` are further metadata, of the type "F32" or "U32".
[[nodiscard]] std::string ggufFile(const std::vector<SampleTensor>& tensors,
                                   const std::vector<std::pair<std::string, std::uint32_t>>& metadata = {},
                                   const std::vector<SampleTensor>& lists = {});

/// The message of the Error that `work` throws, or "no error".
[[nodiscard]] std::string errorOf(const std::function<void()>& work);

}  // namespace layoutscope

/// Needs GoogleTest.
#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, std::string(part), std::string(text))
