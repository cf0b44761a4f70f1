#include "tests/support/explain_trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/analysis/search/changes/changed_values.h"
#include "core/analysis/search/known_layouts.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/catalog.h"
#include "core/tensor/element.h"
#include "tests/support/planted_changes.h"

namespace layoutscope {
namespace {

enum class Data { Normal, Relu, HeavyTailed, Sparse, Codes, Image, Photo };
constexpr auto kDataNames =
    std::to_array({"normal", "ReLU", "heavy-tailed", "sparse", "4-bit codes", "image", "photo"});

using Names = std::vector<std::string>;

/// Moved runs are not among them: a layout may make those too, and the places show whether they are true.
constexpr std::array kChanges{Fault::Function, Fault::AxisScale, Fault::Stride, Fault::Resize, Fault::Colour};

Shape trialShape(Random& random, Data data) {
    if (data == Data::Photo) return {2 * random.between(20, 40), 2 * random.between(20, 40), 3};
    if (random.chance(6)) return {random.pick(std::array{16, 32, 48, 64}), random.pick(std::array{32, 64, 128})};
    constexpr auto kExtents =
        std::to_array({1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 20, 22, 24, 32, 40, 48, 64, 70, 128, 240});
    const std::int64_t rank = random.pick(std::array{1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5});
    if (rank == 1) return {random.between(8, 80) * 24};
    for (Shape shape(rank);;) {
        for (std::int64_t& extent : shape) extent = random.pick(kExtents);
        if (elementCount(shape) >= 300 && elementCount(shape) <= 20000) return shape;
    }
}

std::vector<double> trialValues(Random& random, const Shape& shape, Data data) {
    std::normal_distribution<double> normal;
    std::vector<double> rates(shape.size());
    for (double& rate : rates) rate = 0.1 + 0.2 * std::abs(normal(random.engine()));
    std::vector<double> values(elementCount(shape));
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        const double draw = normal(random.engine());
        values[i] = data == Data::Relu ? std::max(draw, 0.0) : draw;
        if (data == Data::HeavyTailed) values[i] *= 0.02 * std::exp(normal(random.engine()) / 2);
        if (data == Data::Sparse) values[i] = std::max(draw - 1.2, 0.0);
        if (data == Data::Codes) values[i] = static_cast<double>(random.between(0, 15));
        if (data < Data::Image) continue;
        const Index index = unflatten(shape, i);
        double wave = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            wave += std::sin(rates[axis] * (static_cast<double>(index[axis]) + 40));
        values[i] = std::clamp(std::round(128 + 100 * wave / static_cast<double>(shape.size()) + 4 * draw), 0.0, 255.0);
    }
    return values;
}

std::int64_t someDivisor(Random& random, std::int64_t extent, std::int64_t most) {
    std::vector<std::int64_t> divisors;
    for (std::int64_t d = 2; d <= std::min(most, extent); ++d) {
        if (extent % d == 0) divisors.push_back(d);
    }
    return divisors.empty() ? 1 : random.pick(divisors);
}

/// A flip, a short list, or a regrouping of one axis.
std::string withinAxis(Random& random, const Shape& shape) {
    const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
    Names left = defaultAxisNames(shape.size());
    Names right = left;
    const std::int64_t middle = someDivisor(random, shape[axis], 8);
    const std::int64_t inner = random.chance(30) ? 1 : someDivisor(random, shape[axis] / middle, 32);
    std::vector<std::int64_t> list(middle);
    std::iota(list.begin(), list.end(), 0);
    std::ranges::shuffle(list, random.engine());
    left[axis] = "(x y z)";
    right[axis] = random.pick(std::to_array<std::string>({"(x[::-1] y[::-1] z[::-1])", "(x z y)", "(y x z)", "(z y x)",
                                                          fmt::format("(x y[{}] z)", fmt::join(list, ","))}));
    return fmt::format("{} -> {}, y={}, z={}", join(left, " "), join(right, " "), middle, inner);
}

/// Up to two axes cut into padded blocks, and all pieces in any order.
std::string blocked(Random& random, const Shape& shape, int splits) {
    Names left = defaultAxisNames(shape.size());
    Names right = left;
    std::string sizes;
    for (int split = 0; split < splits; ++split) {
        const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
        const std::string name = left[axis];
        if (name.size() > 1) continue;
        left[axis] = fmt::format("({0}1 {0}0)", name);
        right[axis] = name + "1";
        right.push_back(name + "0");
        sizes += fmt::format(", {}0={}", name, random.pick(std::array{2, 3, 4, 4, 5, 6, 8, 8, 16, 16, 32}));
    }
    std::ranges::shuffle(right, random.engine());
    return fmt::format("{} -> {}{}", join(left, " "), join(right, " "), sizes);
}

std::string pitched(Random& random, const Shape& shape) {
    const std::string pitch = fmt::format("... (p1 p0) -> ... (p1 p0), p0={}", random.pick(std::array{4, 16, 32, 64}));
    return shape.size() > 2 && random.chance(50) ? "... h w -> ... (h w) | " + pitch : pitch;
}

/// Two to eight chunks of a row are XORed with one or two groups of the row's number.
std::string swizzled(Random& random) {
    return fmt::format("(r j k) (b c e) -> (r j k) (b c^k{} e), j=2, k={}, c={}, e={}", random.chance(30) ? "^j" : "",
                       random.pick(std::array{2, 4, 8}), random.pick(std::array{2, 4, 8}),
                       random.pick(std::array{1, 2, 4}));
}

Layout trialLayout(Random& random, const Shape& shape, DType dtype) {
    if (shape.size() == 2 && shape[0] % 16 == 0 && shape[1] % 32 == 0 && random.chance(50))
        return Layout::make(swizzled(random), shape, dtype);
    for (;;) {
        const std::int64_t kind = random.between(0, 11);
        std::string text = "plain";
        if (kind == 1 || kind == 2) text = random.pick(builtInCatalog()).name;
        if (kind == 3) text = blocked(random, shape, 0);
        if (kind == 4 || kind == 5 || kind == 6) text = blocked(random, shape, kind == 4 ? 1 : 2);
        if (kind == 7) text = pitched(random, shape);
        if (kind >= 8) text = withinAxis(random, shape);
        if (kind >= 10) text += " | " + blocked(random, shape, static_cast<int>(kind - 10));
        const std::optional<Layout> layout = tryLayout(text, shape, dtype);
        if (layout && layout->slotCount() <= 12 * layout->elementCount()) return *layout;
    }
}

Tensor plainTensor(const std::vector<double>& values, const Shape& shape, DType dtype) {
    const Tensor wide(
        {.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Float64, .shape = shape});
    return Converter("cpu").convert({.source = wide, .layout = wide.layout(), .dtype = dtype}).tensor;
}

class Maker {
public:
    explicit Maker(std::uint64_t seed)
        : m_random(seed),
          m_data(static_cast<Data>(m_random.pick(std::array{0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6}))),
          m_shape(trialShape(m_random, m_data)),
          m_values(trialValues(m_random, m_shape, m_data)),
          m_dtype(m_data >= Data::Codes
                      ? m_random.pick(std::array{DType::UInt8, DType::UInt8, DType::Float32, DType::Float16})
                      : m_random.pick(std::array{DType::Float32, DType::Float32, DType::Float16, DType::Float16,
                                                 DType::BFloat16, DType::Int8, DType::UInt8, DType::Float64})),
          m_layout(trialLayout(m_random, m_shape, m_dtype)) {}

