// Both pictures are made grey, and compared in boxes that shrink from a sixteenth of the picture to a pixel. Smooth
// pictures can always be laid over each other roughly, so only agreement in their finest detail counts.

#include <map>
#include <random>

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/known_layouts.h"

namespace layoutscope::search {
namespace {

using Lines = std::array<Resize::Line, 2>;

constexpr std::int64_t kMostPixels = 1 << 24;
constexpr double kCoarseBoxes = 16;
constexpr std::size_t kCoarsePoints = 96;
constexpr std::size_t kFinePoints = 768;
constexpr std::size_t kRefinedStarts = 8;
constexpr int kMostMoves = 24;
constexpr double kFinestMove = 1.0 / 8;
constexpr int kNearShift = 3;
constexpr double kZoomStep = 1.05;
constexpr int kZoomSteps = 20;
/// A letterbox may be half bands.
constexpr double kLeastOverlap = 0.3;
/// Correlations: of a picture with itself a pixel further, of two pictures, and of their detail.
constexpr double kLeastSmoothness = 0.5;
constexpr double kLeastAlike = 0.85;
constexpr double kLeastDetailAlike = 0.7;
/// A plainer mapping is preferred if it leaves no more than so many times the error.
constexpr double kPlainerError = 1.3;
constexpr double kLeastError = 1e-9;

/// The first image's mean over its channels, as sums from the corner, so that any box is quick to average.
class Grey {
public:
    Grey(const PictureShape& picture, const SlotValues& values)
        : size{static_cast<double>(picture.height), static_cast<double>(picture.width)},
          m_pitch(picture.width + 2),
          m_sums((picture.height + 2) * m_pitch) {
        std::array<std::vector<bool>, 2> varies{std::vector<bool>(picture.height), std::vector<bool>(picture.width)};
        // A letterbox may have its bands only at the far ends.
        const double corner = greyAt(picture, values, picture.height - 1, picture.width - 1);
        for (std::int64_t row = 0; row < picture.height; ++row) {
            double sum = 0;
            for (std::int64_t column = 0; column < picture.width; ++column) {
                const double value = greyAt(picture, values, row, column);
                if (value != corner) varies[0][row] = varies[1][column] = true;
                sum += std::isfinite(value) ? value - corner : 0;
                m_sums[(row + 1) * m_pitch + column + 1] = m_sums[row * m_pitch + column + 1] + sum;
            }
        }
        for (const std::size_t axis : {0, 1}) {
            content[axis] = {
                static_cast<double>(std::ranges::find(varies[axis], true) - varies[axis].begin()),
                static_cast<double>(varies[axis].rend() - std::find(varies[axis].rbegin(), varies[axis].rend(), true))};
        }
    }

    /// The box is cut to the picture. @pre Its centre lies inside.
    [[nodiscard]] double meanAround(double y, double x, double height, double width) const {
        const double top = std::max(y - height / 2, 0.0);
        const double bottom = std::min(y + height / 2, size[0]);
        const double left = std::max(x - width / 2, 0.0);
        const double right = std::min(x + width / 2, size[1]);
        return (sumTo(bottom, right) - sumTo(bottom, left) - sumTo(top, right) + sumTo(top, left)) /
               ((bottom - top) * (right - left));
    }

    std::array<double, 2> size;
    std::array<std::pair<double, double>, 2> content;  ///< What lies between bands of one colour.

private:
    static double greyAt(const PictureShape& picture, const SlotValues& values, std::int64_t row, std::int64_t column) {
        double value = 0;
        for (std::int64_t channel = 0; channel < std::min<std::int64_t>(picture.channels, 3); ++channel)
            value += values[picture.positionOf({0, channel, row, column})];
        return value;
    }

    [[nodiscard]] double sumTo(double y, double x) const {
        const auto row = static_cast<std::int64_t>(y);
        const auto column = static_cast<std::int64_t>(x);
        const double* sums = &m_sums[row * m_pitch + column];
        const double across = x - static_cast<double>(column);
        const double above = sums[0] + across * (sums[1] - sums[0]);
        return above +
               (y - static_cast<double>(row)) * (sums[m_pitch] + across * (sums[m_pitch + 1] - sums[m_pitch]) - above);
    }

