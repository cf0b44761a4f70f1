#include "core/analysis/explain/explained_pair.h"

#include <algorithm>

#include "core/analysis/explain/explain_values.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/reader.h"
#include "core/values/file_values.h"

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
    return concerning(described.title(), [&] { return read(entryOf(described), described.description); });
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
    const ValuesInput reference =
        naming(pair.reference, [&](const TensorEntry& entry, const InputDescription& described) {
            return readValues(entry, described, findScales(entry, *pair.reference.listing));
        });
    const SuspectInput other = naming(pair.suspect, [&](const TensorEntry& entry, const InputDescription& described) {
        return readSuspect(entry, described, reference.values.shape(), pair.suspect.listing.get());
    });
    ExplainedPair result{.reference = reference.values.whole(),
                         .suspect = other.suspect,
                         .explanation = explainValues(reference.values, other.suspect, {}, control),
                         .notes = reference.notes};
    result.notes.insert(result.notes.end(), other.notes.begin(), other.notes.end());
    result.readings = result.explanation.candidates;
    if (result.explanation.nearest) result.readings.push_back(*result.explanation.nearest);
    const Tensor& stored = other.suspect.tensor;
    Candidate claimed{
        {stored.shape() == result.reference.shape() ? stored.layout() : Layout::plain(result.reference.shape()),
         other.suspect.labelled ? stored.dtype() : result.readings[0].dtype}};
    claimed.summary = "The bytes as they are stored, which does not account for the values.";
    const auto isClaimed = [&](const Candidate& found) {
        return found.reading() == claimed.reading() && !found.has(Fault::Scale) &&
               sameBytes(found.layout, claimed.layout);
    };
    if (std::ranges::none_of(result.readings, isClaimed)) result.readings.push_back(claimed);
    return result;
}

}  // namespace layoutscope
