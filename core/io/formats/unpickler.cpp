#include "core/io/formats/unpickler.h"

#include <unordered_map>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

using Kind = PickleValue::Kind;

/// Those of protocols 2 to 5.
enum class Opcode : std::uint8_t {
    // clang-format off
    Proto = 0x80, Frame = 0x95, Stop = '.', Mark = '(', Pop = '0', PopMark = '1', Dup = '2',
    None = 'N', True = 0x88, False = 0x89, Int1 = 'K', Int2 = 'M', Int4 = 'J', IntLine = 'I', Long1 = 0x8A,
    Long4 = 0x8B, Float = 'G',
    ShortText = 0x8C, Text = 'X', Text8 = 0x8D, ShortString = 'U', String = 'T',
    ShortBytes = 'C', Bytes = 'B', Bytes8 = 0x8E, ByteArray8 = 0x96, ReadOnlyBuffer = 0x98,
    EmptyTuple = ')', Tuple = 't', Tuple1 = 0x85, Tuple2 = 0x86, Tuple3 = 0x87, EmptyList = ']', List = 'l',
    Append = 'a', Appends = 'e', EmptySet = 0x8F, AddItems = 0x90, FrozenSet = 0x91,
    EmptyDict = '}', Dict = 'd', SetItem = 's', SetItems = 'u',
    Put = 'q', LongPut = 'r', Memoize = 0x94, Get = 'h', LongGet = 'j',
    Global = 'c', StackGlobal = 0x93, Reduce = 'R', NewObject = 0x81, NewObjectEx = 0x92, Object = 'o', Build = 'b',
    PersistentId = 'Q',
    // clang-format on
};

[[noreturn]] void failMalformed(std::string_view detail) {
    fail("the pickle is malformed: {}", detail);
}

}  // namespace

const PickleValue& PickleValue::at(std::size_t index) const {
    if (index >= items.size()) failMalformed("a tuple is too short");
    return *items[index];
}

const PickleValue& PickleValue::argument(std::size_t index) const {
    if (arguments == nullptr) failMalformed("a call was expected");
    return arguments->at(index);
}

std::int64_t PickleValue::asInteger() const {
    if (kind != Kind::Integer && kind != Kind::Bool) failMalformed("an integer was expected");
    return integer;
}

double PickleValue::asReal() const {
    return kind == Kind::Real ? real : static_cast<double>(asInteger());
}

std::vector<std::int64_t> PickleValue::asIntegers() const {
    const PickleValue& tuple = isCallOf("torch.Size") ? argument(0) : *this;
    if (tuple.kind != Kind::Sequence) failMalformed("a tuple of integers was expected");
    checkRank(tuple.items.size());
    std::vector<std::int64_t> integers;
    integers.reserve(tuple.items.size());
    for (const PickleValue* item : tuple.items) integers.push_back(item->asInteger());
    return integers;
}

const PickleValue* PickleValue::find(std::string_view key) const {
    constexpr std::size_t kMostAttributes = 1000;
    if (keyed && items.size() / 2 > kMostAttributes) failMalformed("a tensor has too many attributes");
    for (std::size_t i = 0; keyed && i + 1 < items.size(); i += 2) {
        if (items[i]->text == key) return items[i + 1];
    }
    return nullptr;
}

class Pickle::Machine {
public:
    Machine(Pickle& pickle, ByteReader& reader) : m_pickle(pickle), m_reader(reader) {}

    const PickleValue* run() {
        for (;;) {
            checkHeaderSize(++m_pickle.m_opcodeCount + m_nameBytes);
            const auto opcode = m_reader.read<Opcode>();
            if (opcode == Opcode::Stop) return pop();
            if (!pushScalar(opcode) && !buildContainer(opcode) && !buildObject(opcode) && !keepBooks(opcode)) {
                failMalformed(fmt::format("the opcode {:#04x} at byte {} is not supported", static_cast<int>(opcode),
                                          m_reader.position() - 1));
            }
        }
    }

private:
    // Each of these four returns false for an opcode that is not its own.

