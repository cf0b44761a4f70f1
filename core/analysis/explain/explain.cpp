#include <algorithm>

#include "core/analysis/explain/explain_values.h"
#include "core/analysis/measure/measure.h"
#include "core/analysis/search/changes/changed_values.h"
#include "core/analysis/search/mend.h"
#include "core/analysis/search/search.h"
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

Tensor restore(const Tensor& reference, const Suspect& suspect, const Candidate& candidate,
               const PassControl& control) {
    const Values expected = changedReference(reference, candidate, Tensor(suspect.tensor.stored()));
    const Aligned aligned = alignedUnder(suspect, candidate);
    const Rescale& rescale = candidate.rescale;
    auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, expected.count()));
    const auto restorePart = [&](SlotRange range) -> std::function<void()> {
        std::vector<double> xs(range.size());
        std::vector<double> ys(range.size());
        std::vector<float> present(range.size(), 1);
        expected.read(range, xs.data());
        aligned.values.read(range, ys.data());
        if (aligned.present) aligned.present->read(range, present.data());
        float* out = reinterpret_cast<float*>(buffer->writable().data()) + range.begin;
        for (std::size_t i = 0; i < xs.size(); ++i) {
            const bool blank = candidate.has(Fault::MissingValues) && Tolerance{}.admits(candidate.blank, ys[i]) &&
                               !candidate.tolerance.admits(xs[i] * rescale.scale + rescale.bias, ys[i]);
            out[i] = blank || present[i] == 0 ? NAN : static_cast<float>((ys[i] - rescale.bias) / rescale.scale);
        }
        return [] {};
    };
    reduceChunks(expected.count(), restorePart, control);
    if (candidate.changes) {
        const auto* values = reinterpret_cast<const float*>(buffer->bytes().data());
        const std::vector<float> before =
            undone(*candidate.changes, reference.shape(), {values, values + expected.count()});
        buffer = Buffer::copyOf(std::as_bytes(std::span(before)));
    }
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = reference.shape()});
}

}  // namespace layoutscope
