// Two tensors: the search, held to what the user has said of the other.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/explain/explain_values.h"
#include "core/analysis/explain/suspect.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/reader.h"
#include "core/io/shape_fit.h"
#include "core/io/video_frames.h"
#include "core/report/explanation_words.h"
#include "core/report/where.h"
#include "core/session/measured_reading.h"
#include "core/session/problem.h"

namespace layoutscope {
namespace {

/// The share of the progress bar that the search takes.
constexpr double kSearchShare = 0.85;

/// One side's tensor in its file.
struct NamedTensor {
    const TensorEntry& entry;
    const auditing::Piece* part;  ///< Set if only that part of a fused tensor is meant, or values computed from it.

    NamedTensor(const Listing& file, const std::string& name, const auditing::Piece* piece, bool isComputed)
        : entry(isComputed ? *piece->entry : findTensor(file, name)),
          part(piece != nullptr && (piece->part || isComputed) ? piece : nullptr) {}

    [[nodiscard]] ValuesInput read(const InputDescription& description) const {
        if (part == nullptr) return readValues(entry, description);
        if (isDescribed(description))
            fail("{} is {}, so only the other's layout can be set", part->title(),
                 part->part ? "part of a fused tensor" : "computed");
        return {part->values()};
    }
};

/// The other tensor, and the layout that it is said to have for the reference's shape.
struct Claim {
    SuspectInput input;
    Layout layout;
    bool isStated = false;  ///< By the user. A layout of another shape says nothing of the reference's order.
};

/// Unlike readTensor(), it lets the bytes be too many or too few for the layout: that is for the verdict to say.
Claim claimOf(const NamedTensor& other, InputDescription description, const Shape& shape) {
    const std::string from(trim(description.from));
    const bool isFrames =
        findFrameFormat(from.empty() && trim(description.dtype).empty() ? other.entry.layoutLabel : from) != nullptr;
    if (isFrames) {
        if (trim(description.shape).empty() && !other.entry.logicalShape) description.shape = shapeArgument(shape);
        const auto [values, notes] = other.read(description);
        return {{{values.whole(), true, std::make_shared<const Values>(values)}, notes}, Layout::plain(shape)};
    }
    const bool hasOwnShape = !trim(description.shape).empty() &&
                             blaming(Field::Shape, [&] { return parseShape(description.shape); }) != shape;
    const bool isLenient = !hasOwnShape && trim(description.strides).empty();
    if (hasOwnShape && !other.entry.dtype && trim(description.dtype).empty())
        throw FieldError(Field::DType, "a shape other than the reference's needs a dtype to go with it");
    if (isLenient && (other.entry.raw || !from.empty())) description.shape.clear();
    if (isLenient && other.entry.raw && trim(description.offset).empty()) description.offset = "0";
    if (other.part == nullptr && (from.empty() || !isLenient)) {
        const SuspectInput input = readSuspect(other.entry, description, shape);
        const Tensor& tensor = input.suspect.tensor;
        const bool hasShape = tensor.shape() == shape;
        return {input, hasShape ? tensor.layout() : Layout::plain(shape), hasShape && !from.empty()};
    }
    description.from = other.entry.layout.empty() || other.part != nullptr ? "" : "plain";
    const auto [values, notes] = other.read(description);
    const Layout layout =
        blaming(Field::From, [&] { return Layout::make(from.empty() ? "plain" : from, shape, values.dtype()); });
    Tensor tensor = values.whole();
    if (layout.slotCount() == values.count() && !from.empty()) tensor = Tensor(tensor.stored(), layout);
    return {{{tensor, true, std::make_shared<const Values>(values)}, notes}, layout, !from.empty()};
}

/// Sentences whose first can stand for them all.
Account accountFrom(const std::string& sentences) {
    const std::size_t end = std::min(sentences.find(". "), sentences.size() - 1) + 1;
    return {sentences.substr(0, end), std::string(trim(sentences.substr(end)))};
}

Outcome outcomeOf(Verdict verdict, const Account& account) {
    std::string word(nameOf(verdict));
    word[0] = static_cast<char>(word[0] - 'a' + 'A');
    const bool accounted = verdict == Verdict::Explained || verdict == Verdict::Ambiguous;
    return {verdict == Verdict::Match ? Severity::Fine
            : accounted               ? Severity::Notice
                                      : Severity::Failure,
            word, account.headline, account.details};
}

class TensorDiagnosis {
public:
    TensorDiagnosis(const Values& reference, const NamedTensor& other, const InputDescription& typed,
                    const PassControl& control)
        : m_reference(reference),
          m_entry(other.entry),
          m_typed(typed),
          m_claim(claimOf(other, typed, reference.shape())),
          m_suspect(m_claim.input.suspect),
          m_slots(m_suspect.values->scheme() ? *m_suspect.values
                                             : Values(Tensor(m_suspect.tensor.stored()), m_suspect.values->printed())),
          m_explanation(explainValues(reference, m_suspect, {.layouts = {m_claim.layout.text()}},
                                      partOf(control, 0, kSearchShare))) {}

