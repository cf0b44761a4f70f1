// The output of xxd, hexdump and od, turned back into the bytes that it shows.
//
//     00000000: 303e c737  0>.7            xxd. With -e, a group's bytes are reversed, which only the text betrays.
//     00000000  30 3e c7 37  |0>.7|        hexdump -C
//     0000000 3e30 37c7                    hexdump and od -x, whose groups are little-endian
//     *                                    The line before repeats up to the next offset.
//     303ec737                             xxd -p

#include <bit>
#include <charconv>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/formats/bit_words.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

constexpr std::size_t kShortestOffset = 6;
constexpr std::size_t kPlainLineDigits = 60;

/// Unlike takeLine(), it knows no comments, since the text beside the bytes may have any character.
std::string_view takeRow(std::string_view& text) {
    const auto size = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const std::string_view row = trim(text.substr(0, size));
    text.remove_prefix(std::min<std::size_t>(size + 1, text.size()));
    return row.starts_with(kCodeFence) ? row.substr(0, 0) : row;
}

std::string bytesOfDigits(std::string_view digits) {
    std::string bytes;
    for (std::size_t i = 0; i + 1 < digits.size(); i += 2)
        bytes += static_cast<char>(hexDigitValue(digits[i]) * 16 + hexDigitValue(digits[i + 1]));
    return bytes;
}

struct DumpLine {
    /// The offset is empty if this is no line of a dump.
    explicit DumpLine(std::string_view row) {
        std::string_view first = takeWord(row);
        hasColon = first.ends_with(':');
        first.remove_suffix(hasColon ? 1 : 0);
        if (first.size() < kShortestOffset || !isHexDigits(first)) return;
        offset = first;
        for (std::string_view rest = row;; row = rest) {
            const bool afterGap = !inOrder.empty() && row.starts_with("  ");
            const std::string_view group = takeWord(rest);
            if (groupDigits == 0) groupDigits = group.size();
            // xxd -e puts a short last group at the right of its column.
            const bool isShortLast = group.size() < groupDigits && row.size() - rest.size() == groupDigits + 1 &&
                                     rest.starts_with("  ") && !trim(rest).empty();
            if (!isHexDigits(group) || group.size() % 2 != 0 || group.size() > groupDigits ||
                (hasColon && afterGap && !isShortLast))
                break;
            const std::string bytes = bytesOfDigits(group);
            inOrder += bytes;
            reversed.append(bytes.rbegin(), bytes.rend());
        }
        text = trim(row);
        const bool isFramed = !hasColon && text.size() >= 2 && (text[0] == '|' || text[0] == '>');
        if (isFramed) text = trim(text.substr(1, text.size() - 2));
    }

    [[nodiscard]] bool shows(std::string bytes) const {
        std::ranges::replace_if(bytes, [](char c) { return c < ' ' || c > '~'; }, '.');
        return trim(bytes) == text;
    }

    std::string_view offset;
    bool hasColon = false;
    std::size_t groupDigits = 0;
    std::string inOrder;
    std::string reversed;  ///< Within each group.
    std::string_view text;
};

/// From its first line, past a command or a title. Empty if it has no offsets.
std::string_view dumpIn(std::string_view text) {
    constexpr int kMostTitleLines = 20;
    text = withoutByteOrderMark(text);
    for (int skipped = 0; skipped < kMostTitleLines && !text.empty(); ++skipped) {
        const std::string_view from = text;
        const std::string_view row = takeRow(text);
        if (!DumpLine(row).inOrder.empty()) return from;
        if (!row.empty() && isDigit(row[0])) break;
    }
    return {};
}

/// What one pass over a dump finds.
struct DumpScan {
    std::int64_t first = 0;
    std::int64_t size = 0;
    bool hasColon = false;
    bool orderMatters = false;
    bool seenInOrder = false;
    bool seenReversed = false;
    std::size_t groupDigits = 0;
};

/// Takes a line, and the range of the whole that it fills, again and again if need be.
using LineSink = std::function<void(const DumpLine& line, std::int64_t begin, std::int64_t end)>;

