#include "core/convert/cuda/staging.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/base/parallel.h"
#include "core/convert/cpu/move_kernels.h"

namespace layoutscope::gpu {
namespace {

/// One core cannot copy as fast as PCIe can. A `streaming` copy is written past the cache, without reading `to` first.
void copyOnAllCores(std::span<std::byte> to, const std::byte* from, bool streaming) {
    constexpr std::int64_t kGrainBytes = std::int64_t{512} << 10;
    parallelFor(std::ssize(to), kGrainBytes, [&](std::int64_t begin, std::int64_t end) {
        if (streaming) {
            cpu::moveKernels().streamBytes(from + begin, end - begin, to.data() + begin);
            cpu::moveKernels().finishStreaming();
        } else {
            std::memcpy(to.data() + begin, from + begin, end - begin);
        }
    });
}

/// This much does not stay in the cache anyway.
constexpr std::int64_t kStreamedBytes = std::int64_t{4} << 20;

}  // namespace

int Staging::nextBuffer() {
    m_current = (m_current + 1) % Device::kMarks;
    if (!m_buffers[m_current]) m_buffers[m_current] = m_device.allocatePinned(m_bufferBytes);
    m_device.waitForMark(m_current);
    return m_current;
}

void Staging::upload(std::byte* card, std::span<const std::byte> bytes) {
    upload(card, std::ssize(bytes), [&](std::span<std::byte> piece, std::int64_t offsetBytes) {
        copyOnAllCores(piece, &bytes[offsetBytes], std::ssize(piece) >= kStreamedBytes);
    });
}

void Staging::upload(std::byte* card, std::int64_t sizeBytes, const Producer& produce) {
    for (std::int64_t done = 0; done < sizeBytes; done += m_bufferBytes) {
        const auto start = std::chrono::steady_clock::now();
        const bool pins = !m_buffers[(m_current + 1) % Device::kMarks];
        const int buffer = nextBuffer();
        const std::span piece(m_buffers[buffer].get(), std::min(m_bufferBytes, sizeBytes - done));
        produce(piece, done);
        m_device.copyToCard(card + done, piece.data(), std::ssize(piece));
        m_device.setMark(buffer);
        if (pins) continue;  // That is paid once, and says nothing of the bus.
        m_uploadedBytes += std::ssize(piece);
        m_uploadSeconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
}

void Staging::download(std::span<std::byte> out, const std::byte* card) {
    std::span<std::byte> arriving;
    int arrivingIn = 0;
    const auto drain = [&] {
        if (arriving.empty()) return;
        m_device.waitForMark(arrivingIn);
        copyOnAllCores(arriving, m_buffers[arrivingIn].get(), std::ssize(out) >= kStreamedBytes);
    };
    for (std::int64_t done = 0; done < std::ssize(out); done += m_bufferBytes) {
        const int buffer = nextBuffer();
        const auto piece = out.subspan(done, std::min(m_bufferBytes, std::ssize(out) - done));
        m_device.copyToHost(m_buffers[buffer].get(), card + done, std::ssize(piece));
        m_device.setMark(buffer);
        drain();
        arriving = piece;
        arrivingIn = buffer;
    }
    drain();
}

}  // namespace layoutscope::gpu
