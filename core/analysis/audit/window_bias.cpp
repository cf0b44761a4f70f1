#include "core/analysis/audit/window_bias.h"

#include <fmt/core.h>

#include <cmath>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// What Swin adds between the parts of a shifted window.
constexpr float kShiftMask = -100;
/// As a share of the squares. An unrelated constant is off by all of them or more.
constexpr double kMostBiasMisfit = 0.25;
/// The result is held in memory.
constexpr std::int64_t kMostBiases = 1 << 22;
constexpr std::int64_t kMostPlaces = 1 << 11;

/// Swin's table is [offsets, heads], with offsets of either sign. BEiT's has three more rows, for a class token that
/// comes first. LeViT's is [heads, offsets], with no signs, and where it downsamples only every second row and column
/// has a query.
class Window {
public:
    Window(const Shape& table, TableKind kind, const Shape& constant)
        : m_unsigned(kind == TableKind::UnsignedWindow),
          m_offsets(table[m_unsigned ? 1 : 0]),
          m_heads(table[m_unsigned ? 0 : 1]),
          m_width(static_cast<std::int64_t>(std::sqrt(m_offsets))),
          m_side(m_unsigned ? m_width : (m_width + 1) / 2),
          m_classes(m_offsets > m_width * m_width ? 1 : 0),
          m_places(m_side * m_side + m_classes),
          m_stride(m_unsigned && constant.size() > 1 && constant.end()[-2] < m_places ? 2 : 1),
          m_querySide((m_side + m_stride - 1) / m_stride),
          m_queries(m_querySide * m_querySide + m_classes),
          m_middle(kind == TableKind::ContinuousWindow ? 8 : 0) {}

    /// [heads, queries, keys], perhaps for each of several windows.
    [[nodiscard]] bool suits(const Shape& shape) const {
        const Shape one{m_heads, m_queries, m_places};
        return m_side > 1 && m_offsets == m_width * m_width + (m_unsigned ? 0 : 3 * m_classes) && shape.size() >= 3 &&
               std::equal(one.rbegin(), one.rend(), shape.rbegin()) && elementCount(shape) <= kMostBiases;
    }
    /// Of the values that a bias may have.
    [[nodiscard]] double middle() const { return m_middle; }
    [[nodiscard]] std::int64_t count() const { return m_heads * m_queries * m_places; }

    /// Where the table holds what such a constant has at a position.
    [[nodiscard]] std::int64_t sourceOf(std::int64_t position) const {
        const std::int64_t head = position / m_places / m_queries % m_heads;
        const std::int64_t offset =
            offsetOf(position / m_places % m_queries - m_classes, position % m_places - m_classes);
        return m_unsigned ? head * m_offsets + offset : offset * m_heads + head;
    }

private:
    /// The class token is -1.
    [[nodiscard]] std::int64_t offsetOf(std::int64_t query, std::int64_t key) const {
        if (query < 0) return m_offsets - (key < 0 ? 1 : 3);
        if (key < 0) return m_offsets - 2;
        const std::int64_t down = query / m_querySide * m_stride - key / m_side;
        const std::int64_t across = query % m_querySide * m_stride - key % m_side;
        if (m_unsigned) return std::abs(down) * m_width + std::abs(across);
        return (down + m_side - 1) * m_width + across + m_side - 1;
    }

    bool m_unsigned;
    std::int64_t m_offsets;
    std::int64_t m_heads;
    std::int64_t m_width;  ///< Of the square of offsets.
    std::int64_t m_side;
    std::int64_t m_classes;
    std::int64_t m_places;
    std::int64_t m_stride;
    std::int64_t m_querySide;
    std::int64_t m_queries;
    double m_middle;
};

/// In the first window, which has no mask.
double misfitOf(const Values& biases, const Values& table, const Window& window) {
    double errors = 0;
    double squares = std::numeric_limits<double>::min();
    for (const std::int64_t position : drawPositions(window.count(), search::kQuickSample)) {
        const double wanted = table.at(window.sourceOf(position));
        errors += std::pow(biases.at(position) - wanted, 2);
        squares += std::pow(wanted - window.middle(), 2);
    }
    return errors / squares;
}

/// SwinV2 spreads the offsets of the window that it was trained with over ±8, and takes their logarithms.
TensorEntry offsetsOf(std::int64_t side, float trainedSide) {
    const std::int64_t width = 2 * side - 1;
    std::vector<float> offsets;
    for (std::int64_t i = 0; i < width * width; ++i) {
        for (const std::int64_t place : {i / width, i % width}) {
            const float offset = 8 * static_cast<float>(place - side + 1) / (trainedSide - 1);
            offsets.push_back(std::copysign(std::log2(std::abs(offset) + 1) / 3, offset));
        }
    }
    return entryOf(offsets, {width * width, 2});
}

/// The tables that a tensor may stand for, beside constants of any size.
class Tables {
public:
    Tables(const Checkpoint& source, const TensorEntry& table, TableKind kind, const ModelConfig& config) {
        if (kind != TableKind::ContinuousWindow) {
            if (const std::optional<Values> stored = tryToOpen({&table})) m_stored.push_back(*stored);
            return;
        }
        const TensorEntry* first = source.find(scopeOf(layerOf(table.name)) + "0.weight");
        const TensorEntry* bias = source.find(scopeOf(layerOf(table.name)) + "0.bias");
        if (first == nullptr || bias == nullptr) return;
        m_network = {{"first", *first}, {"bias", *bias}, {"last", table}};
        inputs = {first->name, bias->name};
        m_trainedSides = config.numbers({"pretrained_window_sizes"});
        std::erase_if(m_trainedSides, [](float side) { return side < 2; });
    }