    ExplainTrial make(int unrelatedPercent) && {
        const bool related = !m_random.chance(unrelatedPercent);
        const DType referenceDType = m_data >= Data::Codes ? DType::UInt8 : DType::Float32;
        m_values = ElementStream(plainTensor(m_values, m_shape, referenceDType)).values({0, elementCount(m_shape)});
        PlantedValues planted{m_shape, m_values, m_shape, m_values, std::vector<std::int64_t>(m_values.size())};
        std::iota(planted.sources.begin(), planted.sources.end(), 0);
        if (related) plantChanges(planted);
        const Tensor reference = plainTensor(planted.reference, m_shape, referenceDType);
        std::tie(m_shape, m_values) = std::pair(planted.otherShape, planted.other);
        if (!related && m_random.chance(50)) {
            std::ranges::shuffle(m_values, m_random.engine());
        } else if (!related) {
            m_values = trialValues(m_random, m_shape, m_data);
        }
        chooseFaults();
        const bool noisy =
            m_data < Data::Codes && !has(Fault::Rounding) && !has(Fault::Precision) && m_random.chance(40);
        if (noisy) addNoise();
        rescale();
        if (has(Fault::MissingValues))
            std::fill(m_values.end() - std::ssize(m_values) / m_random.between(4, 10), m_values.end(), 0.0);
        const std::vector<std::byte> bytes = suspectBytes();

        // Nothing but its shape can tell the size of a resized picture.
        const bool hasShape = has(Fault::Resize) && m_shape != planted.shape;
        const bool labelled = has(Fault::WrongDType) || hasShape || m_random.chance(40);
        DType label = labelled ? m_dtype : DType::UInt8;
        if (has(Fault::WrongDType)) label = m_dtype == DType::BFloat16 ? DType::Float16 : DType::BFloat16;
        const StoredArray stored{
            .storage = Buffer::copyOf(bytes),
            .dtype = label,
            .shape = hasShape ? m_layout.deviceShape() : Shape{std::ssize(bytes) / unpackedBytesOf(label)}};
        Names faults;
        for (const Fault fault : m_faults) faults.emplace_back(nameOf(fault));
        return {.reference = reference,
                .suspect = {Tensor(stored), labelled},
                .layout = m_layout,
                .dtype = m_dtype,
                .byteOffset = m_header,
                .faults = m_faults,
                .sources = planted.sources,
                .words = planted.words,
                .related = related,
                .story = fmt::format("{}{} {} as {}{}{}, '{}', [{}] {}", related ? "" : "unrelated ",
                                     kDataNames[static_cast<int>(m_data)], shapeText(m_shape), labelled ? "" : "bare ",
                                     nameOf(m_dtype), noisy ? " with noise" : "", m_layout.text(), join(faults, " "),
                                     planted.words)};
    }

private:
    [[nodiscard]] bool has(Fault fault) const { return std::ranges::count(m_faults, fault) > 0; }

