// Words of bits as simulators and debuggers write them. They are listed as unsigned integers, which a dtype then views.
//
//     @10  3c00  bc_00  // Verilog, with an address in words
//     0x7ffe1000 <tile>:  0x3c00  0xbc00
//     const uint16_t tile[] = {0x3c00, 0xbc00};

#include "core/io/formats/bit_words.h"

#include <bit>
#include <charconv>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/layout/field_error.h"
#include "core/tensor/element.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr int kHexBits = 4;
/// So much of a file decides what it is.
constexpr std::size_t kSampledBytes = 1 << 20;
/// As many as the widest vector that Verilog promises.
constexpr std::int64_t kMostWordBits = 1 << 16;

bool hasHexPrefix(std::string_view word) {
    return word.size() > 2 && word[0] == '0' && toLower(word[1]) == 'x';
}

/// The width of the C integer type that a declaration names; zero if it names none.
std::int64_t declaredBits(const std::vector<std::string_view>& declaration) {
    // The first that fits wins, as "unsigned short int" needs.
    constexpr auto kTypes = std::to_array<std::pair<std::string_view, int>>({{"int8_t", 8},
                                                                             {"int16_t", 16},
                                                                             {"int32_t", 32},
                                                                             {"int64_t", 64},
                                                                             {"char", 8},
                                                                             {"short", 16},
                                                                             {"int", 32},
                                                                             {"unsigned", 32}});
    if (std::ranges::count(declaration, "long") == 2) return 64;
    if (std::ranges::count(declaration, "long") == 1) return 0;  // Its width depends on the platform.
    for (const auto& [type, bits] : kTypes) {
        for (const std::string_view word : declaration) {
            if (type.ends_with("_t") ? word.find(type) != kNowhere : word == type) return bits;
        }
    }
    return 0;
}

/// Splits text into lines of tokens, without comments and punctuation.
class Tokens {
public:
    explicit Tokens(std::string_view text) : m_rest(withoutByteOrderMark(text)) {}

    /// Goes on to the next line that has any. False at the end.
    bool nextLine() {
        m_line.clear();
        m_afterEmptyCell = {};
        m_label = {};
        int separators = 0;  // Since the last token or bracket.
        while (!m_rest.empty() && (m_line.empty() || (m_rest[0] != '\n' && m_rest[0] != '\r'))) {
            if (m_rest.starts_with("/*")) {
                const std::size_t end = m_rest.find("*/", 2);
                if (end == kNowhere) throw TextFault(m_rest, "this comment does not end");
                m_rest.remove_prefix(end + 2);
            } else if (m_rest.starts_with("//") || m_rest[0] == '#' || m_rest.starts_with(kCodeFence)) {
                m_rest.remove_prefix(std::min(m_rest.find_first_of("\r\n"), m_rest.size()));
            } else if (const std::size_t gap = gapAt(0); gap > 0) {
                if (m_rest[0] == '\n' || m_rest[0] == '\r') m_label = {};
                if (m_rest[0] == ',' || m_rest[0] == ';') ++separators;
                if (std::string_view("{}[]()").find(m_rest[0]) != kNowhere) separators = 0;
                m_rest.remove_prefix(gap);
            } else {
                if (std::exchange(separators, 0) > 1 && !m_line.empty()) m_afterEmptyCell = m_rest;
                takeToken();
            }
        }
        return !m_line.empty();
    }

    [[nodiscard]] const std::vector<std::string_view>& line() const { return m_line; }

    /// The rest of the text from a token of this line that has an empty cell before it; empty if there is none.
    [[nodiscard]] std::string_view afterEmptyCell() const { return m_afterEmptyCell; }

    /// The first token of the label that this line starts with; empty if it has none.
    [[nodiscard]] std::string_view label() const { return m_label; }