    std::int64_t m_pitch;
    std::vector<double> m_sums;
};

/// What of two pictures is compared: boxes, or what a box three times as wide takes away from a resampled or the
/// nearest pixel.
enum class Look { Boxes, Detail, NearestDetail };

class Overlay {
public:
    Overlay(const Grey& from, const Grey& to) : m_from(from), m_to(to) {
        std::mt19937 random(1);
        for (std::size_t i = 0; i < kFinePoints; ++i)
            m_points.push_back({static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(to.size[0])),
                                static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(to.size[1]))});
    }

    /// Their correlation, in boxes of so many pixels.
    [[nodiscard]] double alike(const Lines& lines, double box, std::size_t points, Look look = Look::Boxes) const {
        const bool detail = look != Look::Boxes;
        LineSums sums;
        for (const auto& [row, column] : std::span(m_points).first(points)) {
            const double y = lines[0].centreOf(row);
            const double x = lines[1].centreOf(column);
            const double margin = detail ? 1.5 : 0;
            const auto isInside = [&](double place, std::size_t axis) {
                return place > m_from.content[axis].first + margin * lines[axis].step &&
                       place < m_from.content[axis].second - margin * lines[axis].step;
            };
            if (!isInside(y, 0) || !isInside(x, 1)) continue;
            const auto pairAt = [&, down = static_cast<double>(row) + 0.5,
                                 across = static_cast<double>(column) + 0.5](double side) {
                return DataPoint{
                    m_from.meanAround(y, x, std::max(side * lines[0].step, 1.0), std::max(side * lines[1].step, 1.0)),
                    m_to.meanAround(down, across, side, side)};
            };
            DataPoint point = pairAt(box);
            if (look == Look::NearestDetail)
                point.x = m_from.meanAround(std::floor(y) + 0.5, std::floor(x) + 0.5, 1, 1);
            const DataPoint around =
                detail ? pairAt(3 * box / std::min({lines[0].step, lines[1].step, 1.0})) : DataPoint{};
            sums.add(point.x - around.x, point.y - around.y);
        }
        return sums.count >= kLeastOverlap * static_cast<double>(points) ? sums.correlation() : 0;
    }

    [[nodiscard]] std::optional<Lines> best() const {
        const double coarse = std::max(std::max(m_to.size[0], m_to.size[1]) / kCoarseBoxes, 1.0);
        std::multimap<double, Lines, std::greater<>> starts;
        for (const Lines& lines : roughMappings(coarse)) starts.emplace(alike(lines, coarse, kCoarsePoints), lines);
        const std::vector<Lines> plain = plainMappings();
        std::vector<Lines> tried = plain;
        std::size_t refinements = 0;
        for (const auto& [likeness, lines] : starts) {
            if (refinements++ == kRefinedStarts || likeness < kLeastSmoothness) break;
            const Lines found = refined(lines, coarse);
            tried.insert(tried.end(), {snapped(found, true), snapped(found, false), found});
        }
        const auto errorOf = [&](const Lines& lines) { return 1 - alike(lines, 1, kFinePoints) + kLeastError; };
        const double least = errorOf(std::ranges::min(tried, {}, errorOf));
        const Lines chosen =
            *std::ranges::find_if(tried, [&](const Lines& lines) { return errorOf(lines) <= kPlainerError * least; });
        // Refining can lead away from a plain mapping whose pixels were picked, and not blended.
        for (const Lines& lines : {chosen, plain.rbegin()[1], plain.back()}) {
            const auto agrees = [&](Look look) { return alike(lines, 1, kFinePoints, look) >= kLeastDetailAlike; };
            if (1 - errorOf(lines) >= kLeastAlike && (agrees(Look::Detail) || agrees(Look::NearestDetail)))
                return lines;
        }
        return std::nullopt;
    }

private:
    /// The one that lays a part of the reference's axis on a part of the other's.
    static Resize::Line between(std::pair<double, double> from, std::pair<double, double> to) {
        const double step = (from.second - from.first) / (to.second - to.first);
        return {from.first - to.first * step, step};
    }

