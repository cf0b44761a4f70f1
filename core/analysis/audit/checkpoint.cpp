#include "core/analysis/audit/checkpoint.h"

#include <algorithm>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/reader.h"
#include "core/io/wiring.h"
#include "core/tensor/spill_buffer.h"
#include "core/values/spacing.h"

namespace layoutscope::auditing {
namespace {

Formula::Operands opened(const Checkpoint::Operands& operands) {
    Formula::Operands values;
    for (const auto& [name, entry] : operands)
        values.emplace(name, concerning(entry.name, [&each = entry] { return Piece{&each}.values(); }));
    return values;
}

/// Nobody computes in a float of 8 bits.
DType narrowedTo(DType dtype, const TensorEntry& entry) {
    return entry.dtype && isFloat(*entry.dtype) && bitsOf(*entry.dtype) > 8 ? narrowerOf(dtype, *entry.dtype) : dtype;
}

}  // namespace

bool Computation::has(Kind kind) const {
    return std::ranges::count(steps, kind, &Step::kind) > 0;
}

const TensorEntry* Checkpoint::find(const std::string& name) const {
    const std::vector<TensorEntry>& tensors = m_listing->tensors;
    if (m_places.empty()) {
        for (std::size_t i = 0; i < tensors.size(); ++i) m_places.emplace(tensors[i].name, i);
    }
    const auto place = m_places.find(name);
    return place == m_places.end() ? nullptr : &tensors[place->second];
}

const TensorEntry* Checkpoint::biasBeside(const std::string& weight) const {
    const std::string scope = scopeOf(weight);
    const std::string leaf = leafOf(weight);
    if (foldedBiases.contains(weight)) return find(foldedBiases.at(weight));
    if (namesKerasVariable(weight)) {
        // A bias comes last, after the second kernel of a separable layer.
        const std::int64_t place = parseInteger(leaf).value_or(0);
        const TensorEntry* next = find(scope + std::to_string(place + 1));
        const TensorEntry* own = find(weight);
        const bool isShift =
            next != nullptr && own != nullptr && own->shape.size() == 1 && place == 0 && find(scope + "2") == nullptr;
        return isShift || (next != nullptr && own != nullptr && next->shape.size() < own->shape.size()) ? next
                                                                                                        : nullptr;
    }
    const std::string ending = weight.substr(scope.size() + leaf.size());
    if (leaf == "in_proj_weight") return find(scope + "in_proj_bias");
    if (leaf == "gamma") return find(scope + "beta" + ending);
    return leaf == "weight" || leaf == "kernel" || leaf == "pointwise_kernel" ? find(scope + "bias" + ending) : nullptr;
}

bool Checkpoint::isGraph() const {
    return std::ranges::any_of(m_listing->tensors, [](const TensorEntry& entry) { return entry.use.has_value(); });
}

std::shared_ptr<const Wiring> Checkpoint::wiring() const {
    std::set<std::shared_ptr<const Wiring>> graphs;
    for (const TensorEntry& entry : m_listing->tensors) {
        if (entry.use && entry.use->wiring) graphs.insert(entry.use->wiring);
    }
    return graphs.size() == 1 ? *graphs.begin() : nullptr;
}

std::map<std::int64_t, std::string> Checkpoint::constantsOf(const Wiring& graph) const {
    std::map<std::int64_t, std::string> names;
    for (const TensorEntry& entry : m_listing->tensors) {
        if (entry.use && entry.use->wiring.get() == &graph) names[entry.use->constant] = entry.name;
    }
    return names;
}

Listing& Checkpoint::edit() {
    if (!m_copy) m_listing = m_copy = std::make_shared<Listing>(*m_listing);
    return *m_copy;
}

void Checkpoint::compute(const std::string& name, Computation::Kind kind, const Formula& formula, Operands operands,
                         const std::vector<std::string>& inputs, std::optional<Shape> shape) {
    const TensorEntry before = *find(name);
    operands.emplace("x", before);
    Computed& computed = m_computed[name];
    Computation computation = computed.computation ? *computed.computation : Computation{.original = before};
    for (const std::string& input : inputs) {
        computation.inputs.push_back(input);
        const std::shared_ptr<const Computation> earlier = input != name ? computationOf(input) : nullptr;
        if (earlier) std::ranges::copy(earlier->inputs, std::back_inserter(computation.inputs));
    }
    if (formula.hasArithmetic() || formula.names()[0] != "x") {
        computation.steps.push_back({kind, formula.text()});
        for (const auto& [symbol, entry] : operands) computed.arithmetic = narrowedTo(computed.arithmetic, entry);
        // A model may be cast before its norms are folded, and then each of their four inputs is rounded.
        const double roundings = kind == Computation::Kind::Folded ? 2 : 1;
        computed.largestCancelled = [formula, operands, roundings, earlier = computed.largestCancelled] {
            return std::max(roundings * formula.largestCancelled(opened(operands)), earlier ? earlier() : 0);
        };
    }
    computed.computation = std::make_shared<const Computation>(std::move(computation));

    if (!shape) shape = Piece{&before}.shape();
    TensorEntry after = formulaEntry(formula, operands, *shape);
    after.name = before.name;
    after.use = before.use;
    edit().tensors[m_places.at(before.name)] = std::move(after);
}

std::shared_ptr<const Computation> Checkpoint::computationOf(const std::string& name) const {
    const auto found = m_computed.find(name);
    return found == m_computed.end() ? nullptr : found->second.computation;
}

std::set<std::string> Checkpoint::inputs() const {
    std::set<std::string> names;
    for (const auto& [name, computed] : m_computed)
        names.insert(computed.computation->inputs.begin(), computed.computation->inputs.end());
    std::erase_if(names, [&](const std::string& name) { return m_computed.contains(name); });
    return names;
}

void Checkpoint::allowArithmetic(const std::string& name, const Piece& partner) {
    const auto found = m_computed.find(name);
    if (found == m_computed.end() || !found->second.largestCancelled) return;
    TensorEntry& entry = m_copy->tensors[m_places.at(name)];
    if (entry.printed.relative > 0) return;
    try {
        entry.printed = roundingOfArithmetic(narrowedTo(found->second.arithmetic, *partner.entry),
                                             found->second.largestCancelled());
    } catch (const Error& error) {
        passOnLackOfRoom(error);
        entry.printed = {};  // Its check will meet the same error, and report it.
    }
}

void Checkpoint::noteCancelling(const std::string& name, double size) {
    std::function<double()>& largest = m_computed.at(name).largestCancelled;
    largest = [size, earlier = largest] { return std::max(size, earlier ? earlier() : 0); };
}

void Checkpoint::rewire(std::span<const Wiring::Operator> operators,
                        const std::map<std::int64_t, std::string>& constants) {
    std::vector<TensorEntry>& tensors = edit().tensors;
    const auto renumbered = [&](std::int64_t value) -> std::int64_t {
        if (constants.contains(value)) return find(constants.at(value)) - tensors.data();
        return value == kNoValue ? kNoValue : value + std::ssize(tensors);
    };
    std::vector<GraphNode> nodes;
    for (const Wiring::Operator& step : operators) {
        GraphNode& node = nodes.emplace_back(step.node);
        node.op = step.op;
        node.name = step.names[0];
        node.outputNames.assign(step.names.begin() + 1, step.names.end());
        for (GraphInput& input : node.inputs) input.value = renumbered(input.value);
        for (std::int64_t& output : node.outputs) output = renumbered(output);
    }
    for (TensorEntry& entry : tensors) {
        if (entry.use) entry.use->wiring = nullptr;
    }
    recordUses(nodes, {}, edit());
}

void Checkpoint::add(TensorEntry entry) {
    if (find(entry.name) != nullptr) return;
    m_places.emplace(entry.name, m_listing->tensors.size());
    edit().tensors.push_back(std::move(entry));
}

void Checkpoint::recordRowOrder(const std::string& name, const std::string& layout) {
    const std::ptrdiff_t place = find(name) - m_listing->tensors.data();
    TensorEntry& entry = edit().tensors[place];
    entry.layout = layout;
    entry.logicalShape = layout.empty() ? std::nullopt : std::optional(entry.shape);
}

void Checkpoint::putBeforeNames(const std::string& path) {
    std::ignore = find("");
    for (TensorEntry& entry : edit().tensors) entry.name.insert(0, path);
}

void Checkpoint::addFile(const std::filesystem::path& path) {
    edit().files.push_back(path);
}

std::string addHeadTiedTo(Checkpoint& side, TensorEntry table) {
    table.name = table.use ? table.name + " (as the head)" : "lm_head.weight";
    if (table.use && table.use->axes == "ec") {
        table.use->axes = "oi";
        table.use->order = usesOf(table.use).back().order;
    }
    side.add(table);
    return table.name;
}

bool hasQuantisedWeights(const Listing& listing) {
    return std::ranges::any_of(listing.tensors,
                               [](const TensorEntry& entry) { return entry.quantised || entry.blocks; });
}

TensorEntry entryOf(const std::vector<float>& numbers, const Shape& shape) {
    const std::span bytes = std::as_bytes(std::span(numbers));
    const auto copy = std::make_shared<SpillBuffer>(std::ssize(bytes));
    std::ranges::copy(bytes, copy->writable().begin());
    return viewEntry(
        "", {.storage = copy, .dtype = DType::Float32, .shape = shape.empty() ? Shape{std::ssize(numbers)} : shape});
}

TensorEntry averagingColumn(std::int64_t width) {
    return entryOf(std::vector(width, 1 / static_cast<float>(width)), {width, 1});
}

TensorEntry formulaEntry(const Formula& formula, const Checkpoint::Operands& operands, const Shape& shape) {
    return decodedEntry("", DType::Float32, shape, "", [=] { return formula.evaluate(opened(operands), shape); });
}

Values valuesOf(const Formula& formula, const Checkpoint::Operands& operands) {
    return Tensor(formula.evaluate(opened(operands), Piece{&operands.at("x")}.shape()));
}

}  // namespace layoutscope::auditing
