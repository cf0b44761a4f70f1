#include "core/layout/pasted/triton_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/layout/pasted/gluon_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {
namespace {

using TritonValue = TritonEncoding::Value;

constexpr std::size_t kNowhere = std::string_view::npos;

class EncodingReader {
public:
    explicit EncodingReader(TextScanner& scanner) : m_in(scanner) {}

    /// An alias has a name and no fields.
    TritonEncoding encoding(int depth) {
        const std::size_t begin = m_in.skipSpace();
        m_in.require("#");
        const std::string_view full = m_in.word("_.");
        if (full.empty()) m_in.expected("the name of an encoding");
        TritonEncoding result{.name = full.substr(full.rfind('.') + 1), .where = m_in.since(begin)};
        if (result.name == full || full.ends_with("shared_memory")) return result;
        m_in.require("<");
        if (m_in.sees("[")) (result.fields["padding"] = value(depth + 1)).spelling = "padding";
        if (m_in.take("{")) {
            fields(result, depth);
            if (!m_in.take("}")) m_in.expected("',' or '}'");
            if (m_in.take(",")) fields(result, depth);
        } else {
            fields(result, depth);
        }
        m_in.require(">");
        return result;
    }

private:
    void fields(TritonEncoding& result, int depth) {
        do {
            const std::size_t begin = m_in.skipSpace();
            const std::string_view key = m_in.word();
            if (key.empty()) m_in.expected("the name of a field");
            if (result.has(key)) throw LayoutError(fmt::format("{} is given twice", key), m_in.since(begin));
            m_in.require("=");
            if (key == "ctaLayout" && depth < kMaxEncodingDepth && m_in.take("{")) {
                if (!m_in.sees("}")) fields(result, depth + 1);
                if (!m_in.take("}")) m_in.expected("',' or '}'");
                continue;
            }
            result.fields[key] = value(depth + 1);
            result.fields[key].spelling = key;
        } while (m_in.take(","));
    }

    TritonValue value(int depth) {
        const std::size_t begin = m_in.skipSpace();
        if (depth > kMaxEncodingDepth) m_in.expected(fmt::format("at most {} levels of nesting", kMaxEncodingDepth));
        TritonValue result;
        if (m_in.sees("#")) {
            result.kind = TritonValue::Kind::Encoding;
            encoding(depth);
        } else if (m_in.take("[")) {
            result.kind = TritonValue::Kind::List;
            while (!m_in.take("]")) {
                if (!result.items.empty() && !m_in.take(",")) m_in.expected("',' or ']'");
                if (result.items.size() == kMaxEncodingItems)
                    m_in.expected(fmt::format("at most {} items", kMaxEncodingItems));
                result.items.push_back(value(depth + 1));
            }
        } else if (m_in.take("true")) {
            result.number = 1;
        } else if (!m_in.take("false")) {
            result.number = m_in.number();
            if (m_in.take(":+")) {
                result.kind = TritonValue::Kind::List;
                result.items.resize(2);
                result.items[0].number = result.number;
                result.items[1].number = m_in.number();
            }
        }
        result.where = m_in.since(begin);
        return result;
    }

