#pragma once

#include <array>
#include <optional>
#include <span>

#include "core/io/quantisation.h"
#include "core/values/quantised.h"
#include "core/values/value_decoder.h"

namespace layoutscope {

/// Reads Fields as an array of numbers. Safe to share between threads.
class FieldReader {
public:
    /// Throws, naming `what`, unless every field of an array of `shape` lies inside the words.
    FieldReader(Fields fields, Shape shape, std::string_view what);

    /// Positions are row-major.
    void read(SlotRange positions, float* numbers) const;
    [[nodiscard]] float at(std::int64_t position) const;
    [[nodiscard]] std::vector<CodeBits> placeOf(std::int64_t position) const;
    [[nodiscard]] const Storage& storage() const { return *m_fields.words.storage; }

private:
    /// In the stream, before Fields::order or spareBits move it.
    [[nodiscard]] std::int64_t firstBitOf(std::int64_t position) const;
    [[nodiscard]] std::int64_t reordered(std::int64_t bit) const;
    [[nodiscard]] float numberOf(std::uint64_t field) const;
    [[nodiscard]] bool readsWholeWords() const { return !m_numbersOfByte.empty() || m_wideValues; }
    /// `count` fields that lie the stride of the last axis apart.
    void readRun(std::int64_t position, std::int64_t count, float* numbers) const;
    /// The fields of whole words that follow each other in the stream.
    void readWords(std::int64_t firstWord, std::int64_t wordCount, float* numbers) const;
    void decodeWords(std::span<const std::byte> words, float* numbers) const;
    void readRunFromBytes(std::int64_t bit, std::int64_t count, float* numbers) const;
    void readRunFromWords(std::int64_t bit, std::int64_t count, float* numbers) const;

    Fields m_fields;
    Shape m_shape;
    int m_wordBits;
    bool m_inBytes = false;          ///< The stream is the words' bytes as they lie, and no field straddles two.
    std::uint64_t m_wordAddend = 0;  ///< These two undo Fields::storedLessOne.
    std::uint64_t m_fieldAddend = 0;
    std::array<float, 256> m_numbers{};  ///< Of each field of up to 8 bits.
    /// The numbers of all the fields in each byte. Empty unless runs go along the stream, a byte at a time.
    std::vector<float> m_numbersOfByte;
    std::optional<ValueDecoder> m_wideValues;  ///< Set instead if each field is a word of several bytes.
};

}  // namespace layoutscope
