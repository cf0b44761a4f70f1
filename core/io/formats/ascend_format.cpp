#include "core/io/formats/ascend_format.h"

#include <bit>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/reader.h"
#include "core/layout/layout.h"

namespace layoutscope {
namespace {

struct KnownFormat {
    std::string_view name;
    std::size_t deviceRank;  ///< The least, for a format that keeps leading axes.
    std::string_view axes;   ///< Those that a low rank is lifted to; empty for a format that keeps leading axes.
    bool hasC0 = false;      ///< The last device axis is a block whose size can vary.
};

constexpr auto kKnownFormats = std::to_array<KnownFormat>({
    {"NHWC", 4, "NCHW"},
    {"HWCN", 4, "NCHW"},
    {"CHWN", 4, "NCHW"},
    {"NDHWC", 5, "NCDHW"},
    {"DHWCN", 5, "NCDHW"},
    {"DHWNC", 5, "NCDHW"},
    {"ChannelLast", 2, ""},
    {"NC1HWC0", 5, "NCHW", true},
    {"NC1HWC0_C04", 5, "NCHW"},
    {"FRACTAL_Z", 4, "NCHW", true},
    {"FRACTAL_Z_C04", 4, "NCHW"},
    {"FRACTAL_Z_3D", 4, "NCDHW", true},
    {"FRACTAL_NZ", 4, "", true},
    {"FRACTAL_ZZ", 4, "", true},
    {"C1HWNCoC0", 6, "NCHW", true},
    {"NDC1HWC0", 6, "NCDHW", true},
});

std::string_view canonicalName(std::string_view name) {
    if (name.starts_with("FORMAT_")) name.remove_prefix(7);
    if (name == "FracZ" || name == "FRAC_Z") return "FRACTAL_Z";
    if (name == "FracNZ" || name == "FRAC_NZ" || name.starts_with("FRACTAL_NZ_C0_")) return "FRACTAL_NZ";
    if (name == "FracZNLSTM") return "FRACTAL_ZN_LSTM";
    return name == "5HD" ? "NC1HWC0" : name;
}

const KnownFormat* findFormat(std::string_view name) {
    const auto* found = std::ranges::find_if(
        kKnownFormats, [&](const KnownFormat& format) { return equalsIgnoringCase(format.name, canonicalName(name)); });
    return found == kKnownFormats.end() ? nullptr : found;
}

bool meansAsStored(std::string_view name) {
    return name.empty() || name == "DefaultFormat" || name == "ND" || name == "NCHW" || name == "NCDHW" ||
           name == "NC" || name == "NCL";
}

std::int64_t usualC0(DType dtype) {
    return bitsOf(dtype) <= 8 ? 256 / bitsOf(dtype) : 16;
}

bool hasDeviceForm(const KnownFormat& format, const Shape& shape) {
    if (format.axes.empty() ? shape.size() < format.deviceRank : shape.size() != format.deviceRank) return false;
    if (!format.name.starts_with("FRACTAL")) return true;
    return shape[shape.size() - 2] == (format.name == "FRACTAL_ZZ" ? shape.back() : 16) &&
           std::has_single_bit(static_cast<std::uint64_t>(shape.back()));
}

std::string layoutText(const KnownFormat& format, const std::vector<std::string>& parameters) {
    return fmt::format("{}{}{}", format.name, parameters.empty() ? "" : ":", join(parameters, ","));
}

std::optional<Shape> deviceShapeOf(const std::string& layout, const Shape& shape, DType dtype) {
    try {
        return Layout::make(layout, shape, dtype).deviceShape();
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// One way to understand an original shape.
struct Reading {
    Shape shape;
    std::string parameter;  ///< "axes=NC", or empty.
    std::string note;
    std::string_view order;  ///< That of the original shape, if it has all the format's axes.
    std::string layout;
};

/// The likeliest first.
std::vector<Reading> readingsOf(const AscendFormat& recorded, const KnownFormat& format) {
    const Shape& original = *recorded.originalShape;
    std::vector<Reading> readings;
    for (const std::string_view order : std::initializer_list<std::string_view>{
             recorded.originalOrder, format.name, format.axes, "NHWC", "HWCN", "NDHWC", "DHWCN"}) {
        if (order.size() != original.size() || !std::ranges::is_permutation(order, format.axes)) continue;
        Reading& reading = readings.emplace_back(Reading{.order = order});
        for (const char axis : format.axes) reading.shape.push_back(original[order.find(axis)]);
        if (order == format.axes) continue;
        reading.note = fmt::format("the recorded shape {} is in {} order, and is shown in {} order",
                                   shapeText(original), order, format.axes);
    }
    readings.push_back({.shape = original});
    // A dump does not say which axes a low rank was lifted to.
    for (unsigned chosen = 1; chosen < 1U << format.axes.size() && original.size() < format.axes.size(); ++chosen) {
        if (std::cmp_not_equal(std::popcount(chosen), original.size())) continue;
        std::string axes;
        for (std::size_t axis = 0; axis < format.axes.size(); ++axis) {
            if ((chosen >> axis & 1) != 0) axes += format.axes[axis];
        }
        readings.push_back({.shape = original,
                            .parameter = "axes=" + axes,
                            .note = fmt::format("its axes are taken as {}, which fits", axes)});
    }
    return readings;
}

/// Those that give the stored shape, each once.
std::vector<Reading> fittingReadings(const AscendFormat& recorded, const KnownFormat& format,
                                     const std::vector<std::string>& parameters, const TensorEntry& entry) {
    std::vector<Reading> fitting;
    for (Reading& reading : readingsOf(recorded, format)) {
        std::vector<std::string> all = parameters;
        if (!reading.parameter.empty()) all.push_back(reading.parameter);
        reading.layout = layoutText(format, all);
        const bool repeats = std::ranges::any_of(fitting, [&](const Reading& earlier) {
            return earlier.shape == reading.shape && earlier.layout == reading.layout;
        });
        if (repeats || deviceShapeOf(reading.layout, reading.shape, *entry.dtype) != entry.shape) continue;
        if (!reading.order.empty() && reading.order == recorded.originalOrder) return {reading};
        fitting.push_back(std::move(reading));
    }
    return fitting;
}

/// Whether all that the reading takes for padding is zero.
bool keepsAllValues(const Reading& reading, const StoredArray& array) {
    const Layout layout = Layout::make(reading.layout, reading.shape, array.dtype);
    if (layout.slotCount() == elementCount(reading.shape)) return true;
    for (std::int64_t slot = 0; slot < layout.slotCount(); ++slot) {
        if (array.bitsAt(slot) != 0 && !layout.indexAt(slot)) return false;
    }
    return true;
}

/// Null if the values leave different shapes open. A shape that fits as it is recorded comes first.
const Reading* chosenReading(const std::vector<Reading>& fitting, const TensorEntry& entry) {
    if (fitting.size() == 1) return &fitting.front();
    const StoredArray array = entry.load();
    const Reading* chosen = nullptr;
    for (const Reading& reading : fitting) {
        if (!keepsAllValues(reading, array)) continue;
        if (chosen == nullptr && reading.note.empty()) return &reading;
        if (chosen != nullptr && chosen->shape != reading.shape) return nullptr;
        if (chosen == nullptr) chosen = &reading;
    }
    const auto hasFirstShape = [&](const Reading& reading) { return reading.shape == fitting.front().shape; };
    return chosen == nullptr && std::ranges::all_of(fitting, hasFirstShape) ? &fitting.front() : chosen;
}

}  // namespace

void applyAscendFormat(const AscendFormat& recorded, TensorEntry& entry) {
    const KnownFormat* format = findFormat(recorded.name);
    if (recorded.groups > 1 && recorded.name.starts_with("FRACTAL_Z_")) format = nullptr;
    if (format == nullptr || !entry.dtype || !hasDeviceForm(*format, entry.shape)) {
        entry.layoutLabel = canonicalName(recorded.name);
        entry.logicalShape = recorded.originalShape;
        if (meansAsStored(entry.layoutLabel) || !entry.dtype) return;
        addNote(entry, format == nullptr
                           ? fmt::format("{} has no known formula, so it is shown as stored", entry.layoutLabel)
                           : fmt::format("its shape is not one of {}, so it is shown as stored", entry.layoutLabel));
        return;
    }
    std::vector<std::string> parameters;
    if (recorded.groups > 1 && format->name == "FRACTAL_Z") {
        parameters.push_back(fmt::format("groups={}", recorded.groups));
    }
    if (format->hasC0 && entry.shape.back() != usualC0(*entry.dtype)) {
        parameters.push_back(fmt::format("c0={}", entry.shape.back()));
    }
    entry.layout = layoutText(*format, parameters);
    if (!recorded.originalShape) return;

    const std::vector<Reading> fitting = fittingReadings(recorded, *format, parameters, entry);
    if (fitting.empty()) {
        addNote(entry, fmt::format("the recorded logical shape {} does not give the stored shape, and is ignored",
                                   shapeText(*recorded.originalShape)));
    } else if (const Reading* reading = chosenReading(fitting, entry)) {
        entry.layout = reading->layout;
        entry.logicalShape = reading->shape;
        addNote(entry, reading->note);
    } else {
        std::vector<std::string> choices;
        choices.reserve(fitting.size());
        for (const Reading& each : fitting)
            choices.push_back(fmt::format("{} if it is {}", shapeText(each.shape), each.order));
        addNote(entry, fmt::format("the values do not tell the order of the recorded shape {}, so give the shape: {}",
                                   shapeText(*recorded.originalShape), join(choices, ", or ")));
    }
}

std::optional<Shape> deviceShapeBehind(std::string_view formatName, const Shape& headerShape, DType dtype,
                                       std::int64_t dataBytes) {
    const KnownFormat* format = findFormat(formatName);
    if (format == nullptr || (!format->hasC0 && !format->name.ends_with("_C04"))) return std::nullopt;
    const bool sizeAgrees = bytesFor(dtype, elementCount(headerShape)) == dataBytes;
    const bool plainVector = format->name == "FRACTAL_NZ" && headerShape.size() == 1;
    if (sizeAgrees && (plainVector || (hasDeviceForm(*format, headerShape) && headerShape.back() >= 4)))
        return std::nullopt;
    for (const std::string_view c0 : {"", ":c0=16", ":c0=32", ":c0=8"}) {
        std::optional<Shape> device = deviceShapeOf(fmt::format("{}{}", format->name, c0), headerShape, dtype);
        if (device && bytesFor(dtype, elementCount(*device)) == dataBytes) return device;
    }
    return std::nullopt;
}

}  // namespace layoutscope