    /// How many C arrays of integers have been declared so far, and how wide the last one's elements are.
    [[nodiscard]] int arrayCount() const { return m_arrayCount; }
    [[nodiscard]] std::int64_t elementBits() const { return m_elementBits; }

private:
    [[nodiscard]] std::size_t gapAt(std::size_t at) const {
        if (m_rest.substr(at).starts_with(kNoBreakSpace)) return kNoBreakSpace.size();
        return isSpace(m_rest[at]) || std::string_view(",;|{}[]()\"").find(m_rest[at]) != kNowhere ? 1 : 0;
    }

    /// What comes before `=` or `:` is a name or an address, unless words came first.
    void takeToken() {
        std::size_t size = 1;
        const auto endsLabel = [&] { return m_rest[size - 1] == ':' || m_rest[size - 1] == '='; };
        while (size < m_rest.size() && !endsLabel() && gapAt(size) == 0 && m_rest[size] != '/' && m_rest[size] != '#')
            ++size;
        const bool isLabel = endsLabel() && (m_line.size() < 2 || !hasHexPrefix(m_line[1]) || !hasHexPrefix(m_line[0]));
        const bool declares = m_rest[size - 1] == '=';
        m_line.push_back(m_rest.substr(0, size));
        m_rest.remove_prefix(size);
        // Python prints a list of hex() with quotes.
        if (std::string_view& word = m_line.back(); word.starts_with("'0x") && word.ends_with('\''))
            word = word.substr(1, size - 2);
        if (!isLabel) return;
        if (m_label.empty()) m_label = m_line[0];
        const std::int64_t bits = declares ? declaredBits(m_line) : 0;
        m_line.clear();
        // As in "tile_len = 64", which says something about the words and is none of them.
        while (!m_rest.empty() && (m_rest[0] == ' ' || m_rest[0] == '\t')) m_rest.remove_prefix(1);
        if (declares && !m_rest.empty() && isDigit(m_rest[0]) && (bits > 0 || !hasHexPrefix(m_rest))) {
            m_rest.remove_prefix(std::min(m_rest.find_first_of("\r\n"), m_rest.size()));
        } else if (bits > 0 && trim(m_rest.substr(0, kLongestIndent)).starts_with('{')) {
            ++m_arrayCount;
            m_elementBits = bits;
        }
    }

    static constexpr std::size_t kLongestIndent = 64;

    std::string_view m_rest;
    std::string_view m_label;
    int m_arrayCount = 0;
    std::int64_t m_elementBits = 0;
    std::vector<std::string_view> m_line;
    std::string_view m_afterEmptyCell;
};

/// What the start of a file is made of.
struct Census {
    explicit Census(std::string_view bytes) {
        if (kindOfText(bytes) == TextKind::Binary) return;
        std::string_view sample = bytes.substr(0, kSampledBytes);
        if (sample.size() < bytes.size()) sample = sample.substr(0, sample.find_last_of(" ,\r\n"));
        isText = true;
        hasLabels = sample.find_first_of(":=") != kNowhere && sample.find("//") == kNowhere;
        try {
            for (Tokens tokens(sample); tokens.nextLine();) {
                const auto isName = [](std::string_view word) { return isLetter(word[0]); };
                if (bare == 0 && std::ranges::all_of(tokens.line(), isName)) heading = std::ssize(tokens.line());
                for (const std::string_view word : tokens.line()) add(word);
            }
        } catch (const TextFault&) {
            return;  // A comment goes on past the sample.
        }
    }

    void add(std::string_view word) {
        if (hasHexPrefix(word)) {
            ++prefixed;
        } else if (word.starts_with('@') && isHexDigits(word.substr(1))) {
            ++addresses;
        } else if (!isHexDigits(word)) {
            ++(numberIn(word) ? fractions : others);
        } else {
            width = bare++ == 0 || width == word.size() ? word.size() : 0;
            zeros += word == "0" ? 1 : 0;
            const bool isInteger = std::ranges::all_of(word, isDigit);
            integers += isInteger ? 1 : 0;
            exponents += !isInteger && numberIn(word) ? 1 : 0;
            binary += word.find_first_not_of("01") == kNowhere ? 1 : 0;
        }
    }

