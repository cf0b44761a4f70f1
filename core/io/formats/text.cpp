// Numbers as people save or print them. Listing scans the text for its shape; loading scans it again for the values.

#include "core/base/text.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

#include <charconv>
#include <cmath>

#include "core/base/fail.h"
#include "core/io/formats/printed_digits.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/tensor/cast.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// How much of a file is looked at to tell what kind of text it is.
constexpr std::size_t kSampledBytes = 4096;

bool isPrintable(std::string_view text) {
    return std::ranges::none_of(text, [](char c) { return c >= 0 && c < ' ' && !isSpace(c); });
}

/// Where the brackets start, after any title; null if the numbers are in rows. A line like "shape: [2, 3]" is a title
/// if data follows it, and the data otherwise.
const char* findBrackets(std::string_view text) {
    constexpr int kLinesToSee = 40;
    const char* labelled = nullptr;
    for (int seen = 0; !text.empty() && seen < kLinesToSee;) {
        const std::string_view line = trim(takeLine(text));
        seen += line.empty() ? 0 : 1;
        const std::size_t at = findPrintedArray(line);
        if (at == kNowhere) {
            if (isRowOfNumbers(line)) return nullptr;
            continue;
        }
        const auto count = [&](std::string_view brackets) {
            return std::ranges::count_if(line, [&](char c) { return brackets.find(c) != kNowhere; });
        };
        const bool printedShape = at == 0 && line.front() == '(' && line.find_first_of("[.") == kNowhere;
        if ((at == 0 && !printedShape) || count("[({") > count("])}")) return line.data() + at;
        if (printedShape && labelled != nullptr && *labelled == '(') return labelled;  // Rows that are tuples.
        labelled = line.data() + at;
    }
    return labelled;
}

TextScan scanWords(std::string_view text, const WordSink& sink) {
    text = withoutByteOrderMark(text);
    if (const std::size_t zero = text.find('\0'); zero != kNowhere) {
        fail("it has a zero byte at {}, so it is binary data or UTF-16; save text as UTF-8, or read it as raw", zero);
    }
    try {
        const char* brackets = findBrackets(text);
        if (brackets == nullptr) return scanRows(text, sink);
        TextScan scan = scanBrackets(text.substr(brackets - text.data()), sink);
        for (std::string_view before = text.substr(0, brackets - text.data()); !before.empty();) {
            const std::string_view title = trim(takeLine(before));
            if (title.empty()) continue;
            scan.notes.push_back(fmt::format("what comes before the array is skipped as a title: {}", excerpt(title)));
            break;
        }
        return scan;
    } catch (const TextFault& fault) {
        failAtLine(text, fault);
    }
}

double requireNumber(std::string_view word, const char* where) {
    if (const std::optional<double> number = numberIn(word)) return *number;
    if (word.starts_with("...") || word.starts_with("…")) {
        throw TextFault{where,
                        "'...' means that values were left out when it was printed; save the array with np.save, "
                        "or print it with threshold=sys.maxsize"};
    }
    if (word.starts_with("0x") && word.ends_with(':')) {
        throw TextFault{where, excerpt(word) +
                                   " is an address; if the words after it are hexadecimal, give the format hex, and if "
                                   "not, print them again with gdb's x/x"};
    }
    const bool looksHex = word.starts_with("0x") || (word.find_first_not_of("0123456789abcdefABCDEF") == kNowhere &&
                                                     std::ranges::any_of(word, isDigit));
    throw TextFault{where,
                    fmt::format("{} is not a number{}", excerpt(word),
                                looksHex ? " in decimal; for bit patterns, give the format hex or hexdump" : "")};
}

/// Exact for every integer, where a double is not.
std::optional<Exact> integerIn(std::string_view word) {
    const bool negative = word.starts_with('-');
    if (negative || word.starts_with('+')) word.remove_prefix(1);
    std::uint64_t magnitude = 0;
    const auto result = std::from_chars(word.data(), word.data() + word.size(), magnitude);
    if (result.ec != std::errc{} || result.ptr != word.data() + word.size()) return std::nullopt;
    return Exact{.negative = negative, .mantissa = magnitude};
}

std::uint64_t bitsFor(std::string_view word, const char* where, DType dtype) {
    const double number = requireNumber(word, where);
    const std::optional<Exact> integer = isFloat(dtype) ? std::nullopt : integerIn(word);
    const std::uint64_t bits = encode(integer.value_or(fromDouble(number)), formatOf(dtype), {});
    const double stored = valueOf(bits, dtype);
    if (isFloat(dtype) ? std::isfinite(stored) != std::isfinite(number)
                       : stored != number || (integer && decode(bits, formatOf(dtype)).mantissa != integer->mantissa)) {
        throw TextFault{where, fmt::format("{} does not fit {}", excerpt(word), nameOf(dtype))};
    }
    return bits;
}

