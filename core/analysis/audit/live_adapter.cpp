#include "core/analysis/audit/live_adapter.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/analysis/audit/chains.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// Its one reader, or else itself.
std::int64_t nextAfter(const Wiring& wiring, std::int64_t order) {
    const std::vector<std::int64_t>& readers = wiring.operators[order].readers;
    return readers.size() == 1 ? readers[0] : order;
}

}  // namespace

LiveAdapter::LiveAdapter(const Checkpoint& target)
    : m_isGraph(target.isGraph()), m_shown(target, m_cache), m_paths(target) {}

bool LiveAdapter::keepApart(Checkpoint& base, const TensorEntry& down, const TensorEntry& up, double strength) {
    if (!m_isGraph || isConstant({&up})) return false;
    const TensorEntry* second = weightLike(up);
    if (second == nullptr) second = weightLike(up, strength);
    const TensorEntry* first = weightLike(down);
    if (first == nullptr && second == nullptr) return false;
    // One that is too damaged to be known still follows the first.
    const Wiring& wiring = *(first != nullptr ? first : second)->use->wiring;
    const std::int64_t order = second != nullptr ? second->use->order : nextAfter(wiring, first->use->order);
    const double applied = m_paths.curveAfter(wiring, order).value_or(Curve{}).factor;
    if (!std::isnormal(applied)) return false;
    if (!areSameFactor(applied, strength))
        base.compute(up.name, Computation::Kind::Unapplied,
                     Formula(fmt::format("x * {:.9g} / {:.9g}", strength, applied)), {}, {});
    return true;
}

const TensorEntry* LiveAdapter::weightLike(const TensorEntry& matrix, double factor) {
    const auto [entry, likeness] =
        m_shown.likeliest(Formula("x * factor"), {{"x", matrix}, {"factor", entryOf({static_cast<float>(factor)})}},
                          [](const TensorEntry* each) {
                              return each->use && each->use->wiring && each->use->role == ConstantRole::Weight;
                          });
    return likeness >= search::kNearlyEqual ? entry : nullptr;
}

}  // namespace layoutscope::auditing
