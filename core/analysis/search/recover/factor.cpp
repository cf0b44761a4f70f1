// Each axis is split into a permutation of its own indices and a placing: digits whose strides are all positive. The
// permutations make the first stage of the pattern. The placings, sorted by stride, make the next; gaps are padding.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/analysis/search/recover/steps.h"
#include "core/base/text.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kLeastElementsPerEntry = 8;     ///< With fewer, a list could fit the values by chance.
constexpr std::int64_t kMostInterleave = 32;           ///< Each interleave that is tried takes a pass over the axis.
constexpr std::int64_t kLongestInterleaved = 1 << 14;  ///< On a longer axis, those passes are skipped.
constexpr double kPatternBits = 24;                    ///< The evidence that even the simplest pattern needs.
constexpr double kDigitBits = 6;                       ///< What each digit or pitch adds to that.

struct Axis {
    std::string name;
    std::int64_t extent = 1;
    std::vector<Digit> permutation;  ///< Empty if there is none.
    std::vector<Digit> placing;
    std::int64_t origin = 0;
    std::int64_t paddedTop = 0;  ///< The extent that the outermost digit is padded to, if it is.
    std::int64_t before = 0;     ///< Positions of a border.
    std::int64_t after = 0;

    [[nodiscard]] bool hasBorder() const { return before + after > 0; }
};

/// A digit of some axis's placing.
struct Place {
    Axis* axis = nullptr;
    std::size_t digit = 0;

    [[nodiscard]] Digit& get() const { return axis->placing[digit]; }
    [[nodiscard]] bool isTop() const { return digit + 1 == axis->placing.size(); }
};

std::string digitName(const Axis& axis, const std::vector<Digit>& digits, std::size_t digit) {
    return digits.size() == 1 ? axis.name : axis.name + std::to_string(digit);
}

std::string group(const std::vector<std::string>& terms) {
    if (terms.empty()) return "1";
    return terms.size() == 1 ? terms[0] : fmt::format("({})", join(terms, " "));
}

std::string stageText(const std::vector<std::string>& left, const std::vector<std::string>& right,
                      const std::vector<std::string>& sizes) {
    return fmt::format("{} -> {}{}{}", join(left, " "), join(right, " "), sizes.empty() ? "" : ", ", join(sizes, ", "));
}

/// The axis as written left of the arrow, such as `(c1 c0)`. Adds to `sizes` all digits but the outermost.
std::string splitText(const Axis& axis, const std::vector<Digit>& digits, std::vector<std::string>& sizes) {
    std::vector<std::string> terms;
    for (std::size_t digit = digits.size(); digit-- > 0;) {
        terms.push_back(digitName(axis, digits, digit));
        if (digit + 1 < digits.size()) sizes.push_back(fmt::format("{}={}", terms.back(), digits[digit].extent));
    }
    return terms.empty() ? axis.name : group(terms);
}

std::string permutedText(const Axis& axis) {
    std::map<std::int64_t, std::string, std::greater<>> byStride;
    for (std::size_t at = 0; at < axis.permutation.size(); ++at) {
        const Digit& digit = axis.permutation[at];
        std::string order = digit.stride < 0 ? "[::-1]" : "";
        if (!digit.list.empty()) order = fmt::format("[{}]", fmt::join(digit.list, ","));
        byStride[std::abs(digit.stride)] = digitName(axis, axis.permutation, at) + order;
    }
    const auto terms = std::views::values(byStride);
    return terms.empty() ? axis.name : group({terms.begin(), terms.end()});
}

