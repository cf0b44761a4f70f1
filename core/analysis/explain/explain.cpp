#include <algorithm>

#include "core/analysis/explain/explain_values.h"
#include "core/analysis/measure/measure.h"
#include "core/analysis/search/changes/changed_values.h"
#include "core/analysis/search/mend.h"
#include "core/analysis/search/search.h"
#include "core/base/parallel.h"
#include "core/report/explanation_words.h"

namespace layoutscope {
namespace {

Aligned alignedUnder(const Suspect& suspect, const Candidate& candidate) {
    return {candidate, candidate.mending ? candidate.mending->values.whole() : Tensor(suspect.tensor.stored())};
}

}  // namespace

bool Candidate::has(Fault fault) const {
    return std::ranges::find(faults, fault) != faults.end();
}

Explanation explainValues(const Values& reference, const Suspect& suspect, const ExplainOptions& options,
                          const PassControl& control) {
    Explanation explanation = search::search(reference, suspect, options, control);
    addWords(explanation, suspect);
    return explanation;
}

Explanation explain(const Tensor& reference, const Suspect& suspect, const ExplainOptions& options,
                    const PassControl& control) {
    return explainValues(reference, suspect, options, control);
}

Tensor tensorUnder(const Suspect& suspect, const Candidate& candidate) {
    return alignedUnder(suspect, candidate).values.whole();
}

void restoreInPieces(const Values& reference, const Suspect& suspect, const Candidate& candidate, const PieceSink& sink,
                     const PassControl& control) {
    // Long enough to span the channels of a block, whose elements share their cache lines.
    constexpr std::int64_t kPieceElems = std::int64_t{1} << 22;
    const Values expected = changedReference(reference, candidate, Tensor(suspect.tensor.stored()));
    const Aligned aligned = alignedUnder(suspect, candidate);
    const Rescale& rescale = candidate.rescale;
    const bool hasBlanks = candidate.has(Fault::MissingValues);
    const std::int64_t count = expected.count();
    std::vector<double> xs(hasBlanks ? std::min(count, kPieceElems) : 0);
    std::vector<double> ys(std::min(count, kPieceElems));
    std::vector<float> present(aligned.present ? ys.size() : 0);
    const Changes none;
    const Changes& changes = candidate.changes ? *candidate.changes : none;
    // Values that were moved have to be undone all at once.
    const bool streams = keepPlaces(changes);
    SpillVector<float> restored(streams ? 0 : count);
    for (std::int64_t first = 0; first < count; first += kPieceElems) {
        if (control.stop.stop_requested()) throw Cancelled();
        const SlotRange piece{first, std::min(first + kPieceElems, count)};
        if (hasBlanks) expected.read(piece, xs.data());
        aligned.values.read(piece, ys.data());
        if (aligned.present) aligned.present->read(piece, present.data());
        if (streams) restored.resize(piece.size());
        const auto out = std::span(restored).subspan(streams ? 0 : first, piece.size());
        parallelFor(piece.size(), kChunkElems, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t i = begin; i < end; ++i) {
                const bool blank = hasBlanks && Tolerance{}.admits(candidate.blank, ys[i]) &&
                                   !candidate.tolerance.admits(xs[i] * rescale.scale + rescale.bias, ys[i]);
                const bool absent = !present.empty() && present[i] == 0;
                out[i] = blank || absent ? NAN : static_cast<float>((ys[i] - rescale.bias) / rescale.scale);
            }
        });
        if (streams || piece.end == count) {
            restored = undone(changes, reference.shape(), std::move(restored), streams ? first : 0);
            sink(std::as_bytes(std::span(restored)));
        }
        if (control.progress) control.progress(static_cast<double>(piece.end) / static_cast<double>(count));
    }
}

Tensor restore(const Tensor& reference, const Suspect& suspect, const Candidate& candidate,
               const PassControl& control) {
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, elementCount(reference.shape())));
    std::byte* next = buffer->writable().data();
    const auto append = [&](std::span<const std::byte> piece) { next = std::ranges::copy(piece, next).out; };
    restoreInPieces(reference, suspect, candidate, append, control);
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = reference.shape()});
}

}  // namespace layoutscope