    /// Two thirds of the normal data and of the photos get one, and a fifth of those a second.
    void plantChanges(PlantedValues& planted) {
        if ((m_data != Data::Normal && m_data != Data::Photo) || !m_random.chance(67)) return;
        std::vector<Fault> wanted{
            m_data == Data::Photo
                ? m_random.pick(std::array{Fault::Resize, Fault::Resize, Fault::Colour})
                : m_random.pick(std::array{Fault::Function, Fault::Function, Fault::Function, Fault::AxisScale,
                                           Fault::AxisScale, Fault::Sign, Fault::Precision, Fault::MovedRuns,
                                           Fault::MovedRuns, Fault::Stride})};
        const bool mayTakeScales =
            wanted[0] == Fault::Function || wanted[0] == Fault::Resize || wanted[0] == Fault::MovedRuns;
        if (mayTakeScales && m_random.chance(20))
            wanted.push_back(wanted[0] == Fault::MovedRuns ? Fault::Function : Fault::AxisScale);
        for (const Fault fault : wanted) {
            if (plant(fault, planted, m_random)) m_faults.push_back(fault);
        }
        if (has(Fault::Sign) || has(Fault::Precision) || (m_data == Data::Photo && has(Fault::AxisScale)))
            m_dtype = isFloat(m_dtype) ? m_dtype : DType::Float32;
        if (has(Fault::Colour)) m_dtype = DType::UInt8;
        // A reader with a wrong stride has no layout of its own, and a picture only moves or reverses its channels.
        const std::string text =
            has(Fault::Resize)
                ? m_random.pick(std::to_array<std::string>({"plain", "h w c -> c h w", "h w c -> c[::-1] h w"}))
            : has(Fault::Stride) || has(Fault::Colour) ? "plain"
                                                       : m_layout.text();
        m_layout = tryLayout(text, planted.otherShape, m_dtype).value_or(Layout::plain(planted.otherShape));
    }

