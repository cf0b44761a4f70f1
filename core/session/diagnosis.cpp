#include "core/session/diagnosis.h"

#include "core/analysis/measure/measure.h"
#include "core/report/code/code.h"
#include "core/report/probe_words.h"
#include "core/session/measured_reading.h"
#include "core/session/probe_diagnosis.h"

namespace layoutscope {
namespace {

/// As many as W steps through.
constexpr std::size_t kWorstElements = 200;

template <typename Read>
ComparedTensor orWhyNot(const Read& read) {
    try {
        return comparedTensorOf(read());
    } catch (const Error& error) {
        return ComparedTensor::absent(error.what());
    }
}

/// As described, or else as it is stored.
ComparedTensor asFarAsItReads(const Listing& listing, const InputDescription& description) {
    return orWhyNot([&] {
        const TensorEntry& entry = findTensor(listing, description.tensor);
        try {
            return readValues(entry, description).values;
        } catch (const FieldError&) {
            return Values(readTensor(entry, {.dtype = entry.dtype ? "" : "uint8", .from = "plain"}).tensor);
        }
    });
}

}  // namespace

std::vector<std::filesystem::path> Sources::files() const {
    std::vector<std::filesystem::path> all = listing->files;
    if (reference) all.insert(all.end(), reference->files.begin(), reference->files.end());
    for (const auto& output : laterOutputs) all.insert(all.end(), output->files.begin(), output->files.end());
    return all;
}

ComparedTensor comparedTensorOf(const Values& values) {
    ComparedTensor compared{values.whole(), values.scheme() ? values.scheme()->name : ""};
    if (values.weight()) compared.weight = {values.weight(), compared.tensor.layout()};
    return compared;
}

ComparedTensors measuredUnder(const Values& reference, const Transform& transform, const Values& other,
                              Tolerance tolerance, const PassControl& control) {
    tolerance.noise.reset();
    const ComparedTensor changed = comparedTensorOf(changedReference(reference, transform, other));
    Transform rest = transform;
    rest.changes = nullptr;
    Measurement measurement = measure(transform.changes ? changed.tensor : reference, rest, other, tolerance,
                                      {.worstCount = kWorstElements}, control);
    ComparedTensor aligned = comparedTensorOf(Aligned(transform, other).values);
    if (other.scheme()) aligned.decodedFrom = other.scheme()->name;
    if (other.weight() && transform.reading() == ByteReading{other.dtype()} &&
        transform.layout.slotCount() == other.count())
        aligned.weight = {other.weight(), transform.layout};
    return {{changed, aligned}, std::move(measurement), transform.rescale};
}

Reading readingOf(std::string title, const Transform& transform, const Values& other, InputDescription description) {
    return {.description = std::move(description),
            .title = std::move(title),
            .layout = transform.layout.text(),
            .facts = other.scheme() ? other.scheme()->name : std::string(nameOf(transform.dtype)),
            .preview = Preview::of(Aligned(transform, other).values.whole())};
}

Diagnosis diagnose(const Settings& settings, const Sources& sources, const Readings& earlier,
                   const PassControl& control) {
    const auto ofKind = settings.compares(ComparisonKind::Tensors)       ? diagnoseTensors
                        : settings.compares(ComparisonKind::Checkpoints) ? diagnoseAuditedPair
                        : settings.compares(ComparisonKind::Runs)        ? diagnoseTracedPair
                                                                         : diagnoseProbe;
    Diagnosis diagnosis = ofKind(settings, sources, control);
    diagnosis.readings = afterEarlier(std::move(diagnosis.readings), earlier, settings.input);
    return diagnosis;
}

Diagnosis withoutVerdict(const Settings& settings, const Sources& sources) {
    const auto both = [&](const ComparedTensor& reference, const ComparedTensor& other) {
        return Diagnosis{.tensors = {{reference, other}}, .shownAs = settings.input};
    };
    const ComparedTensor nothing = ComparedTensor::absent("Nothing to show yet.");
    if (settings.compares(ComparisonKind::Probe)) {
        return both(orWhyNot([&] { return Values(probeCodeOf(settings).probe(0)); }),
                    settings.path.empty() ? ComparedTensor::absent("Drop your packer's outputs here.")
                                          : asFarAsItReads(*sources.listing, undescribed(settings.input)));
    }
    if (settings.compares(ComparisonKind::Tensors)) {
        return both(asFarAsItReads(*sources.reference, settings.comparison->reference),
                    asFarAsItReads(*sources.listing, settings.input));
    }
    const auto sideOf = [](const auditing::Piece& piece) {
        if (piece.entry == nullptr) return ComparedTensor::absent("No tensor of this file was paired with it.");
        return orWhyNot([&] { return piece.values(); });
    };
    return sources.pair ? both(sideOf(sources.pair->pair.reference), sideOf(sources.pair->pair.other))
                        : both(nothing, nothing);
}

std::string fixCode(const Diagnosis& diagnosis) {
    if (!diagnosis.undoing) return "# This reading does not link the two tensors, so there is nothing to undo.\n";
    return undoCode(diagnosis.undoing->reading, diagnosis.undoing->suspect.tensor.stored(),
                    diagnosis.tensors.sides.result.decodedFrom);
}

std::string commandFor(const Settings& settings, const Diagnosis& diagnosis) {
    const ComparisonSettings& comparison = *settings.comparison;
    if (comparison.kind == ComparisonKind::Tensors) {
        const auto commandWith = [&](const InputDescription& other) {
            return explainCommand(comparison.referencePath, comparison.reference, settings.path, other);
        };
        const bool wasFound = diagnosis.undoing && diagnosis.shownAs != settings.input &&
                              diagnosis.outcome.severity != Severity::Fine &&
                              diagnosis.tensors.sides.result.decodedFrom.empty();
        return commandWith(settings.input) +
               (wasFound ? "\n# If this reading is intended, hold later dumps to it:\n" + commandWith(diagnosis.shownAs)
                         : "");
    }
    if (comparison.kind == ComparisonKind::Runs)
        return traceCommand(comparison.referencePath, comparison.rawDumps.reference, settings.path,
                            comparison.rawDumps.other, comparison.graph);
    if (comparison.kind == ComparisonKind::Checkpoints) {
        return (comparison.handPairs.empty()
                    ? ""
                    : "# To keep your own pairs, save the convention and add --pairs FILE.\n") +
               auditCommand(comparison.referencePath, settings.path, comparison.expected);
    }
    std::vector<std::filesystem::path> outputs;
    for (const WantedFile& file : settings.files()) outputs.push_back(file.path);
    try {
        const ProbeCode code = probeCodeOf(settings);
        return probeCommands(code, intendedLayoutOf(settings, code), outputs) + "\n";
    } catch (const Error&) {
        return "# The probe's description is incomplete.\n";
    }
}

}  // namespace layoutscope
