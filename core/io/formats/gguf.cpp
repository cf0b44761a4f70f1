#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <set>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/bfloat16_order.h"
#include "core/io/formats/gguf_blocks.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr std::string_view kScale = ".scale";
constexpr std::string_view kPartEnding = "-#-of-#.gguf";
constexpr std::int64_t kDefaultAlignment = 32;

struct Record {
    std::string_view name;
    Shape shape;
    std::uint32_t code = 0;
    std::uint64_t offsetBytes = 0;
};

/// Reads everything before the data.
class Header {
public:
    explicit Header(std::string_view bytes) : m_reader(bytes) {
        if (m_reader.take(kMagic.size()) != kMagic) fail("it does not start with GGUF");
        m_version = m_reader.read<std::uint32_t>();
        bigEndian = (m_version & 0xFFFF) == 0;
        if (bigEndian) m_version = __builtin_bswap32(m_version);
        if (m_version < 1 || m_version > 3) fail("GGUF version {} is unknown; 1, 2 and 3 are supported", m_version);
        m_reader.setBigEndian(bigEndian);

        const std::uint64_t tensorCount = readCount();
        checkTensorCount(tensorCount);
        for (std::uint64_t left = readCount(); left > 0; --left) {
            const std::string_view key = readString();
            const auto type = m_reader.read<std::uint32_t>();
            weighted = weighted || key.starts_with("quantize.imatrix.");
            if (key == "general.alignment") {
                alignment = type == kUInt32 ? m_reader.read<std::uint32_t>() : 0;
                if (alignment == 0) fail("general.alignment is not a positive uint32");
            } else if (const std::optional<std::int64_t> number = readInteger(type)) {
                integers[validUtf8(key)] = *number;
            } else if (std::optional<std::string> text = readAsText(type)) {
                texts[validUtf8(key)] = *std::move(text);
            } else if (type == kArray) {
                readList(validUtf8(key));
            } else {
                skipValues(type, 1, 0);
            }
        }
        while (records.size() < tensorCount) records.push_back(readRecord());
        sizeBytes = static_cast<std::int64_t>(m_reader.position());
    }

    [[nodiscard]] std::int64_t integer(const std::string& key) const {
        const auto found = integers.find(key);
        return found == integers.end() ? 0 : found->second;
    }

    bool bigEndian = false;
    bool weighted = false;
    std::map<std::string, std::int64_t> integers;
    std::map<std::string, std::string> texts;
    std::vector<Record> records;
    std::int64_t alignment = kDefaultAlignment;
    std::int64_t sizeBytes = 0;

private:
    static constexpr std::uint32_t kUInt32 = 4;
    static constexpr std::uint32_t kFloat32 = 6;
    static constexpr std::uint32_t kString = 8;
    static constexpr std::uint32_t kArray = 9;

    std::uint64_t readCount() {
        checkHeaderSize(m_reader.position());
        return m_version == 1 ? m_reader.read<std::uint32_t>() : m_reader.read<std::uint64_t>();
    }

    std::string_view readString() { return m_reader.take(readCount()); }

    /// Reads nothing unless the type is an integer.
    std::optional<std::int64_t> readInteger(std::uint32_t type) {
        if (type == 0) return m_reader.read<std::uint8_t>();
        if (type == 2) return m_reader.read<std::uint16_t>();
        if (type == kUInt32) return m_reader.read<std::uint32_t>();
        if (type == 5) return m_reader.read<std::int32_t>();
        if (type == 10 || type == 11) return m_reader.read<std::int64_t>();
        return std::nullopt;
    }

    /// Reads nothing unless the type is a string, a float or a bool.
    std::optional<std::string> readAsText(std::uint32_t type) {
        if (type == kString) return validUtf8(readString());
        if (type == kFloat32) return fmt::to_string(std::bit_cast<float>(m_reader.read<std::uint32_t>()));
        if (type == 12) return fmt::to_string(std::bit_cast<double>(m_reader.read<std::uint64_t>()));
        if (type == 7) return fmt::to_string(m_reader.read<std::uint8_t>() != 0);
        return std::nullopt;
    }

