#pragma once

// Sound conversions add, drop and share some tensors. These tell that from loss.

#include <set>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Sets aside the free references whose names say that the model does not use them.
void setAsideUnused(Pairing& pairing, const Listing& other);

/// Where one side has a tensor under two names and the other under one, pairs both with that one. A head that only
/// the other has is held to the reference's embedding, since it takes that one's place.
void pairTies(Pairing& pairing, const Checkpoint& reference, const Checkpoint& other, const ModelConfig& otherConfig);

/// Where the other's vocabulary grew, narrows its side of those pairs to the rows that the reference has.
void allowNewTokens(std::vector<Pair>& pairs, const Listing& other, const ModelConfig& otherConfig);

/// The tables whose new rows are not all finite. Nothing else can be asked of those.
[[nodiscard]] std::vector<CheckedSetting> checkNewTokens(const std::vector<Pair>& pairs, const std::stop_token& stop);

/// The free tensors of the other side that would change what the model computes.
[[nodiscard]] std::set<const TensorEntry*> intrudersIn(const Pairing& pairing, const Listing& reference);

/// The settings, if any, by which the other's head cannot serve its embedding: it is untied and missing, tied but
/// different, or did not grow. Its config may not count more tokens than it has, either.
[[nodiscard]] std::vector<CheckedSetting> checkHead(const Listing& reference, const ModelConfig& referenceConfig,
                                                    const Listing& other, const ModelConfig& otherConfig);

}  // namespace layoutscope::auditing