/// The axis as a permutation and then a placing that takes each `interleave`th index first; 1 keeps the order.
std::optional<Axis> permutedAxis(const Axis& axis, const AxisOffsets& ranks, const AxisOffsets& sorted,
                                 std::int64_t interleave) {
    AxisOffsets indexOfRank;
    for (std::int64_t first = 0; first < interleave; ++first) {
        for (std::int64_t index = first; index < axis.extent; index += interleave) indexOfRank.push_back(index);
    }
    AxisOffsets positions(axis.extent);
    AxisOffsets placed(axis.extent);
    for (std::int64_t i = 0; i < axis.extent; ++i) {
        positions[i] = indexOfRank[ranks[i]];
        placed[indexOfRank[i]] = sorted[i];
    }
    const std::optional<AxisDigits> permutation =
        std::ranges::is_sorted(positions) ? AxisDigits{} : permutationDigits(positions);
    const std::optional<AxisDigits> placing = permutation ? risingDigits(placed) : std::nullopt;
    if (!placing) return std::nullopt;
    return Axis{axis.name, axis.extent, permutation->digits, placing->digits, placing->origin};
}

std::optional<Axis> axisOf(const std::string& name, AxisOffsets offsets, bool permutesFirst) {
    const Axis axis{.name = name, .extent = std::ssize(offsets)};
    if (const std::optional<AxisDigits> placing = permutesFirst ? std::nullopt : risingDigits(offsets))
        return Axis{.name = name, .extent = axis.extent, .placing = placing->digits, .origin = placing->origin};
    fillUnknown(offsets);
    AxisOffsets sorted = offsets;
    std::ranges::sort(sorted);
    if (sorted.front() == kUnknownOffset || std::ranges::adjacent_find(sorted) != sorted.end()) return std::nullopt;
    for (std::int64_t& offset : offsets) offset = std::ranges::lower_bound(sorted, offset) - sorted.begin();
    const std::int64_t most =
        axis.extent > kLongestInterleaved ? 1 : std::clamp<std::int64_t>(axis.extent - 1, 1, kMostInterleave);
    for (std::int64_t interleave = 1; interleave <= most; ++interleave) {
        if (auto found = permutedAxis(axis, offsets, sorted, interleave)) return found;
    }
    return std::nullopt;
}

class Assembler {
public:
    Assembler(std::vector<Axis> axes, std::int64_t origin, const SlotFinder& finder, Border::Mode border)
        : m_axes(std::move(axes)), m_first(origin), m_finder(finder), m_border(border) {
        for (Axis& axis : m_axes) {
            m_first += axis.origin;
            for (std::size_t digit = 0; digit < axis.placing.size(); ++digit) m_places.push_back({&axis, digit});
        }
        std::ranges::sort(m_places, {}, [](const Place& place) { return place.get().stride; });
    }

    std::optional<Factored> assemble() {
        if (m_first < 0 || m_places.empty()) return std::nullopt;
        for (std::size_t k = 1; k < m_places.size(); ++k) {
            if (m_places[k].get().stride < spanOf(k - 1)) return std::nullopt;
        }
        if (borderCopies() || (m_first > 0 && m_finder.isUniform(0, m_first))) takeBorder();
        if (borderCopies() && std::ranges::none_of(m_axes, &Axis::hasBorder)) return std::nullopt;
        measurePadding();
        std::vector<std::string> stages;
        const bool permutes = std::ranges::any_of(m_axes, [](const Axis& axis) { return !axis.permutation.empty(); });
        if (onlyReordersAxes()) {
            stages.push_back(permutingStage(true));
        } else {
            if (permutes) stages.push_back(permutingStage(false));
            addBorderStage(stages, permutes);
            addPlacingStages(stages);
        }
        return Factored{.pattern = join(stages, " | "), .firstSlot = m_first, .descriptionBits = descriptionBits()};
    }

private:
    [[nodiscard]] bool borderCopies() const { return m_border != Border::Mode::Constant; }

    [[nodiscard]] std::int64_t spanOf(std::size_t k) const {
        return m_places[k].get().stride * m_places[k].get().extent;
    }

