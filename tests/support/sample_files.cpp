#include "tests/support/sample_files.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "core/base/fail.h"

namespace layoutscope {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
    std::string name = fs::temp_directory_path() / "layoutscope-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("cannot make {}", name);
    m_path = name;
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(m_path, ignored);
}

fs::path ScratchFolder::write(const std::string& name, std::string_view bytes) const {
    fs::path file = m_path / name;
    fs::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
}

std::string ScratchFolder::read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(m_path / name, std::ios::binary).rdbuf();
    return bytes.str();
}

std::vector<std::string> ScratchFolder::fileNames() const {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(m_path)) names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
}

std::string u32(std::uint32_t value) {
    return bytesOf<std::uint32_t>({value});
}

std::string u64(std::uint64_t value) {
    return bytesOf<std::uint64_t>({value});
}

std::string counted(std::string_view text) {
    return u64(text.size()).append(text);
}

std::string npyFile(std::string_view descr, std::string_view shape, std::string_view data, bool fortranOrder) {
    const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr,
                                           fortranOrder ? "True" : "False", shape);
    return fmt::format("\x93NUMPY\1{}{}{}{}", '\0', u32(header.size()).substr(0, 2), header, data);
}

std::string safetensorsFile(const std::vector<SampleTensor>& tensors) {
    std::string header = R"({"__metadata__":{"format":"pt"})";
    std::string data;
    for (const SampleTensor& tensor : tensors) {
        header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", tensor.name, tensor.type,
                              shapeText(tensor.shape), data.size(), data.size() + tensor.data.size());
        data += tensor.data;
    }
    return counted(header + "}") + data;
}

std::uint32_t ggmlCodeOf(const std::string& type) {
    const std::map<std::string, std::uint32_t> codes{
        {"F32", 0},    {"F16", 1},     {"Q4_0", 2},   {"Q4_1", 3},     {"Q4_2", 4},    {"Q5_0", 6},
        {"Q5_1", 7},   {"Q8_0", 8},    {"Q8_1", 9},   {"Q2_K", 10},    {"Q3_K", 11},   {"Q4_K", 12},
        {"Q5_K", 13},  {"Q6_K", 14},   {"Q8_K", 15},  {"IQ2_XXS", 16}, {"IQ2_XS", 17}, {"IQ3_XXS", 18},
        {"IQ1_S", 19}, {"IQ4_NL", 20}, {"IQ3_S", 21}, {"IQ2_S", 22},   {"IQ4_XS", 23}, {"IQ1_M", 29},
        {"TQ1_0", 34}, {"TQ2_0", 35},  {"MXFP4", 39}, {"NVFP4", 40},   {"Q1_0", 41},   {"Q2_0", 42}};
    return codes.at(type);
}

std::string ggufFile(const std::vector<SampleTensor>& tensors,
                     const std::vector<std::pair<std::string, std::uint32_t>>& metadata,
                     const std::vector<SampleTensor>& lists) {
    const auto aligned = [](const std::string& bytes) { return bytes + std::string(-bytes.size() % 32, '\0'); };
    std::string header = "GGUF" + u32(3) + u64(tensors.size()) + u64(metadata.size() + lists.size() + 1);
    header += counted("tokenizer.ggml.tokens") + u32(9) + u32(8) + u64(2) + counted("a") + counted("bc");
    for (const auto& [key, value] : metadata) header += counted(key) + u32(4) + u32(value);
    for (const SampleTensor& list : lists)
        header += counted(list.name) + u32(9) + u32(list.type == "F32" ? 6 : 4) + u64(list.data.size() / 4) + list.data;
    std::string data;
    for (const SampleTensor& tensor : tensors) {
        data = aligned(data);
        header += counted(tensor.name) + u32(tensor.shape.size());
        header += bytesOf(Shape(tensor.shape.rbegin(), tensor.shape.rend()));
        header += u32(ggmlCodeOf(tensor.type)) + u64(data.size());
        data += tensor.data;
    }
    return aligned(header) + data;
}

std::string errorOf(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

}  // namespace layoutscope
