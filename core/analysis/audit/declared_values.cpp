#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

Shape declaredShape(const std::string& text, const Captures& sizes, std::int64_t count) {
    Shape shape = parseShape(withSizes(text, sizes));
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        *open = count / std::max<std::int64_t>(elementCount(shape), 1);
    }
    return shape;
}

/// With parts of 4, 2 and 2, the rows q q k v q q k v become q q q q k k v v. Each letter may be many rows.
void sortParts(Checkpoint& source, const std::string& name, const Shape& parts) {
    constexpr std::int64_t kMostUnits = 1 << 16;
    const TensorEntry entry = *source.find(name);
    const Shape shape = Piece{&entry}.shape();
    std::int64_t units = 0;
    std::int64_t groups = 0;
    for (const std::int64_t part : parts) {
        if (part < 1 || part > kMostUnits) fail("each of its parts must be from 1 to {}", withThousands(kMostUnits));
        units += part;
        groups = std::gcd(groups, part);
    }
    if (units == 0 || shape.empty() || elementCount(shape) == 0 || shape[0] % units != 0)
        fail("its shape {} does not have the parts {}", shapeText(shape), shapeText(parts));
    if (groups == 1) return;
    RowSums rows;
    for (std::int64_t first = 0; const std::int64_t part : parts) {
        const std::int64_t each = part / groups;
        for (std::int64_t i = 0; i < part; ++i) rows.push_back({{i / each * (units / groups) + first + i % each}});
        first += each;
    }
    source.compute(name, Computation::Kind::Separated, Formula("rows"), {{"rows", combinedRows({entry}, rows, shape)}},
                   {});
}

const TensorEntry& operandIn(const Checkpoint& side, const NamePattern& pattern, const Captures& captures) {
    const std::optional<std::string> name = pattern.filled(captures);
    if (!name) fail("the name '{}' has a blank that the reference's name does not fill", pattern.text());
    const TensorEntry* entry = side.find(*name);
    if (entry == nullptr) fail("{} has no tensor '{}'", side.listing()->path.string(), *name);
    return *entry;
}

void applyValueRule(const ValueRule& rule, const std::string& name, const Captures& captures, const Captures& sizes,
                    const Checkpoint& stored, Checkpoint& source, const Checkpoint& target) {
    if (!rule.parts.empty()) sortParts(source, name, parseShape(withSizes(rule.parts, sizes)));
    if (rule.formula.text() == "x" && rule.shape.empty()) return;
    Checkpoint::Operands operands;
    std::vector<std::string> inputs;
    for (const auto& [symbol, pattern] : rule.with) {
        operands[symbol] = operandIn(stored, pattern, captures);
        inputs.push_back(operands[symbol].name);
    }
    for (const auto& [symbol, pattern] : rule.withOther) operands[symbol] = operandIn(target, pattern, captures);
    for (const std::string& symbol : rule.formula.names()) {
        if (symbol != "x" && !operands.contains(symbol))
            operands[symbol] =
                entryOf({static_cast<float>(parseReal(withSizes("{" + symbol + "}", sizes)).value_or(0))});
    }
    std::optional<Shape> shape;
    if (!rule.shape.empty()) shape = declaredShape(rule.shape, sizes, elementCount(Piece{source.find(name)}.shape()));
    source.compute(name, Computation::Kind::Declared, rule.formula, operands, inputs, shape);
}

/// Llama 3 slows its long waves by a factor, keeps the short ones, and blends those between.
std::vector<float> llama3FactorsOf(const ModelConfig& config) {
    constexpr double kWidestHead = 1 << 16;
    const auto rope = [&](const std::string& key, double usual) {
        return config.number({"rope_parameters." + key, "rope_scaling." + key, key}).value_or(usual);
    };
    const double width = config.headWidth();
    const double low = rope("low_freq_factor", 1);
    std::vector<float> factors;
    for (int place = 0; place < std::min(width, kWidestHead); place += 2) {
        const double wavelength = 2 * std::numbers::pi * std::pow(rope("rope_theta", 1e4), place / width);
        const double turns = rope("original_max_position_embeddings", 8192) / wavelength;
        const double kept = turns <= low ? 0 : std::min(1.0, (turns - low) / (rope("high_freq_factor", 4) - low));
        factors.push_back(static_cast<float>(1 / (kept + (1 - kept) / rope("factor", 8))));
    }
    return factors;
}

}  // namespace

void computeDeclared(const Convention& convention, Checkpoint& source, const Checkpoint& target,
                     std::set<std::string>& settled) {
    if (convention.values.empty()) return;
    // Operands are as they were before any of these rules.
    const Checkpoint stored(std::make_shared<const Listing>(*source.listing()));
    const Captures sizes = sizesOf(convention, *stored.listing(), *target.listing());
    for (const TensorEntry& entry : stored.listing()->tensors) {
        for (const ValueRule& rule : convention.values) {
            const std::optional<Captures> captures = rule.reference.match(entry.name);
            if (!captures || convention.ignores(entry.name) || !settled.insert(entry.name).second) continue;
            concerning(fmt::format("{}: the value of {}", convention.name, entry.name),
                       [&] { applyValueRule(rule, entry.name, *captures, sizes, stored, source, target); });
        }
    }
}

void addRotaryFactors(Checkpoint& source, const ModelConfig& config) {
    const auto add = [&](const std::string& name, const std::vector<float>& factors) {
        if (factors.empty() || source.find(name) != nullptr) return;
        TensorEntry entry = entryOf(factors);
        entry.name = name;
        source.add(entry);
        source.compute(name, Computation::Kind::FromConfig, Formula("x * 1"), {}, {});
    };
    if (config.text({"rope_parameters.rope_type", "rope_scaling.rope_type", "rope_scaling.type"}) == "llama3")
        add("rope_freqs.weight", llama3FactorsOf(config));
    for (const std::string length : {"long", "short"}) {
        add(fmt::format("rope_factors_{}.weight", length),
            config.numbers(
                {fmt::format("rope_parameters.{}_factor", length), fmt::format("rope_scaling.{}_factor", length)}));
    }
}

}  // namespace layoutscope::auditing
