// A graph that was exported for one size knows its positions and token types, so it holds their rows and no table.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/fourier_positions.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/window_bias.h"
#include "core/analysis/measure/masks.h"

namespace layoutscope::auditing {
namespace {

/// A row is recognised if its squared error is no more than this share of its squares.
constexpr double kMostRowMisfit = 0.01;
/// One scale for a whole table leaves much noise in its faint rows.
constexpr double kMostQuantisedRowMisfit = 0.2;
/// No lookup is sought for more tokens, or in a larger grid of patches.
constexpr std::int64_t kMostTokens = 1 << 20;
constexpr std::int64_t kMostPatches = 1 << 16;

/// The rows of a table that a token takes.
using Lookup = std::function<std::vector<RowTerm>(std::int64_t token)>;
using Lookups = std::vector<Lookup>;

/// Token types are all 0. Positions count from 0, or from 2 in a table that has two rows more for that, as RoBERTa's
/// 514.
Lookups textLookups(const std::string& table, std::int64_t rows, std::int64_t tokens) {
    Lookups lookups;
    const std::int64_t first = rows % 8 == 2 && rows > 2 ? 2 : 0;
    if (first + tokens <= rows)
        lookups.emplace_back([first](std::int64_t token) { return std::vector<RowTerm>{{first + token}}; });
    if (table.find("type") != std::string::npos || rows == 1)
        lookups.emplace_back([](std::int64_t /*token*/) { return std::vector<RowTerm>{{0}}; });
    return lookups;
}

/// T5, MPNet and WavLM keep a bias for each head and each bucket of distances. Half the buckets hold one distance each,
/// and the rest ever more, up to `farthest`. An encoder has such buckets for each direction.
Lookup bucketLookup(const TensorEntry& table, std::int64_t queries, std::int64_t keys, double farthest) {
    /// Keeps a distance that starts a bucket from being rounded into the one before.
    constexpr double kNudge = 1e-9;
    const bool looksAhead = table.name.find("decoder.") == std::string::npos;
    const std::int64_t buckets = table.shape[0] / (looksAhead ? 2 : 1);
    return [=, exact = buckets / 2](std::int64_t token) {
        const std::int64_t ahead = token % keys - (token / keys + keys - queries);
        std::int64_t bucket = looksAhead ? std::abs(ahead) : std::max<std::int64_t>(-ahead, 0);
        if (bucket >= exact) {
            const auto near = static_cast<double>(exact);
            const double share = std::log(static_cast<double>(bucket) / near) / std::log(farthest / near);
            const double wider = std::fmax(0, std::fmin(share, 1)) * static_cast<double>(buckets - exact) + kNudge;
            bucket = std::max<std::int64_t>(std::min(exact + static_cast<std::int64_t>(wider), buckets - 1), 0);
        }
        return std::vector<RowTerm>{{bucket + (looksAhead && ahead > 0 ? buckets : 0)}};
    };
}

/// A picture's positions: those of class tokens, and then a square of patches.
struct Grid {
    explicit Grid(std::int64_t rows) : side(static_cast<std::int64_t>(std::sqrt(rows))), classes(rows - side * side) {}