    /// Keeps a list that may have a number for each layer. Zeros stand for layers of another kind.
    void readList(const std::string& key) {
        constexpr std::uint64_t kMostLayers = 1024;
        const auto type = m_reader.read<std::uint32_t>();
        std::uint64_t left = readCount();
        std::set<std::int64_t> distinct;
        std::vector<std::string> reals;
        for (; left > 0 && left <= kMostLayers && !key.starts_with("tokenizer."); --left) {
            if (const std::optional<std::int64_t> number = readInteger(type)) {
                distinct.insert(*number);
            } else if (type == kFloat32) {
                reals.push_back(readAsText(type).value_or(""));
            } else {
                break;
            }
        }
        skipValues(type, left, 1);
        distinct.erase(0);
        if (distinct.size() == 1) integers[key] = *distinct.begin();
        if (!reals.empty()) texts[key + "[]"] = join(reals, ",");
    }

    void skipValues(std::uint32_t type, std::uint64_t count, std::size_t depth) {
        constexpr std::array<std::uint64_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
        checkNesting(depth);
        if (type >= kValueBytes.size()) fail("the metadata has a value of the unknown type {}", type);
        m_reader.take(std::min<std::uint64_t>(count, kMaxSize) * kValueBytes[type]);
        for (; type == kString && count > 0; --count) readString();
        for (; type == kArray && count > 0; --count) {
            const auto elementType = m_reader.read<std::uint32_t>();
            skipValues(elementType, readCount(), depth + 1);
        }
    }

    Record readRecord() {
        Record record{.name = readString()};
        const auto rank = m_reader.read<std::uint32_t>();
        record.shape =
            m_version == 1 ? m_reader.readShape<std::uint32_t>(rank) : m_reader.readShape<std::int64_t>(rank);
        std::ranges::reverse(record.shape);
        record.code = m_reader.read<std::uint32_t>();
        record.offsetBytes = m_reader.read<std::uint64_t>();
        return record;
    }

    ByteReader m_reader;
    std::uint32_t m_version = 0;
};

StoredArray dequantized(const QuantizedBlocks& blocks, const Shape& shape) {
    const auto decode = [blocks](std::int64_t first, std::int64_t count, std::byte* out) {
        blocks.decodeValues(BlockOutput::Values, first, count, reinterpret_cast<float*>(out));
    };
    return computedArray(DType::Float32, shape, decode, blocks.bytes);
}

struct Part {
    SourceFile file;
    Header header;
};

std::int64_t dataBytesOf(const Record& record, const GgmlType& type) {
    const std::int64_t rowValues = record.shape.empty() ? 1 : record.shape.back();
    if (rowValues % type.blockValues != 0) {
        fail("{} has rows of {} values, but {} blocks hold {}", excerpt(record.name), rowValues, type.name,
             type.blockValues);
    }
    return elementCount(record.shape) / type.blockValues * type.blockBytes;
}

std::string_view dataOf(const Part& part, const Record& record, const GgmlType& type) {
    const auto& [file, header] = part;
    const std::int64_t sizeBytes = dataBytesOf(record, type);
    const std::uint64_t begin =
        roundUp(header.sizeBytes, header.alignment) + std::min<std::uint64_t>(record.offsetBytes, kMaxSize);
    if (sizeBytes > 0 && begin + sizeBytes > file.bytes.size()) {
        throw CutOff(fmt::format("to hold {} the file", excerpt(record.name)), begin + sizeBytes, file.bytes.size());
    }
    return file.bytes.substr(sizeBytes > 0 ? begin : 0, sizeBytes);
}

/// What the tensors of all parts share.
struct Model {
    bool weighted = false;
    std::map<std::string_view, std::pair<const Part*, const Record*>> scales;  ///< For "X", the record of "X.scale".
};

