#pragma once

#include <map>
#include <set>

#include "core/io/reader.h"

namespace layoutscope {

/// The tensors, or for Keras the groups of them, that an index puts in each file beside it. Throws if it is no index.
[[nodiscard]] std::map<std::string, std::set<std::string>> namesByShardIn(const SourceFile& index);

/// Lists a shard as it is stored, since a quantised weight's parts may be in others. Its errors name the file.
[[nodiscard]] Listing openShard(const SourceFile& shard);

}  // namespace layoutscope
