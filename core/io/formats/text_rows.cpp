#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

using Fields = std::vector<std::string_view>;
constexpr std::size_t kNowhere = std::string_view::npos;
constexpr char kSpaces = ' ';

std::string_view trimmed(std::string_view field) {
    for (field = trim(field);; field = trim(field)) {
        if (field.starts_with(kNoBreakSpace)) {
            field.remove_prefix(2);
        } else if (field.ends_with(kNoBreakSpace)) {
            field.remove_suffix(2);
        } else {
            return field;
        }
    }
}

/// Without quotes, and without the empty fields that end a spreadsheet's rows.
void splitFields(std::string_view line, char separator, Fields& fields) {
    fields.clear();
    bool quoted = false;
    for (std::size_t begin = 0, at = 0; at <= line.size(); ++at) {
        if (at < line.size() && line[at] == '"') quoted = !quoted;
        if (at < line.size() && (quoted || (separator == kSpaces ? !isSpace(line[at]) : line[at] != separator)))
            continue;
        std::string_view field = trimmed(line.substr(begin, at - begin));
        if (field.size() >= 2 && field.front() == '"' && field.back() == '"')
            field = trimmed(field.substr(1, field.size() - 2));
        if (!field.empty() || separator != kSpaces) fields.push_back(field);
        begin = at + 1;
    }
    while (!fields.empty() && fields.back().empty()) fields.pop_back();
}

std::string withDecimalPoint(std::string_view field) {
    std::string respelt(field);
    std::ranges::replace(respelt, ',', '.');
    return respelt;
}

/// ",5" is an empty field and a number, since nobody writes a decimal comma first.
bool isNumber(std::string_view field) {
    return !field.starts_with(',') && numberIn(withDecimalPoint(field)).has_value();
}

bool startsLikeNumber(std::string_view field) {
    const std::size_t first = field.find_first_not_of("+-.");
    return first != kNowhere && isDigit(field[first]);
}

bool marksMissingValue(std::string_view field) {
    constexpr auto kMarks = std::to_array<std::string_view>({"", "n/a", "na", "null", "none", "-", "?", "..."});
    return field.starts_with('#') || std::ranges::find(kMarks, toLower(field)) != kMarks.end();
}

/// Whether the mark at `at` stands where a thousands separator would, as in "-12,345".
bool couldSeparateThousands(std::string_view field, std::size_t at) {
    const std::string_view whole = field.substr(0, at).substr(field[0] == '-' ? 1 : 0);
    return field.size() - at == 4 && !whole.empty() && whole.size() <= 3 && !whole.starts_with('0');
}

bool isCountFromZero(const Fields& fields) {
    std::size_t next = 0;
    return std::ranges::all_of(fields, [&](std::string_view field) { return field == std::to_string(next++); });
}

/// The separator under which most of the line's fields are numbers; the earlier one on a tie.
char separatorOf(std::string_view line) {
    char best = kSpaces;
    double bestShare = 0;
    Fields fields;
    for (const char separator : {';', '\t', ',', '|', kSpaces}) {
        if (separator != kSpaces && line.find(separator) == kNowhere) continue;
        // Tabs may also line columns up, and commas may come with them.
        if (separator == '\t' && line.find(",\t") != kNowhere) continue;
        splitFields(line, separator, fields);
        const double share = static_cast<double>(std::ranges::count_if(fields, isNumber)) /
                             static_cast<double>(std::max<std::size_t>(fields.size(), 1));
        if (share > bestShare || (bestShare == 0 && best == kSpaces)) best = separator;
        bestShare = std::max(bestShare, share);
    }
    return best;
}

/// How many lines are looked at to settle what the first ones mean. Each is a fresh chance of proof.
constexpr int kLinesOfEvidence = 10'000;

bool isDigits(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, isDigit);
}

bool isBareInteger(std::string_view field) {
    return isDigits(field.substr(field.starts_with('-') ? 1 : 0));
}