    Diagnosis run(const PassControl& control) && {
        std::vector<Candidate> found = m_explanation.candidates;
        if (m_explanation.nearest) found.push_back(*m_explanation.nearest);
        const auto agreeing = std::ranges::find_if(found, [&](const Candidate& each) { return isAsTyped(each); });
        const bool isFound = agreeing != found.end();
        const Transform claimed{m_claim.layout, m_suspect.labelled ? m_slots.dtype() : found.front().dtype};
        const Transform shown = isFound ? Transform(*agreeing) : claimed;

        Diagnosis diagnosis{
            .tensors = measuredUnder(m_reference, shown, m_slots,
                                     isFound ? agreeing->tolerance : toleranceFor(m_reference, m_slots), control),
            .shownAs = descriptionOf(shown),
            .notes = m_claim.input.notes};
        const bool links = isFound && !m_explanation.nearest;
        if (links) diagnosis.undoing = undoingOf(*agreeing);
        if (shown.changes)
            diagnosis.notes.emplace_back("The reference is drawn with that fault, so the error is what else differs.");
        if (!isFound && diagnosis.tensors.measurement->mismatched == 0) diagnosis.undoing = undoingOf({claimed});
        // The layout of a reading that links nothing is not one to hold the user's next edit to.
        if (!links) diagnosis.shownAs.from.clear();
        diagnosis.outcome = isFound ? outcomeUnder(*agreeing, agreeing == found.begin()) : outcomeAsTyped(diagnosis);

        for (const Candidate& each : found) diagnosis.readings.push_back(listed(each));
        // The search has ranked them by more than the share that matched.
        for (std::size_t i = 1; i < found.size(); ++i)
            diagnosis.readings[i].merit = std::min(diagnosis.readings[i].merit, diagnosis.readings[i - 1].merit);
        if (isDescribed(m_typed)) {
            if (!isFound) diagnosis.readings.push_back(readingOf({}, claimed, m_slots, {}));
            Reading& typed = diagnosis.readings[agreeing - found.begin()];
            std::tie(typed.title, typed.description, typed.origin) =
                std::tuple(kTypedTitle, m_typed, Reading::Origin::Typed);
            diagnosis.shownAs = m_typed;
        } else if (std::ranges::none_of(found, [&](const Candidate& each) { return isSame(each, claimed); })) {
            diagnosis.readings.push_back(readingOf(m_suspect.labelled ? "As its file says" : "In the order stored",
                                                   claimed, m_slots, descriptionOf(claimed)));
        }
        return diagnosis;
    }

private:
    static bool isSame(const Transform& a, const Transform& b) {
        return a.reading() == b.reading() && a.layout.shape() == b.layout.shape() && sameBytes(a.layout, b.layout);
    }

    /// Whether it contradicts nothing that the user has said.
    [[nodiscard]] bool isAsTyped(const Transform& transform) const {
        if (m_claim.isStated) return isSame(transform, {m_claim.layout, m_slots.dtype()});
        return trim(m_typed.dtype).empty() ||
               (transform.dtype == m_slots.dtype() && (!transform.bigEndian || trim(m_typed.byteOrder).empty()));
    }

    [[nodiscard]] InputDescription descriptionOf(const Transform& transform) const {
        return describing(transform, m_typed, m_entry,
                          m_suspect.labelled ? std::optional(m_slots.dtype()) : std::nullopt);
    }

    /// From all the bytes that the file holds, so with any header and byte order that the user has given.
    [[nodiscard]] Diagnosis::Undoing undoingOf(Candidate reading) const {
        const InputDescription whole = descriptionOf(reading);
        const bool saysHow = !trim(m_typed.offset).empty() || !trim(m_typed.byteOrder).empty();
        if (!saysHow || !trim(m_typed.strides).empty() || m_entry.parseAs) return {m_suspect, reading};
        reading.byteOffset = whole.offset.empty() ? 0 : parseOffset(whole.offset);
        reading.bigEndian = equalsIgnoringCase(trim(whole.byteOrder), "big");
        return {{Tensor(m_entry.load())}, reading};
    }