    /// The slots before the first element are a border if they, and the gaps after each axis, come to whole positions.
    void takeBorder() {
        std::vector<std::pair<std::int64_t, std::int64_t>> borders;
        if (m_first % m_places[0].get().stride != 0) return;
        for (std::size_t k = 0; k < m_places.size(); ++k) {
            const Digit& digit = m_places[k].get();
            const std::int64_t room = k + 1 < m_places.size() ? m_places[k + 1].get().stride : m_finder.size();
            const std::int64_t before = m_first % room / digit.stride;
            const std::int64_t after = room / digit.stride - digit.extent - before;
            if (room % digit.stride != 0 || after < 0 || (before > 0 && m_places[k].axis->placing.size() > 1)) return;
            // Blank slots before the whole buffer alone are more likely a header.
            if (before > 0 && after == 0 && k + 1 == m_places.size() && !borderCopies()) return;
            borders.emplace_back(before, after);
        }
        for (std::size_t k = 0; k < m_places.size(); ++k) {
            // A gap after an axis with none before it is padding, unless the buffer starts with an element.
            if (borders[k].first == 0 && (m_first > 0 || m_places[k].axis->placing.size() > 1)) continue;
            std::tie(m_places[k].axis->before, m_places[k].axis->after) = borders[k];
            m_places[k].get().extent += borders[k].first + borders[k].second;
        }
        m_first = 0;
    }

    /// A gap after an axis's outermost digit pads that axis. Any other gap is a pitch for all that lies inside it.
    void measurePadding() {
        if (m_places[0].get().stride > 1) m_pitches[0] = m_places[0].get().stride;
        bool padded = !m_pitches.empty();
        for (std::size_t k = 0; k < m_places.size(); ++k) {
            const std::int64_t stride = m_places[k].get().stride;
            const bool outermost = k + 1 == m_places.size();
            const std::int64_t room = outermost ? m_finder.size() - m_first : m_places[k + 1].get().stride;
            const bool whole = room % stride == 0 && m_places[k].isTop();
            if (room <= spanOf(k)) continue;
            if (outermost && !(whole && padded) && !m_finder.isUniform(m_first + spanOf(k), m_finder.size())) continue;
            padded = true;
            (whole ? m_places[k].axis->paddedTop : m_pitches[k + 1]) = whole ? room / stride : room;
        }
    }

    [[nodiscard]] bool onlyReordersAxes() const {
        return m_pitches.empty() && std::ranges::all_of(m_axes, [](const Axis& axis) {
                   return axis.placing.size() <= 1 && axis.paddedTop == 0 && !axis.hasBorder();
               });
    }

    /// Permutes each axis within itself. If it `reorders`, it also sorts the axes by stride.
    [[nodiscard]] std::string permutingStage(bool reorders) const {
        std::vector<std::string> left;
        std::vector<std::string> right;
        std::vector<std::string> sizes;
        auto place = m_places.rbegin();
        for (const Axis& axis : m_axes) {
            left.push_back(splitText(axis, axis.permutation, sizes));
            right.push_back(permutedText(reorders && !axis.placing.empty() ? *(place++)->axis : axis));
        }
        return stageText(left, right, sizes);
    }

    void addBorderStage(std::vector<std::string>& stages, bool afterPermuting) const {
        std::vector<std::string> borders;
        std::vector<std::string> names;
        for (const Axis& axis : m_axes) {
            names.push_back(axis.name);
            if (axis.hasBorder()) borders.push_back(fmt::format("{}={}+{}", axis.name, axis.before, axis.after));
        }
        if (borders.empty()) return;
        if (borderCopies()) borders.emplace_back(m_border == Border::Mode::Reflect ? "mode=reflect" : "mode=replicate");
        if (afterPermuting) stages.push_back(stageText(names, names, {}));
        stages.push_back("pad:" + join(borders, ","));
    }

    /// The names of places [begin, end), outermost first.
    [[nodiscard]] std::vector<std::string> namesOf(std::size_t begin, std::size_t end) const {
        std::vector<std::string> names;
        for (std::size_t k = end; k-- > begin;)
            names.push_back(digitName(*m_places[k].axis, m_places[k].axis->placing, m_places[k].digit));
        return names;
    }