/// What lines like "0,35" are: one number with a comma in it, or two.
enum class LoneCommas { Separate, InsideNumbers, Either };

LoneCommas judgeLoneCommas(std::string_view text) {
    bool proved = false;
    Fields halves;
    for (int seen = 0; !text.empty() && seen < kLinesOfEvidence; ++seen) {
        const std::string_view line = trimmed(takeLine(text));
        if (line.find(',') == kNowhere || line == ",") continue;
        halves = split(line, ',');
        if (halves.size() != 2 || halves[0].size() + halves[1].size() + 1 != line.size()) return LoneCommas::Separate;
        const std::string_view fraction = halves[1].substr(0, halves[1].find_first_of("eE"));
        if (!isBareInteger(halves[0]) || !isDigits(fraction)) return LoneCommas::Separate;
        // No integer is written "05" or "-0".
        proved = proved || (fraction.size() > 1 && fraction.starts_with('0')) || halves[0] == "-0";
    }
    return proved ? LoneCommas::InsideNumbers : LoneCommas::Either;
}

/// pandas writes a whole float as "2.0", so above such rows a bare "0" or "0,1,2" is its header and not values.
bool areFloatsAsPandasWritesThem(std::string_view text, char separator) {
    // Fewer rows may have been typed by hand, in any mix of spellings.
    constexpr int kFewestRows = 8;
    int rows = 0;
    bool proved = false;
    Fields fields;
    for (int seen = 0; !text.empty() && seen < kLinesOfEvidence; ++seen) {
        splitFields(takeLine(text), separator, fields);
        if (std::ranges::any_of(fields, isBareInteger)) return false;
        rows += fields.empty() ? 0 : 1;
        proved = proved || std::ranges::any_of(
                               fields, [](std::string_view field) { return withDecimalPoint(field).ends_with(".0"); });
    }
    return proved && rows >= kFewestRows;
}

class Table {
public:
    explicit Table(const WordSink& sink) : m_sink(sink) {}