    void chooseFaults() {
        const bool real = m_data < Data::Codes;
        if (real && !isFloat(m_dtype)) m_faults.push_back(Fault::Scale);
        if (has(Fault::Resize) || has(Fault::Colour)) return;
        std::vector<Fault> possible{Fault::Header, Fault::MissingValues};
        if (isFloat(m_dtype))
            possible.insert(possible.end(),
                            {Fault::ByteOrder,
                             real && bitsOf(m_dtype) == 16 && m_random.chance(40) ? Fault::Rounding : Fault::Scale});
        if (bitsOf(m_dtype) == 16) possible.push_back(Fault::WrongDType);
        if (m_layout.paddingCount() > 0) possible.insert(possible.end(), 2, Fault::DirtyPadding);
        for (std::int64_t count = m_random.between(0, 2); std::ssize(m_faults) < count;) {
            if (const Fault fault = m_random.pick(possible); !has(fault)) m_faults.push_back(fault);
        }
    }

    void addNoise() {
        std::normal_distribution<double> normal;
        const double level = m_random.pick(std::array{1e-5, 5e-4, 2e-3, 5e-3});
        const double floor = m_data == Data::HeavyTailed ? 0.004 : 0.2;
        for (double& value : m_values)
            value += value == 0 ? 0 : level * (std::abs(value) + floor) * normal(m_random.engine());
    }

    void rescale() {
        if (!has(Fault::Scale)) return;
        const auto [least, most] = std::ranges::minmax(m_values);
        Rescale by{m_random.pick(std::array{1 / 127.5, 0.0625, 0.37, 3.0, 41.7}),
                   m_random.pick(std::array{0.0, 0.0, -1.0})};
        if (bitsOf(m_dtype) == 16 && by.scale < 1 && m_data == Data::HeavyTailed) by.bias = 0;
        if (m_dtype == DType::Int8) by = {127 / std::max(most, -least), 0};
        if (m_dtype == DType::UInt8) by = {254 / (most - least), std::ceil(-least * 254 / (most - least))};
        for (double& value : m_values) value = value * by.scale + by.bias;
        if (!isFloat(m_dtype))
            std::ranges::transform(m_values, m_values.begin(), [](double v) { return std::nearbyint(v); });
    }

    std::vector<std::byte> suspectBytes() {
        const int width = unpackedBytesOf(m_dtype);
        m_header = has(Fault::Header) ? m_random.pick(std::array{8, 16, 40, 128}) : 0;
        std::vector<std::byte> bytes(m_header + m_layout.slotCount() * width);
        const bool garbage = has(Fault::DirtyPadding) && m_random.chance(50);
        for (std::int64_t i = 0; i < std::ssize(bytes); ++i) {
            if (has(Fault::DirtyPadding)) bytes[i] = std::byte{0xFF};
            if (garbage || i < m_header) bytes[i] = static_cast<std::byte>(m_random.between(1, 255));
        }
        const Tensor cast = plainTensor(m_values, m_shape, m_dtype);
        for (std::int64_t i = 0; i < std::ssize(m_values); ++i) {
            std::uint64_t bits = cast.stored().bitsAt(i);
            if (has(Fault::Rounding) && std::abs(valueOf(bits, m_dtype)) > std::abs(m_values[i])) --bits;
            const std::int64_t slot = m_layout.slotOf(unflatten(m_shape, i));
            std::byte* element = bytes.data() + m_header + slot * width;
            storeElement(element, 0, bitsOf(m_dtype), bits);
            if (has(Fault::ByteOrder)) std::reverse(element, element + width);
        }
        return bytes;
    }