std::int64_t offsetOf(const DumpLine& line, int radix) {
    std::int64_t offset = 0;
    const std::string_view digits = line.offset;
    const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), offset, radix);
    if (result.ptr != digits.data() + digits.size() || result.ec != std::errc{} || offset > kMaxSize)
        throw TextFault(line.offset, excerpt(line.offset) + " is no offset");
    return offset;
}

/// Throws a TextFault unless the offsets, in that radix, count the bytes.
DumpScan scanDump(std::string_view text, int radix, const LineSink& sink) {
    DumpScan scan;
    std::optional<DumpLine> last;
    const char* star = nullptr;
    while (!text.empty()) {
        const std::string_view row = takeRow(text);
        if (row == "*") star = row.data();
        if (row.empty() || row == "*") continue;
        DumpLine line(row);
        if (line.offset.empty() || line.text.size() > line.inOrder.size())
            throw TextFault(row, excerpt(row) + " is not an offset with bytes in hexadecimal");
        if (!line.hasColon && !line.inOrder.empty() && !last && !std::has_single_bit(line.groupDigits))
            throw TextFault(row, "its values are not in hexadecimal");
        if (!last) scan = {.first = offsetOf(line, radix), .hasColon = line.hasColon, .groupDigits = line.groupDigits};
        const std::int64_t at = offsetOf(line, radix) - scan.first;
        const std::int64_t lastSize = last ? std::ssize(last->inOrder) : 0;
        // A last group is padded with zeros, and the closing offset tells by how many.
        const bool endsEarly =
            line.inOrder.empty() && at < scan.size && at >= 0 && std::cmp_less(2 * (scan.size - at), scan.groupDigits);
        if (star != nullptr && lastSize > 0 && at > scan.size && (at - scan.size) % lastSize == 0) {
            sink(*last, scan.size, at);
        } else if (at != scan.size && !endsEarly) {
            throw TextFault(row, fmt::format("the offset {} does not follow on from the {} bytes before it",
                                             line.offset, withThousands(scan.size)));
        }
        scan.size = at + std::ssize(line.inOrder);
        sink(line, at, scan.size);
        if (line.inOrder != line.reversed) {
            const bool inOrder = line.shows(line.inOrder);
            const bool reversed = line.shows(line.reversed);
            scan.orderMatters = true;
            scan.seenInOrder = scan.seenInOrder || (inOrder && !reversed);
            scan.seenReversed = scan.seenReversed || (reversed && !inOrder);
        }
        star = nullptr;
        last = std::move(line);
    }
    if (star != nullptr) throw TextFault(star, "no offset follows this *, so the dump is cut off");
    return scan;
}

/// The first radix in which the offsets add up: xxd and hexdump count in hexadecimal, and od in octal.
std::pair<int, DumpScan> scanInItsRadix(std::string_view dump) {
    std::optional<std::pair<int, DumpScan>> found;
    std::optional<TextFault> furthest;
    for (const int radix : {16, 8, 10}) {
        try {
            const DumpScan scan = scanDump(dump, radix, [](const DumpLine&, std::int64_t, std::int64_t) {});
            if (scan.hasColon || scan.groupDigits == 2) return {radix, scan};
            if (found && found->second.size != scan.size)
                throw Error("its offsets could be hexadecimal or octal; dump it again with -v, or with xxd");
            if (!found) found = {radix, scan};
        } catch (const TextFault& fault) {
            if (!furthest || fault.where > furthest->where) furthest = fault;
        }
    }
    if (!found) throw TextFault(*furthest);
    return *found;
}

bool isLittleEndian(const DumpScan& scan) {
    if (scan.seenInOrder && scan.seenReversed) fail("the text beside its bytes agrees with neither order of them");
    if (scan.seenInOrder || scan.seenReversed) return scan.seenReversed;
    constexpr std::size_t kUsualGroupDigits = 4;
    if (scan.hasColon && scan.orderMatters && scan.groupDigits > kUsualGroupDigits)
        fail(
            "nothing shows whether its groups are in the order of memory, or reversed by xxd -e; dump it with plain "
            "xxd");
    return !scan.hasColon;
}

