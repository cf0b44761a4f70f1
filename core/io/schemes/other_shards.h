#pragma once

#include <map>

#include "core/io/listing.h"

namespace layoutscope::schemes {

/// When one shard is opened alone, a weight's parts may be in its neighbours. This finds them through the index beside
/// it, and opens only what it is asked for.
class OtherShards {
public:
    /// Adds what it reads to the listing's files. The listing must outlive it.
    explicit OtherShards(Listing& listing) : m_listing(listing) {}

    /// Null unless the index lists both this shard and the tensor, and that can be read.
    [[nodiscard]] const TensorEntry* find(const std::string& name);

private:
    void readIndex();

    Listing& m_listing;
    bool m_indexRead = false;
    std::map<std::string, std::string> m_shardOfTensor;
    std::map<std::string, Listing> m_shards;
};

}  // namespace layoutscope::schemes