    TextScanner& m_in;
};

std::int64_t numberIn(const TritonValue& value) {
    if (value.kind != TritonValue::Kind::Number) throw LayoutError("expected a number", value.where);
    return value.number;
}

const std::vector<TritonValue>& itemsIn(const TritonValue& value) {
    if (value.kind != TritonValue::Kind::List) throw LayoutError("expected a list such as [1, 0]", value.where);
    return value.items;
}

Shape numbersIn(const TritonValue& value) {
    Shape numbers;
    for (const TritonValue& item : itemsIn(value)) numbers.push_back(numberIn(item));
    return numbers;
}

/// Just past the bracket that closes the `<` or the `(` at `at`, or the end.
std::size_t pastBrackets(std::string_view text, std::size_t at) {
    const std::string_view brackets = text.substr(at).starts_with('(') ? "()" : "<>";
    for (int depth = 0; at < text.size(); ++at) {
        if (text[at] == brackets[0]) ++depth;
        if (text[at] == brackets[1] && --depth == 0) return at + 1;
    }
    return at;
}

/// `#ttg.blocked`, `#mma`, `gl.BlockedLayout` or `mma`.
std::string_view nameAt(std::string_view text, std::size_t at) {
    return TextScanner(text, "text", at).word("_.#");
}

/// Moves past the `=` or the `: gl.constexpr =` that gives a variable one of Gluon's layouts, if that follows.
bool takeGluonAssignment(TextScanner& scanner) {
    TextScanner ahead = scanner;
    if (ahead.take(":")) ahead.word("_.");
    if (!ahead.take("=")) return false;
    const std::size_t value = ahead.skipSpace();
    if (encodingOfGluonClass(ahead.word("_.")).empty()) return false;
    scanner.moveTo(value);
    return true;
}

/// The buffer that a type is a part of. Empty if it is a whole one, even if that is one among several.
std::optional<Shape> wholeOf(const TritonType& type) {
    if (type.allocated.empty() || !type.stated.shape) return std::nullopt;
    const Shape& shape = *type.stated.shape;
    if (type.allocated.size() < shape.size() ||
        !std::equal(shape.rbegin(), shape.rend(), type.allocated.rbegin(), std::less_equal{})) {
        throw LayoutError(fmt::format("the shape {} is no part of this", shapeText(shape)), type.allocatedWhere);
    }
    const Shape whole(type.allocated.end() - std::ssize(shape), type.allocated.end());
    return whole == shape ? std::nullopt : std::optional(whole);
}

/// The start of the line that `at` is in, which has an instruction's result and operands.
std::string_view instructionAt(std::string_view text, std::size_t at) {
    constexpr std::size_t kMostBytes = 512;
    const std::size_t begin = text.rfind('\n', at) + 1;
    return text.substr(begin, std::min(at - begin, kMostBytes));
}

/// Those of an instruction, such as `%0`; its result comes first.
std::vector<std::string_view> valueNamesIn(std::string_view instruction) {
    std::vector<std::string_view> names;
    for (std::size_t at = instruction.find('%'); at != kNowhere; at = instruction.find('%', at + 1))
        names.push_back(TextScanner(instruction, "text", at).word("%_.$-#"));
    return names;
}

}  // namespace

const TritonValue& TritonEncoding::field(std::string_view key) const {
    if (!has(key)) throw LayoutError(fmt::format("{} needs the field {}", name, key), where);
    return fields.at(key);
}

std::int64_t TritonEncoding::number(std::string_view key) const {
    return numberIn(field(key));
}

std::int64_t TritonEncoding::numberOr(std::string_view key, std::int64_t absent) const {
    return has(key) ? number(key) : absent;
}

std::int64_t TritonEncoding::powerOfTwo(std::string_view key) const {
    if (!isPowerOfTwo(number(key))) refuse(key, fmt::format("{} must be a power of two", field(key).spelling));
    return number(key);
}

Shape TritonEncoding::list(std::string_view key) const {
    return numbersIn(field(key));
}

Shape TritonEncoding::powersOfTwo(std::string_view key, std::size_t rank) const {
    Shape sizes = list(key);
    if (sizes.size() != rank)
        refuse(key,
               fmt::format("{} has {} entries, but the tensor has {} axes", field(key).spelling, sizes.size(), rank));
    if (!std::ranges::all_of(sizes, isPowerOfTwo))
        refuse(key, fmt::format("{} must hold powers of two", field(key).spelling));
    return sizes;
}

Shape TritonEncoding::order() const {
    Shape axes = list("order");
    Shape all(axes.size());
    std::iota(all.begin(), all.end(), 0);
    if (axes.empty() || !std::ranges::is_permutation(axes, all)) refuse("order", "the order must list each axis once");
    return axes;
}

std::vector<Index> TritonEncoding::vectors(std::string_view key) const {
    std::vector<Index> all;
    for (const TritonValue& item : itemsIn(field(key))) {
        all.push_back(numbersIn(item));
        if (all.back().size() != all.front().size()) throw LayoutError("the vectors differ in length", item.where);
    }
    return all;
}

