#include "core/io/schemes/lacked_schemes.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

/// Two tensors that a layer of the scheme has.
struct Signature {
    std::string_view scheme;
    std::string_view first;
    std::string_view second;
};

constexpr auto kSignatures = std::to_array<Signature>({{"hqq", ".W_q", ".zero"},
                                                       {"aqlm", ".codes", ".codebooks"},
                                                       {"exl2", ".q_weight", ".q_groups"},
                                                       {"exl3", ".trellis", ".suh"},
                                                       {"marlin", ".B", ".s"}});

/// "a.b." for a.b.codes, and also for a.b.weight._data.
std::string_view layerPrefixOf(std::string_view name) {
    const std::size_t inWeight = name.rfind(".weight.");
    return name.substr(0, (inWeight != std::string_view::npos ? inWeight : name.rfind('.')) + 1);
}

/// Positions are int64, and a causal mask may be called a bias.
bool mayBePackedCodes(const TensorEntry& entry) {
    return entry.dtype && entry.load && !entry.quantised && entry.shape.size() > 1 && *entry.dtype != DType::Bool &&
           bitsOf(*entry.dtype) <= (isFloat(*entry.dtype) ? 8 : 32) && !entry.name.ends_with("bias");
}

}  // namespace

std::string lackedSchemeOf(const Listing& listing, const Config& config) {
    for (const CheckpointScheme* scheme : kCheckpointSchemes) {
        if (!isAmong(config.method, scheme->methods)) continue;
        const std::string variant = scheme->lackedVariant != nullptr ? scheme->lackedVariant(config.settings) : "";
        return variant.empty() ? "" : fmt::format("{} ({})", config.method, variant);
    }
    if (!config.method.empty()) return config.method;
    std::unordered_set<std::string_view> names;
    for (const TensorEntry& entry : listing.tensors) names.insert(entry.name);
    for (const TensorEntry& entry : listing.tensors) {
        for (const auto& [scheme, first, second] : kSignatures) {
            if (entry.name.ends_with(first) && mayBePackedCodes(entry) &&
                names.contains(entry.name.substr(0, entry.name.size() - first.size()).append(second)))
                return std::string(scheme);
        }
    }
    return "";
}

void refuseLayers(Listing& listing, const std::string& scheme) {
    std::map<std::string_view, std::vector<TensorEntry*>> layers;
    for (TensorEntry& entry : listing.tensors) {
        if (!entry.name.ends_with("bias")) layers[layerPrefixOf(entry.name)].push_back(&entry);
    }
    const auto codeCount = [](const TensorEntry* entry) {
        return mayBePackedCodes(*entry) ? elementCount(entry->shape) : 0;
    };
    std::int64_t refused = 0;
    for (const auto& [prefix, entries] : layers) {
        TensorEntry* codes = std::ranges::max(entries, {}, codeCount);
        if (codeCount(codes) == 0) continue;
        QuantisedWeight weight{.scheme = scheme, .shape = codes->shape, .lacked = true};
        if (const std::string name = fmt::format("{}weight", prefix); name != codes->name) weight.name = name;
        for (const TensorEntry* entry : entries) {
            if (entry != codes) weight.parts.push_back(entry->name);
        }
        weight.describe = [scheme]() -> Quantisation { fail("the scheme {} is not supported", scheme); };
        codes->quantised = std::make_shared<const QuantisedWeight>(std::move(weight));
        ++refused;
    }
    if (refused == 0) return;
    listing.notes.push_back(fmt::format("the scheme {} is not supported, so {} weight{} can be read only as stored",
                                        scheme, withThousands(refused), refused == 1 ? "" : "s"));
}

}  // namespace layoutscope::schemes