    Random m_random;
    Data m_data;
    Shape m_shape;
    std::vector<double> m_values;
    DType m_dtype;
    Layout m_layout;
    std::vector<Fault> m_faults;
    std::int64_t m_header = 0;
};

bool placesAlike(const ExplainTrial& trial, const Candidate& candidate) {
    const Shape& shape = trial.layout.shape();
    if (candidate.layout.shape() != shape) return false;
    Changes moves = candidate.changes ? *candidate.changes : Changes{};
    std::erase_if(moves, [](const Change& change) {
        return !std::holds_alternative<MovedRuns>(change) && !std::holds_alternative<WrongStrides>(change);
    });
    const ChangedValues sources =
        ChangedValues{shape, [](std::int64_t position) { return Span(static_cast<double>(position)); }}.after(moves);
    std::set<std::pair<std::int64_t, double>> put;
    std::set<std::pair<std::int64_t, double>> found;
    for (std::int64_t i = 0; i < elementCount(shape); ++i) {
        const Index index = unflatten(shape, i);
        put.emplace(trial.byteOffset * 8 + trial.layout.slotOf(index) * bitsOf(trial.dtype),
                    trial.sources.empty() ? i : trial.sources[i]);
        found.emplace(candidate.byteOffset * 8 + candidate.layout.slotOf(index) * bitsOf(candidate.dtype),
                      sources.at(i).usual);
    }
    return put == found;
}

}  // namespace

ExplainTrial makeExplainTrial(std::uint64_t seed, int unrelatedPercent) {
    return Maker(seed).make(unrelatedPercent);
}

TrialOutcome judgeTrial(const ExplainTrial& trial, const Explanation& explanation) {
    const Verdict verdict = explanation.verdict;
    const bool claimsAll = verdict == Verdict::Match || verdict == Verdict::Explained;
    if (!trial.related) return verdict == Verdict::Unexplained ? TrialOutcome::Recovered : TrialOutcome::Wrong;
    if (explanation.candidates.empty()) return TrialOutcome::Missed;
    const Candidate& best = explanation.candidates.front();
    const bool placed = placesAlike(trial, best);
    const bool lost = std::ranges::count(trial.faults, Fault::MissingValues) > 0;
    const auto wasPlanted = [&](Fault fault) { return std::ranges::count(trial.faults, fault) > 0; };
    const bool invented = std::ranges::any_of(
        kChanges, [&](Fault fault) { return best.changes && best.has(fault) && !wasPlanted(fault); });
    const bool worded = best.summary.find(trial.words) != std::string::npos;
    const bool misnamed =
        !worded && best.changes && best.summary.find("no known name") == std::string::npos &&
        std::ranges::any_of(kChanges, [&](Fault fault) { return fault != Fault::AxisScale && best.has(fault); });
    if (claimsAll && (!placed || lost || invented || misnamed)) return TrialOutcome::Wrong;
    // One scale for all is among the scales of the parts.
    const bool named = worded && std::ranges::all_of(trial.faults, [&](Fault fault) {
                           return best.has(fault) || (fault == Fault::Scale &&
                                                      (best.has(Fault::AxisScale) || trial.words == "no known name"));
                       });
    return placed && named && (lost ? verdict == Verdict::Partial : claimsAll) ? TrialOutcome::Recovered
                                                                               : TrialOutcome::Missed;
}

}  // namespace layoutscope
