#include "core/analysis/audit/audited_weights.h"

#include <unordered_map>

#include "core/analysis/audit/pairing.h"
#include "core/base/fail.h"
#include "core/io/quantisation.h"
#include "core/values/file_values.h"

namespace layoutscope::auditing {
namespace {

/// Empty if there is none.
std::string lackedSchemeIn(const Listing& listing) {
    for (const TensorEntry& entry : listing.tensors) {
        if (entry.quantised && entry.quantised->lacked) return entry.quantised->scheme;
    }
    return "";
}

bool lacksShape(const QuantisedWeight& weight) try {
    return weight.scheme.starts_with("quanto") && weight.describe && weight.describe().lacksShape;
} catch (const Error& error) {
    passOnLackOfRoom(error);
    return false;
}

/// A weight whose file records no shape takes that of its namesake, or else a row for each value of its bias.
std::shared_ptr<const Listing> shapedLike(const std::shared_ptr<const Listing>& stored, const Listing& partner) {
    std::shared_ptr<Listing> shaped;
    std::unordered_map<std::string_view, const Shape*> shapes;
    std::unordered_map<std::string_view, std::int64_t> counts;
    for (std::size_t i = 0; i < stored->tensors.size(); ++i) {
        const std::shared_ptr<const QuantisedWeight>& weight = stored->tensors[i].quantised;
        if (!weight || !lacksShape(*weight)) continue;
        if (!shaped) {
            shaped = std::make_shared<Listing>(*stored);
            for (const TensorEntry& entry : partner.tensors) shapes.emplace(entry.name, &entry.shape);
            for (const TensorEntry& entry : stored->tensors) counts.emplace(entry.name, elementCount(entry.shape));
        }
        const std::int64_t count = elementCount(weight->shape);
        const auto bias = counts.find(scopeOf(weight->name) + "bias");
        QuantisedWeight own = *weight;
        if (bias != counts.end() && bias->second > 0) own.shape = {bias->second, count / bias->second};
        if (shapes.contains(weight->name)) own.shape = *shapes.at(weight->name);
        if (elementCount(own.shape) != count) continue;
        own.describe = [weight, shape = own.shape] {
            Quantisation described = weight->describe();
            described.shape = shape;
            return described;
        };
        shaped->tensors[i].quantised = std::make_shared<const QuantisedWeight>(std::move(own));
    }
    return shaped ? shaped : stored;
}

}  // namespace

std::shared_ptr<const Listing> weightsToAudit(const std::shared_ptr<const Listing>& stored, const Listing& partner) {
    const std::string lacked = lackedSchemeIn(*stored);
    if (lacked.empty() || lacked != lackedSchemeIn(partner)) return listingOfWeights(shapedLike(stored, partner));
    auto asStored = std::make_shared<Listing>(*stored);
    for (TensorEntry& entry : asStored->tensors) {
        if (entry.quantised && entry.quantised->lacked) entry.quantised = nullptr;
    }
    return listingOfWeights(asStored);
}

}  // namespace layoutscope::auditing
