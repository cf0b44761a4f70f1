// A class token is repeated for each picture of a batch, and an attention's sinks for each token. A graph that was
// exported for one size may hold the repeats.

#include <algorithm>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/held_array.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/fail.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kMostRepeated = 1 << 22;
constexpr std::int64_t kRepeatProbes = 16;

/// With an extent of 1 for each axis along which most of a sample stays the same.
Shape shapeWithoutRepeats(const Values& values) {
    Shape shape = values.shape();
    const std::vector<std::int64_t> strides = denseStrides(shape);
    const std::vector<std::int64_t> positions = drawPositions(values.count(), kRepeatProbes);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const auto equalsNext = [&](std::int64_t position) {
            const std::int64_t place = position / strides[axis] % shape[axis];
            return values.at(position) == values.at(position + ((place + 1) % shape[axis] - place) * strides[axis]);
        };
        if (4 * std::ranges::count_if(positions, equalsNext) >= 3 * std::ssize(positions)) shape[axis] = 1;
    }
    return shape;
}

}  // namespace

void repeatAsShown(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (!target.isGraph()) return;
    ShownValues inSource(source, cache);
    ShownValues inTarget(target, cache);
    std::map<std::string, TensorEntry> repeats;
    for (const TensorEntry& constant : target.listing()->tensors) {
        const bool suits = constant.use && constant.use->role == ConstantRole::Operand && constant.shape.size() > 1 &&
                           Piece{&constant}.count() <= kMostRepeated;
        const std::optional<Values> values = suits ? tryToOpen({&constant}) : std::nullopt;
        const Shape once = values ? shapeWithoutRepeats(*values) : Shape{};
        if (!values || once == values->shape() || elementCount(once) == 1) continue;
        try {
            HeldArray first = HeldArray::of(constant);
            for (std::size_t axis = 0; axis < once.size(); ++axis) {
                if (once[axis] == 1) first = gathered(first, axis, {0}, {1});
            }
            const auto isFree = [&](const TensorEntry* each) {
                return !source.usedUp.contains(each->name) && !repeats.contains(each->name);
            };
            const auto [own, likeness] = inSource.likeliest(Formula("x"), {{"x", first.entry()}}, isFree);
            if (likeness >= kSurelyShown && !inTarget.shows(*own) && !inSource.shows(constant))
                repeats[own->name] = broadcast(reshaped(HeldArray::of(*own), once), values->shape()).entry();
        } catch (const Error& error) {
            passOnLackOfRoom(error);
        }
    }
    for (const auto& [name, repeated] : repeats)
        source.compute(name, Computation::Kind::Repeated, Formula("repeats"), {{"repeats", repeated}}, {},
                       repeated.shape);
}

}  // namespace layoutscope::auditing
