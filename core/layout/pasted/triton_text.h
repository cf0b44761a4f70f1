#pragma once

// The syntax of Triton's encodings, in anything from one attribute to a whole dump with its aliases, or Gluon's Python
// with its variables. What they mean is in triton_shared.h and core/threads/triton_threads.cpp. Every error is a
// LayoutError that points into the text.

#include <initializer_list>
#include <map>

#include "core/layout/pasted.h"

namespace layoutscope {

inline constexpr int kMaxEncodingDepth = 16;
inline constexpr std::size_t kMaxEncodingItems = 64;

/// `#ttg.name<{key = value, ...}>`. It points into the text.
struct TritonEncoding {
    struct Value {
        enum class Kind { Number, List, Encoding };

        Kind kind = Kind::Number;
        TextSpan where;
        std::int64_t number = 0;  ///< 1 for `true`.
        std::vector<Value> items;
        std::string_view spelling;  ///< What the text calls its field.
    };

    std::string_view name;  ///< Without its dialect: "blocked".
    TextSpan where;         ///< Of the name.
    /// padded_shared's `[32:+4]` is the field "padding", as [[32, 4]]. The fields in amd_wmma's `ctaLayout = {...}`
    /// count as the encoding's own.
    std::map<std::string_view, Value> fields;

    [[nodiscard]] bool has(std::string_view key) const { return fields.contains(key); }
    [[nodiscard]] const Value& field(std::string_view key) const;
    [[nodiscard]] std::int64_t number(std::string_view key) const;
    [[nodiscard]] std::int64_t numberOr(std::string_view key, std::int64_t absent) const;
    [[nodiscard]] std::int64_t powerOfTwo(std::string_view key) const;
    [[nodiscard]] Shape list(std::string_view key) const;
    /// One for each of `rank` axes.
    [[nodiscard]] Shape powersOfTwo(std::string_view key, std::size_t rank) const;
    /// The axes, fastest first.
    [[nodiscard]] Shape order() const;
    /// A list of lists, all of one length.
    [[nodiscard]] std::vector<Index> vectors(std::string_view key) const;

    /// Refuses any other field, which could change the meaning, and a layout that is spread over several blocks.
    void allowOnly(std::initializer_list<std::string_view> keys) const;
    [[noreturn]] void refuse(std::string_view key, const std::string& message) const;
};

/// The `tensor<...>` or `memdesc<...>` around an encoding.
struct TritonType {
    StatedTensor stated;
    Shape allocated;  ///< The shape of the buffers that it lies in, if the text gives one.
    TextSpan allocatedWhere;
};

/// A tensor that is a part of a larger buffer. The encoding is that of the whole.
struct TritonView {
    Shape whole;
    Index origin;
};

class TritonText {
public:
    enum class Wanted { Memory, Threads };

    /// Takes the last layout of that kind which the text uses, or else the last that it defines. Where instructions
    /// move a tile between memory and threads, both kinds come from one of those, so that they belong together.
    TritonText(std::string_view text, Wanted wanted);

    [[nodiscard]] const TritonEncoding& encoding() const { return m_encoding; }
    [[nodiscard]] TritonEncoding parentOf(const TritonEncoding& child) const;
    /// From the type around the encoding.
    [[nodiscard]] const StatedTensor& stated() const { return m_stated; }
    [[nodiscard]] const std::optional<TritonView>& view() const { return m_view; }
    [[nodiscard]] const std::vector<std::string>& notes() const { return m_notes; }

private:
    struct Use;

    [[nodiscard]] std::vector<Use> findUses();
    /// The line of the last load from shared memory, or else of the last store to it.
    [[nodiscard]] std::optional<std::size_t> findTransfer(const std::vector<Use>& uses) const;
    /// Adds up the offsets of the memdesc_subslice instructions that lead to a view. Empty if the text lacks one.
    [[nodiscard]] std::optional<Index> findOrigin(const std::vector<Use>& uses, Use view) const;
    void settleView(const std::vector<Use>& uses, const Use& chosen);
    [[nodiscard]] bool isOfKind(const Use& use, Wanted wanted) const;
    [[nodiscard]] std::size_t resolve(std::size_t at) const;
    [[nodiscard]] TritonEncoding encodingAt(std::size_t at) const;
    [[nodiscard]] TritonType readType(std::size_t at) const;

    std::string_view m_text;
    std::map<std::string_view, std::size_t> m_aliases;  ///< Where the definition of `#a` or `a` starts.
    TritonEncoding m_encoding;
    StatedTensor m_stated;
    std::optional<TritonView> m_view;
    std::vector<std::string> m_notes;
};

[[nodiscard]] bool isTritonText(std::string_view text);

/// The smallest shape of powers of two that holds the vectors. @pre There are some, all of one length.
[[nodiscard]] Shape shapeSpannedBy(const std::vector<Index>& vectors);

}  // namespace layoutscope
