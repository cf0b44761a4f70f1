#include "core/analysis/audit/sign_index.h"

#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

/// A quantiser turns small values into zeros, and GPTQ flips a few. Unrelated matrices differ in half their signs.
constexpr std::size_t kFewestSameSigns = 32;
constexpr std::size_t kSameForEachFlipped = 8;
/// Each is tried against all of its shape, so a shape with more is passed over.
constexpr std::size_t kMostOfOneShape = 2048;

}  // namespace

SignIndex::SignIndex(const Listing& listing) {
    for (const TensorEntry& entry : listing.tensors) {
        const Shape shape = Piece{&entry}.shape();
        if (shape.size() != 2) continue;
        m_byShape[shape].push_back({entry, false});
        m_byShape[{shape[1], shape[0]}].push_back({entry, true});
    }
}

SignIndex::Signs SignIndex::signsOf(const Values& matrix, bool transposed) {
    const Shape& shape = matrix.shape();
    Signs signs;
    for (std::size_t bit = 0; const std::int64_t place : drawPositions(matrix.count(), kSampled)) {
        const double value = matrix.at(transposed ? place % shape[0] * shape[1] + place / shape[0] : place);
        signs[0][bit] = value > 0;
        signs[1][bit++] = value < 0;
    }
    return signs;
}

std::optional<SignIndex::Match> SignIndex::find(const Values& matrix) {
    const std::vector<Match>& candidates = m_byShape[matrix.shape()];
    if (candidates.empty() || candidates.size() > kMostOfOneShape) return std::nullopt;
    std::vector<Signs>& all = m_signs[matrix.shape()];
    for (const auto& [entry, transposed] : std::span(candidates).subspan(all.size())) {
        const std::optional<Values> values = tryToOpen({&entry});
        all.push_back(values && values->shape().size() == 2 ? signsOf(*values, transposed) : Signs{});
    }
    const Signs own = signsOf(matrix, false);
    std::optional<Match> best;
    std::size_t most = kFewestSameSigns - 1;
    for (std::size_t i = 0; i < all.size(); ++i) {
        const std::size_t same = ((own[0] & all[i][0]) | (own[1] & all[i][1])).count();
        const std::size_t flipped = ((own[0] & all[i][1]) | (own[1] & all[i][0])).count();
        if (same > most && same >= kSameForEachFlipped * flipped) std::tie(best, most) = std::pair(candidates[i], same);
    }
    return best;
}

}  // namespace layoutscope::auditing