    bool pushScalar(Opcode opcode) {
        using enum Opcode;
        // clang-format off
        switch (opcode) {
            case None: return push({});
            case True: case False: return push({.kind = Kind::Bool, .integer = opcode == True ? 1 : 0});
            case Int1: return push({.kind = Kind::Integer, .integer = m_reader.read<std::uint8_t>()});
            case Int2: return push({.kind = Kind::Integer, .integer = m_reader.read<std::uint16_t>()});
            case Int4: return push({.kind = Kind::Integer, .integer = m_reader.read<std::int32_t>()});
            case IntLine: return push({.kind = Kind::Integer, .integer = readIntegerLine()});
            case Long1: return pushLong(m_reader.readString<std::uint8_t>());
            case Long4: return pushLong(m_reader.readString<std::uint32_t>());
            case Float: return push({.kind = Kind::Real, .real = readReal()});
            case ShortText: return push({.kind = Kind::Text, .text = m_reader.readString<std::uint8_t>()});
            case Text: return push({.kind = Kind::Text, .text = m_reader.readString<std::uint32_t>()});
            case Text8: return push({.kind = Kind::Text, .text = m_reader.readString<std::uint64_t>()});
            case ShortString: case ShortBytes: return pushBytes(m_reader.readString<std::uint8_t>());
            case String: case Bytes: return pushBytes(m_reader.readString<std::uint32_t>());
            case Bytes8: case ByteArray8: return pushBytes(m_reader.readString<std::uint64_t>());
            default: return false;
        }
        // clang-format on
    }

    bool buildContainer(Opcode opcode) {
        using enum Opcode;
        // clang-format off
        switch (opcode) {
            case EmptyTuple: case EmptyList: case EmptySet: return push({.kind = Kind::Sequence});
            case Tuple: case List: case FrozenSet: return push({.kind = Kind::Sequence, .items = popToMark()});
            case Tuple1: return push({.kind = Kind::Sequence, .items = popItems(1)});
            case Tuple2: return push({.kind = Kind::Sequence, .items = popItems(2)});
            case Tuple3: return push({.kind = Kind::Sequence, .items = popItems(3)});
            case EmptyDict: return push({.kind = Kind::Dict, .keyed = true});
            case Dict: return push({.kind = Kind::Dict, .items = popToMark(), .keyed = true});
            case Append: return addToTop(popItems(1), false);
            case Appends: case AddItems: return addToTop(popToMark(), false);
            case SetItem: return addToTop(popItems(2), true);
            case SetItems: return addToTop(popToMark(), true);
            default: return false;
        }
        // clang-format on
    }

    bool buildObject(Opcode opcode) {
        using enum Opcode;
        if (opcode == Global) {
            const std::string_view module = readLine();
            return pushGlobal(module, readLine());
        }
        if (opcode == StackGlobal) {
            const auto parts = popItems(2);
            return pushGlobal(parts[0]->text, parts[1]->text);
        }
        if (opcode == Reduce || opcode == NewObject || opcode == NewObjectEx) {
            const auto parts = popItems(opcode == NewObjectEx ? 3 : 2);
            return push(
                {.kind = Kind::Call, .text = parts[0]->text, .viaNew = opcode != Reduce, .arguments = parts[1]});
        }
        if (opcode == Object) {
            const auto parts = popToMark();
            return push({.kind = Kind::Call, .text = parts.empty() ? "" : parts[0]->text});
        }
        if (opcode == Build) {
            const PickleValue* state = pop();
            top().state = state;
            return true;
        }
        return opcode == PersistentId && push({.kind = Kind::PersistentId, .arguments = pop()});
    }

    bool keepBooks(Opcode opcode) {
        using enum Opcode;
        // clang-format off
        switch (opcode) {
            case Proto: m_reader.take(1); break;
            case Frame: m_reader.take(8); break;
            case ReadOnlyBuffer: break;
            case Mark: m_marks.push_back(m_stack.size()); break;
            case Pop: pop(); break;
            case PopMark: popToMark(); break;
            case Dup: m_stack.push_back(&top()); break;
            case Put: m_memo[m_reader.read<std::uint8_t>()] = &top(); break;
            case LongPut: m_memo[m_reader.read<std::uint32_t>()] = &top(); break;
            case Memoize: m_memo.insert_or_assign(m_memo.size(), &top()); break;
            case Get: pushMemoized(m_reader.read<std::uint8_t>()); break;
            case LongGet: pushMemoized(m_reader.read<std::uint32_t>()); break;
            default: return false;
        }
        // clang-format on
        return true;
    }

