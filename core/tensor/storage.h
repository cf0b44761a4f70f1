#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace layoutscope {

class ComputedStorage;

/// Bytes that tensors share: memory of our own, or a mapped file. Once shared they are not written, so a backend may
/// keep a copy for as long as the object lives.
class Storage {
public:
    Storage() = default;
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    virtual ~Storage() = default;

    [[nodiscard]] virtual std::span<const std::byte> bytes() const = 0;
    /// Throws if what was read from bytes() cannot be trusted, as after the file was truncated. Call it after reading.
    virtual void checkIntact() const {}
    /// Throws if the bytes fail the checksum that their file records. The first call reads them all, so it is for
    /// passes that do so anyway.
    virtual void verifyChecksum() const {}
    /// For the core's own use. Not null if bytes() would first have to work them all out.
    [[nodiscard]] virtual const ComputedStorage* computed() const { return nullptr; }
};

/// Owned memory, aligned to a cache line and not initialised. A large one asks for huge pages, because page faults
/// would otherwise cost more than a conversion.
class Buffer final : public Storage {
public:
    /// Throws an Error if the memory cannot be had.
    explicit Buffer(std::int64_t sizeBytes);
    ~Buffer() override;

    [[nodiscard]] static std::shared_ptr<Buffer> copyOf(std::span<const std::byte> bytes);

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }
    [[nodiscard]] std::span<std::byte> writable() { return m_bytes; }

private:
    std::span<std::byte> m_bytes;
};

}  // namespace layoutscope