    void addPlacingStages(std::vector<std::string>& stages) const {
        std::vector<std::string> left;
        std::vector<std::string> units;
        std::vector<std::string> sizes;
        for (const Axis& axis : m_axes) {
            left.push_back(splitText(axis, axis.placing, sizes));
            if (axis.placing.empty()) units.push_back(axis.name);
            if (axis.paddedTop == 0) continue;
            sizes.push_back(
                fmt::format("{}={}", digitName(axis, axis.placing, axis.placing.size() - 1), axis.paddedTop));
        }
        const auto outside = [&](std::size_t begin) {
            std::vector<std::string> names = units;
            std::ranges::copy(namesOf(begin, m_places.size()), std::back_inserter(names));
            return names;
        };
        std::size_t merged = 0;
        std::vector<std::string> pitched;
        for (const auto& [end, pitch] : m_pitches) {
            std::vector<std::string> inside = namesOf(merged, end);
            inside.insert(inside.end(), pitched.begin(), pitched.end());
            std::vector<std::string> right = outside(end);
            right.push_back(group(inside));
            stages.push_back(stageText(left, right, sizes));
            left = outside(end);
            pitched = {inside.empty() ? "element" : join(inside, "_") + (inside.size() == 1 ? "_run" : "")};
            left.push_back(pitched[0]);
            sizes = {fmt::format("{}={}", pitched[0], pitch)};
            merged = end;
        }
        const std::vector<std::string> right = m_pitches.empty() ? outside(0) : left;
        if (right != left || !sizes.empty() || stages.empty()) stages.push_back(stageText(left, right, sizes));
    }

    [[nodiscard]] double descriptionBits() const {
        double bits = kPatternBits + kDigitBits * static_cast<double>(m_places.size() + m_pitches.size());
        for (const Axis& axis : m_axes) {
            for (const Digit& digit : axis.permutation) {
                const auto entries = static_cast<double>(digit.list.size());
                bits += kDigitBits + entries * std::log2(entries + 1);
            }
        }
        return bits;
    }

    std::vector<Axis> m_axes;
    std::vector<Place> m_places;                    ///< By rising stride.
    std::map<std::size_t, std::int64_t> m_pitches;  ///< From n to the size that the innermost n places are padded to.
    std::int64_t m_first;
    const SlotFinder& m_finder;
    Border::Mode m_border;
};

/// Whether an axis's digits lie together in memory, only in another order. It then reads best as one permuted axis.
bool staysTogether(std::vector<Digit> digits, std::int64_t extent) {
    std::ranges::sort(digits, {}, &Digit::stride);
    std::int64_t product = 1;
    for (const Digit& digit : digits) {
        if (digit.stride != digits[0].stride * product) return false;
        product *= digit.extent;
    }
    return digits.size() > 1 && product == extent;
}

}  // namespace

std::optional<Factored> factorTables(const SlotTables& tables, const std::vector<std::string>& names,
                                     const SlotFinder& finder, Border::Mode border) {
    // A rotated axis also rises in blocks, but only a permutation can express it. The second try finds that.
    for (const bool permutesFirst : {false, true}) {
        std::vector<Axis> axes;
        std::int64_t elements = 1;
        std::int64_t entries = 0;
        for (std::size_t at = 0; at < names.size(); ++at) {
            std::optional<Axis> axis = axisOf(names[at], tables.offsets[at], permutesFirst);
            if (axis && staysTogether(axis->placing, axis->extent)) {
                axis = axisOf(names[at], tables.offsets[at], true).value_or(*axis);
            }
            if (!axis) return std::nullopt;
            elements *= axis->extent;
            for (const Digit& digit : axis->permutation) entries = std::max(entries, std::ssize(digit.list));
            axes.push_back(std::move(*axis));
        }
        if (entries * kLeastElementsPerEntry > elements) return std::nullopt;
        if (auto factored = Assembler(std::move(axes), tables.origin, finder, border).assemble()) return factored;
    }
    return std::nullopt;
}

}  // namespace layoutscope::search
