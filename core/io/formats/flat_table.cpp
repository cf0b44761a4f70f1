#include "core/io/formats/flat_table.h"

#include <algorithm>
#include <limits>

#include "core/base/fail.h"

namespace layoutscope {
namespace {

using flatbuffers::uoffset_t;

constexpr std::size_t kMostUnfolding = 8;
/// Offsets reach no further. A longer file keeps its large data after the FlatBuffer.
constexpr std::size_t kLongestFlatBuffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

const std::uint8_t* startOf(std::string_view bytes) {
    return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

}  // namespace

FlatFile::FlatFile(std::string_view bytes)
    : m_bytes(bytes.substr(0, kLongestFlatBuffer)),
      m_verifier(startOf(m_bytes), m_bytes.size(), 1, std::numeric_limits<uoffset_t>::max()) {}

FlatTable FlatFile::root() {
    const uoffset_t offset = m_verifier.VerifyOffset(0);
    require(offset != 0);
    return {*this, startOf(m_bytes) + offset};
}

void FlatFile::require(bool verified) const {
    if (!verified) fail("an offset in it leads nowhere in its {} bytes; it is damaged or cut off", m_bytes.size());
}

void FlatFile::countUnfolded(std::size_t sizeBytes) {
    m_unfoldedBytes += sizeBytes;
    if (m_unfoldedBytes > kMostUnfolding * m_bytes.size())
        fail("its tables share so much that they unfold to more than the limit of {} times its size", kMostUnfolding);
}

FlatTable::FlatTable(FlatFile& file, const std::uint8_t* start)
    : m_file(&file), m_table(reinterpret_cast<const flatbuffers::Table*>(start)) {
    file.require(m_table->VerifyTableStart(file.m_verifier));
    file.m_verifier.EndTable();
}

const std::uint8_t* FlatTable::target(int field) const {
    m_file->require(m_table->VerifyOffset(m_file->m_verifier, slotOf(field)));
    return m_table->GetPointer<const std::uint8_t*>(slotOf(field));
}

std::string_view FlatTable::elements(int field, std::size_t elementBytes) const {
    const std::uint8_t* vector = target(field);
    if (vector == nullptr) return {};
    m_file->require(m_file->m_verifier.VerifyVectorOrString(vector, elementBytes));
    return {reinterpret_cast<const char*>(vector + sizeof(uoffset_t)),
            flatbuffers::ReadScalar<uoffset_t>(vector) * elementBytes};
}

std::string_view FlatTable::text(int field) const {
    const std::string_view bytes = elements(field, 1);
    m_file->countUnfolded(bytes.size());
    return bytes;
}

std::vector<std::int64_t> FlatTable::integers(int field) const {
    const std::string_view bytes = elements(field, sizeof(std::int32_t));
    m_file->countUnfolded(bytes.size());
    std::vector<std::int64_t> values(bytes.size() / sizeof(std::int32_t));
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = flatbuffers::ReadScalar<std::int32_t>(bytes.data() + i * sizeof(std::int32_t));
    return values;
}

std::optional<FlatTable> FlatTable::table(int field) const {
    const std::uint8_t* start = target(field);
    return start == nullptr ? std::nullopt : std::optional(FlatTable(*m_file, start));
}

std::vector<FlatTable> FlatTable::tables(int field) const {
    const std::string_view offsets = elements(field, sizeof(uoffset_t));
    m_file->countUnfolded(offsets.size());
    std::vector<FlatTable> tables;
    for (std::size_t at = 0; at < offsets.size(); at += sizeof(uoffset_t)) {
        const uoffset_t offset = m_file->m_verifier.VerifyOffset(startOf(offsets) + at, 0);
        m_file->require(offset != 0);
        tables.emplace_back(*m_file, startOf(offsets) + at + offset);
    }
    return tables;
}

}  // namespace layoutscope
