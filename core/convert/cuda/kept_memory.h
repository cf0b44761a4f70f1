#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/convert/cuda/staging.h"

namespace layoutscope::gpu {

/// Memory on the card that serves one run after another.
class KeptBuffer {
public:
    /// What it held is lost if it has to grow. Throws as Device::allocate() does.
    [[nodiscard]] std::byte* atLeast(Device& device, std::int64_t sizeBytes, std::string_view what) {
        if (sizeBytes > m_sizeBytes) {
            *this = {};
            m_memory = device.allocate(sizeBytes, what);
            m_sizeBytes = sizeBytes;
        }
        return m_memory.get();
    }

private:
    Allocation m_memory;
    std::int64_t m_sizeBytes = 0;
};

/// The kernels' tables on the card. Pieces of one conversion mostly have the same ones, which are then sent once.
class KeptTables {
public:
    [[nodiscard]] const std::byte* send(Device& device, Staging& staging, const std::vector<std::byte>& tables) {
        std::byte* card = m_buffer.atLeast(device, std::ssize(tables), "the table of addresses");
        if (tables != m_sent) {
            staging.upload(card, tables);
            m_sent = tables;
        }
        return card;
    }

private:
    KeptBuffer m_buffer;
    std::vector<std::byte> m_sent;
};

}  // namespace layoutscope::gpu