    TextScan scan(std::string_view text) {
        skipTitles(text);
        settleLoneCommas(text);
        skipColumnNumbers(text);
        std::int64_t rows = 0;
        std::size_t columns = 0;
        bool bareBelow = false;
        while (!text.empty()) {
            const std::string_view line = takeLine(text);
            splitFields(line, m_separator, m_fields);
            if (m_fields.empty()) continue;
            if (m_hasRowLabels) m_fields.erase(m_fields.begin());
            for (const std::string_view field : m_fields) emit(field);
            if (rows++ == 0) columns = m_fields.size();
            bareBelow = bareBelow || (rows > 1 && !m_fields.empty() && isBareInteger(m_fields.front()));
            if (m_fields.size() != columns) {
                throw TextFault{
                    line, fmt::format("it has {} values, but the rows before it have {}", m_fields.size(), columns)};
            }
        }
        checkCommas();
        // Semicolons come from the countries that write 1.234 for 1234.
        if (m_separator == ';' && !m_firstPoint.empty() && !m_pointIsDecimal) {
            m_result.notes.push_back(fmt::format(
                "the point in {} is read as decimal; if it separates thousands, save the numbers without it",
                excerpt(m_firstPoint)));
        }
        const bool hasFractions = !m_firstPoint.empty() || !m_firstComma.empty();
        // pandas does not mix "2" with "2.5" in one column. Integers often start with 0 by themselves.
        const bool notFromPandas = columns == 1 && hasFractions && bareBelow;
        if (rows > 1 && !m_columnNumbers.empty() && !notFromPandas) {
            (hasFractions ? m_result.notes : m_result.notesIfCsv)
                .push_back(fmt::format("its first row, {}, is read as values, but may be the header that pandas "
                                       "writes; if so, delete it or save with header=False",
                                       excerpt(m_columnNumbers)));
        }
        const auto width = static_cast<std::int64_t>(columns);
        m_result.shape = rows == 1 || width == 1 ? Shape{rows * width} : Shape{rows, width};
        return m_result;
    }

private:
    /// Leaves `text` at the first row, and sets the separator from it.
    void skipTitles(std::string_view& text) {
        constexpr std::size_t kMostTitles = 20;
        const char* start = text.data();
        std::vector<std::string_view> titles;
        for (std::string_view rest = text; !rest.empty() && titles.size() <= kMostTitles; text = rest) {
            const std::string_view line = takeLine(rest);
            if (line.find_first_not_of(",;|\" \t") == kNowhere) continue;
            m_separator = separatorOf(line);
            splitFields(line, m_separator, m_fields);
            if (m_fields.empty()) continue;
            m_hasRowLabels = !titles.empty() && isHeaderWithCorner(titles.back(), m_fields.size());
            if (std::all_of(m_fields.begin() + (m_hasRowLabels ? 1 : 0), m_fields.end(), isNumber)) {
                m_namesTwoColumns = !titles.empty() && std::ranges::count(titles.back(), ',') == 1;
                acceptTitles(titles);
                return;
            }
            titles.push_back(line);
        }
        if (titles.empty()) throw TextFault{start, "there are no numbers"};
        // Report the first line that looks like a row, by reading it as one.
        const auto row =
            std::ranges::find_if(titles, [](std::string_view line) { return startsLikeNumber(trim(line)); });
        if (row == titles.end() && titles.size() == 1) {
            throw TextFault{titles.front(),
                            fmt::format("there is no row of numbers, only {}", excerpt(titles.front()))};
        }
        const std::string_view line = row != titles.end() ? *row : titles.back();
        splitFields(line, separatorOf(line), m_fields);
        for (const std::string_view field : m_fields) emit(field);
        throw TextFault{line, "there is no row of numbers"};
    }

    void settleLoneCommas(std::string_view text) {
        if (m_separator != ',' || m_hasRowLabels || m_namesTwoColumns) return;
        const LoneCommas commas = judgeLoneCommas(text);
        if (commas == LoneCommas::InsideNumbers) m_separator = kSpaces;
        if (commas != LoneCommas::Either) return;
        m_result.notes.push_back(
            fmt::format("{} is read as two integers, but may be one number with a decimal comma; if so, save the file "
                        "with decimal points",
                        excerpt(trim(takeLine(text)))));
    }

    /// Passes over a first row of 0, 1, 2... if it is surely a header, and remembers it if it may be one.
    void skipColumnNumbers(std::string_view& text) {
        std::string_view rest = text;
        const std::string_view line = takeLine(rest);
        splitFields(line, m_separator, m_fields);
        if (m_hasRowLabels || !isCountFromZero(m_fields)) return;
        if (!areFloatsAsPandasWritesThem(rest, m_separator)) {
            m_columnNumbers = trim(line);
            return;
        }
        m_result.notes.push_back(
            fmt::format("its first row, {}, is skipped as the header that pandas writes", excerpt(trim(line))));
        text = rest;
    }

    /// As pandas writes it: nothing above the row labels, then a name for each column, or else 0, 1, 2...
    [[nodiscard]] bool isHeaderWithCorner(std::string_view line, std::size_t width) const {
        Fields header;
        splitFields(line, m_separator, header);
        if (header.size() != width || width < 2 || !header.front().empty()) return false;
        header.erase(header.begin());
        return std::ranges::none_of(header, isNumber) || isCountFromZero(header);
    }

