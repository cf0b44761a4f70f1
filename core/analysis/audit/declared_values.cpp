#include <algorithm>
#include <numeric>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kMostRows = 1 << 22;

Shape declaredShape(const std::string& text, const Captures& sizes, std::int64_t count) {
    Shape shape = parseShape(withSizes(text, sizes));
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        *open = count / std::max<std::int64_t>(elementCount(shape), 1);
    }
    return shape;
}

/// With parts of 4, 2 and 2, the rows q q k v q q k v become q q q q k k v v. Each letter may be many rows.
void sortParts(Checkpoint& source, const std::string& name, const Shape& parts, std::int64_t statedGroups) {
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
    if (statedGroups < 0 || (statedGroups > 0 && groups % statedGroups != 0))
        fail("its parts do not lie in {} groups", statedGroups);
    if (statedGroups > 0) groups = statedGroups;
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

/// Each number of a list may be a product, as in "2*{heads},{width}".
Shape productsIn(const std::string& text, const Captures& sizes) {
    Shape products;
    const std::string list = withSizes(text, sizes);
    for (const std::string_view item : split(list, ',')) {
        std::string factors(item);
        std::ranges::replace(factors, '*', ',');
        products.push_back(elementCount(parseShape(factors)));
    }
    return products;
}

void reorderRows(Checkpoint& source, const std::string& name, const std::string& order, std::int64_t kept) {
    const TensorEntry entry = *source.find(name);
    const Shape shape = Piece{&entry}.shape();
    if (shape.empty() || kept < 0 || kept >= shape[0] || shape[0] > kMostRows || elementCount(shape) == 0)
        fail("its shape {} has no rows after the first {}", shapeText(shape), kept);
    const Layout layout = Layout::make(order, {shape[0] - kept}, DType::Float32);
    if (layout.slotCount() != shape[0] - kept) fail("\"row_order\" must keep the number of rows");
    RowSums rows(shape[0]);
    for (std::int64_t row = 0; row < shape[0]; ++row)
        rows[row < kept ? row : kept + layout.slotOf({row - kept})] = {{row}};
    source.compute(name, Computation::Kind::Separated, Formula("rows"), {{"rows", combinedRows({entry}, rows, shape)}},
                   {});
}

void dropFirstRows(Checkpoint& source, const std::string& name, std::int64_t count) {
    const TensorEntry entry = *source.find(name);
    Shape shape = Piece{&entry}.shape();
    if (shape.empty() || count < 0 || count >= shape[0] || shape[0] > kMostRows || elementCount(shape) == 0)
        fail("its shape {} has no row {} to start at", shapeText(shape), count);
    RowSums rows;
    for (std::int64_t row = count; row < shape[0]; ++row) rows.push_back({{row}});
    shape[0] -= count;
    source.compute(name, Computation::Kind::Cut, Formula("rows"), {{"rows", combinedRows({entry}, rows, shape)}}, {},
                   shape);
}

const TensorEntry& operandIn(const Checkpoint& side, const NamePattern& pattern, const Captures& captures) {
    const std::optional<std::string> name = pattern.filled(captures);
    if (!name) fail("the name '{}' has a blank that the reference's name does not fill", pattern.text());
    const TensorEntry* entry = side.find(*name);
    if (entry == nullptr) fail("{} has no tensor '{}'", side.listing()->path.string(), *name);
    return *entry;
}

/// A rule's choices, each with one of its values.
using Choice = std::map<std::string, float>;

std::vector<Choice> choicesOf(const ValueRule& rule) {
    std::vector<Choice> all(1);
    for (const auto& [name, values] : rule.choices) {
        for (const Choice& earlier : std::exchange(all, {})) {
            for (const float value : values) all.emplace_back(earlier)[name] = value;
        }
    }
    return all;
}

/// Each of a rule's formulas gives some rows, as long as those of `x`, and as many as its largest operand fills.
TensorEntry joinedResultsOf(const ValueRule& rule, const Checkpoint::Operands& operands) {
    Shape shape = Piece{&operands.at("x")}.shape();
    if (shape.empty() || elementCount(shape) == 0) fail("it has no rows to join");
    const std::int64_t width = elementCount(shape) / shape[0];
    std::vector<TensorEntry> parts;
    RowSums rows;
    for (const Formula& formula : rule.formulas) {
        std::int64_t count = 0;
        for (const std::string& name : formula.names()) count = std::max(count, Piece{&operands.at(name)}.count());
        shape[0] = count / width;
        for (std::int64_t row = 0; row < shape[0]; ++row) rows.push_back({{.row = row, .source = parts.size()}});
        parts.push_back(formulaEntry(formula, operands, shape));
    }
    shape[0] = std::ssize(rows);
    if (rows.empty()) fail("it has no rows to join");
    return combinedRows(parts, rows, shape);
}

/// A rule, and a tensor whose name it matches.
struct Subject {
    const ValueRule* rule = nullptr;
    std::string name;
    Captures captures;
};

class Declarer {
public:
    Declarer(const Convention& convention, Checkpoint& source, const Checkpoint& target, std::set<std::string>& settled,
             LayoutCache& cache)
        : m_convention(convention),
          m_source(source),
          m_stored(std::make_shared<const Listing>(*source.listing())),
          m_target(target),
          m_sizes(sizesOf(convention, *m_stored.listing(), *target.listing())),
          m_settled(settled),
          m_shown(target, cache) {}

    void run(const std::string& modelType) && {
        std::map<const ValueRule*, std::vector<Subject>> optional;
        for (const TensorEntry& entry : m_stored.listing()->tensors) {
            for (const ValueRule& rule : m_convention.values) {
                if (!rule.modelTypes.empty() && std::ranges::count(rule.modelTypes, modelType) == 0) continue;
                const std::optional<Captures> captures = rule.reference.match(entry.name);
                if (!captures || m_convention.ignores(entry.name)) continue;
                const Subject subject{&rule, entry.name, *captures};
                if (!rule.ifShown) apply(subject, {});
                if (rule.ifShown && mayHaveBeenComputed(subject)) optional[&rule].push_back(subject);
            }
        }
        // One that is too damaged to show anything follows the first rule that others show.
        std::vector<std::pair<Subject, Choice>> followers;
        for (const auto& [rule, subjects] : optional) {
            const Choice choice = likeliestChoiceFor(subjects);
            bool isShown = false;
            for (const Subject& subject : subjects) isShown = applyIfShown(subject, choice) || isShown;
            for (const Subject& subject : isShown ? subjects : std::vector<Subject>{})
                followers.emplace_back(subject, choice);
        }
        for (const auto& [subject, choice] : followers) {
            const auto isSpent = [&](const std::string& name) { return m_settled.contains(name); };
            if (std::ranges::none_of(inputsOf(subject), isSpent) && !mayStay(subject)) apply(subject, choice);
        }
    }

private:
    /// So many of the smallest tensors show which choice was made.
    static constexpr std::size_t kShowingChoice = 8;

    [[nodiscard]] std::vector<std::string> inputsOf(const Subject& subject) const {
        std::vector<std::string> inputs;
        inputs.reserve(subject.rule->with.size());
        for (const auto& [symbol, pattern] : subject.rule->with)
            inputs.push_back(operandIn(m_stored, pattern, subject.captures).name);
        return inputs;
    }

    [[nodiscard]] double likenessAsStored(const std::string& name) {
        return m_shown.likenessTo(Formula("x"), {{"x", *m_stored.find(name)}});
    }
    [[nodiscard]] bool isKept(const std::string& name) { return likenessAsStored(name) >= kUnchanged; }
    [[nodiscard]] bool mayStay(const Subject& subject) { return !subject.rule->allAlike && isKept(subject.name); }

    [[nodiscard]] bool mayHaveBeenComputed(const Subject& subject) {
        const Shape shape = Piece{m_stored.find(subject.name)}.shape();
        if (elementCount(shape) == 0 || (shape.empty() && subject.rule->formulas.size() > 1)) return false;
        for (const auto* names : {&subject.rule->with, &subject.rule->beside}) {
            for (const auto& [symbol, pattern] : *names) {
                if (m_stored.find(pattern.filled(subject.captures).value_or("")) == nullptr) return false;
            }
        }
        const std::vector<std::string> inputs = inputsOf(subject);
        return !mayStay(subject) || !std::ranges::all_of(inputs, [&](const auto& name) { return isKept(name); });
    }

    [[nodiscard]] Checkpoint::Operands operandsOf(const Subject& subject, const Choice& choice) const {
        const ValueRule& rule = *subject.rule;
        Checkpoint::Operands operands{{"x", *m_source.find(subject.name)}};
        for (const auto& [names, side] :
             {std::pair(&rule.with, &m_stored), {&rule.beside, &m_stored}, {&rule.withOther, &m_target}}) {
            for (const auto& [symbol, pattern] : *names) operands[symbol] = operandIn(*side, pattern, subject.captures);
        }
        for (const auto& [symbol, value] : choice) operands.emplace(symbol, entryOf({value}));
        for (const Formula& formula : rule.formulas) {
            for (const std::string& symbol : formula.names()) {
                if (!operands.contains(symbol)) operands[symbol] = numbersCalled(symbol, operands.at("x"));
            }
        }
        return operands;
    }

    /// A size, or what the formula asks of the shape of `x`.
    [[nodiscard]] TensorEntry numbersCalled(const std::string& symbol, const TensorEntry& x) const {
        const Shape shape = Piece{&x}.shape();
        const std::int64_t columns = shape.empty() || shape[0] == 0 ? 1 : elementCount(shape) / shape[0];
        if (symbol == "columns" && !m_sizes.contains(symbol)) return entryOf({static_cast<float>(columns)});
        if (symbol == "average" && !m_sizes.contains(symbol)) return averagingColumn(columns);
        return entryOf({static_cast<float>(parseReal(withSizes("{" + symbol + "}", m_sizes)).value_or(0))});
    }

    [[nodiscard]] ShownValues::Match matchOf(const Subject& subject, const Choice& choice) {
        const Checkpoint::Operands operands = operandsOf(subject, choice);
        const std::vector<Formula>& formulas = subject.rule->formulas;
        return formulas.size() == 1
                   ? m_shown.likeliest(formulas[0], operands)
                   : m_shown.likeliest(Formula("x"), {{"x", joinedResultsOf(*subject.rule, operands)}});
    }

    [[nodiscard]] Choice likeliestChoiceFor(std::vector<Subject> subjects) {
        const std::vector<Choice> choices = choicesOf(*subjects[0].rule);
        std::erase_if(subjects, [&](const Subject& each) { return m_settled.contains(each.name); });
        std::ranges::stable_sort(subjects, {},
                                 [&](const Subject& each) { return Piece{m_stored.find(each.name)}.count(); });
        subjects.resize(std::min(subjects.size(), kShowingChoice));
        return std::ranges::max(choices, {}, [&](const Choice& choice) {
            double sum = 0;
            for (const Subject& subject : subjects) sum += matchOf(subject, choice).likeness;
            return sum;
        });
    }

    bool applyIfShown(const Subject& subject, const Choice& choice) {
        if (m_settled.contains(subject.name)) return false;
        const auto [partner, likeness] = matchOf(subject, choice);
        if (likeness < search::kNearlyEqual || likeness < likenessAsStored(subject.name)) return false;
        apply(subject, choice);
        // A graph's single numbers are not paired by content.
        if (Piece{partner}.count() == 1) m_source.partners[subject.name] = partner->name;
        return true;
    }

    void apply(const Subject& subject, const Choice& choice) {
        if (!m_settled.insert(subject.name).second) return;
        concerning(fmt::format("{}: the value of {}", m_convention.name, subject.name),
                   [&] { compute(subject, choice); });
    }

    void compute(const Subject& subject, const Choice& choice) {
        const ValueRule& rule = *subject.rule;
        if (!rule.parts.empty())
            sortParts(m_source, subject.name, productsIn(rule.parts, m_sizes),
                      rule.groups.empty() ? 0 : productsIn(rule.groups, m_sizes)[0]);
        if (!rule.rowOrder.empty())
            reorderRows(m_source, subject.name, withSizes(rule.rowOrder, m_sizes),
                        productsIn(rule.keptRows, m_sizes).at(0));
        if (rule.firstRow != 0) dropFirstRows(m_source, subject.name, rule.firstRow);
        const bool joins = rule.formulas.size() > 1;
        if (!joins && rule.formulas[0].text() == "x" && rule.shape.empty()) return;
        Checkpoint::Operands operands = operandsOf(subject, choice);
        const std::vector<std::string> inputs = inputsOf(subject);
        if (rule.ifShown) {
            m_settled.insert(inputs.begin(), inputs.end());
            m_source.usedUp.insert(inputs.begin(), inputs.end());
        }
        if (joins) operands["joined"] = joinedResultsOf(rule, operands);
        Shape shape = Piece{&operands.at(joins ? "joined" : "x")}.shape();
        if (!rule.shape.empty()) shape = declaredShape(rule.shape, m_sizes, elementCount(shape));
        m_source.compute(subject.name, joins ? Computation::Kind::Joined : Computation::Kind::Declared,
                         joins ? Formula("joined") : rule.formulas[0], operands, inputs, shape);
    }

    const Convention& m_convention;
    Checkpoint& m_source;
    const Checkpoint m_stored;  ///< Operands are as they were before any of these rules.
    const Checkpoint& m_target;
    Captures m_sizes;
    std::set<std::string>& m_settled;
    ShownValues m_shown;
};

}  // namespace

void computeDeclared(const Convention& convention, Checkpoint& source, const Checkpoint& target,
                     const ModelConfig& config, std::set<std::string>& settled, LayoutCache& cache) {
    if (!convention.values.empty())
        Declarer(convention, source, target, settled, cache).run(config.text({"model_type"}).value_or(""));
}

}  // namespace layoutscope::auditing