/// NVFP4's own scales have little range, so the float32 tensor `X.scale` may multiply `X.weight`. It has one value, or
/// one for each expert. Empty if there is no such tensor, and null if it does not suit the weight.
std::optional<std::vector<float>> outerScalesOf(const Model& model, const Record& weight) {
    constexpr std::string_view kWeight = ".weight";
    if (!weight.name.ends_with(kWeight)) return std::vector<float>{};
    const auto found = model.scales.find(weight.name.substr(0, weight.name.size() - kWeight.size()));
    if (found == model.scales.end()) return std::vector<float>{};
    const Record& record = *found->second.second;
    const GgmlType* type = findGgmlType(record.code);
    const std::int64_t count = elementCount(record.shape);
    const bool forExperts = weight.shape.size() == 3 && count == weight.shape[0] && count > 0;
    if (type == nullptr || type->dtype != DType::Float32 || (count != 1 && !forExperts)) return std::nullopt;
    const std::string_view data = dataOf(*found->second.first, record, *type);
    std::vector<float> scales(count);
    std::memcpy(scales.data(), data.data(), data.size());
    return scales;
}

TensorEntry entryOf(const Model& model, const Part& part, const Record& record) {
    const SourceFile& file = part.file;
    const Header& header = part.header;
    const GgmlType* type = findGgmlType(record.code);
    if (type == nullptr) {
        return unsupportedEntry(record.name, record.shape, fmt::format("the ggml type {} is unknown", record.code));
    }
    const std::string_view data = dataOf(part, record, *type);
    if (type->dtype) return denseEntry(record.name, *type->dtype, record.shape, file.storage, data, header.bigEndian);
    const auto refused = [&](const std::string& reason) {
        TensorEntry entry = unsupportedEntry(record.name, record.shape, reason);
        entry.encoding = type->name;
        return entry;
    };
    // Writers disagree on whether a big-endian file's block scales are swapped.
    if (header.bigEndian) return refused(fmt::format("{} blocks cannot be decoded in a big-endian file", type->name));
    const auto outerScales = type->name == "NVFP4" ? outerScalesOf(model, record) : std::vector<float>{};
    if (!outerScales) return refused("its .scale tensor is not one float32, or one for each expert");
    QuantizedBlocks blocks{type, sliceOf(file.storage, data), model.weighted, *outerScales};
    TensorEntry entry = decodedEntry(record.name, DType::Float32, record.shape, std::string(type->name),
                                     [blocks, shape = record.shape] { return dequantized(blocks, shape); });
    entry.blocks = [blocks = std::move(blocks)] { return blocks; };
    return entry;
}

/// `entries` are those of the records of a big-endian part.
void settleBFloat16Order(const Part& part, std::span<TensorEntry> entries) {
    std::vector<TensorEntry*> found;
    std::vector<std::string_view> data;
    std::size_t totalBytes = 0;
    for (std::size_t i = 0; i < entries.size(); ++i) {
        if (entries[i].dtype != DType::BFloat16) continue;
        const Record& record = part.header.records[i];
        found.push_back(&entries[i]);
        totalBytes += data.emplace_back(dataOf(part, record, *findGgmlType(record.code))).size();
        if (totalBytes > part.file.bytes.size()) fail("its tensors overlap");
    }
    const std::vector<std::optional<std::endian>> orders = bfloat16OrdersOf(data);
    for (std::size_t i = 0; i < found.size(); ++i) {
        TensorEntry& entry = *found[i];
        if (!orders[i]) {
            entry = unsupportedEntry(entry.name, entry.shape,
                                     "writers put BF16 into a big-endian file in either byte order, and its values do "
                                     "not tell which; write the file little-endian");
        } else if (orders[i] == std::endian::little) {
            entry = denseEntry(entry.name, DType::BFloat16, entry.shape, part.file.storage, data[i]);
            addNote(entry, "its values show that it is little-endian, unlike the rest of the file");
        }
    }
}

