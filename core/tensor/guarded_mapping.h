#pragma once

#include <cstddef>
#include <span>

#include "core/tensor/storage.h"

namespace layoutscope {

/// Owns a file's shared mapping, and keeps a fault in it from ending the program. SIGBUS is handled for as long as any
/// of these exists.
class GuardedMapping {
public:
    /// After a fault, a read-only mapping holds zeros. A writable one comes with its file, which must stay open. It
    /// keeps its bytes, and what is written from then on stays in memory.
    GuardedMapping(std::span<std::byte> bytes, const Storage& owner, int writableDescriptor = -1);
    GuardedMapping(const GuardedMapping&) = delete;
    GuardedMapping& operator=(const GuardedMapping&) = delete;
    ~GuardedMapping();

    /// Of the mapping in which a byte lies. Null for other memory.
    [[nodiscard]] static const Storage* ownerOf(const std::byte* address);

    [[nodiscard]] bool hasFaulted() const;

    struct Record;

private:
    Record& m_record;
};

}  // namespace layoutscope
