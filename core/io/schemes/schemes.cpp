#include "core/io/schemes/schemes.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/reader.h"
#include "core/io/schemes/checkpoint_scheme.h"
#include "core/io/schemes/lacked_schemes.h"
#include "core/io/schemes/other_shards.h"

namespace layoutscope {
namespace schemes {
namespace {

/// Most files hold only floats, and need no look at a config.
bool hintsAtQuantisation(const TensorEntry& entry) {
    return entry.dtype && !entry.quantised && bitsOf(*entry.dtype) <= (isFloat(*entry.dtype) ? 8 : 32);
}

Quantisation describeChecked(const CheckpointScheme& scheme, const Layer& layer) {
    const Config& config = *layer.config;
    if (!config.problem.empty()) throw Error(config.problem);
    if (layer.isConfigured() && !isAmong(config.method, scheme.methods))
        fail("the config says {}, but its tensors are those of {}", config.method, scheme.title);
    Quantisation described = scheme.describe(layer);
    static_cast<void>(elementCount(described.shape));
    return described;
}

class WeightFinder {
public:
    WeightFinder(Listing& listing, std::shared_ptr<const Config> config)
        : m_listing(listing), m_config(std::move(config)), m_otherShards(listing) {
        for (const TensorEntry& entry : listing.tensors) m_entries.emplace(entry.name, &entry);
    }

    void run() && {
        std::array order = kCheckpointSchemes;
        std::ranges::stable_partition(order, [&](const CheckpointScheme* scheme) { return isConfigured(*scheme); });
        for (const CheckpointScheme* scheme : order) {
            for (TensorEntry& entry : m_listing.tensors) {
                if (!entry.dtype || !entry.load || entry.quantised) continue;
                std::optional<Layer> layer = layerOf(entry, *scheme);
                if (layer && scheme->holdsCodes(*layer) && (isConfigured(*scheme) || scheme->isEvident(*layer)))
                    attach(*scheme, *std::move(layer), entry);
            }
        }
        for (const std::string_view title : m_unconfigured) {
            m_listing.notes.push_back(
                fmt::format("no config names the scheme, so {} was recognised by the tensors alone", title));
        }
    }

private:
    [[nodiscard]] bool isConfigured(const CheckpointScheme& scheme) const {
        return isAmong(m_config->method, scheme.methods);
    }

    /// Empty unless the entry has a name that the scheme gives to codes.
    std::optional<Layer> layerOf(const TensorEntry& codes, const CheckpointScheme& scheme) {
        const std::vector<std::string_view> endings = split(scheme.codes, ' ');
        const auto own = std::ranges::find_if(endings, [&](std::string_view ending) {
            const std::size_t start = codes.name.size() - ending.size();
            return codes.name.ends_with(ending) &&
                   (start == 0 || codes.name[start - 1] == (scheme.weight.empty() ? '_' : '.'));
        });
        if (own == endings.end()) return std::nullopt;
        Layer layer{
            .prefix = codes.name.substr(0, codes.name.size() - own->size()), .config = m_config, .codesEntry = codes};
        for (const std::string_view suffix : split(scheme.parts, ' ')) {
            const std::string name = layer.prefix + std::string(suffix);
            const auto found = m_entries.find(name);
            const TensorEntry* part = found != m_entries.end() ? found->second : m_otherShards.find(name);
            if (part != nullptr) layer.parts.emplace(suffix, *part);
        }
        return layer;
    }

    void attach(const CheckpointScheme& scheme, Layer layer, TensorEntry& codes) {
        QuantisedWeight weight{.scheme = std::string(scheme.title), .shape = codes.shape};
        const std::string name = scheme.weight.empty() ? layer.path() : layer.prefix + std::string(scheme.weight);
        if (!m_entries.contains(name)) weight.name = name;
        for (const auto& [suffix, part] : layer.parts) {
            if (m_entries.contains(part.name)) weight.parts.push_back(part.name);
        }
        try {
            const Quantisation outline = describeChecked(scheme, layer);
            weight.scheme = outline.name;
            weight.shape = outline.shape;
            if (!layer.isConfigured()) m_unconfigured.insert(scheme.title);
        } catch (const Error& error) {
            addNote(codes, validUtf8(fmt::format("its values cannot be read: {}", error.what())));
        }
        layer.withData = true;
        weight.describe = [&scheme, whole = std::make_shared<const Layer>(std::move(layer))] {
            return describeChecked(scheme, *whole);
        };
        codes.quantised = std::make_shared<const QuantisedWeight>(std::move(weight));
    }

    Listing& m_listing;
    std::shared_ptr<const Config> m_config;
    OtherShards m_otherShards;
    std::unordered_map<std::string_view, const TensorEntry*> m_entries;
    std::set<std::string_view> m_unconfigured;  ///< The titles of schemes that were read with no config.
};

void findCheckpointWeights(Listing& listing) {
    Config config = configIn(listing.path.parent_path());
    std::string lacked;
    try {
        if (config.problem.empty()) lacked = lackedSchemeOf(listing, config);
    } catch (const Error& error) {
        config.problem = validUtf8(error.what());
    }
    listing.files.insert(listing.files.end(), config.files.begin(), config.files.end());
    if (!config.problem.empty()) listing.notes.push_back("the config cannot be used: " + config.problem);
    if (lacked.empty()) {
        WeightFinder(listing, std::make_shared<const Config>(std::move(config))).run();
    } else {
        refuseLayers(listing, lacked);
    }
}

}  // namespace

bool isAmong(std::string_view word, std::string_view words) {
    return std::ranges::count(split(words, ' '), word) > 0;
}

}  // namespace schemes

void findQuantisedWeights(Listing& listing) {
    if (std::ranges::none_of(listing.tensors, schemes::hintsAtQuantisation)) return;
    if (schemes::isAmong(listing.format, "safetensors pytorch shards npz")) schemes::findCheckpointWeights(listing);
    findNamedScales(listing);
}

bool namesActivationScale(std::string_view name) {
    return schemes::isAmong(name.substr(name.rfind('.') + 1),
                            "input_scale input_zero_point input_global_scale input_scale_ub output_scale "
                            "output_zero_point activation_scale q_scale k_scale v_scale kv_scale prob_scale "
                            "k_zero_point v_zero_point");
}

}  // namespace layoutscope