    /// Small shifts, and last of all whole on whole, and content on content.
    [[nodiscard]] std::vector<Lines> plainMappings() const {
        std::vector<Lines> mappings{{}};
        for (int down = -kNearShift; down <= kNearShift; ++down) {
            for (int across = -kNearShift; across <= kNearShift; ++across)
                mappings.push_back({{{1.0 * down, 1}, {1.0 * across, 1}}});
        }
        mappings.push_back(
            {between({0, m_from.size[0]}, {0, m_to.size[0]}), between({0, m_from.size[1]}, {0, m_to.size[1]})});
        mappings.push_back({between(m_from.content[0], m_to.content[0]), between(m_from.content[1], m_to.content[1])});
        return mappings;
    }

    /// Shifts at the same scale, and zooms about the centre.
    [[nodiscard]] std::vector<Lines> roughMappings(double box) const {
        std::vector<Lines> mappings;
        const auto startsAlong = [&](std::size_t axis) {
            std::vector<double> starts;
            const double span = m_from.size[axis];
            const int count = static_cast<int>(std::min(2 * span / box, 4 * kCoarseBoxes));
            for (int i = 0; i <= count; ++i)
                starts.push_back(std::round(span * i / std::max(count, 1) - m_to.size[axis] / 2));
            return starts;
        };
        for (const double down : startsAlong(0)) {
            for (const double across : startsAlong(1)) mappings.push_back({{{down, 1}, {across, 1}}});
        }
        const auto centred = [&](std::size_t axis, double step) {
            return Resize::Line{(m_from.size[axis] - step * m_to.size[axis]) / 2, step};
        };
        const std::array whole{m_from.size[0] / m_to.size[0], m_from.size[1] / m_to.size[1]};
        for (int i = -kZoomSteps; i <= kZoomSteps; ++i) {
            const double zoom = std::pow(kZoomStep, i);
            const double even = zoom * std::min(whole[0], whole[1]);
            mappings.insert(mappings.end(), {{centred(0, even), centred(1, even)},
                                             {centred(0, zoom * whole[0]), centred(1, zoom * whole[1])},
                                             {centred(0, zoom * whole[0]), centred(1, whole[1])},
                                             {centred(0, whole[0]), centred(1, zoom * whole[1])}});
        }
        return mappings;
    }

