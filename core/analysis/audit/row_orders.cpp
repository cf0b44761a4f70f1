#include "core/analysis/audit/row_orders.h"

#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {

void undoRowOrders(Checkpoint& gguf, const Convention& convention) {
    const Listing stored = *gguf.listing();
    const Captures sizes = sizesOf(convention, stored, stored);
    for (const TensorEntry& entry : stored.tensors) {
        const auto rule = std::ranges::find_if(convention.rules, [&](const Rule& each) {
            return each.other.size() == 1 && matchesAny(each.other, entry.name);
        });
        if (rule == convention.rules.end() || rule->count() > 1 || rule->layouts[0].find("... ->") == std::string::npos)
            continue;
        const std::string order = withSizes(rule->layouts[0], sizes);
        const auto layout = entry.shape.empty() ? std::nullopt : tryLayout(order, {entry.shape[0]}, DType::Float32);
        if (!layout || layout->slotCount() != entry.shape[0])
            fail("{}: {} of the shape {} cannot have the order {}", stored.path.string(), entry.name,
                 shapeText(entry.shape), order);
        gguf.recordRowOrder(entry.name, order);
    }
}

void expectRowOrder(const Pair& pair, bool isGgufFirst, const std::string& convention, Expectation& expectation) {
    const Piece& stored = isGgufFirst ? pair.reference : pair.other;
    const std::string& rows = stored.entry->layout;
    if (rows.empty() || expectation.layouts.empty()) return;
    // A graph may give a bias more axes.
    const std::string axes = stored.shape().size() == 1 ? "... -> (...)" : expectation.layouts[0].text();
    const std::string text = axes == "plain" ? (isGgufFirst ? reversed(rows) : rows)
                             : isGgufFirst   ? reversed(rows) + " | " + axes
                                             : axes + " | " + rows;
    const std::optional<Layout> layout =
        stored.part ? std::nullopt : tryLayout(text, pair.reference.shape(), DType::Float32);
    expectation = layout ? Expectation{{*layout}, Basis::Description, convention}
                         : Expectation{.objection = Objection::RuleDoesNotApply,
                                       .subject = "the graph has cut up rows that it reorders"};
}

void restoreRowOrders(Checkpoint& gguf) {
    for (const TensorEntry& entry : gguf.listing()->tensors) {
        if (!entry.layout.empty()) gguf.recordRowOrder(entry.name, "");
    }
}

}  // namespace layoutscope::auditing
