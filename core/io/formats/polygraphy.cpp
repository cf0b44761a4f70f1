// Polygraphy's saved inputs and results: JSON in which each array is a .npy file, or a torch.save file, in base64.
//
//     inputs   [{NAME: {"array": ...}}]
//     results  {"lst": [[RUNNER, [{"outputs": {NAME: {"values": {"array": ...}}}}]]]}
//
// The arrays are nearly all of the file. They are cut out before it is parsed, and decoded only when they are wanted.

#include <nlohmann/json.hpp>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/formats/npy.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;

// How the two kinds of file start in base64, within their quotes.
constexpr std::string_view kNpyStart = "\"k05VTVBZ";
constexpr std::string_view kZipStart = "\"UEsDB";

/// Stops after `mostBytes`, or soon after.
SharedStorage fromBase64(std::string_view text, std::int64_t mostBytes) {
    static constexpr auto kValues = [] {
        constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        std::array<int, 256> values{};
        values.fill(-1);
        for (int value = 0; const char digit : kDigits) values[static_cast<unsigned char>(digit)] = value++;
        return values;
    }();
    const auto buffer = std::make_shared<SpillBuffer>(std::min(std::ssize(text) * 3 / 4, mostBytes));
    const std::span<std::byte> bytes = buffer->writable();
    std::size_t count = 0;
    unsigned pending = 0;
    int pendingBits = 0;
    for (std::size_t i = 0; i < text.size() && text[i] != '=' && count < bytes.size(); ++i) {
        if (text.substr(i).starts_with("\\/")) continue;  // JSON may escape a slash.
        const int value = kValues[static_cast<unsigned char>(text[i])];
        if (value < 0) fail("its base64 is damaged at {}", excerpt(text.substr(i, 8)));
        pending = pending << 6 | static_cast<unsigned>(value);
        pendingBits += 6;
        if (pendingBits < 8) continue;
        pendingBits -= 8;
        bytes[count++] = static_cast<std::byte>(pending >> pendingBits);
    }
    return sliceOf(buffer, viewOf(bytes.first(count)));
}

class Document {
public:
    explicit Document(const SourceFile& file) : m_file(file) {}

    void list(Listing& listing) {
        const Json json = parseJsonObject("{\"root\":" + withoutArrays(withoutByteOrderMark(m_file.bytes)) + "}");
        const Json& root = json.at("root");
        if (root.is_object() && root.contains("lst") && root.at("lst").is_array()) {
            for (const Json& run : root.at("lst")) {
                if (!run.is_array() || run.size() != 2 || !run[0].is_string())
                    fail("a runner in its results is not a name with a list");
                find(run[1], run[0].get<std::string>());
            }
        } else {
            find(root, "");
        }
        if (m_names.size() != m_arrays.size()) fail("a name occurs twice in its JSON, or an array has no place in it");
        if (m_names.empty()) fail("it holds no arrays in base64; save it again with a current Polygraphy");
        for (const auto& named : m_names) {
            addEntry(listing,
                     concerning(excerpt(named.second), [&] { return entryOf(named.second, m_arrays[named.first]); }));
        }
    }

private:
    /// Each array becomes its place in m_arrays.
    std::string withoutArrays(std::string_view text) {
        std::string rest;
        for (std::size_t open = 0; (open = text.find('"')) != std::string_view::npos;) {
            rest += text.substr(0, open);
            text.remove_prefix(open);
            const bool isArray = text.starts_with(kNpyStart) || text.starts_with(kZipStart);
            std::size_t close = isArray ? text.find('"', 1) : 1;
            while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
            if (close >= text.size()) throw CutOff("its JSON ends within a string");
            if (isArray) m_arrays.push_back(text.substr(1, close - 1));
            checkTensorCount(m_arrays.size());
            checkHeaderSize(rest.size() + (isArray ? 0 : close));
            rest += isArray ? std::to_string(m_arrays.size() - 1) : text.substr(0, close + 1);
            text.remove_prefix(close + 1);
        }
        checkHeaderSize(rest.size() + text.size());
        return rest += text;
    }

    /// Names are paths with dots, as in a pickle. Polygraphy's own wrappers have no part in them.
    void find(const Json& json, const std::string& path) {
        constexpr std::size_t kLongestPath = 4096;
        if (!json.is_structured()) return;
        if (path.size() > kLongestPath) fail("a name in it is past the limit of {} bytes", kLongestPath);
        const bool isWrapper = json.contains("polygraphy_class");
        for (const auto& item : json.items()) {
            const std::string& key = item.key();
            if (isWrapper && (key == "array" || key == "tensor") && item.value().is_number_unsigned()) {
                const auto place = item.value().get<std::size_t>();
                if (place < m_arrays.size()) m_names[place] = path;
            } else if (item.value().is_structured()) {
                const bool isSilent = isWrapper && (key == "outputs" || key == "values");
                find(item.value(), isSilent ? path : path.empty() ? key : fmt::format("{}.{}", path, key));
            }
        }
    }

    [[nodiscard]] TensorEntry entryOf(const std::string& name, std::string_view text) const {
        if (!text.starts_with(kNpyStart.substr(1))) {
            const SharedStorage saved = fromBase64(text, std::ssize(text));
            const Listing inside = listAsStored({m_file.path, saved, viewOf(saved->bytes())}, {.format = "pytorch"});
            if (inside.tensors.size() != 1) fail("it is {} tensors, not one", inside.tensors.size());
            TensorEntry entry = inside.tensors.front();
            entry.name = name;
            return entry;
        }
        const std::int64_t headerBytes = npyHeaderBytes(viewOf(fromBase64(text, kNpyPreambleBytes)->bytes()));
        const SharedStorage header = fromBase64(text, headerBytes);
        ByteReader reader(viewOf(header->bytes()));
        const NumPyArray array = readNpyHeader(reader);
        if (array.type.unsupported.empty() && headerBytes + array.dataBytes() > std::ssize(text) * 3 / 4)
            throw CutOff("its base64 is too short for its shape");
        return array.entry(name, "base64", [owner = m_file.storage, text, headerBytes] {
            const SharedStorage whole = fromBase64(text, std::ssize(text));
            owner->checkIntact();
            return sliceOf(whole, viewOf(whole->bytes()).substr(headerBytes));
        });
    }

    const SourceFile& m_file;
    std::vector<std::string_view> m_arrays;
    std::map<std::size_t, std::string> m_names;  ///< In the file's order, which is the model's.
};

Match match(const SourceFile& file) {
    constexpr std::size_t kSearchedBytes = 1 << 16;
    const std::string_view start = trim(withoutByteOrderMark(file.bytes.substr(0, kSearchedBytes)));
    if (!start.starts_with('{') && !start.starts_with('[')) return Match::No;
    const auto has = [&](std::string_view mark) { return start.find(mark) != std::string_view::npos; };
    return (has("\"array\"") && has(kNpyStart)) || (has("\"tensor\"") && has(kZipStart)) ? Match::Certain : Match::No;
}

}  // namespace

// It claims no extension, since most .json files are something else.
const Reader kPolygraphyReader{{"polygraphy", "Polygraphy's JSON", ""},
                               match,
                               [](const SourceFile& file, Listing& listing) { Document(file).list(listing); }};

}  // namespace layoutscope
