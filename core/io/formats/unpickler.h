#pragma once

// Reads a Python pickle as data. A global stays a name and a call stays a record of its arguments: nothing is run.

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/bytes.h"

namespace layoutscope {

struct PickleValue {
    enum class Kind : std::uint8_t {
        None,
        Bool,
        Integer,
        Real,
        Text,
        Bytes,
        Sequence,
        Dict,
        Global,
        Call,
        PersistentId,
        Other
    };

    Kind kind = Kind::None;
    std::int64_t integer = 0;
    double real = 0;
    std::string_view text;  ///< Text and Bytes; for a Global, and a Call of one, its dotted name.
    /// A Sequence's elements, or a Dict's keys and values in turn. A Call has those that were added to its result.
    std::vector<const PickleValue*> items;
    bool keyed = false;                      ///< The items are keys and values.
    bool viaNew = false;                     ///< A Call of its class's __new__, not of the class or a function.
    const PickleValue* arguments = nullptr;  ///< Of a Call; the tuple of a PersistentId.
    const PickleValue* state = nullptr;      ///< What BUILD gave it.

    [[nodiscard]] bool isCallOf(std::string_view name) const { return kind == Kind::Call && text == name; }
    /// These throw if the value is not of that form.
    [[nodiscard]] const PickleValue& at(std::size_t index) const;
    [[nodiscard]] const PickleValue& argument(std::size_t index) const;
    [[nodiscard]] std::int64_t asInteger() const;
    [[nodiscard]] double asReal() const;
    [[nodiscard]] std::vector<std::int64_t> asIntegers() const;
    /// The value under a text key, in a small dict such as an object's attributes; null if there is none.
    [[nodiscard]] const PickleValue* find(std::string_view key) const;
};

/// Owns the values of one pickle. They may form cycles, and their text points into the bytes that were read.
class Pickle {
public:
    /// Reads through STOP, or throws.
    explicit Pickle(ByteReader& reader);
    Pickle(const Pickle&) = delete;
    Pickle& operator=(const Pickle&) = delete;
    ~Pickle() = default;

    [[nodiscard]] const PickleValue& root() const { return *m_root; }
    /// Every value, reachable from the root or not.
    [[nodiscard]] const std::deque<PickleValue>& values() const { return m_values; }
    /// A measure of its size that leaves out the tensors' bytes.
    [[nodiscard]] std::uint64_t opcodeCount() const { return m_opcodeCount; }

private:
    class Machine;

    std::deque<PickleValue> m_values;
    std::deque<std::string> m_names;
    const PickleValue* m_root = nullptr;
    std::uint64_t m_opcodeCount = 0;
};

}  // namespace layoutscope