    /// Nothing but words of one width, which is whole bytes.
    [[nodiscard]] bool isRegular() const {
        return bare > 1 && width > 0 && width % 2 == 0 && prefixed + fractions + others == 0 && !hasLabels;
    }

    [[nodiscard]] std::int64_t withLetters() const { return bare - integers - exponents; }

    bool isText = false;
    bool hasLabels = false;
    std::int64_t prefixed = 0;
    std::int64_t addresses = 0;
    std::int64_t fractions = 0;
    std::int64_t others = 0;
    std::int64_t bare = 0;  ///< Words of hexadecimal digits. The counts below are among these.
    std::int64_t zeros = 0;
    std::int64_t integers = 0;
    std::int64_t exponents = 0;  ///< Such as 1e02.
    std::int64_t binary = 0;
    std::int64_t heading = 0;  ///< Those of the first line, if they could be the names of columns: c0, c1.
    std::size_t width = 0;     ///< Zero if they differ.
};

/// Takes a word's address, and its digits with any underscores.
using BitsSink = std::function<void(std::int64_t address, std::string_view digits)>;

struct WordScan {
    std::int64_t first = kMaxSize;  ///< The lowest address.
    std::int64_t end = 0;
    std::int64_t count = 0;
    std::int64_t columns = 0;  ///< Words on a line; -1 if lines differ.
    std::int64_t fewestBits = kMaxSize;
    std::int64_t mostBits = 0;
    bool addressed = false;
    std::string title;
};

/// Lines that start with "0x7ffe10 <tile>:" or "3:" are read one after the other, so none may be missing or repeated.
/// Their numbers may count bytes, words or rows, and without a 0x in either radix.
class LineNumbers {
public:
    /// Throws unless the numbers so far rise evenly: by the line, or by the word.
    void add(std::string_view label, const std::vector<std::string_view>& words) {
        // The label is followed by a word, so there is a next character.
        const bool isTime =
            label.size() <= 3 && label.ends_with(':') && isDigit(*label.end()) && label.end() != words[0].begin();
        if (isTime) return;
        const bool prefixed = hasHexPrefix(label);
        const std::string_view digits = label.substr(0, label.find(':')).substr(prefixed ? 2 : 0);
        if (digits.empty() || !isHexDigits(digits) || (!prefixed && !isDigit(digits[0]) && m_lines == 0)) return;
        if (prefixed) m_readings[1].byLine = m_readings[1].byWord = false;
        for (Reading& reading : m_readings) {
            std::uint64_t number = 0;
            const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), number, reading.radix);
            const bool parsed = result.ptr == digits.data() + digits.size();
            const std::uint64_t step = number - reading.last;
            if (m_lines == 1) reading.lineStep = step;
            if (m_lines == 1) reading.wordStep = step / m_lastWords;
            const bool rises = parsed && (m_lines == 0 || number > reading.last);
            reading.byLine = reading.byLine && rises && (m_lines == 0 || step == reading.lineStep);
            reading.byWord = reading.byWord && rises && (m_lines == 0 || step == reading.wordStep * m_lastWords);
            reading.last = number;
        }
        if (std::ranges::none_of(m_readings, [](const Reading& reading) { return reading.byLine || reading.byWord; })) {
            throw TextFault(
                label,
                fmt::format(
                    "the address {} does not follow on from those before it; put each region in a file of its own",
                    excerpt(label.substr(0, label.find(':')))));
        }
        ++m_lines;
        m_lastWords = words.size();
    }

private:
    struct Reading {
        int radix;
        std::uint64_t last = 0;
        std::uint64_t lineStep = 0;
        std::uint64_t wordStep = 0;
        bool byLine = true;
        bool byWord = true;
    };

    std::array<Reading, 2> m_readings{{{.radix = 16}, {.radix = 10}}};
    std::int64_t m_lines = 0;
    std::uint64_t m_lastWords = 1;
};