/// Only the first part has the model's metadata.
void listParts(const std::vector<Part>& parts, Listing& listing) {
    const Header& first = parts.front().header;
    listing.metadata = first.integers;
    listing.textMetadata = first.texts;
    Model model{.weighted = first.weighted};
    for (const Part& part : parts) {
        for (const Record& record : part.header.records) {
            if (!record.name.ends_with(kScale)) continue;
            model.scales[record.name.substr(0, record.name.size() - kScale.size())] = {&part, &record};
        }
    }
    for (const Part& part : parts) {
        const auto add = [&] {
            for (const Record& record : part.header.records) addEntry(listing, entryOf(model, part, record));
            if (part.header.bigEndian)
                settleBFloat16Order(part, std::span(listing.tensors).last(part.header.records.size()));
        };
        part.file.path == listing.path || parts.size() == 1 ? add() : concerning(part.file.path.string(), add);
    }
}

/// GGUFWriter pads every part to the model's alignment, but records that only in the first. llama-gguf-split pads them
/// all to the default, whatever the first records. The file's length tells which was done.
bool isPaddedTo(const Part& part, std::int64_t alignment) {
    const Record* last = part.header.records.empty() ? nullptr : &part.header.records.back();
    const GgmlType* type = last != nullptr ? findGgmlType(last->code) : nullptr;
    return type != nullptr && part.file.bytes.size() == roundUp(part.header.sizeBytes, alignment) + last->offsetBytes +
                                                            roundUp(dataBytesOf(*last, *type), alignment);
}

std::string partName(const NumberedName& name, std::int64_t number) {
    return fmt::format("{}-{:05}-of-{:05}.gguf", name.stem, number, name.numbers[1]);
}

std::optional<std::filesystem::path> firstPartOf(const std::filesystem::path& file) {
    const std::optional<NumberedName> name = numberedName(file, kPartEnding);
    if (!name || name->numbers[1] < 2 || Header(SourceFile::open(file).bytes).integer("split.count") < 2) {
        return std::nullopt;
    }
    return file.parent_path() / partName(*name, 1);
}

void listSplit(const SourceFile& given, Listing& listing) {
    const NumberedName name = *numberedName(given.path, kPartEnding);
    const std::int64_t count = name.numbers[1];
    std::vector<Part> parts;
    std::int64_t tensorCount = 0;
    for (std::int64_t number = 1; number <= count; ++number) {
        const SourceFile file = openPart(given, partName(name, number), listing);
        const Header read = concerning(file.path.string(), [&] { return Header(file.bytes); });
        Header& header = parts.emplace_back(Part{file, read}).header;
        if (header.integer("split.no") != number - 1 || header.integer("split.count") != count) {
            fail("{} says that it is part {} of {}", partName(name, number),
                 static_cast<std::uint64_t>(header.integer("split.no")) + 1, header.integer("split.count"));
        }
        const std::int64_t recorded = parts.front().header.alignment;
        if (isPaddedTo(parts.back(), recorded)) {
            header.alignment = recorded;
        } else if (header.alignment != kDefaultAlignment && isPaddedTo(parts.back(), kDefaultAlignment)) {
            listing.notes.push_back(fmt::format(
                "{} records an alignment of {}, but is padded to {} and is read so; other programs may misread it",
                partName(name, number), header.alignment, kDefaultAlignment));
            header.alignment = kDefaultAlignment;
        }
        checkTensorCount(tensorCount += std::ssize(header.records));
    }
    for (const Part& part : parts) {
        if (const std::int64_t promised = part.header.integer("split.tensors.count"); promised != tensorCount) {
            fail("its parts hold {} tensors, but {} says that there are {}; they may be from different models",
                 tensorCount, part.file.path.filename().string(), promised);
        }
    }
    listParts(parts, listing);
}

Match match(const SourceFile& file) {
    return file.bytes.starts_with(kMagic) ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    if (listAsWhole(file, listing)) return;
    std::vector<Part> alone;
    Header header(file.bytes);
    if (const std::int64_t count = header.integer("split.count"); count > 1) {
        listing.notes.push_back(fmt::format(
            "it is one of {} parts, and is read alone because its name does not end like -00001-of-{:05}.gguf", count,
            count));
    }
    alone.push_back({file, std::move(header)});
    listParts(alone, listing);
}

}  // namespace

const Reader kGgufReader{{"gguf", "GGUF", "*.gguf"}, match, list};
const PartedFormat kSplitGguf{firstPartOf, listSplit};

}  // namespace layoutscope
