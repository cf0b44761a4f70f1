#include "core/report/change_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/search/changes/image_net.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/report/explanation_words.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMostListed = 4;
constexpr int kScaleDigits = 4;
/// A group whose line is this close to another, as a share, has that line.
constexpr double kSameLine = 0.004;
/// The same for well-known lines, since resampling flattens a fit. A later one must be clearly nearer.
constexpr double kKnownLine = 0.015;
constexpr double kClearlyNearer = 0.8;

/// How pixels from 0 to 255 become a model's input.
struct Normalisation {
    std::string_view name;  ///< Follows "they are".
    std::array<double, 3> means;
    std::array<double, 3> deviations;
    double divisor = 255;

    [[nodiscard]] Rescale lineOf(std::size_t channel) const {
        return {1 / divisor / deviations[channel], -means[channel] / deviations[channel]};
    }
};

constexpr auto kNormalisations = std::to_array<Normalisation>({
    {"pixels from 0 to 255", {0, 0, 0}, {1, 1, 1}, 1},
    {"pixels from 0 to 1", {0, 0, 0}, {1, 1, 1}},
    {"pixels from -1 to 1", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
    {"normalised with ImageNet's mean and deviation", kImageNetMeans, kImageNetDeviations},
    {"normalised with CLIP's mean and deviation", {0.48145, 0.45783, 0.40821}, {0.26863, 0.26130, 0.27578}},
    {"pixels from 0 to 255 less ImageNet's mean", kImageNetMeans, {1 / 255.0, 1 / 255.0, 1 / 255.0}},
    {"normalised with ImageNet's mean and deviation without first dividing by 255", kImageNetMeans, kImageNetDeviations,
     1},
});

/// As a share.
double distanceOf(const Rescale& a, const Rescale& b) {
    return std::max(std::abs(a.scale / b.scale - 1),
                    std::abs(a.bias - b.bias) / std::max(std::abs(a.scale), std::abs(a.bias)));
}

/// Empty unless the three lines lead from one well-known normalisation to another.
std::string normalisationWords(const GroupScales& change) {
    std::string words;
    double least = kKnownLine;
    for (const Normalisation& before : kNormalisations) {
        for (const Normalisation& after : kNormalisations) {
            for (const bool reversed : {false, true}) {
                double distance = 0;
                for (std::size_t i = 0; i < 3; ++i) {
                    const Rescale from = before.lineOf(i);
                    const Rescale to = after.lineOf(reversed ? 2 - i : i);
                    const double scale = to.scale / from.scale;
                    distance = std::max(distance, distanceOf({change.scales[i], change.biases[i]},
                                                             {scale, to.bias - from.bias * scale}));
                }
                if (!(distance < least * kClearlyNearer)) continue;
                least = distance;
                words = &before == &after && reversed
                            ? fmt::format("the channels were in BGR order when they were {}", after.name)
                            : fmt::format("the values are {}{}, where the reference's are {}", after.name,
                                          reversed ? " in BGR order" : "", before.name);
            }
        }
    }
    return words;
}

/// "row", "channel" or "index of axis 2".
std::string indexNoun(std::size_t axis, const Shape& shape) {
    if (shape.size() == 1) return "element";
    if (shape.size() == 2) return axis == 0 ? "row" : "column";
    return axisNamesOf(shape)[axis] == "c" ? "channel" : fmt::format("axis-{} slice", axis);
}

std::string numbersText(std::span<const double> numbers) {
    const auto [least, most] = std::ranges::minmax(numbers);
    return numbers.size() <= kMostListed ? fmt::format("{:.4g}", fmt::join(numbers, ", "))
                                         : fmt::format("{:.4g} to {:.4g}", least, most);
}

std::string wordsFor(const GroupScales& change, const Shape& shape) {
    if (std::string known = change.scales.size() == 3 ? normalisationWords(change) : ""; !known.empty()) return known;
    const std::string noun = change.axis           ? indexNoun(*change.axis, shape)
                             : change.tileRows > 1 ? fmt::format("tile of {}×{}", change.tileRows, change.runElems)
                                                   : fmt::format("block of {}", change.runElems);
    std::vector<std::size_t> odd;
    for (std::size_t i = 0; i < change.scales.size() && odd.size() < 2; ++i) {
        if (distanceOf({change.scales[i], change.biases[i]}, {}) > kSameLine) odd.push_back(i);
    }
    if (odd.size() == 1) {
        return fmt::format("only {} {}{} was {}", noun, change.axis ? "" : "number ", odd[0],
                           rescaleWords({change.scales[odd[0]], change.biases[odd[0]]}, kScaleDigits));
    }
    std::vector<std::string> parts;
    if (std::ranges::count(change.scales, 1.0) < std::ssize(change.scales))
        parts.push_back(fmt::format("a scale ({})", numbersText(change.scales)));
    if (std::ranges::count(change.biases, 0.0) < std::ssize(change.biases))
        parts.push_back(fmt::format("a bias ({})", numbersText(change.biases)));
    return fmt::format("each {} has {} of its own", noun, join(parts, " and "));
}

std::string wordsFor(const Function& change, const Shape& /*shape*/) {
    using enum Function::Kind;
    constexpr auto kNames = std::to_array<std::string_view>(
        {"a ReLU", "a sigmoid", "tanh", "exp", "a GELU", "a SiLU", "a hard swish", "the absolute value"});
    if (change.kind == Exp)
        return change.leftOut ? "exp was left out, or log was applied" : "exp was applied, or log was left out";
    std::string name;
    if (change.kind == Clamp) {
        name = change.first == 0 && change.second == 6 ? "a ReLU6"
               : std::isinf(change.second)             ? fmt::format("a clamp to at least {:.4g}", change.first)
               : std::isinf(change.first)
                   ? fmt::format("a clamp to at most {:.4g}", change.second)
                   : fmt::format("a clamp between {:.4g} and {:.4g}", change.first, change.second);
    } else if (change.kind == LeakyRelu) {
        name = fmt::format("a leaky ReLU with a slope of {:.4g}", change.first);
    } else if (change.kind == Power) {
        name = change.first == 0.5                    ? "a square root"
               : change.first > 0 && change.first < 1 ? fmt::format("the power 1/{:.4g}", 1 / change.first)
                                                      : fmt::format("the power {:.4g}", change.first);
    } else {
        name = kNames.at(static_cast<std::size_t>(change.kind));
    }
    return name + (change.leftOut ? " was left out" : " was applied");
}

std::string wordsFor(const Softmax& change, const Shape& /*shape*/) {
    return fmt::format("a softmax along axis {} was {}", change.axis, change.leftOut ? "left out" : "applied");
}

std::string wordsFor(const SignJump& change, const Shape& /*shape*/) {
    if (change.jump > 0)
        return fmt::format("signed codes were read as unsigned, which lifts the lower values by {:.4g}", change.jump);
    return fmt::format("unsigned codes were read as signed, which lowers the values above {:.4g} by {:.4g}",
                       change.threshold, -change.jump);
}

std::string wordsFor(const Steps& change, const Shape& /*shape*/) {
    return fmt::format(
        "the values were rounded to steps of {:.4g}{}", change.step,
        change.origin == 0 ? fmt::format(", so all within {:.3g} of zero became zero", change.step / 2) : "");
}

std::string wordsFor(const Curve& change, const Shape& /*shape*/) {
    std::vector<std::string> points;
    for (const std::size_t i : {std::size_t{0}, change.xs.size() / 2, change.xs.size() - 1})
        points.push_back(fmt::format("{:.3g} became {:.3g}", change.xs[i], change.ys[i]));
    return fmt::format("a {} function with no known name was applied ({})",
                       change.ys.front() < change.ys.back() ? "rising" : "falling", join(points, ", "));
}

std::string wordsFor(const MovedRuns& change, const Shape& shape) {
    const std::string noun = (change.axis ? indexNoun(*change.axis, shape) : "element") + "s";
    const auto rangeOf = [](std::int64_t begin, std::int64_t length) {
        return withThousands(begin) + (length == 1 ? "" : " to " + withThousands(begin + length - 1));
    };
    std::vector<MovedRuns::Run> moved = change.runs;
    std::erase_if(moved, [](const MovedRuns::Run& run) { return run.from == run.to; });
    std::ranges::sort(moved, {}, &MovedRuns::Run::from);
    if (moved.size() == 2)
        return fmt::format("{} {} and {} changed places", noun, rangeOf(moved[0].from, moved[0].length),
                           rangeOf(moved[1].from, moved[1].length));
    std::vector<std::string> moves;
    for (const auto& [from, to, length] : std::span(moved).first(std::min(moved.size(), kMostListed)))
        moves.push_back(fmt::format("{} went to {}", rangeOf(from, length), withThousands(to)));
    if (moved.size() > kMostListed) moves.emplace_back("and so on");
    return fmt::format("{} runs of {} changed places: {}", moved.size(), noun, join(moves, ", "));
}

std::string wordsFor(const WrongStrides& change, const Shape& shape) {
    const Shape dense = denseStrides(shape);
    std::vector<std::string> phrases;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (change.strideElems[axis] != dense[axis])
            phrases.push_back(fmt::format("axis {} was {} with a stride of {} instead of {}", axis,
                                          change.written ? "written" : "read", change.strideElems[axis], dense[axis]));
    }
    return join(phrases, " and ") + (change.strideElems < dense ? ", so its runs overlap" : ", which skips values");
}

