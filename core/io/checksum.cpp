#include "core/io/checksum.h"

#include <libdeflate.h>
#include <zlib.h>

#include <mutex>
#include <optional>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"

namespace layoutscope {
namespace {

std::uint32_t crcOf(std::string_view bytes) {
    // Large enough that joining the pieces' checksums costs nothing beside them.
    constexpr std::int64_t kPieceBytes = 1 << 20;
    const auto piece = [&](std::int64_t i) { return bytes.substr(i * kPieceBytes, kPieceBytes); };
    std::vector<uLong> crcs(ceilDiv(std::ssize(bytes), kPieceBytes));
    parallelFor(std::ssize(crcs), 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
            crcs[i] = libdeflate_crc32(0, piece(i).data(), piece(i).size());  // Several times as quick as zlib's.
        }
    });
    uLong whole = 0;
    for (std::int64_t i = 0; i < std::ssize(crcs); ++i) whole = crc32_combine(whole, crcs[i], std::ssize(piece(i)));
    return static_cast<std::uint32_t>(whole);
}

class Checksummed final : public Storage {
public:
    Checksummed(SharedStorage bytes, std::uint32_t crc, std::string complaint)
        : m_bytes(std::move(bytes)), m_crc(crc), m_complaint(std::move(complaint)) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes->bytes(); }
    void checkIntact() const override { m_bytes->checkIntact(); }

    void verifyChecksum() const override {
        const std::scoped_lock lock(m_mutex);
        if (!m_matches) m_matches = crcOf(viewOf(bytes())) == m_crc;
        if (*m_matches) return;
        checkIntact();  // A file that changed while it was open is not damaged.
        throw LocatedError(m_complaint);
    }

private:
    SharedStorage m_bytes;
    std::uint32_t m_crc;
    std::string m_complaint;
    mutable std::mutex m_mutex;
    mutable std::optional<bool> m_matches;
};

class DecodedCopy final : public Storage {
public:
    DecodedCopy(SharedStorage source, SharedStorage copy) : m_source(std::move(source)), m_copy(std::move(copy)) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_copy->bytes(); }
    void verifyChecksum() const override { m_source->verifyChecksum(); }

private:
    SharedStorage m_source;
    SharedStorage m_copy;
};

}  // namespace

SharedStorage withChecksum(SharedStorage bytes, std::uint32_t crc, std::string complaint) {
    return std::make_shared<Checksummed>(std::move(bytes), crc, std::move(complaint));
}

SharedStorage decodedFrom(SharedStorage source, SharedStorage copy) {
    return std::make_shared<DecodedCopy>(std::move(source), std::move(copy));
}

}  // namespace layoutscope
