#include <fmt/core.h>

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/known_layouts.h"

namespace layoutscope::search {
namespace {

constexpr std::array<Colour::Standard, 3> kStandards{
    {{"BT.601", 0.299, 0.114}, {"BT.709", 0.2126, 0.0722}, {"the mean", 1 / 3.0, 1 / 3.0}}};
constexpr std::int64_t kTriedSamples = 512;
constexpr double kMostColourMisfit = 0.12;

std::vector<Colour> coloursOf(const PictureShape& picture, double toBytes) {
    std::vector<Colour> colours;
    for (const Colour::Standard& standard : kStandards) {
        for (const bool keepsChannels : {false, true})
            colours.push_back({picture, nullptr, standard, true, keepsChannels, toBytes});
        for (const FrameFormat& format : kFrameFormats) {
            const bool isEven =
                picture.width % 2 == 0 && (picture.height % 2 == 0 || format.packing == FramePacking::Interleaved);
            if (!isEven || &standard == &kStandards.back()) continue;
            for (const bool fullRange : {false, true})
                colours.push_back({picture, &format, standard, fullRange, false, toBytes});
        }
    }
    return colours;
}

/// Those that take all the bytes. Frames are bytes, and their rows may have a pitch.
std::vector<Transform> placementsOf(const Colour& colour, const Shape& shape, const SearchInput& input) {
    std::vector<Transform> placements;
    for (const ByteReading& reading : input.faultlessReadings()) {
        const std::int64_t slots = input.slots(reading).count();
        std::vector<std::string> layouts{"plain"};
        if (colour.frames != nullptr && reading.dtype != DType::UInt8 && !input.labelled) continue;
        if (colour.frames != nullptr && slots / shape[0] > shape[1])
            layouts = {fmt::format("h w -> h w, w={}", slots / shape[0])};
        if (colour.keepsChannels) std::ranges::move(pictureLayouts(shape), std::back_inserter(layouts));
        for (const std::string& text : layouts) {
            const std::optional<Layout> layout = tryLayout(text, shape, reading.dtype);
            if (layout && input.spareBytes(*layout, reading) == 0) placements.push_back({*layout, reading.dtype});
        }
    }
    return placements;
}

}  // namespace

std::optional<Moved> recolouredPicture(const SearchInput& input) {
    const std::optional<PictureShape> picture = PictureShape::of(input.shape());
    if (!picture || picture->channels < 3) return std::nullopt;
    const bool isFractions = std::ranges::all_of(input.sample.values, [](double value) { return value <= 1; });
    std::optional<Moved> best;
    double least = kMostColourMisfit;
    for (const Colour& colour : coloursOf(*picture, isFractions ? 255 : 1)) {
        const ChangedValues changed = input.changed.after({colour});
        for (const Transform& placement : placementsOf(colour, changed.shape, input)) {
            const PlacedValues found(input, placement);
            std::vector<DataPoint> points;
            for (const std::int64_t position : drawPositions(elementCount(changed.shape), kTriedSamples))
                points.push_back({changed.at(position).usual, found[position]});
            if (const double misfit = misfitOf(points); misfit < least)
                std::tie(best, least) = std::pair(Moved{colour, {placement}}, misfit);
        }
    }
    return best;
}

}  // namespace layoutscope::search