StoredArray parsed(const Storage& text, const Shape& shape, DType dtype) {
    const std::int64_t count = elementCount(shape);
    auto buffer = std::make_shared<SpillBuffer>(bytesFor(dtype, count));
    if (count > 0) buffer->writable().back() = {};
    std::int64_t done = 0;
    text.checkIntact();
    scanWords(viewOf(text.bytes()), [&](std::string_view word, const char* where) {
        if (done < count) storeElement(buffer->writable().data(), done++, bitsOf(dtype), bitsFor(word, where, dtype));
    });
    text.checkIntact();
    return {.storage = buffer, .dtype = dtype, .shape = shape};
}

Match match(const SourceFile& file) {
    if (hasExtensionOf(kTextReader.format, file.path.native())) return Match::Certain;
    const std::string_view start = file.bytes.substr(0, kSampledBytes);
    return isPrintable(start) && std::ranges::any_of(start, isDigit) ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    constexpr double kExactIntegers = 9007199254740992.0;
    bool losesDigits = false;
    PrintedDigits digits;
    TextScan scan = scanWords(file.bytes, [&](std::string_view word, const char* where) {
        const double number = requireNumber(word, where);
        if (std::abs(number) >= kExactIntegers && integerIn(word)) losesDigits = true;
        digits.add(word, number);
    });
    if (losesDigits && !scan.dtype)
        scan.notes.emplace_back("float64 rounds its integers from 2^53 up; give the dtype int64 to keep them");
    if (equalsIgnoringCase(file.path.extension().native(), ".csv"))
        std::ranges::copy(scan.notesIfCsv, std::back_inserter(scan.notes));
    const DType dtype = scan.dtype.value_or(DType::Float64);
    const auto parseAs = [text = file.storage, shape = scan.shape](DType wanted) {
        return parsed(*text, shape, wanted);
    };
    TensorEntry entry = decodedEntry("", dtype, scan.shape, "", [parseAs, dtype] { return parseAs(dtype); });
    entry.parseAs = parseAs;
    entry.printed = digits.rounding();
    entry.note = join(scan.notes, "; ");
    addEntry(listing, std::move(entry));
}

}  // namespace

const Reader kTextReader{{"text", "text", "*.txt *.csv *.tsv"}, match, list};

void failAtLine(std::string_view text, const TextFault& fault) {
    const std::string_view before = text.substr(0, fault.where - text.data());
    fail("line {}: {}", 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r')),
         fault.message);
}

std::string_view takeWord(std::string_view& text) {
    text.remove_prefix(std::ranges::find_if_not(text, isSpace) - text.begin());
    const std::string_view word = text.substr(0, std::ranges::find_if(text, isSpace) - text.begin());
    text.remove_prefix(word.size());
    return word;
}

std::string_view withoutByteOrderMark(std::string_view text) {
    return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

std::optional<double> numberIn(std::string_view word) {
    if (const std::optional<double> number = parseReal(word)) return number;
    if (equalsIgnoringCase(word, "true")) return 1;
    if (equalsIgnoringCase(word, "false")) return 0;
    constexpr std::string_view kMinusSign = "−";
    if (!word.starts_with(kMinusSign)) return std::nullopt;
    return parseReal(fmt::format("-{}", word.substr(kMinusSign.size())));
}

TextKind kindOfText(std::string_view bytes) {
    std::string start(bytes.substr(0, kSampledBytes));
    if (!isPrintable(start)) return TextKind::Binary;
    std::ranges::replace_if(
        start, [](char c) { return isSpace(c) || std::string_view(",;|\"[](){}").find(c) != kNowhere; }, ' ');
    std::int64_t words = 0;
    std::int64_t numbers = 0;
    for (const std::string_view word : split(start, ' ')) {
        words += word.empty() ? 0 : 1;
        numbers += numberIn(word) || word.starts_with("0x") ? 1 : 0;
    }
    return 2 * numbers >= words ? TextKind::Numbers : TextKind::Prose;
}

std::string_view takeLine(std::string_view& text) {
    const auto end = static_cast<std::size_t>(
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin());
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.starts_with(kCodeFence)) return line.substr(0, 0);
    // A spreadsheet's "#N/A" or "#DIV/0!" is a value that went wrong, and no comment.
    const std::size_t hash = line.find('#');
    for (const std::string_view error :
         {"#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#INF", "#IND", "#QNAN"}) {
        if (hash != kNowhere && line.substr(hash).starts_with(error)) return line;
    }
    return line.substr(0, hash);
}

}  // namespace layoutscope