void TritonEncoding::allowOnly(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, value] : fields) {
        bool severalBlocks = false;
        if (key == "CTAsPerCGA" || key == "CTASplitNum") {
            severalBlocks = std::ranges::any_of(numbersIn(value), [](std::int64_t count) { return count != 1; });
        } else if (key == "CGALayout" || key == "block") {
            severalBlocks = !itemsIn(value).empty();
        } else if (key != "CTAOrder" && std::ranges::count(keys, key) == 0) {
            refuse(key, fmt::format("{} has no field {} that can be read here", name, value.spelling));
        }
        if (severalBlocks)
            refuse(key, fmt::format("this spans several thread blocks; remove {} and give one block's shape",
                                    value.spelling));
    }
}

void TritonEncoding::refuse(std::string_view key, const std::string& message) const {
    throw LayoutError(message, has(key) ? fields.at(key).where : where);
}

/// A place where the text has an encoding.
struct TritonText::Use {
    TextSpan where;
    std::size_t encoding = 0;
    bool isType = false;
    bool isDefinition = false;
    std::size_t line = 0;
    bool inInstruction = false;
};

TritonText::TritonText(std::string_view text, Wanted wanted) : m_text(text) {
    const std::vector<Use> all = findUses();
    std::vector<Use> uses = all;
    if (uses.empty()) throw LayoutError("expected an encoding such as #ttg.blocked<{...}>", {0, text.size()});
    const std::optional<std::size_t> transfer = findTransfer(uses);
    const Use last = uses.back();
    std::erase_if(uses, [&](const Use& use) { return !isOfKind(use, wanted); });
    if (uses.empty()) {
        const TritonEncoding other = encodingAt(last.encoding);
        throw LayoutError(fmt::format(fmt::runtime(wanted == Wanted::Memory
                                                       ? "{} is not a layout of shared memory; if it says which thread "
                                                         "holds each element, give it as the thread layout"
                                                       : "{} is a layout of memory, and says nothing of threads"),
                                      other.name),
                          other.where);
    }
    if (!std::ranges::all_of(uses, &Use::isDefinition))
        std::erase_if(uses, [](const Use& u) { return u.isDefinition; });
    Use chosen = uses.back();
    const bool isAskedFor =
        !chosen.inInstruction || trim(text.substr(chosen.where.begin + chosen.where.length)).empty();
    for (const Use& use : uses) {
        if (!isAskedFor && use.line == transfer) chosen = use;
    }
    m_encoding = encodingAt(chosen.encoding);
    if (chosen.isType) {
        m_stated = readType(chosen.where.begin).stated;
        settleView(all, chosen);
    }

    std::set<std::string_view> distinct;
    for (const Use& use : uses) distinct.insert(text.substr(use.where.begin, use.where.length));
    if (distinct.size() == 1) return;
    m_notes.push_back(fmt::format(
        "the text has {} layouts, and {} is taken: {}. For another, repeat its type or "
        "its alias at the end",
        distinct.size(),
        chosen.line == transfer && !isAskedFor ? fmt::format("that of the transfer on line {}", chosen.line + 1)
                                               : "the last",
        text.substr(chosen.where.begin, chosen.where.length)));
}

bool TritonText::isOfKind(const Use& use, Wanted wanted) const {
    std::string_view name = nameAt(m_text, resolve(use.encoding));
    if (!name.starts_with('#')) {
        name = encodingOfGluonClass(name);
    } else if (name.find('.') == kNowhere) {
        return use.isType;  // An undefined alias in a type is reported later.
    }
    if (name.ends_with("shared_memory") || name.find("tensor_memory") != kNowhere) return false;
    return (name.find("shared") != kNowhere) == (wanted == Wanted::Memory);
}

std::optional<std::size_t> TritonText::findTransfer(const std::vector<Use>& uses) const {
    std::optional<std::size_t> load;
    std::optional<std::size_t> store;
    for (std::size_t at = 1; at < uses.size(); ++at) {
        const Use& from = uses[at - 1];
        const Use& to = uses[at];
        const std::size_t end = from.where.begin + from.where.length;
        if (!from.isType || !to.isType || from.line != to.line) continue;
        // One type alone on each side of the arrow, unlike a dot's `a * b -> c`.
        if (m_text.substr(end, to.where.begin - end).find("->") == kNowhere || (at > 1 && uses[at - 2].line == to.line))
            continue;
        try {
            if (readType(from.where.begin).stated.shape != readType(to.where.begin).stated.shape) continue;
        } catch (const LayoutError&) {
            continue;  // It may not be the one that is asked for.
        }
        if (isOfKind(from, Wanted::Memory) && isOfKind(to, Wanted::Threads)) load = to.line;
        if (isOfKind(from, Wanted::Threads) && isOfKind(to, Wanted::Memory)) store = to.line;
    }
    return load ? load : store;
}