    std::int64_t side;
    std::int64_t classes;
};

/// One line of PyTorch's bicubic resizing, which has another kernel when it antialiases. The nearest place is first.
std::vector<RowTerm> cubicTerms(std::int64_t from, std::int64_t to, std::int64_t place, bool antialiases) {
    const float step = static_cast<float>(from) / static_cast<float>(to);
    const float centre = step * (static_cast<float>(place) + 0.5F) - 0.5F;
    const float width = antialiases ? std::max(step, 1.0F) : 1;
    const float a = antialiases ? -0.5F : -0.75F;
    std::vector<RowTerm> terms;
    float sum = 0;
    for (auto at = static_cast<std::int64_t>(std::ceil(centre - 2 * width));
         static_cast<float>(at) < centre + 2 * width; ++at) {
        if (antialiases && (at < 0 || at >= from)) continue;
        const float x = std::abs(static_cast<float>(at) - centre) / width;
        terms.push_back({std::clamp<std::int64_t>(at, 0, from - 1),
                         x < 1 ? ((a + 2) * x - a - 3) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4)});
        sum += terms.back().weight;
    }
    for (RowTerm& term : terms) term.weight /= sum;
    std::ranges::stable_sort(terms, std::greater{}, &RowTerm::weight);
    return terms;
}

/// The grid resized to each height and width that give so many tokens.
Lookups pictureLookups(const Grid& grid, std::int64_t tokens) {
    Lookups lookups;
    const std::int64_t patches = tokens - grid.classes;
    for (std::int64_t height = 2; height < patches && patches <= kMostPatches; ++height) {
        if (patches % height != 0) continue;
        for (const bool antialiases : {false, true}) {
            lookups.emplace_back([=, width = patches / height](std::int64_t token) {
                if (token < grid.classes) return std::vector<RowTerm>{{token}};
                std::vector<RowTerm> terms;
                for (const RowTerm& y : cubicTerms(grid.side, height, (token - grid.classes) / width, antialiases)) {
                    for (const RowTerm& x : cubicTerms(grid.side, width, (token - grid.classes) % width, antialiases))
                        terms.push_back({grid.classes + y.row * grid.side + x.row, y.weight * x.weight});
                }
                return terms;
            });
        }
    }
    return lookups;
}

double misfitOf(const Values& tokens, std::int64_t token, const Values& table, const Lookup& lookup) {
    const std::int64_t width = table.shape().back();
    const std::vector<RowTerm> terms = lookup(token);
    double errors = 0;
    double squares = std::numeric_limits<double>::min();
    for (std::int64_t i = 0; i < width; ++i) {
        double value = 0;
        for (const RowTerm& term : terms) value += term.weight * table.at(term.row * width + i);
        errors += std::pow(tokens.at(token * width + i) - value, 2);
        squares += value * value;
    }
    return errors / squares;
}

/// The lookup that best gives the first token that has a position, the middle one and the last. Empty unless two of
/// them are recognised.
RowSums lookupShownBy(const Values& tokens, const TensorEntry& table, const Lookups& lookups, std::int64_t first = 0,
                      double least = kMostRowMisfit) {
    const std::optional<Values> values = tryToOpen({&table});
    const std::int64_t count = tokens.count() / table.shape.back();
    if (!values || count > kMostTokens) return {};
    Lookup best;
    for (const Lookup& lookup : lookups) {
        std::array misfits{misfitOf(tokens, first, *values, lookup),
                           misfitOf(tokens, (first + count) / 2, *values, lookup),
                           misfitOf(tokens, count - 1, *values, lookup)};
        std::ranges::replace_if(misfits, [](double misfit) { return std::isnan(misfit); }, HUGE_VAL);
        std::ranges::sort(misfits);
        if (misfits[1] < least) std::tie(best, least) = std::pair(lookup, misfits[1]);
    }
    RowSums sums;
    for (std::int64_t token = 0; best && token < count; ++token) sums.push_back(best(token));
    return sums;
}

/// Whether a constant shows a lookup in the table, which then becomes that.
bool lookUp(Checkpoint& source, const TensorEntry& table, const TensorEntry& constant, bool isOfQuantised) {
    const bool suits = constant.use && constant.use->role == ConstantRole::Operand && constant.shape.size() >= 2 &&
                       constant.shape.back() == table.shape.back();
    const std::optional<Values> tokens = suits ? tryToOpen({&constant}) : std::nullopt;
    if (!tokens) return false;
    const std::int64_t count = tokens->count() / table.shape.back();
    const std::int64_t rows = elementCount(table.shape) / table.shape.back();
    RowSums rest = table.shape.size() == 3
                       ? lookupShownBy(*tokens, table, pictureLookups(Grid(rows), count), Grid(rows).classes)
                       : lookupShownBy(*tokens, table, textLookups(table.name, rows, count), 0,
                                       isOfQuantised || constant.quantised ? kMostQuantisedRowMisfit : kMostRowMisfit);
    if (rest.empty()) return false;
    // A sum that the formula shows is allowed the rounding of its terms.
    RowSums nearest;
    for (std::vector<RowTerm>& terms : rest) {
        nearest.push_back({terms.front()});
        terms.erase(terms.begin());
    }
    const bool mixes = !rest.back().empty();
    source.compute(table.name, Computation::Kind::LookedUp, Formula(mixes ? "rows + neighbours" : "rows"),
                   {{"rows", combinedRows({table}, nearest, constant.shape)},
                    {"neighbours", combinedRows({table}, rest, constant.shape)}},
                   {}, constant.shape);
    return true;
}

/// The same for positions to which the first token type has been added, as OpenVINO does when both are fixed.
bool lookUpWithType(Checkpoint& source, const TensorEntry& table, const TensorEntry& constant) {
    const TensorEntry* types = source.find(scopeOf(layerOf(table.name)) + "token_type_embeddings.weight");
    if (types == nullptr) types = source.find("token_types.weight");
    const std::int64_t width = table.shape.back();
    if (types == nullptr || types->name == table.name || source.computationOf(types->name) ||
        types->shape.size() != 2 || elementCount(types->shape) == 0 || types->shape[1] != width ||
        constant.shape.size() < 2 || constant.shape.back() != width || !constant.use ||
        constant.use->role != ConstantRole::Operand || elementCount(constant.shape) == 0)
        return false;
    const std::string name = types->name;
    const TensorEntry type =
        combinedRows({*types}, RowSums(elementCount(constant.shape) / width, {{0}}), constant.shape);
    TensorEntry rest = formulaEntry(Formula("x - type"), {{"x", constant}, {"type", type}}, constant.shape);
    rest.use = constant.use;
    if (!lookUp(source, table, rest, constant.quantised != nullptr)) return false;
    source.usedUp.insert(name);
    source.compute(table.name, Computation::Kind::LookedUp, Formula("x + type"), {{"type", type}}, {name});
    return true;
}

/// The same for a relative bias, of shape [batch, heads, queries, keys]. A decoder's may have its mask in it.
bool lookUpBias(Checkpoint& source, const TensorEntry& table, const TensorEntry& constant, const ModelConfig& config) {
    Shape shape = constant.shape;
    if (shape.size() == 3) shape.insert(shape.begin(), 1);
    const bool suits = constant.use && shape.size() == 4 && elementCount(shape) > 0 && shape[0] <= kMostTokens &&
                       shape[1] == table.shape.back();
    if (!suits) return false;
    const Piece first{&constant, shape[0] > 1 ? std::optional(Piece::Part{0, 0, 1}) : std::nullopt};
    const std::optional<Values> biases = tryToOpen(first);
    if (!biases) return false;
    const Shape byToken{shape[2] * shape[3], shape[1]};
    const double farthest = config.number({"relative_attention_max_distance", "max_bucket_distance"}).value_or(128);
    const RowSums rows = lookupShownBy(biases->takenAs(layoutOf({1, 0}, byToken)), table,
                                       {bucketLookup(table, shape[2], shape[3], farthest)});
    if (rows.empty()) return false;
    const double corner = biases->at(shape[3] - 1);
    const bool masks = corner <= kWeakestMask && table.name.find("decoder.") != std::string::npos;
    std::vector<float> mask(byToken[0]);
    for (std::int64_t i = 0; masks && i < byToken[0]; ++i)
        mask[i] = i % shape[3] > i / shape[3] + shape[3] - shape[2] ? static_cast<float>(corner) : 0;
    source.compute(table.name, Computation::Kind::LookedUp,
                   Formula(masks ? "transpose(rows + mask)" : "transpose(rows)"),
                   {{"rows", combinedRows({table}, rows, byToken)}, {"mask", entryOf(mask)}}, {}, first.shape());
    if (first.part) {
        const TensorEntry repeats = combinedRows({*source.find(table.name)}, RowSums(shape[0], {{0}}), shape);
        source.compute(table.name, Computation::Kind::Repeated, Formula("repeats"), {{"repeats", repeats}}, {}, shape);
    }
    // Beside a mask's huge values, content could not tell it from the mask alone.
    source.partners[table.name] = constant.name;
    return true;
}

/// A graph that resizes the grid as it runs holds it apart from the class tokens' rows, perhaps with its channels
/// first. TFLite gathers from it, and puts the axes that it looks up first. BEiT's relative bias is such a grid, with
/// those rows last.
bool splitGrid(Checkpoint& source, const TensorEntry& table, const TensorEntry& constant, bool classesLast) {
    if (table.shape.size() != (classesLast ? 2 : 3)) return false;
    const auto [side, classes] = Grid(table.shape.end()[-2]);
    const std::int64_t width = table.shape.back();
    const bool channelsFirst = constant.shape == Shape{1, width, side, side};
    const bool channelsLast =
        constant.shape == Shape{1, side * side, width} || constant.shape == Shape{side * side, width} ||
        constant.shape == Shape{1, side, side, width} || constant.shape == Shape{side, side, 1, width};
    if (!constant.use || (!channelsFirst && (!channelsLast || classes == 0))) return false;
    const auto rowsFrom = [&](std::int64_t first, std::int64_t count) {
        RowSums sums;
        for (std::int64_t row = first; row < first + count; ++row) sums.push_back({{row}});
        return combinedRows({table}, sums, {count, width});
    };
    constexpr Computation::Kind kKind = Computation::Kind::Separated;
    source.compute(table.name, kKind, Formula(channelsFirst ? "transpose(rows)" : "rows"),
                   {{"rows", rowsFrom(classesLast ? 0 : classes, side * side)}}, {}, constant.shape);
    if (classes == 0) return true;
    TensorEntry head = table;
    head.name += " (class tokens)";
    source.add(head);
    source.compute(head.name, kKind, Formula("rows"), {{"rows", rowsFrom(classesLast ? side * side : 0, classes)}}, {},
                   classesLast ? Shape{classes, width} : Shape{1, classes, width});
    return true;
}

}  // namespace