std::int64_t addressIn(std::string_view token) {
    std::int64_t address = 0;
    const std::string_view digits = token.substr(hasHexPrefix(token.substr(1)) ? 3 : 1);
    for (const char c : digits) {
        if (c == '_') continue;
        if (hexDigitValue(c) < 0 || address >= kMaxSize / 16) throw TextFault(token, excerpt(token) + " is no address");
        address = address * 16 + hexDigitValue(c);
    }
    if (digits.empty()) throw TextFault(token, "an address must follow @ without a space");
    return address;
}

std::string_view digitsOf(std::string_view word, int digitBits, bool prefixed) {
    std::string_view digits = word;
    if (hasHexPrefix(word) && digitBits == kHexBits) {
        digits = word.substr(2, word.find_last_not_of("uUlL") - 1);
    } else if (word == "<repeats") {
        throw TextFault(word,
                        "gdb has shortened a run of equal words; print it again after `set print repeats unlimited`");
    } else if (prefixed && word != "0") {  // printf's %#x gives zero no prefix.
        throw TextFault(word, excerpt(word) + " lacks the 0x that the other words have");
    }
    const auto isValid = [&](char c) {
        return c == '_' || (hexDigitValue(c) >= 0 && hexDigitValue(c) < 1 << digitBits);
    };
    if (std::ranges::all_of(digits, isValid) && digits.find_first_not_of('_') != kNowhere) return digits;
    const auto isUnknown = [](char c) { return toLower(c) == 'x' || toLower(c) == 'z' || c == '?'; };
    if (std::ranges::any_of(digits, isUnknown) &&
        std::ranges::all_of(digits, [&](char c) { return isValid(c) || isUnknown(c); })) {
        throw TextFault(word, excerpt(word) +
                                  " has bits that are unknown (x) or not driven (z), which no tensor can "
                                  "hold; initialise the memory, or write only the part that is used");
    }
    throw TextFault(word, fmt::format("{} is not a {} word", excerpt(word), digitBits == 1 ? "binary" : "hexadecimal"));
}

/// With `prefixed`, words start with 0x, and so lines of other text can be told from them and skipped as titles.
WordScan scanBits(std::string_view text, int digitBits, bool prefixed, const BitsSink& sink) {
    WordScan scan;
    std::int64_t address = 0;
    LineNumbers numbers;
    try {
        for (Tokens tokens(text); tokens.nextLine();) {
            const std::vector<std::string_view>& line = tokens.line();
            if (prefixed && scan.count == 0 && !isDigit(line[0][0]) && line[0][0] != '@' && line[0][0] != '-') {
                if (scan.title.empty()) scan.title = excerpt({line[0].begin(), line.back().end()});
                continue;
            }
            if (!tokens.afterEmptyCell().empty())
                throw TextFault(tokens.afterEmptyCell(), "a word is missing between two separators");
            if (tokens.label() == ":") throw TextFault(tokens.label(), "a colon starts it, as in Intel HEX");
            if (tokens.arrayCount() > 1)
                throw TextFault(line[0], "a second array starts here; put each in a file of its own");
            numbers.add(tokens.label(), line);
            scan.columns = scan.columns == 0 || scan.columns == std::ssize(line) ? std::ssize(line) : -1;
            for (const std::string_view token : line) {
                if (token.starts_with('@')) {
                    address = addressIn(token);
                    scan.addressed = true;
                    continue;
                }
                const std::string_view digits = digitsOf(token, digitBits, prefixed);
                const std::int64_t bits =
                    std::max((std::ssize(digits) - std::ranges::count(digits, '_')) * digitBits, tokens.elementBits());
                if (bits > kMostWordBits)
                    throw TextFault(token, fmt::format("a word is past the limit of {} bits", kMostWordBits));
                if (token != "0") scan.fewestBits = std::min(scan.fewestBits, bits);
                scan.mostBits = std::max(scan.mostBits, bits);
                scan.first = std::min(scan.first, address);
                scan.end = std::max(scan.end, address + 1);
                ++scan.count;
                sink(address++, digits);
            }
        }
    } catch (const TextFault& fault) {
        failAtLine(text, fault);
    }
    if (scan.count == 0) fail("it holds no words");
    return scan;
}