/// What became of one axis of a picture, in the result's pixels. What lies beyond the result is negative.
struct Margins {
    Margins(const Resize::Line& line, std::int64_t from, std::int64_t to)
        : before(std::llround(-line.start / line.step)),
          size(std::llround(static_cast<double>(from) / line.step)),
          after(to - size - before) {}

    std::int64_t before;
    std::int64_t size;
    std::int64_t after;
};

std::string wordsFor(const Resize& change, const Shape& /*shape*/) {
    const auto& [from, to, lines, fillsBands] = change;
    if (fillsBands)
        return "the picture was stretched to fill the frame, where the reference is letterboxed to keep its aspect";
    const Margins down(lines[0], from.height, to.height);
    const Margins across(lines[1], from.width, to.width);
    const bool scaled = down.size != from.height || across.size != from.width;
    std::vector<std::string> phrases;
    if (!scaled && to.height == from.height && to.width == from.width) {
        const auto add = [&](std::int64_t by, const char* forward, const char* back) {
            if (by != 0)
                phrases.push_back(
                    fmt::format("{} pixel{} {}", std::abs(by), std::abs(by) == 1 ? "" : "s", by > 0 ? forward : back));
        };
        add(across.before, "to the right", "to the left");
        add(down.before, "down", "up");
        return phrases.empty()
                   ? fmt::format("the picture was shifted by less than a pixel ({:.2f} across, {:.2f} down)",
                                 -lines[1].start, -lines[0].start)
                   : "the picture was shifted " + join(phrases, " and ");
    }
    const bool keepsAspect =
        std::abs(down.size * from.width - across.size * from.height) <= 2 * std::max(from.width, from.height);
    if (scaled)
        phrases.push_back(fmt::format("{} from {}×{} to {}×{}",
                                      keepsAspect ? "resized" : "stretched to another aspect,", from.width, from.height,
                                      across.size, down.size));
    for (const int sign : {-1, 1}) {
        std::vector<std::string> sides;
        for (const auto& [pixels, side] : {std::pair(across.before, "left"),
                                           {across.after, "right"},
                                           {down.before, "top"},
                                           {down.after, "bottom"}}) {
            if (pixels * sign > 0) sides.push_back(fmt::format("{} at the {}", pixels * sign, side));
        }
        if (!sides.empty())
            phrases.push_back(fmt::format("{} ({})", sign < 0 ? "cropped" : "letterboxed", join(sides, ", ")));
    }
    return "the picture was " + join(phrases, ", and ");
}

std::string wordsFor(const Colour& change, const Shape& /*shape*/) {
    if (change.frames == nullptr) return fmt::format("the picture was made grey, by {}", change.standard.name);
    return fmt::format("the bytes are the picture as a YUV frame in {} ({}, {} range), and not RGB",
                       change.frames->name, change.standard.name, change.fullRange ? "full" : "limited");
}

}  // namespace

std::string changeWords(const Change& change, const Shape& shape) {
    return std::visit([&](const auto& each) { return wordsFor(each, shape); }, change);
}

}  // namespace layoutscope