std::optional<Index> TritonText::findOrigin(const std::vector<Use>& uses, Use view) const {
    const auto textOf = [&](const Use& use) { return m_text.substr(use.where.begin, use.where.length); };
    Index origin(readType(view.where.begin).stated.shape.value_or(Shape{}).size());
    std::vector<std::string_view> names = valueNamesIn(instructionAt(m_text, view.where.begin));
    for (std::size_t at = uses.size(); at-- > 1;) {
        const Use& from = uses[at - 1];
        const Use& to = uses[at];
        if (to.where.begin > view.where.begin || !from.isType || from.line != to.line ||
            (at > 1 && uses[at - 2].line == to.line) || textOf(to) != textOf(view))
            continue;
        const std::string_view instruction = instructionAt(m_text, from.where.begin);
        const std::size_t operation = instruction.find("memdesc_subslice");
        const std::vector<std::string_view> own = valueNamesIn(instruction);
        if (operation == kNowhere || own.empty() || (!names.empty() && std::ranges::count(names, own[0]) == 0))
            continue;
        TextScanner offsets(m_text, "text", static_cast<std::size_t>(instruction.data() - m_text.data()) + operation);
        offsets.skipPast('[');
        for (std::int64_t& position : origin) {
            position = checkedAdd(position, offsets.number());
            offsets.require(&position == &origin.back() ? "]" : ",");
        }
        if (!wholeOf(readType(from.where.begin))) return origin;
        view = from;
        names = {own.back()};
    }
    return std::nullopt;
}

void TritonText::settleView(const std::vector<Use>& uses, const Use& chosen) {
    const std::optional<Shape> whole = wholeOf(readType(chosen.where.begin));
    if (!whole) return;
    const std::optional<Index> origin = findOrigin(uses, chosen);
    m_view = TritonView{*whole, origin.value_or(Index(whole->size()))};
    if (origin) return;
    m_notes.push_back(
        fmt::format("this is a part of a buffer of {}, and is taken to start at its first element. For another place, "
                    "paste its memdesc_subslice line too",
                    shapeText(*whole)));
}

std::vector<TritonText::Use> TritonText::findUses() {
    std::vector<Use> uses;
    TextScanner scanner(m_text, "text");
    while (!scanner.atEnd()) {
        const std::size_t begin = scanner.skipSpace();
        // After an arrow, `!ttg.memdesc` may be left out.
        const bool isBareType = scanner.sees("<") && m_text.substr(0, begin).ends_with("-> ");
        const std::string_view word = scanner.word("_.#");
        const bool isAttribute = word.size() > 1 && word[0] == '#';
        const std::string_view opener = isAttribute ? "<" : "(";
        const std::size_t next = scanner.skipSpace();
        if (isAttribute ? scanner.take("=") : !word.empty() && takeGluonAssignment(scanner)) {
            if (isAttribute && !scanner.sees("#")) continue;  // Such as a source location.
            const std::size_t definition = m_aliases[word] = scanner.skipSpace();
            uses.push_back({{begin, word.size()}, definition, false, true});
            scanner.word("_.#");
            if (scanner.sees(opener)) scanner.moveTo(pastBrackets(m_text, scanner.skipSpace()));
        } else if (isAttribute || (scanner.sees("(") && !encodingOfGluonClass(word).empty())) {
            if (scanner.sees(opener)) scanner.moveTo(pastBrackets(m_text, next));
            uses.push_back({scanner.since(begin), begin});
        } else if (scanner.atEnd() && m_aliases.contains(word) && trim(instructionAt(m_text, begin)).empty()) {
            uses.push_back({{begin, word.size()}, begin});
        } else if (word == "shared_memory_descriptor" ? scanner.sees("<") : scanner.sees("<[")) {
            const std::size_t end = pastBrackets(m_text, next);
            if (const std::optional<std::size_t> encoding = findGluonLayout(m_text.substr(0, end), next))
                uses.push_back({{begin, end - begin}, *encoding, true});
            scanner.moveTo(end);
        } else if ((isBareType || word == "tensor" || word.ends_with("desc")) && scanner.take("<") &&
                   scanner.seesDigit()) {
            const std::size_t end = pastBrackets(m_text, next);
            const std::size_t encoding = m_text.substr(0, end).find('#', next);
            if (encoding != kNowhere) uses.push_back({{begin, end - begin}, encoding, true});
            scanner.moveTo(end);
        } else if (word.empty()) {
            scanner.moveTo(begin + 1);
        }
    }
    std::size_t at = 0;
    std::size_t line = 0;
    bool hasValue = false;  // Every instruction names one, as `%0`.
    for (Use& use : uses) {
        for (; at < use.where.begin; ++at) {
            if (m_text[at] == '\n') ++line;
            hasValue = m_text[at] == '%' || (hasValue && m_text[at] != '\n');
        }
        use.line = line;
        use.inInstruction = hasValue;
    }
    return uses;
}

