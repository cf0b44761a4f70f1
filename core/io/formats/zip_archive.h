#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/io/reader.h"

struct zip;
struct zip_source;

namespace layoutscope {

inline constexpr std::string_view kZipMagic = "PK\3\4";

/// The members of a zip file. Safe to use from several threads.
class ZipArchive {
public:
    struct Member {
        std::string name;
        std::uint64_t index = 0;
        std::int64_t sizeBytes = 0;
        bool compressed = false;
        std::optional<std::uint32_t> crc;
    };

    /// What a recorded checksum of zero means. PyTorch writes one when it is told to save time.
    enum class ZeroCrc { IsAChecksum, MeansNone };

    /// Reads the central directory, or throws.
    explicit ZipArchive(const SourceFile& file, ZeroCrc zeroCrc = ZeroCrc::IsAChecksum);

    [[nodiscard]] const std::vector<Member>& members() const { return m_members; }
    /// Null if there is none.
    [[nodiscard]] const Member* find(const std::string& name) const;

    /// A stored member's bytes in place, which verifyChecksum() tests, or a compressed one's inflated and tested.
    [[nodiscard]] SharedStorage contents(const Member& member) const;
    /// A copy of a member's first bytes; fewer than `count` if it is shorter. A copy of them all is tested.
    [[nodiscard]] SharedStorage head(const Member& member, std::int64_t count) const;

private:
    /// @pre m_mutex is held.
    [[nodiscard]] SharedStorage read(const Member& member, std::int64_t count) const;

    std::string m_fileName;
    SharedStorage m_storage;
    zip_source* m_source = nullptr;  ///< Owned by m_archive.
    std::unique_ptr<zip, void (*)(zip*)> m_archive;
    std::vector<Member> m_members;
    /// By member, so that the tensors that share one test its checksum once.
    mutable std::vector<SharedStorage> m_inPlace;
    mutable std::mutex m_mutex;
};

}  // namespace layoutscope
