#include "core/values/file_values.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/fail.h"
#include "core/io/quantisation.h"
#include "core/values/ggml_values.h"

namespace layoutscope {
namespace {

/// Like an entry of ggml's blocks, it loads as float32.
TensorEntry entryOfWeight(const TensorEntry& codes) {
    const QuantisedWeight& weight = *codes.quantised;
    return {.name = weight.name.empty() ? codes.name : weight.name,
            .dtype = DType::Float32,
            .shape = weight.shape,
            .encoding = weight.scheme,
            .load = [codes] { return readValues(codes, {}).values.whole().stored(); },
            .quantised = codes.quantised,
            .use = codes.use};
}

}  // namespace

std::shared_ptr<const Quantised> quantisedOf(const TensorEntry& entry) {
    if (elementCount(entry.shape) == 0) return nullptr;
    if (entry.blocks) return quantisedOf(entry.blocks(), entry.shape);
    return entry.quantised ? quantisedOf(entry.quantised->describe()) : nullptr;
}

ValuesInput readValues(const TensorEntry& entry, const InputDescription& description, std::optional<WeightPart> part) {
    const bool asRecorded = description == InputDescription{.tensor = description.tensor, .format = description.format};
    const WeightPart wanted = part.value_or(WeightPart::Values);
    if (asRecorded && entry.unsupported.empty()) {
        if (const auto quantised = quantisedOf(entry)) return {quantised->part(wanted)};
    }
    const auto [tensor, notes] = readTensor(entry, description);
    if (entry.quantised && !asRecorded && (part || description.dtype.empty())) {
        throw FieldError(
            Field::DType,
            fmt::format("it is quantised, and its scales suit only the shape and order that it records; {}",
                        part ? "ask for a part or describe the bytes, but not both"
                             : "give its dtype too, to read the codes alone"));
    }
    if (wanted != WeightPart::Values) fail("'{}' has no codes, scales or zeros of its own, as read here", entry.name);
    return {Values(tensor, entry.printed), notes};
}

std::shared_ptr<const Listing> listingOfWeights(const std::shared_ptr<const Listing>& stored) {
    const auto isQuantised = [](const TensorEntry& entry) { return entry.quantised != nullptr; };
    if (std::ranges::none_of(stored->tensors, isQuantised)) return stored;
    std::unordered_set<std::string_view> parts;
    for (const TensorEntry& entry : stored->tensors) {
        if (entry.quantised) parts.insert(entry.quantised->parts.begin(), entry.quantised->parts.end());
    }
    auto weights = std::make_shared<Listing>(*stored);
    std::erase_if(weights->tensors,
                  [&](const TensorEntry& entry) { return !entry.quantised && parts.contains(entry.name); });
    for (TensorEntry& entry : weights->tensors) {
        if (entry.quantised && (!entry.quantised->name.empty() || entry.quantised->shape != entry.shape))
            entry = entryOfWeight(entry);
    }
    return weights;
}

}  // namespace layoutscope