    /// Moves each edge, and each two opposite ones together, while that helps.
    [[nodiscard]] Lines refined(Lines lines, double coarse) const {
        for (int halvings = 1; std::ldexp(coarse, -halvings) >= kFinestMove; ++halvings) {
            const double move = std::ldexp(coarse, -halvings);
            const double box = std::max(2 * move, 1.0);
            const std::size_t points = box > 1 ? 2 * kCoarsePoints : kFinePoints / 2;
            double best = alike(lines, box, points);
            if (box <= 2 && best < kLeastAlike) break;
            for (int moves = 0, improved = 1; improved != 0 && moves < kMostMoves; ++moves) {
                improved = 0;
                for (const std::size_t axis : {0, 1}) {
                    for (const auto& [first, last] : {std::pair(1, 1), {-1, -1}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
                        Lines moved = lines;
                        moved[axis] = {lines[axis].start + first * move * lines[axis].step,
                                       lines[axis].step * (1 + (last - first) * move / m_to.size[axis])};
                        const double likeness = alike(moved, box, points);
                        if (likeness > best) std::tie(lines, best, improved) = std::tuple(moved, likeness, 1);
                    }
                }
            }
        }
        return lines;
    }

    /// With the other's edges on whole pixels of the reference, at the same scale if `unscaled` is set.
    [[nodiscard]] Lines snapped(Lines lines, bool unscaled) const {
        for (const std::size_t axis : {0, 1}) {
            const double size = m_to.size[axis];
            const auto [start, step] = lines[axis];
            lines[axis] =
                unscaled
                    ? Resize::Line{std::round(start + (step - 1) * size / 2), 1}
                    : between({std::round(start), std::max(std::round(start + step * size), std::round(start) + 1)},
                              {0, size});
        }
        return lines;
    }

    const Grey& m_from;
    const Grey& m_to;
    std::vector<std::array<std::int64_t, 2>> m_points;
};

/// The pictures that the suspect may be: as its shape says, or else of the reference's size, of its aspect or square.
std::vector<PictureShape> picturesIn(const SearchInput& input, const PictureShape& from, const ByteReading& reading) {
    const std::int64_t slots = input.slots(reading).count();
    std::optional<PictureShape> own = input.labelled ? PictureShape::of(input.bytes.shape) : std::nullopt;
    if (own && own->channels == from.channels && own->images == from.images) return {*own};
    const std::int64_t pixels = slots / (from.images * from.channels);
    std::vector<PictureShape> pictures;
    for (const double aspect : {static_cast<double>(from.width) / static_cast<double>(from.height), 1.0}) {
        PictureShape picture = from;
        picture.width = std::llround(std::sqrt(static_cast<double>(pixels) * aspect));
        picture.height = pixels / std::max<std::int64_t>(picture.width, 1);
        if (elementCount(picture.shape()) != slots || !PictureShape::of(picture.shape()) ||
            (!pictures.empty() && pictures[0].width == picture.width))
            continue;
        pictures.push_back(picture);
        picture.channelsLast = !picture.channelsLast;
        if (picture.channels > 1) pictures.push_back(picture);
    }
    return pictures;
}

bool fillsBands(const Lines& lines, const Grey& from, const Grey& to) {
    const auto showsContent = [&](std::size_t axis) {
        const auto [first, end] = from.content[axis];
        return std::abs(lines[axis].start - first) < 1 &&
               std::abs(lines[axis].start + lines[axis].step * to.size[axis] - end) < 1;
    };
    const auto hasBands = [&](std::size_t axis) {
        return from.content[axis].second - from.content[axis].first < from.size[axis] - 1;
    };
    return showsContent(0) && showsContent(1) && hasBands(0) != hasBands(1);
}

/// With the other's size, and the channels in either order.
Moved movedBy(const Lines& lines, const PictureShape& from, const PictureShape& found, DType dtype) {
    PictureShape to = from;
    std::tie(to.height, to.width) = std::pair(found.height, found.width);
    Moved moved{Resize{from, to, lines}};
    std::vector<std::string> layouts = pictureLayouts(to.shape());
    layouts.insert(layouts.begin(), "plain");
    for (const std::string& text : layouts) {
        const Layout layout = Layout::make(text, to.shape(), dtype);
        const auto slotOf = [&](std::int64_t column) {
            return layout.slotOf(unflatten(to.shape(), to.positionOf({0, 0, 0, column})));
        };
        if (slotOf(1) - slotOf(0) == found.positionOf({0, 0, 0, 1})) moved.placements.push_back({layout, dtype});
    }
    return moved;
}

}  // namespace

std::optional<Moved> resizedPicture(const SearchInput& input) {
    const std::optional<PictureShape> from = PictureShape::of(input.shape());
    if (!from || from->height * from->width > kMostPixels) return std::nullopt;
    const Grey reference(*from, input.referenceValues);
    const auto isSmooth = [](const Grey& grey) {
        return Overlay(grey, grey).alike({{{0, 1}, {1, 1}}}, 1, kFinePoints) >= kLeastSmoothness;
    };
    if (!isSmooth(reference)) return std::nullopt;
    // It may be far smaller than the reference, so every dtype holds enough.
    for (const DTypeInfo& info : kDTypes) {
        const ByteReading reading{info.dtype};
        if (!input.isUsual(reading.dtype) || input.contradictsLabel(reading.dtype)) continue;
        for (const PictureShape& picture : picturesIn(input, *from, reading)) {
            input.throwIfStopped();
            if (picture.height * picture.width > kMostPixels) continue;
            const Grey other(picture, input.slots(reading));
            const std::optional<Lines> lines = isSmooth(other) ? Overlay(reference, other).best() : std::nullopt;
            const auto staysPut = [](const Resize::Line& line) { return line.start == 0 && line.step == 1; };
            const bool sameSize = picture.height == from->height && picture.width == from->width;
            if (!lines || (sameSize && std::ranges::all_of(*lines, staysPut))) continue;
            Moved moved = movedBy(*lines, *from, picture, reading.dtype);
            std::get<Resize>(moved.change).fillsBands = fillsBands(*lines, reference, other);
            return moved;
        }
    }
    return std::nullopt;
}

}  // namespace layoutscope::search
