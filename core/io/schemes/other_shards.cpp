#include "core/io/schemes/other_shards.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/io/formats/parts.h"
#include "core/io/formats/shard_index.h"
#include "core/io/names.h"

namespace layoutscope::schemes {

const TensorEntry* OtherShards::find(const std::string& name) {
    if (!std::exchange(m_indexRead, true)) readIndex();
    const auto place = m_shardOfTensor.find(name);
    if (place == m_shardOfTensor.end()) return nullptr;
    const auto [shard, isNew] = m_shards.try_emplace(place->second);
    if (isNew) {
        try {
            shard->second = openShard(openPart({.path = m_listing.path}, place->second, m_listing));
        } catch (const Error& error) {
            m_listing.notes.push_back(validUtf8(error.what()));
        }
    }
    const auto found = std::ranges::find(shard->second.tensors, name, &TensorEntry::name);
    return found == shard->second.tensors.end() ? nullptr : &*found;
}

void OtherShards::readIndex() {
    if (m_listing.format != "safetensors" && m_listing.format != "pytorch") return;
    const std::filesystem::path path =
        m_listing.path.parent_path() /
        (m_listing.format == "pytorch" ? "pytorch_model.bin.index.json" : "model.safetensors.index.json");
    if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) return;
    try {
        auto namesByShard = namesByShardIn(SourceFile::open(path));
        if (namesByShard.erase(m_listing.path.filename().string()) == 0) return;
        for (const auto& [shard, names] : namesByShard) {
            for (const std::string& name : names) m_shardOfTensor.emplace(name, shard);
        }
    } catch (const Error& error) {
        m_listing.notes.push_back(validUtf8(path.filename().string() + ": " + error.what()));
    }
}

}  // namespace layoutscope::schemes
