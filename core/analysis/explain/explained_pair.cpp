#include "core/analysis/explain/explained_pair.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"

namespace layoutscope {
namespace {

const TensorEntry& entryOf(const DescribedTensor& described) {
    return findTensor(*described.listing, described.description.tensor);
}

int likenessToReference(const DescribedTensor& described) {
    const std::string name = toLower(described.title());
    const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
    const bool bare = !entryOf(described).dtype && described.description.dtype.empty();
    return (bare ? 0 : 2) + (std::ranges::any_of(std::array{"ref", "golden", "expect"}, mentions) ? 1 : 0);
}

template <typename Read>
auto naming(const DescribedTensor& described, const Read& read) {
    try {
        return read(entryOf(described), described.description);
    } catch (const Error& error) {
        fail("{}: {}", described.title(), error.what());
    }
}

Candidate atItsWord(const Tensor& reference, const Suspect& suspect) {
    const Tensor& tensor = suspect.tensor;
    Candidate reading{
        .layout = tensor.shape() == reference.shape() ? tensor.layout() : Layout::plain(reference.shape()),
        .dtype = suspect.labelled ? tensor.dtype() : reference.dtype()};
    reading.spareBytes =
        bytesFor(tensor.dtype(), tensor.layout().slotCount()) - bytesFor(reading.dtype, reading.layout.slotCount());
    reading.summary = fmt::format("The bytes taken as {} in the layout {}, which does not account for the values.",
                                  nameOf(reading.dtype), reading.layout.text());
    return reading;
}

}  // namespace

std::string DescribedTensor::title() const {
    if (!listing) return "";
    const std::string file = listing->path.filename().string();
    return listing->tensors.size() == 1 ? file : fmt::format("{}: {}", file, description.tensor);
}

DescribedPair assignRoles(const DescribedTensor& earlier, const DescribedTensor& later) {
    if (likenessToReference(later) > likenessToReference(earlier)) return {later, earlier};
    return {earlier, later};
}

ExplainedPair explainFiles(const DescribedPair& pair, const PassControl& control) {
    const Input reference = naming(pair.reference, readTensor);
    const SuspectInput other = naming(pair.suspect, [&](const TensorEntry& entry, const InputDescription& description) {
        return readSuspect(entry, description, reference.tensor.shape());
    });
    ExplainedPair result{.reference = reference.tensor,
                         .suspect = other.suspect,
                         .explanation = explain(reference.tensor, other.suspect, {}, control),
                         .notes = reference.notes};
    result.notes.insert(result.notes.end(), other.notes.begin(), other.notes.end());
    result.readings = result.explanation.candidates;
    const Candidate claimed = atItsWord(reference.tensor, other.suspect);
    const auto isClaimed = [&](const Candidate& found) {
        return found.dtype == claimed.dtype && !found.bigEndian && found.byteOffset == 0 && !found.has(Fault::Scale) &&
               sameBytes(found.layout, claimed.layout);
    };
    if (std::ranges::none_of(result.readings, isClaimed)) result.readings.push_back(claimed);
    return result;
}

}  // namespace layoutscope