    bool push(PickleValue value) {
        constexpr std::size_t kMaxValues = 20 * kMaxTensors;
        if (m_pickle.m_values.size() == kMaxValues) fail("the pickle has more values than the limit of {}", kMaxValues);
        m_stack.push_back(&m_pickle.m_values.emplace_back(std::move(value)));
        return true;
    }

    bool pushBytes(std::string_view bytes) { return push({.kind = Kind::Bytes, .text = bytes}); }

    /// Little-endian two's complement. One that passes 64 bits is of no use to us.
    bool pushLong(std::string_view bytes) {
        if (bytes.size() > sizeof(std::int64_t)) return push({.kind = Kind::Other});
        std::uint64_t bits = !bytes.empty() && (bytes.back() & 0x80) != 0 ? ~std::uint64_t{0} : 0;
        for (std::size_t i = bytes.size(); i-- > 0;) bits = bits << 8 | static_cast<std::uint8_t>(bytes[i]);
        return push({.kind = Kind::Integer, .integer = static_cast<std::int64_t>(bits)});
    }

    bool pushGlobal(std::string_view module, std::string_view name) {
        constexpr std::size_t kLongestPart = 200;
        const std::string& dotted = m_pickle.m_names.emplace_back(
            fmt::format("{}.{}", module.substr(0, kLongestPart), name.substr(0, kLongestPart)));
        m_nameBytes += dotted.size();
        return push({.kind = Kind::Global, .text = dotted});
    }

    void pushMemoized(std::uint64_t key) {
        const auto found = m_memo.find(key);
        if (found == m_memo.end()) failMalformed("it refers to a value that was never stored");
        m_stack.push_back(found->second);
    }

    bool addToTop(const std::vector<const PickleValue*>& items, bool keyed) {
        PickleValue& container = top();
        container.items.insert(container.items.end(), items.begin(), items.end());
        container.keyed = keyed;
        return true;
    }

    PickleValue& top() {
        if (m_stack.empty()) failMalformed("its stack is empty");
        return *m_stack.back();
    }

    const PickleValue* pop() { return popItems(1).front(); }

    std::vector<const PickleValue*> popItems(std::size_t count) {
        if (count > m_stack.size()) failMalformed("its stack is empty");
        std::vector<const PickleValue*> items(m_stack.end() - static_cast<std::ptrdiff_t>(count), m_stack.end());
        m_stack.resize(m_stack.size() - count);
        return items;
    }

    std::vector<const PickleValue*> popToMark() {
        if (m_marks.empty()) failMalformed("a mark is missing");
        const std::size_t mark = m_marks.back();
        m_marks.pop_back();
        return popItems(m_stack.size() - mark);
    }

    double readReal() {
        ByteReader bytes(m_reader.take(sizeof(double)));
        bytes.setBigEndian(true);
        return bytes.read<double>();
    }

    std::int64_t readIntegerLine() {
        const std::optional<std::int64_t> value = parseInteger(readLine());
        if (!value) failMalformed("an integer is not a decimal number of 64 bits");
        return *value;
    }

    std::string_view readLine() {
        const std::string_view line = m_reader.take(std::min(m_reader.rest().find('\n'), m_reader.rest().size()));
        m_reader.take(1);
        return line;
    }

    Pickle& m_pickle;
    ByteReader& m_reader;
    std::vector<PickleValue*> m_stack;
    std::vector<std::size_t> m_marks;
    std::unordered_map<std::uint64_t, PickleValue*> m_memo;
    std::uint64_t m_nameBytes = 0;
};

Pickle::Pickle(ByteReader& reader) {
    m_root = Machine(*this, reader).run();
}

}  // namespace layoutscope