/// The words of one file, and the arrays that they can become.
struct Words {
    SharedStorage text;
    int digitBits;
    bool prefixed;
    WordScan scan;

    [[nodiscard]] Shape shape() const {
        const bool isTable = !scan.addressed && prefixed && scan.columns > 1 && scan.columns < scan.count;
        return isTable ? Shape{scan.count / scan.columns, scan.columns} : Shape{scan.end - scan.first};
    }

    [[nodiscard]] bool isWholeBytes() const { return scan.fewestBits == scan.mostBits && scan.mostBits % 8 == 0; }

    /// Each word takes `slotBits`, from its lowest digit.
    [[nodiscard]] SharedStorage packed(std::int64_t slotBits) const {
        const std::int64_t size = ceilDiv(checkedMultiply(scan.end - scan.first, slotBits), 8);
        checkSpan(size);
        const auto buffer = std::make_shared<SpillBuffer>(size);
        const std::span<std::byte> bytes = buffer->writable();
        std::ranges::fill(bytes, std::byte{});
        text->checkIntact();
        scanBits(viewOf(text->bytes()), digitBits, prefixed, [&](std::int64_t address, std::string_view digits) {
            if (address < scan.first || address >= scan.end) fail("it has changed since it was opened");
            const std::int64_t start = (address - scan.first) * slotBits;
            // A later word replaces one of the same address.
            for (std::int64_t bit = 0; scan.addressed && bit < slotBits; bit += 4)
                storeElement(bytes.data(), (start + bit) / 4, 4, 0);
            std::int64_t bit = 0;
            for (std::size_t i = digits.size(); i-- > 0;) {
                if (digits[i] == '_') continue;
                const int value = hexDigitValue(digits[i]);
                if (value != 0 && bit >= slotBits)
                    throw TextFault(digits, fmt::format("{} does not fit {} bits", excerpt(digits), slotBits));
                if (value != 0) bytes[(start + bit) / 8] |= static_cast<std::byte>(value << (start + bit) % 8);
                bit += digitBits;
            }
        });
        text->checkIntact();
        return buffer;
    }

    void checkSpan(std::int64_t size) const {
        if (size > kMaxImpliedBytes + std::ssize(text->bytes()) * 4) {
            fail("its addresses span {} bytes, which is past the limit of {}; put each region in a file of its own",
                 withThousands(size), withThousands(kMaxImpliedBytes));
        }
    }

    /// Without its storage. Words that no integer matches are rows of bytes, the lowest first.
    [[nodiscard]] StoredArray asListed() const {
        const std::int64_t size = ceilDiv(scan.mostBits, 8);
        StoredArray array{.shape = shape()};
        if (size > 8 || (isWholeBytes() && !std::has_single_bit(static_cast<std::uint64_t>(size)))) {
            array.shape.push_back(size);
        } else if (size > 1) {
            array.dtype = size == 2 ? DType::UInt16 : size <= 4 ? DType::UInt32 : DType::UInt64;
        }
        return array;
    }

    /// Words of whole bytes are memory, which readTensor() views as any dtype. Others are one element each.
    [[nodiscard]] StoredArray readAs(std::optional<DType> dtype) const {
        StoredArray array = asListed();
        const bool isRows = array.shape.size() > shape().size();
        const bool isMemory = isRows ? !dtype || bitsOf(*dtype) < scan.mostBits : !dtype || isWholeBytes();
        if (!isMemory) array = {.dtype = *dtype, .shape = shape()};
        array.storage = packed(isMemory && isRows ? array.shape.back() * 8 : bitsOf(array.dtype));
        return array;
    }
};