std::size_t TritonText::resolve(std::size_t at) const {
    for (int depth = 0; depth < kMaxEncodingDepth; ++depth) {
        const auto alias = m_aliases.find(nameAt(m_text, at));
        if (alias == m_aliases.end()) break;
        at = alias->second;
    }
    return at;
}

TritonEncoding TritonText::encodingAt(std::size_t at) const {
    TextScanner scanner(m_text, "text", resolve(at));
    const bool isAttribute = scanner.sees("#");
    TritonEncoding result = isAttribute ? EncodingReader(scanner).encoding(0) : readGluonLayout(scanner);
    if (result.fields.empty()) {
        throw LayoutError(fmt::format("{0}{1} is not defined as a layout; paste its line too: {0}{1} = {2}...",
                                      isAttribute ? "#" : "", result.name, isAttribute ? "#ttg" : "gl"),
                          result.where);
    }
    return result;
}

TritonEncoding TritonText::parentOf(const TritonEncoding& child) const {
    const TritonValue& parent = child.field("parent");
    if (parent.kind != TritonValue::Kind::Encoding) child.refuse("parent", "expected an encoding or its alias");
    return encodingAt(parent.where.begin);
}

TritonType TritonText::readType(std::size_t at) const {
    TextScanner scanner(m_text, "text", at);
    scanner.skipPast('<');
    if (!scanner.seesDigit()) return readGluonType(scanner);
    const auto extents = [&] {
        Shape shape;
        do {
            if (shape.size() == kMaxLogicalRank) scanner.expected(fmt::format("at most {} axes", kMaxLogicalRank));
            shape.push_back(scanner.leadingNumber());
        } while (scanner.take("x") && scanner.seesDigit());
        return shape;
    };
    TritonType result{.stated = {.shape = extents()}};
    // A tensor of pointers is laid out for the elements that it loads.
    const bool isPointer = scanner.take("!tt.ptr<");
    const std::string_view type = scanner.word();
    if (type.empty()) scanner.expected("an element type such as f16");
    result.stated.dtype = compilerDType(type);
    if (isPointer) scanner.skipPast('>');
    scanner.require(",");
    while (!scanner.take(">")) {
        const std::size_t begin = scanner.skipSpace();
        if (scanner.sees("#")) {
            EncodingReader(scanner).encoding(0);
        } else if (!scanner.seesDigit()) {
            if (scanner.word().empty()) scanner.expected("'>'");
        } else {
            result.allocated = extents();
            result.allocatedWhere = scanner.since(begin);
        }
        if (!scanner.sees(">") && !scanner.take(",")) scanner.expected("',' or '>'");
    }
    return result;
}

bool isTritonText(std::string_view text) {
    // XLA has a # too, which a parenthesis follows.
    for (std::size_t at = text.find('#'); at != kNowhere && at + 1 < text.size(); at = text.find('#', at + 1)) {
        if (isLetter(text[at + 1])) return true;
    }
    return findGluonLayout(text).has_value();
}

Shape shapeSpannedBy(const std::vector<Index>& vectors) {
    Shape shape(vectors.front().size(), 1);
    for (const Index& vector : vectors) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            while (shape[axis] <= vector[axis]) shape[axis] *= 2;
        }
    }
    return shape;
}

}  // namespace layoutscope