void lookUpFixedRows(Checkpoint& source, const Checkpoint& target, const Convention& convention,
                     const ModelConfig& config, LayoutCache& cache) {
    if (!target.isGraph()) return;
    const bool fromGraph = source.isGraph();
    const std::vector<TensorEntry>& constants = target.listing()->tensors;
    std::vector<TensorEntry> tables;
    std::ranges::copy_if(source.listing()->tensors, std::back_inserter(tables), [&](const TensorEntry& table) {
        const bool ofPicture = table.shape.size() == 3 && table.shape[0] == 1 && table.shape[1] <= kMostPatches;
        if (source.usedUp.contains(table.name) || (fromGraph && source.computationOf(table.name))) return false;
        if (fromGraph && !ofPicture && (!table.use || table.use->axes != "ec")) return false;
        const auto isAsLarge = [&](const TensorEntry& each) {
            return each.use && (ofPicture ? elementCount(each.shape) == elementCount(table.shape) &&
                                                each.shape.size() >= 2 && each.use->role == ConstantRole::Operand
                                          : each.shape == table.shape && each.use->axes == "ec" &&
                                                holdsValuesOf({&each}, {&table}, cache));
        };
        if (convention.tableKindOf(table.name) == TableKind::Fourier)
            return table.shape.size() >= 2 && elementCount(table.shape) > 0;
        return (table.shape.size() == 2 || ofPicture) && convention.tableKindOf(table.name) &&
               elementCount(table.shape) > 0 && std::ranges::none_of(constants, isAsLarge);
    });
    // A graph's own operators may look up a bias that the other graph has then added to its mask.
    for (const TensorEntry& table : source.listing()->tensors) {
        const std::shared_ptr<const Computation> computation = fromGraph ? source.computationOf(table.name) : nullptr;
        if (computation && computation->has(Computation::Kind::Evaluated) &&
            convention.tableKindOf(table.name) == TableKind::Buckets && !ShownValues(target, cache).shows(table))
            tables.push_back(computation->original);
    }
    // An encoder and a decoder may have equal tables, and each its own length.
    Entries untakenFirst = entriesOf(*target.listing());
    for (const TensorEntry& table : tables) {
        if (source.usedUp.contains(table.name)) continue;
        const auto becomesOne = [&](const auto& becomes, const auto&... more) {
            const auto found = std::ranges::find_if(
                untakenFirst, [&](const TensorEntry* each) { return becomes(source, table, *each, more...); });
            if (found == untakenFirst.end()) return false;
            std::rotate(found, found + 1, untakenFirst.end());
            return true;
        };
        const TableKind kind = convention.tableKindOf(table.name).value_or(TableKind::Rows);
        if (kind == TableKind::Rows) {
            if (!becomesOne(lookUp, false) && !becomesOne(lookUpWithType)) becomesOne(splitGrid, false);
        } else if (kind == TableKind::Fourier) {
            std::ignore = std::ranges::any_of(
                constants, [&](const auto& each) { return projectFourierPositions(source, table, each, cache); });
        } else if (table.shape.size() != 2) {
            continue;
        } else if (kind == TableKind::Buckets) {
            becomesOne(lookUpBias, config);
        } else if (!lookUpWindowBias(source, table, kind, target, config, cache) && kind == TableKind::Window) {
            becomesOne(splitGrid, true);
        }
    }
}

}  // namespace layoutscope::auditing