template <int DigitBits>
void list(const SourceFile& file, Listing& listing) {
    const Census census(file.bytes);
    const bool prefixed = DigitBits == kHexBits && census.prefixed > 0 && census.prefixed >= census.bare - census.zeros;
    const Words words{file.storage, DigitBits, prefixed,
                      scanBits(file.bytes, DigitBits, prefixed, [](std::int64_t, std::string_view) {})};
    const WordScan& scan = words.scan;
    const StoredArray listed = words.asListed();
    words.checkSpan(bytesFor(listed.dtype, elementCount(listed.shape)));
    TensorEntry entry = decodedEntry("", listed.dtype, listed.shape, DigitBits == 1 ? "binary" : "hex",
                                     [words] { return words.readAs(std::nullopt); });
    entry.parseAs = [words](DType dtype) { return words.readAs(dtype); };
    entry.note = fmt::format("its words are patterns of {} bits, and a dtype says what they stand for", scan.mostBits);
    if (!scan.title.empty()) addNote(entry, "what comes before them is skipped as a title: " + scan.title);
    if (scan.first > 0) addNote(entry, fmt::format("the first is at the address {:#x}", scan.first));
    if (scan.end - scan.first > scan.count) addNote(entry, "addresses that it skips are read as zero");
    addEntry(listing, std::move(entry));
}

/// A .mem file may be raw bytes too, so the format does not claim that extension.
bool isNamedAsHex(const SourceFile& file) {
    return hasExtensionOf(kHexWordsReader.format, file.path.native()) ||
           hasExtensionOf({.extensions = "*.mem"}, file.path.native());
}

Match matchHex(const SourceFile& file) {
    const Census census(file.bytes);
    if (!census.isText) return Match::No;
    const bool isPrefixed = census.prefixed > 0 && census.prefixed >= census.fractions + census.bare - census.zeros &&
                            census.prefixed > census.fractions && 4 * census.prefixed > census.others;
    const bool isAddressed = census.addresses > 0 && census.fractions == 0 && census.bare > census.others;
    const bool hasLetters = census.isRegular() && census.withLetters() > census.heading;
    return isPrefixed || isAddressed || hasLetters || isNamedAsHex(file) ? Match::Certain : Match::No;
}

Match matchBinary(const SourceFile& file) {
    return hasExtensionOf(kBinaryWordsReader.format, file.path.native()) ? Match::Certain : Match::No;
}

}  // namespace

const Reader kHexWordsReader{{"hex", "hexadecimal words", "*.memh *.hex *.vmem"}, matchHex, list<kHexBits>};
const Reader kBinaryWordsReader{{"memb", "binary words", "*.memb"}, matchBinary, list<1>};

void rejectAmbiguousDigits(const SourceFile& file) {
    if (hasExtensionOf({.extensions = "*.memh *.memb *.vmem"}, file.path.native())) return;
    const Census census(file.bytes);
    if (!census.isRegular()) return;
    const auto refuse = [](std::string_view doubt, std::string_view formats, const char* likeliest) {
        throw FieldError(Field::Format, fmt::format("its words could be {}; give the format {}", doubt, formats),
                         likeliest);
    };
    if (census.binary == census.bare && census.width >= 8 &&
        !hasExtensionOf({.extensions = "*.hex"}, file.path.native()))
        refuse("binary, hexadecimal or decimal", "memb, hex or text", "memb");
    if (census.addresses > 0 || kHexDumpReader.match(file) == Match::Certain) return;
    if (census.width > 16 && census.integers < census.bare &&
        !hasExtensionOf({.extensions = "*.mem"}, file.path.native()))
        refuse("wide numbers with the lowest byte last, or bytes in their order", "hex or hexdump", "hex");
    if (isNamedAsHex(file) || census.withLetters() > census.heading) return;
    if (census.heading == 1) refuse("hexadecimal, or decimal under a title", "hex or text", "hex");
    if (census.exponents > 0 && census.integers > 0)
        refuse("hexadecimal, or decimal with exponents", "hex or text", "hex");
}

}  // namespace layoutscope
