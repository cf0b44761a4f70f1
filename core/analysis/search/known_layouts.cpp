#include "core/analysis/search/known_layouts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/analysis/search/changes/picture_shape.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/catalog.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMostPermutedAxes = 5;          ///< Six axes would have 720 orders.
constexpr std::int64_t kMostHeads = 128;              ///< Bounds the counts of heads, and of groups, that are tried.
constexpr std::int64_t kLeastHeadRows = 4;            ///< In a smaller head, the rotary permutation moves nothing.
constexpr std::int64_t kLeastQueryHeadRows = 8;       ///< Bounds the pairs of head counts that are tried,
constexpr std::int64_t kMostQueriesPerKey = 8;        ///< as does this limit on their ratio.
constexpr std::array kUsualBlockSizes{4, 8, 16, 32};  ///< Tried for each block size or pitch in the catalog.

/// Whether the entry must add axes to the shape first. Such entries go last, as a pattern then reads better.
bool lifts(const CatalogEntry& entry, std::size_t rank) {
    return (entry.lift == Lift::ToMatrix && rank < 2) || (entry.lift == Lift::ToNchw && rank < 4) ||
           (entry.lift == Lift::ToNcdhw && rank < 5);
}

void addVariants(const CatalogEntry& entry, const Shape& shape, std::vector<std::string>& texts) {
    for (const std::string& parameter : entry.parameters) {
        if (parameter == "groups") {
            for (std::int64_t groups = 2; shape.size() == 4 && groups <= shape[0]; ++groups) {
                if (shape[0] % groups == 0) texts.push_back(fmt::format("{}:groups={}", entry.name, groups));
                if (groups == kMostHeads) groups = std::max(groups, shape[0] - 1);
            }
        } else if (parameter == "c0" || parameter == "c2" || parameter == "pitch") {
            for (const int size : kUsualBlockSizes)
                texts.push_back(fmt::format("{}:{}={}", entry.name, parameter, size));
        }
    }
}

std::string reordering(const std::vector<std::string>& from, const std::vector<std::string>& to) {
    return fmt::format("{} -> {}", join(from, " "), join(to, " "));
}

void addAxisOrders(const Shape& shape, std::vector<std::string>& texts) {
    const std::vector<std::string> names = axisNamesOf(shape);
    std::vector<std::size_t> places;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) places.push_back(axis);
    }
    if (places.size() > kMostPermutedAxes) return;
    for (std::vector<std::size_t> order = places; std::ranges::next_permutation(order).found;) {
        std::vector<std::string> moved = names;
        for (std::size_t i = 0; i < places.size(); ++i) moved[places[i]] = names[order[i]];
        texts.push_back(reordering(names, moved));
    }
}

void addRotaryRows(const Shape& shape, std::vector<std::string>& texts) {
    if (shape.empty() || shape.size() > 2) return;
    const std::string halves = shape.size() == 2 ? "(h two d) k" : "(h two d)";
    const std::string pairs = shape.size() == 2 ? "(h d two) k" : "(h d two)";
    const auto done = [&](std::int64_t heads) { return fmt::format("{} -> {}, h={}, two=2", halves, pairs, heads); };
    const auto undone = [&](std::int64_t heads) { return fmt::format("{} -> {}, h={}, two=2", pairs, halves, heads); };
    std::vector<std::int64_t> counts;
    for (std::int64_t heads = 1; heads <= kMostHeads && kLeastHeadRows * heads <= shape[0]; ++heads) {
        if (shape[0] % (2 * heads) != 0) continue;
        counts.push_back(heads);
        texts.insert(texts.end(), {done(heads), undone(heads)});
    }
    // The reference is permuted for the key-value heads and the suspect for the query heads, or the reverse.
    for (const std::int64_t few : counts) {
        for (const std::int64_t many : counts) {
            if (few == 1 || many <= few || many % few != 0 || many > kMostQueriesPerKey * few ||
                kLeastQueryHeadRows * many > shape[0])
                continue;
            texts.insert(texts.end(), {undone(few) + " | " + done(many), undone(many) + " | " + done(few)});
        }
    }
}

std::vector<std::string> layoutsFor(const Shape& shape, bool onlyForStorage) {
    std::vector<std::string> texts;
    const auto addCatalog = [&](bool lifted) {
        std::vector<std::string> variants;
        for (const CatalogEntry& entry : catalog()) {
            // The catalog's pictures have their channels first.
            const bool isLate = lifts(entry, shape.size()) || (hasChannelsLast(shape) && entry.lift == Lift::ToNchw);
            if (!entry.sourceLayout.empty() || isLate != lifted) continue;
            if (onlyForStorage && entry.name == "BGR") continue;
            texts.push_back(entry.name);
            addVariants(entry, shape, variants);
        }
        texts.insert(texts.end(), variants.begin(), variants.end());
    };
    addCatalog(false);
    addAxisOrders(shape, texts);
    if (!onlyForStorage) {
        addRotaryRows(shape, texts);
        std::ranges::move(pictureLayouts(shape), std::back_inserter(texts));
    }
    for (const CatalogEntry& entry : catalog()) {
        if (shape.size() == 2 && entry.lift == Lift::ToMatrix && entry.sourceLayout.empty())
            texts.push_back(std::string(kOfTranspose) + entry.name);
    }
    addCatalog(true);
    return texts;
}

}  // namespace

std::vector<std::string> knownLayouts(const Shape& shape) {
    return layoutsFor(shape, false);
}

std::vector<std::string> storageLayouts(const Shape& shape) {
    return layoutsFor(shape, true);
}

std::vector<std::string> pictureLayouts(const Shape& shape) {
    const std::optional<PictureShape> picture = PictureShape::of(shape);
    if (!picture || picture->channels == 1) return {};
    const std::string image = picture->rank == 4 ? "n " : "";
    const auto axesOf = [&](bool last, const std::string& channel) {
        return image + (last ? "h w " + channel : channel + " h w");
    };
    const auto textOf = [&](bool last, const std::string& channel) {
        return axesOf(picture->channelsLast, "c") + " -> " + axesOf(last, channel);
    };
    const std::string swapped = picture->channels == 3 ? "c[::-1]" : "c[2,1,0,3]";
    return {textOf(!picture->channelsLast, "c"), textOf(picture->channelsLast, swapped),
            textOf(!picture->channelsLast, swapped)};
}

std::vector<std::string> symmetriesOf(const Shape& shape) {
    const std::vector<std::string> names = axisNamesOf(shape);
    std::vector<std::string> texts;
    for (std::size_t a = 0; a < shape.size(); ++a) {
        for (std::size_t b = a; b < shape.size() && shape[a] > 1; ++b) {
            if (shape[a] != shape[b]) continue;
            std::vector<std::string> changed = names;
            std::swap(changed[a], changed[b]);
            if (a == b) changed[a] += "[::-1]";
            texts.push_back(reordering(names, changed));
        }
    }
    return texts;
}

std::optional<Layout> tryLayout(std::string_view text, const Shape& shape, DType dtype) {
    try {
        return Layout::make(text, shape, dtype);
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace layoutscope