TensorEntry entryOfDump(const SourceFile& file, std::string_view dump) {
    const auto [radix, scan] = scanInItsRadix(dump);
    if (scan.size > kMaxImpliedBytes + std::ssize(dump))
        fail("its * lines stand for more than the limit of {} bytes", withThousands(kMaxImpliedBytes));
    const auto decode = [owner = file.storage, dump, radix = radix, size = scan.size, little = isLittleEndian(scan)] {
        const auto buffer = std::make_shared<SpillBuffer>(size);
        owner->checkIntact();
        try {
            scanDump(dump, radix, [&](const DumpLine& line, std::int64_t begin, std::int64_t end) {
                const std::string& bytes = little ? line.reversed : line.inOrder;
                for (std::int64_t at = begin; at < std::min(end, size); at += std::ssize(bytes))
                    bytes.copy(reinterpret_cast<char*>(buffer->writable().data()) + at, size - at);
            });
        } catch (const TextFault&) {
            fail("it has changed since it was opened");
        }
        return StoredArray{.storage = buffer, .shape = {size}};
    };
    TensorEntry entry = decodedEntry("", DType::UInt8, {scan.size}, "hex dump", decode);
    if (scan.first > 0) entry.note = fmt::format("its first byte is at the offset {:#x}", scan.first);
    return entry;
}

TensorEntry entryOfPlainDigits(std::string_view text) {
    const auto buffer = std::make_shared<SpillBuffer>(std::ssize(text) / 2);
    std::int64_t count = 0;
    for (std::string_view word = takeWord(text); !word.empty(); word = takeWord(text)) {
        if (!isHexDigits(word) || word.size() % 2 != 0)
            throw TextFault(word, excerpt(word) + " is not bytes in hexadecimal");
        for (const char byte : bytesOfDigits(word)) buffer->writable()[count++] = static_cast<std::byte>(byte);
    }
    TensorEntry entry =
        viewEntry("", {.storage = sliceOf(buffer, viewOf(buffer->bytes().first(count))), .shape = {count}});
    entry.encoding = "hex dump";
    return entry;
}

void list(const SourceFile& file, Listing& listing) {
    try {
        const std::string_view dump = dumpIn(file.bytes);
        TensorEntry entry =
            dump.empty() ? entryOfPlainDigits(withoutByteOrderMark(file.bytes)) : entryOfDump(file, dump);
        entry.dtype.reset();
        entry.raw = true;
        addEntry(listing, std::move(entry));
    } catch (const TextFault& fault) {
        failAtLine(file.bytes, fault);
    }
}

/// Columns of numbers can look like a dump, but their first column does not count the bytes of the others.
Match match(const SourceFile& file) {
    constexpr std::size_t kSampledBytes = 4096;
    std::string_view sample = withoutByteOrderMark(file.bytes.substr(0, kSampledBytes));
    if (kindOfText(sample) == TextKind::Binary) return Match::No;
    std::string_view dump = dumpIn(sample);
    if (dump.empty()) {
        const std::string_view row = takeRow(sample);
        return row.size() == kPlainLineDigits && isHexDigits(row) ? Match::Certain : Match::No;
    }
    const DumpLine first(takeRow(dump));
    if (!first.text.empty() && (first.shows(first.inOrder) || first.shows(first.reversed))) return Match::Certain;
    std::string_view row;
    while (row.empty() && !dump.empty()) row = takeRow(dump);
    const DumpLine second(row);
    if (row == "*") return Match::Certain;
    if (!first.hasColon && (first.offset[0] != '0' || first.offset.size() == first.groupDigits)) return Match::No;
    for (const int radix : {16, 8, 10}) {
        try {
            if (second.offset.size() != first.offset.size() || first.inOrder.size() < 2) break;
            const std::int64_t padding = std::ssize(first.inOrder) - (offsetOf(second, radix) - offsetOf(first, radix));
            if (padding == 0 ||
                (second.inOrder.empty() && padding > 0 && std::cmp_less(2 * padding, first.groupDigits)))
                return Match::Certain;
        } catch (const TextFault&) {
            continue;
        }
    }
    return Match::No;
}

}  // namespace

const Reader kHexDumpReader{{"hexdump", "a hex dump", "*.xxd *.hexdump"}, match, list};

}  // namespace layoutscope