    /// A first row with a mistake in it must not pass for a title.
    void acceptTitles(const std::vector<std::string_view>& titles) {
        const std::size_t width = m_fields.size();
        for (std::size_t i = 0; i < titles.size() - (m_hasRowLabels ? 1 : 0); ++i) {
            splitFields(titles[i], m_separator, m_fields);
            const auto numbers = static_cast<std::size_t>(std::ranges::count_if(m_fields, isNumber));
            const bool oneWord = width > 1 || std::ranges::none_of(titles[i], isSpace);
            const bool startsLikeRow =
                !m_fields.empty() && (startsLikeNumber(m_fields.front()) || marksMissingValue(m_fields.front()));
            const bool filledLikeRow =
                m_fields.size() == width && oneWord && startsLikeRow && (numbers > 0 || width == 1);
            if (!filledLikeRow && 2 * numbers <= std::max(m_fields.size(), width)) continue;
            for (const std::string_view field : m_fields) emit(field);
        }
        if (!titles.empty()) {
            m_result.notes.push_back(
                fmt::format("{} skipped as a title: {}",
                            titles.size() == 1 ? "a line is" : fmt::format("{} lines are", titles.size()),
                            excerpt(trim(titles.front()))));
        }
        if (m_hasRowLabels) m_result.notes.emplace_back("the first column is skipped as row labels");
    }

    void emit(std::string_view field) {
        if (field.empty()) throw TextFault{field, "a value is missing; write nan for one that is unknown"};
        const std::size_t comma = field.find(',');
        if (comma == kNowhere) {
            const bool paddedInteger = field.size() > 1 && field[0] == '0' && std::ranges::all_of(field, isDigit);
            if (m_separator == ',' && paddedInteger && field.data() != m_fields.front().data() &&
                field.data()[-1] == ',') {
                throw TextFault{field, fmt::format("the comma before {} seems to be inside a number; write "
                                                   "numbers with a decimal point and no thousands separator",
                                                   excerpt(field))};
            }
            if (const std::size_t point = field.find('.'); point != kNowhere) {
                if (m_firstPoint.empty()) m_firstPoint = field;
                m_pointIsDecimal = m_pointIsDecimal || !couldSeparateThousands(field, point);
            }
            m_sink(field, field.data());
            return;
        }
        if (!isNumber(field)) {
            throw TextFault{field,
                            fmt::format("{} is not a number{}", excerpt(field),
                                        startsLikeNumber(field) ? "; write it with no thousands separator" : "")};
        }
        if (m_firstComma.empty()) m_firstComma = field;
        m_commaIsDecimal = m_commaIsDecimal || !couldSeparateThousands(field, comma);
        m_sink(withDecimalPoint(field), field.data());
    }

    void checkCommas() {
        if (m_firstComma.empty()) return;
        if (!m_firstPoint.empty()) {
            throw TextFault{
                m_firstComma,
                fmt::format(
                    "{} has a comma and {} has a point, so one may separate thousands; write decimal points only",
                    excerpt(m_firstComma), excerpt(m_firstPoint))};
        }
        if (!m_commaIsDecimal) {
            throw TextFault{
                m_firstComma,
                fmt::format(
                    "the comma in {} could be decimal or separate thousands; write a decimal point, or no separator",
                    excerpt(m_firstComma))};
        }
        m_result.notes.emplace_back("commas are read as decimal points");
    }

    const WordSink& m_sink;
    TextScan m_result;
    Fields m_fields;
    char m_separator = kSpaces;
    bool m_hasRowLabels = false;
    bool m_namesTwoColumns = false;
    std::string_view m_columnNumbers;  ///< A first row that may be a header.
    std::string_view m_firstPoint;
    std::string_view m_firstComma;
    bool m_commaIsDecimal = false;  ///< Some number could not have a thousands separator there.
    bool m_pointIsDecimal = false;
};

}  // namespace

bool isRowOfNumbers(std::string_view line) {
    Fields fields;
    splitFields(line, separatorOf(line), fields);
    return !fields.empty() && std::ranges::all_of(fields, isNumber);
}

TextScan scanRows(std::string_view text, const WordSink& sink) {
    return Table(sink).scan(text);
}

}  // namespace layoutscope
