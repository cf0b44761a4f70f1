#pragma once

// Reads FlatBuffers without generated code. Each field is verified as it is asked for, and damage throws an Error.

#include <flatbuffers/flatbuffers.h>

#include <optional>
#include <string_view>
#include <vector>

namespace layoutscope {

class FlatTable;

/// It must outlive its tables.
class FlatFile {
public:
    /// @pre `bytes` are aligned as an allocation or a mapping is.
    explicit FlatFile(std::string_view bytes);

    [[nodiscard]] FlatTable root();

private:
    friend class FlatTable;

    void require(bool verified) const;
    /// Many tables can point at one vector, so a small file could unfold without end. Throws past a limit.
    void countUnfolded(std::size_t sizeBytes);

    std::string_view m_bytes;
    flatbuffers::Verifier m_verifier;
    std::size_t m_unfoldedBytes = 0;
};

/// Fields go by their place in the schema, from 0. An absent vector or string is empty.
class FlatTable {
public:
    FlatTable(FlatFile& file, const std::uint8_t* start);

    template <typename T>
    [[nodiscard]] T scalar(int field, T whenAbsent = 0) const {
        m_file->require(m_table->VerifyField<T>(m_file->m_verifier, slotOf(field), sizeof(T)));
        return m_table->GetField<T>(slotOf(field), whenAbsent);
    }

    /// The bytes of a vector's elements, where they lie.
    [[nodiscard]] std::string_view elements(int field, std::size_t elementBytes) const;
    [[nodiscard]] std::string_view text(int field) const;
    /// A vector of int32.
    [[nodiscard]] std::vector<std::int64_t> integers(int field) const;
    [[nodiscard]] std::optional<FlatTable> table(int field) const;
    [[nodiscard]] std::vector<FlatTable> tables(int field) const;

private:
    [[nodiscard]] static flatbuffers::voffset_t slotOf(int field) {
        return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
    }
    /// Null if the field is absent.
    [[nodiscard]] const std::uint8_t* target(int field) const;

    FlatFile* m_file;
    const flatbuffers::Table* m_table;
};

}  // namespace layoutscope
