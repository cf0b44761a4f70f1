// A graph that was exported for one length knows its positions and token types, so it holds their rows and no table.

#include <algorithm>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kMostPicks = std::int64_t{1} << 24;
/// A row is recognised if its squared error is no more than this share of its squares.
constexpr double kMostRowMisfit = 0.01;

/// Token t takes row `first` + t * `step`.
struct Lookup {
    std::int64_t first = 0;
    std::int64_t step = 0;
};

/// Token types are all 0. Positions count from 0, or from 2 in a table that has two rows more for that, as RoBERTa's
/// 514.
std::array<Lookup, 2> lookupsIn(std::int64_t rows) {
    return {{{rows % 8 == 2 && rows > 2 ? 2 : 0, 1}, {0, 0}}};
}

bool holdsRow(const Values& tokens, std::int64_t token, const Values& table, std::int64_t row) {
    const std::int64_t width = table.shape()[1];
    double errors = 0;
    double squares = 0;
    for (std::int64_t i = 0; i < width; ++i) {
        const double value = table.at(row * width + i);
        const double error = tokens.at(token * width + i) - value;
        errors += error * error;
        squares += value * value;
    }
    return errors <= kMostRowMisfit * squares;
}

/// A matrix of tokens by rows, with a 1 for the row that each token takes. Empty unless `constant` shows such a lookup.
std::optional<TensorEntry> picksOf(const TensorEntry& constant, const TensorEntry& table) {
    const std::optional<Values> tokens = tryToOpen({&constant});
    const std::optional<Values> rows = tokens ? tryToOpen({&table}) : std::nullopt;
    if (!rows) return std::nullopt;
    const Shape shape{tokens->count() / rows->shape()[1], rows->shape()[0]};
    for (const auto& [first, step] : lookupsIn(shape[1])) {
        const std::int64_t last = first + (shape[0] - 1) * step;
        if (step == 0 && table.name.find("type") == std::string::npos) continue;
        if (last >= shape[1] || shape[0] > kMostPicks / shape[1] || !holdsRow(*tokens, 0, *rows, first) ||
            !holdsRow(*tokens, shape[0] - 1, *rows, last))
            continue;
        std::vector<float> picks(elementCount(shape));
        for (std::int64_t token = 0; token < shape[0]; ++token) picks[token * shape[1] + first + token * step] = 1;
        return entryOf(picks, shape);
    }
    return std::nullopt;
}

}  // namespace

void lookUpFixedRows(Checkpoint& source, const Checkpoint& target) {
    if (source.isGraph() || !target.isGraph()) return;
    const std::vector<TensorEntry>& constants = target.listing()->tensors;
    std::vector<TensorEntry> tables;
    std::ranges::copy_if(source.listing()->tensors, std::back_inserter(tables), [&](const TensorEntry& table) {
        const auto isAsLarge = [&](const TensorEntry& each) {
            return each.use && each.shape == table.shape && each.use->axes == "ec";
        };
        return table.shape.size() == 2 && namesPositionsOrTypes(table.name) &&
               std::ranges::none_of(constants, isAsLarge);
    });
    for (const TensorEntry& table : tables) {
        for (const TensorEntry& constant : constants) {
            const bool suits = constant.use && constant.use->role == ConstantRole::Operand &&
                               constant.shape.size() >= 2 && constant.shape.back() == table.shape[1];
            const std::optional<TensorEntry> picks = suits ? picksOf(constant, table) : std::nullopt;
            if (!picks) continue;
            source.compute(table.name, Computation::Kind::LookedUp, Formula("picks @ x"), {{"picks", *picks}}, {},
                           constant.shape);
            break;
        }
    }
}

}  // namespace layoutscope::auditing
