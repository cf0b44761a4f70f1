#include "core/session/pasted_layouts.h"

#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/layout/pasted/cute_text.h"
#include "core/layout/pasted/gluon_text.h"
#include "core/layout/strides.h"
#include "core/threads/tile_access.h"

namespace layoutscope {
namespace {

/// Empty unless the text is pasted and sound. Its error is shown when it is made into a layout.
std::optional<StatedTensor> statedIfPasted(std::string_view text, bool ofThreads) {
    try {
        if (ofThreads ? isPastedThreads(text) : isPasted(text))
            return ofThreads ? statedByThreads(text) : statedByLayout(text);
    } catch (const Error&) {
        return std::nullopt;
    }
    return std::nullopt;
}

bool isOnlyReadable(const std::string& text, const StatedTensor& stated) {
    try {
        return stated.shape && sharesSlots(Layout::make(text, *stated.shape, stated.dtype.value_or(DType::Float16)));
    } catch (const Error&) {
        return false;  // Its box will say why.
    }
}

/// Whether the threads cannot read the tile that `text` describes, and were not written for its shape.
bool areForAnotherTile(const ThreadSettings& asked, const std::string& text, const StatedTensor& tile) {
    if (!tile.shape || trim(asked.layout).empty()) return false;
    try {
        const DType dtype = statedTogether(tile, {}).dtype.value_or(DType::Float16);
        if (statedByThreads(asked.layout).shape == tile.shape) return false;
        const ThreadLayout threads = ThreadLayout::make(asked.layout, *tile.shape, dtype);
        const TileAccess access(threads, Layout::make(text, *tile.shape, dtype), dtype,
                                accessOptionsOf(threads, asked.load));
        return false;
    } catch (const Error&) {
        return true;
    }
}

Shape longAxesOf(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

/// Moves to the example that has no data, with only the layouts that have just changed.
void leaveExample(Settings& next, const Settings& last) {
    next.input = {.tensor = std::string(kAnyShapeExample),
                  .from = next.input.from == last.input.from ? "" : next.input.from};
    next.target = {.to = next.target.to == last.target.to ? "" : next.target.to};
    next.pitchBytes = 0;
    next.colouring = {.by = ColourBy::DeviceOffset};
}

}  // namespace

Input readAnyShape(const TensorEntry& entry, const Settings& settings) {
    InputDescription input = settings.input;
    const std::string& threads = settings.threads.layout;
    const StatedTensor from = blaming(Field::From, [&] { return statedByLayout(input.from); });
    const StatedTensor to = blaming(Field::To, [&] { return statedByLayout(settings.target.to); });
    const StatedTensor stated =
        statedTogether(statedTogether(from, to), blamingThreads([&] { return statedByThreads(threads); }));
    if (trim(input.shape).empty() && stated.shape) input.shape = shapeText(*stated.shape);
    if (trim(input.dtype).empty() && stated.dtype) input.dtype = nameOf(*stated.dtype);
    if (trim(input.shape).empty() && (isPasted(input.from) || isPasted(settings.target.to) || isPastedThreads(threads)))
        throw FieldError(Field::Shape, "the layout's text does not hold the shape, so type it here");
    const Tensor tensor = blankTensor(entry, input);
    return {tensor, readingNotes(tensor.layout())};
}

Settings followingLayouts(Settings next, const Settings& last, const Shape& shape) {
    if (next.comparison || !next.namesSameTensor(last)) return next;
    const auto statedIfNew = [](const std::string& text, const std::string& old, bool ofThreads) {
        return text == old ? std::nullopt : statedIfPasted(text, ofThreads);
    };
    const std::optional<StatedTensor> from = statedIfNew(next.input.from, last.input.from, false);
    const std::optional<StatedTensor> to = statedIfNew(next.target.to, last.target.to, false);
    const std::optional<StatedTensor> threads = statedIfNew(next.threads.layout, last.threads.layout, true);
    const StatedTensor stated = statedTogether(
        statedTogether(from.value_or(StatedTensor{}), to.value_or(StatedTensor{})), threads.value_or(StatedTensor{}));
    const bool keptShape = next.input.shape == last.input.shape;
    const bool keptDType = next.input.dtype == last.input.dtype;
    const bool namesFragment =
        next.threads.layout != last.threads.layout && findCatalogEntry(trim(next.threads.layout)) != nullptr;
    const bool misfits = stated.shape
                             ? longAxesOf(*stated.shape) != longAxesOf(shape)
                             : (from || to || threads || namesFragment) && shape.size() != 2 && !isAnyShape(next);
    if (misfits && next.path.empty() && !isAnyShape(next)) {
        const InputDescription typed = next.input;
        leaveExample(next, last);
        if (!keptShape) next.input.shape = typed.shape;
        if (!keptDType) next.input.dtype = typed.dtype;
    }
    const bool describesInput = from || isAnyShape(next);
    if (describesInput && keptShape && misfits && stated.shape) next.input.shape.clear();
    if (describesInput && keptDType && stated.dtype) {
        const bool wasBare = last.input == bareBytes(last.input);
        if (wasBare || isAnyShape(next) || from->dtype) next.input.dtype = wasBare ? nameOf(*stated.dtype) : "";
    }
    if (to && to->dtype && next.target.cast == last.target.cast) next.target.cast.clear();

    const bool hasThreads = !trim(next.threads.layout).empty();
    const bool startsThreads = hasThreads && (trim(last.threads.layout).empty() || !isAnyShape(last));
    if (isAnyShape(next) && startsThreads) next.colouring = {.by = ColourBy::Thread};
    if (!hasThreads && next.colouring.by >= ColourBy::Thread)
        next.colouring = {.by = isAnyShape(next) ? ColourBy::DeviceOffset : ColourBy::Value};
    return next;
}

bool holdsOnlyThreads(const std::string& text) {
    // A bare CuTe layout could be either, and memory is the commoner.
    return isPastedThreads(text) && !isCuteText(text) && toLower(text).find("shared") == std::string::npos;
}

std::optional<Settings> withPastedLayout(Settings settings, const std::string& text) {
    const std::optional<StatedTensor> memory = statedIfPasted(text, false);
    const std::optional<StatedTensor> threads = isCuteText(text) ? std::nullopt : statedIfPasted(text, true);
    // Printed numbers may have brackets and comments, but none of these. Its box will then mark the error.
    const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
    const bool isMeantAsLayout = has("#ttg.") || has("#triton_gpu.") || findGluonLayout(text) ||
                                 (isCuteText(text) && has(":")) || (isPasted(text) && has("]{"));
    if (settings.comparison || (!memory && !threads && !isMeantAsLayout)) return std::nullopt;
    if (holdsOnlyThreads(text)) {
        settings.threads.layout = text;
        return settings;
    }
    settings.target.to = text;
    if (settings.path.empty()) {
        settings.input.from.clear();
        if (memory && areForAnotherTile(settings.threads, text, *memory)) settings.threads = {};
        if (memory && isOnlyReadable(text, *memory)) std::swap(settings.input.from, settings.target.to);
    }
    if (memory && threads && memory->shape == threads->shape) settings.threads.layout = text;
    return settings;
}

Settings withLayoutText(const Shown& shown, Field field, const std::string& text) {
    Settings settings = shown.settings;
    const Tensor& input = shown.input.tensor;
    if (isAnyShape(settings)) {
        settings.input.shape = shapeText(input.shape());
        settings.input.dtype = nameOf(input.dtype());
    }
    const DType result = shown.scene.conversion.dtype;
    if (field == Field::To && result != input.dtype()) settings.target.cast = nameOf(result);
    textOf(settings, field) = text;
    return settings;
}

std::optional<Settings> withOtherReading(const Shown& shown) {
    const Tensor& input = shown.input.tensor;
    if (const std::string text = otherReadingOf(input.layout(), input.dtype()); !text.empty())
        return withLayoutText(shown, Field::From, text);
    const Conversion& conversion = shown.scene.conversion;
    const std::string text = shown.diagnosis ? "" : otherReadingOf(conversion.layout, conversion.dtype);
    return text.empty() ? std::nullopt : std::optional(withLayoutText(shown, Field::To, text));
}

}  // namespace layoutscope