    [[nodiscard]] const std::vector<Values>& beside(const Shape& constant) {
        if (m_network.empty() || constant.size() < 3 || constant.back() > kMostPlaces) return m_stored;
        const auto side = static_cast<std::int64_t>(std::sqrt(constant.back()));
        const auto [tables, isNew] = m_computed.try_emplace(side);
        for (const float trained : isNew ? trainedSidesFor(side) : std::vector<float>{})
            add(side, trained, tables->second);
        return tables->second;
    }

    /// An exporter may stop after the network's first product, and hold that as [1, offsets, offsets, width].
    bool applyFirstLayer(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) const {
        if (m_network.empty()) return false;
        const TensorEntry& first = m_network.at("first");
        const Formula formula("offsets @ transpose(x)");
        for (const TensorEntry& constant : target.listing()->tensors) {
            const Shape& shape = constant.shape;
            if (shape.size() != 4 || shape[1] != shape[2] || Shape{shape[3], 2} != first.shape ||
                shape[1] > kMostPlaces)
                continue;
            for (const float trained : trainedSidesFor((shape[1] + 1) / 2)) {
                const Checkpoint::Operands operands{{"x", first}, {"offsets", offsetsOf((shape[1] + 1) / 2, trained)}};
                const TensorEntry product = formulaEntry(formula, operands, shape);
                if (!holdsValuesOf({&constant}, {&product}, cache)) continue;
                source.compute(first.name, Computation::Kind::Projected, formula, operands, {}, shape);
                return true;
            }
        }
        return false;
    }

    std::vector<std::string> inputs;  ///< The other tensors that go into them.

private:
    [[nodiscard]] std::vector<float> trainedSidesFor(std::int64_t side) const {
        std::vector<float> sides = m_trainedSides;
        sides.push_back(static_cast<float>(side));
        return side > 1 ? sides : std::vector<float>{};
    }

    void add(std::int64_t side, float trainedSide, std::vector<Values>& tables) const {
        // Half the sum of a number and its size is its ReLU.
        const Formula formula(fmt::format("16 / (1 + exp(-(({0} + sqrt({0} * {0})) / 2 @ transpose(last))))",
                                          "(offsets @ transpose(first) + along(1, bias))"));
        Checkpoint::Operands operands = m_network;
        operands["offsets"] = offsetsOf(side, trainedSide);
        const Shape shape{operands["offsets"].shape[0], m_network.at("last").shape[0]};
        const TensorEntry table = formulaEntry(formula, operands, shape);
        if (const std::optional<Values> values = tryToOpen({&table})) tables.push_back(*values);
    }

    std::vector<Values> m_stored;
    Checkpoint::Operands m_network;
    std::vector<float> m_trainedSides;
    std::map<std::int64_t, std::vector<Values>> m_computed;  ///< By the window's side.
};

}  // namespace

bool lookUpWindowBias(Checkpoint& source, const TensorEntry& table, TableKind kind, const Checkpoint& target,
                      const ModelConfig& config, LayoutCache& cache) {
    Tables tables(source, table, kind, config);
    std::set<std::string> taken;
    for (const auto& [name, partner] : source.partners) taken.insert(partner);
    const TensorEntry* best = nullptr;
    std::optional<Values> own;
    std::pair least(kMostBiasMisfit, false);
    for (const TensorEntry& constant : target.listing()->tensors) {
        for (const Values& each : tables.beside(constant.shape)) {
            const Window window(each.shape(), kind, constant.shape);
            const auto biases = constant.use && window.suits(constant.shape) ? tryToOpen({&constant}) : std::nullopt;
            // Equal tables, as fresh ones are, each take a constant of their own while there is one.
            const std::pair fit(biases ? misfitOf(*biases, each, window) : HUGE_VAL, taken.contains(constant.name));
            if (fit < least) std::tie(best, own, least) = std::tuple(&constant, each, fit);
        }
    }
    if (!own) return tables.applyFirstLayer(source, target, cache);

    const Window window(own->shape(), kind, best->shape);
    const Values biases = Piece{best}.values();
    const bool isShifted = biases.count() > window.count();
    std::vector<float> rows(biases.count());
    std::vector<float> mask(rows.size());
    for (std::int64_t i = 0; i < biases.count(); ++i) {
        rows[i] = static_cast<float>(own->at(window.sourceOf(i)));
        mask[i] = isShifted && biases.at(i) < rows[i] + kShiftMask / 2 ? kShiftMask : 0;
    }
    Checkpoint::Operands operands{{"rows", entryOf(rows, best->shape)}};
    if (isShifted) operands["mask"] = entryOf(mask, best->shape);
    source.compute(table.name, Computation::Kind::LookedUp, Formula(isShifted ? "rows + mask" : "rows"), operands,
                   tables.inputs, best->shape);
    source.usedUp.insert(tables.inputs.begin(), tables.inputs.end());
    source.partners[table.name] = best->name;
    return true;
}

}  // namespace layoutscope::auditing