    [[nodiscard]] Reading listed(const Candidate& candidate) const {
        const bool isNearest = m_explanation.nearest.has_value();
        Reading reading = readingOf(isNearest ? "The nearest" : matchedText(candidate) + " matched", candidate, m_slots,
                                    descriptionOf(candidate));
        for (const Fault fault : candidate.faults) {
            std::string name(nameOf(fault));
            std::ranges::replace(name, '_', ' ');
            if (fault != Fault::WrongDType) reading.facts += ", " + name;
        }
        reading.summary = candidate.summary;
        reading.origin = isNearest ? Reading::Origin::Fallback : Reading::Origin::Found;
        reading.merit = isNearest ? 0 : candidate.matched;
        return reading;
    }

    [[nodiscard]] Outcome outcomeUnder(const Candidate& shown, bool isBest) const {
        const Verdict verdict = m_explanation.verdict;
        if (verdict == Verdict::Match) {
            const InputDescription read = descriptionOf(shown);
            const std::string how = (equalsIgnoringCase(trim(read.byteOrder), "big") ? ", big-endian" : "") +
                                    (read.offset.empty() ? "" : ", from byte " + read.offset) +
                                    (shown.layout.text() == "plain" ? "" : ", in the layout " + shown.layout.text());
            return outcomeOf(verdict, {fmt::format("Read as {}{}, all {} values agree with the reference.",
                                                   m_slots.scheme() ? m_slots.scheme()->name : nameOf(shown.dtype), how,
                                                   withThousands(shown.elements))});
        }
        if (verdict == Verdict::Unexplained) return outcomeOf(verdict, accountFrom(m_explanation.summary));
        Account account =
            verdict == Verdict::Ambiguous ? accountFrom(m_explanation.summary) : accountOf(shown, m_suspect);
        if (isBest || verdict == Verdict::Ambiguous) return outcomeOf(verdict, account);
        account.details.insert(0, "Another reading fits better. ");
        return outcomeOf(shown.isComplete() ? Verdict::Explained : Verdict::Partial, account);
    }

    [[nodiscard]] Outcome outcomeAsTyped(const Diagnosis& diagnosis) const {
        const Measurement& measured = *diagnosis.tensors.measurement;
        const std::int64_t spareBytes =
            bytesFor(m_slots.dtype(), m_slots.count()) - bytesFor(m_slots.dtype(), m_claim.layout.slotCount());
        Outcome outcome{Severity::Failure, "Differs",
                        fmt::format("As described, {} of {} values differ, {}.", withThousands(measured.mismatched),
                                    withThousands(measured.elements), whereText(measured.mismatches))};
        if (measured.mismatched == 0) {
            outcome =
                outcomeOf(Verdict::Explained,
                          {fmt::format("As described, all {} values agree, but they do not account for every byte.",
                                       withThousands(measured.elements))});
        }
        if (spareBytes != 0)
            outcome.details = fmt::format("{} bytes are {}. ", withThousands(std::abs(spareBytes)),
                                          spareBytes > 0 ? "left over" : "missing");
        if (measured.padding.dirty > 0)
            outcome.details += withThousands(measured.padding.dirty) + " padding slots are not zero. ";
        if (!m_explanation.candidates.empty())
            outcome.details +=
                "Another reading fits better. " + accountOf(m_explanation.candidates[0], m_suspect).headline;
        return outcome;
    }

    const Values& m_reference;
    const TensorEntry& m_entry;
    const InputDescription& m_typed;
    Claim m_claim;
    const Suspect& m_suspect;
    Values m_slots;
    Explanation m_explanation;
};

}  // namespace

Diagnosis diagnoseTensors(const Settings& settings, const Sources& sources, const PassControl& control) {
    const InputDescription& described = settings.comparison->reference;
    const auditing::AuditedPair* pair = sources.pair ? &sources.pair->pair : nullptr;
    const bool isComputed = pair != nullptr && pair->expectation.computation;
    const bool computesOther = isComputed && pair->expectation.computesOther;
    const ValuesInput reference = blamingReference([&] {
        const NamedTensor named(*sources.reference, described.tensor, pair != nullptr ? &pair->reference : nullptr,
                                isComputed && !computesOther);
        if (!named.entry.dtype && trim(described.dtype).empty()) {
            throw FieldError(Field::DType,
                             "the reference does not say what it holds: give its dtype and shape, or swap the two to "
                             "have them worked out");
        }
        return named.read(described);
    });
    const NamedTensor other(*sources.listing, settings.input.tensor, pair != nullptr ? &pair->other : nullptr,
                            computesOther);
    Diagnosis diagnosis =
        TensorDiagnosis(reference.values, other, settings.input, control).run(partOf(control, kSearchShare, 1));
    for (const std::string& note : reference.notes) diagnosis.notes.push_back("The reference: " + note);
    return diagnosis;
}

}  // namespace layoutscope
