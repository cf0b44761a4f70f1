#include "core/session/shown.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/io/formats/pictures.h"
#include "core/io/tensor_writer.h"
#include "core/io/video_frames.h"
#include "core/layout/catalog.h"
#include "core/session/pasted_layouts.h"
#include "core/session/raw_bytes.h"
#include "core/values/file_values.h"
#include "core/view/mapping.h"
#include "core/view/thread_view.h"

namespace layoutscope {
namespace {

/// A shape or a layout rearranges a quantised weight's values. The other fields speak of its bytes.
bool readsValues(const InputDescription& input) {
    return trim(input.dtype + input.offset + input.strides + input.byteOrder).empty();
}

bool isPicture(const TensorEntry& entry, const InputDescription& input, const Tensor& read) {
    const Shape& shape = read.shape();
    if (read.layout().text() != "plain") return false;
    if (entry.layoutLabel == kPictureLabel) return shape == entry.shape;
    const bool isFrames = findFrameFormat(entry.layoutLabel) != nullptr || findFrameFormat(trim(input.from)) != nullptr;
    return isFrames && (shape.size() == 3 || shape.size() == 4) && shape.back() == 3;
}

/// Unless a layout gives the axes its own names.
void nameAsPicture(Scene& scene) {
    const auto isPlain = [&](Side side) { return scene.buffers[side].layout.text() == "plain"; };
    if (!isPlain(Side::Source) || !isPlain(Side::Result)) return;
    for (const Side side : kSides) {
        constexpr std::string_view kNames = "nhwc";
        std::vector<DeviceAxis>& axes = scene.axes[side];
        for (std::size_t axis = 0; axis < axes.size() && axes.size() <= kNames.size(); ++axis)
            axes[axis].name = kNames[kNames.size() - axes.size() + axis];
    }
}

std::shared_ptr<const Shown> convertInput(const Settings& settings, const Sources& sources,
                                          const std::shared_ptr<const Shown>& last, const std::stop_token& stop) {
    const TensorEntry& entry = findTensor(*sources.listing, settings.input.tensor);
    std::shared_ptr<const Quantised> weight;
    const auto read = [&]() -> Input {
        if (isAnyShape(settings)) return readAnyShape(entry, settings);
        // Keeping the same storage lets a GPU keep its copy while the user tries targets.
        if (last && last->reads(sources, settings)) {
            if (last->scene.weights.source) weight = last->scene.weights.source->quantised;
            return last->input;
        }
        weight = readsValues(settings.input) && entry.unsupported.empty() ? quantisedOf(entry) : nullptr;
        if (!weight) return readTensor(entry, settings.input);
        const Tensor values = weight->part(WeightPart::Values).whole();
        const auto load = [&] { return values.stored(); };
        return readTensor({.dtype = values.dtype(), .shape = values.shape(), .note = entry.note, .load = load},
                          settings.input);
    };
    const Input input = read();
    if (weight && showsPacking(settings, &entry))
        return std::make_shared<Shown>(Shown{settings, sources, input, makeScene(input.tensor, weight, stop)});
    Scene scene = makeScene(makeConversion(input.tensor, settings.target), Converter(settings.backend),
                            settings.target.fill, stop);
    if (isPicture(entry, settings.input, input.tensor)) nameAsPicture(scene);
    if (weight) scene = withWeight(std::move(scene), weight);
    if (settings.showsPath) scene.path = memoryPathOf(scene);
    if (const ThreadSettings& asked = settings.threads; !trim(asked.layout).empty()) {
        scene = blamingThreads([&] {
            const ThreadLayout threads =
                ThreadLayout::make(asked.layout, input.tensor.shape(), scene.buffers[opposite(scene.host)].dtype);
            return withThreads(scene, threads, accessOptionsOf(threads, asked.load), !asked.asStored);
        });
    }
    return std::make_shared<Shown>(Shown{settings, sources, input, std::move(scene)});
}

std::shared_ptr<const Shown> showing(const Settings& settings, const Sources& sources,
                                     const std::shared_ptr<const Diagnosis>& diagnosis, const std::stop_token& stop) {
    const ComparedTensors& tensors = diagnosis->tensors;
    Scene scene = makeScene(tensors, settings.comparison->asStored, stop);
    const bool comparesPicture =
        scene.isLinked() && sources.reference && sources.reference->tensors.size() == 1 &&
        isPicture(sources.reference->tensors.front(), settings.comparison->reference, tensors.sides.source.tensor);
    if (comparesPicture) nameAsPicture(scene);
    return std::make_shared<Shown>(
        Shown{settings, sources, {tensors.sides.result.tensor, diagnosis->notes}, std::move(scene), diagnosis});
}

std::shared_ptr<const Shown> compareInputs(const Settings& settings, const Sources& sources,
                                           const std::shared_ptr<const Shown>& last, const PassControl& control) {
    const bool wasMeasured = last && last->diagnosis && last->scene.isLinked();
    if (wasMeasured && last->reads(sources, settings)) return showing(settings, sources, last->diagnosis, control.stop);
    const bool sameTensors = wasMeasured && last->sources == sources && last->settings.namesSameTensor(settings) &&
                             last->settings.comparison->reference == settings.comparison->reference;
    const auto diagnosis = std::make_shared<const Diagnosis>(
        diagnose(settings, sources, sameTensors ? last->diagnosis->readings : Readings{}, control));
    return showing(settings, sources, diagnosis, control.stop);
}

Preparation attempt(const Settings& settings, const Sources& sources, const std::shared_ptr<const Shown>& last,
                    const PassControl& control) {
    try {
        return {settings.comparison ? compareInputs(settings, sources, last, control)
                                    : convertInput(settings, sources, last, control.stop)};
    } catch (const FieldError& error) {
        Problem problem{error.what(), error.field(), error.where(), error.suggestion()};
        problem.ofReference = dynamic_cast<const ReferenceFieldError*>(&error) != nullptr;
        problem.ofThreads = dynamic_cast<const ThreadsError*>(&error) != nullptr;
        return {nullptr, problem};
    } catch (const Error& error) {
        return {nullptr, Problem{error.what()}};
    }
}

}  // namespace

bool Shown::reads(const Sources& otherSources, const Settings& other) const {
    return sources == otherSources && settings.input == other.input && settings.namesSameTensor(other) &&
           (!other.comparison || settings.comparison->reference == other.comparison->reference);
}

bool isAnyShape(const Settings& settings) {
    return settings.path.empty() && settings.input.tensor == kAnyShapeExample && !settings.comparison;
}

bool showsPacking(const Settings& settings, const TensorEntry* entry) {
    return entry != nullptr && (entry->quantised || entry->blocks) && !settings.comparison &&
           readsValues(settings.input) && settings.target == TargetDescription{} &&
           trim(settings.threads.layout).empty();
}

Preparation prepare(const Settings& settings, const Sources& sources, const std::shared_ptr<const Shown>& last,
                    const PassControl& control) {
    Preparation result = attempt(settings, sources, last, control);
    const bool isWorthKeeping =
        last && last->sources == sources && last->settings.namesSameTensor(settings) && last->scene.isLinked();
    if (result.shown || isWorthKeeping) return result;
    if (settings.comparison) {
        result.shown = showing(settings, sources, std::make_shared<const Diagnosis>(withoutVerdict(settings, sources)),
                               control.stop);
        return result;
    }
    Settings unthreaded = settings;
    unthreaded.threads = {};
    const Settings unconverted{.path = settings.path, .input = settings.input};
    const Settings asStored{.path = settings.path, .input = {.tensor = settings.input.tensor, .from = "plain"}};
    Settings asBytes = asStored;
    asBytes.input.dtype = "uint8";
    for (const Settings& simpler : {unthreaded, unconverted, asStored, asBytes}) {
        if (simpler == settings) continue;
        result.shown = attempt(simpler, sources, last, control).shown;
        if (result.shown) break;
    }
    return result;
}

std::shared_ptr<const Shown> blankComparison(const Settings& settings, const Sources& sources) {
    const ComparedTensor nothing = ComparedTensor::absent("Nothing to show yet.");
    return showing(
        settings, sources,
        std::make_shared<const Diagnosis>(Diagnosis{.tensors = {{nothing, nothing}}, .shownAs = settings.input}), {});
}

std::vector<std::string> notesOf(const Shown& shown) {
    std::vector<std::string> notes = shown.input.notes;
    std::ranges::copy(shown.sources.listing->notes, std::back_inserter(notes));
    if (const auto& access = shown.scene.access)
        std::ranges::copy(access->threads().notes(), std::back_inserter(notes));
    if (!shown.settings.comparison) {
        std::ranges::copy(readingNotes(shown.scene.conversion.layout), std::back_inserter(notes));
        return notes;
    }
    for (const std::string& note : shown.sources.reference->notes) notes.push_back("The reference: " + note);
    // No box shows these.
    const InputDescription& reference = shown.settings.comparison->reference;
    for (const auto& [name, text] : {std::pair("offset", reference.offset == "0" ? "" : reference.offset),
                                     {"strides", reference.strides},
                                     {"byte order", reference.byteOrder}}) {
        if (!text.empty())
            notes.push_back(fmt::format("The reference is read with the {} {}; Swap to change that.", name, text));
    }
    return notes;
}

Settings completed(Settings settings, const TensorEntry* entry) {
    for (const std::string* name : {&settings.input.from, &settings.target.to}) {
        const CatalogEntry* row = findCatalogEntry(trim(*name));
        if (row == nullptr || row->sourceLayout.empty()) continue;
        settings.input.from = row->sourceLayout;
        settings.target.to = row->pattern;
    }
    if (entry != nullptr && (entry->quantised || entry->blocks) &&
        equalsIgnoringCase(trim(settings.input.dtype), entry->quantised ? entry->quantised->scheme : entry->encoding))
        settings.input.dtype.clear();
    if (settings.pitchBytes <= 0 || entry == nullptr) return settings;
    InputDescription dense = settings.input;
    dense.strides.clear();
    if (const std::optional<RawBytes> bytes = RawBytes::of(*entry, dense)) {
        settings.input.strides = bytes->pitch ? bytes->stridesFor(settings.pitchBytes) : "";
    }
    return settings;
}

void writeResult(const Shown& shown, const std::filesystem::path& path, const PassControl& control) {
    constexpr std::int64_t kPieceBytes = std::int64_t{32} << 20;
    Conversion conversion = shown.scene.conversion;
    if (shown.diagnosis) {
        const auto& undoing = shown.diagnosis->undoing;
        if (!undoing) fail("nothing was written: this reading does not link the two tensors");
        const Tensor restored = restore(conversion.source, undoing->suspect, undoing->reading, {control.stop});
        conversion = {restored, restored.layout(), restored.dtype()};
    }
    TensorWriter writer(path, shown.settings.input.tensor, conversion.dtype, conversion.layout, shown.sources.files());
    double written = 0;
    const auto sink = [&](std::span<const std::byte> piece) {
        writer.write(piece);
        written += static_cast<double>(piece.size());
        if (control.progress) control.progress(written / static_cast<double>(conversion.resultBytes()));
    };
    Converter(shown.settings.backend).stream(conversion, sink, control.stop, kPieceBytes);
    writer.commit();
}

}  // namespace layoutscope
