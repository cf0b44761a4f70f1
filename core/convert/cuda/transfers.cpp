#include "core/convert/cuda/transfers.h"

#include <algorithm>
#include <map>

#include "core/base/arithmetic.h"
#include "core/convert/cuda/packed_source.h"

namespace layoutscope::gpu {
namespace {

/// Pieces start at multiples of this many bytes, which keeps them aligned alike.
constexpr std::int64_t kPieceGranuleBytes = 256;

/// Sends a source that is not resident through one buffer on the card.
struct SourceWindow {
    const StoredArray& array;
    Staging& staging;
    NestRunner& runner;
    std::span<std::byte> card;
    std::byte* target;

    void run(const Nest& nest) const {
        const PackedSource packed(array, nest);
        if (packed.sizeBytes() > std::ssize(card)) {
            const std::size_t loop = bestLoopToHalve(nest);
            const std::int64_t extent = nest.loops[loop].extent;
            run(nest.slice(loop, 0, extent / 2));
            run(nest.slice(loop, extent / 2, extent));
            return;
        }
        staging.upload(card.data(), packed.sizeBytes(),
                       [&](std::span<std::byte> piece, std::int64_t offsetBytes) { packed.read(piece, offsetBytes); });
        runner.add(packed.nest(), card.data(), target);
        runner.flush();
    }

    /// A single point needs one vector, so a nest that is too large has a loop to halve.
    [[nodiscard]] std::size_t bestLoopToHalve(const Nest& nest) const {
        std::size_t best = 0;
        std::int64_t fewestBytes = INT64_MAX;
        for (std::size_t l = 0; l < nest.loops.size(); ++l) {
            const std::int64_t extent = nest.loops[l].extent;
            if (extent == 1) continue;
            const std::int64_t bytes = PackedSource(array, nest.slice(l, 0, extent / 2)).sizeBytes() +
                                       PackedSource(array, nest.slice(l, extent / 2, extent)).sizeBytes();
            if (bytes >= fewestBytes) continue;
            best = l;
            fewestBytes = bytes;
        }
        return best;
    }
};

}  // namespace

Transfers::Transfers(std::shared_ptr<Device> device, TransferLimits limits)
    : m_device(std::move(device)), m_limits(limits) {
    if (m_device) m_staging.emplace(*m_device, limits.stagingBytes);
}

BackendStatus Transfers::status() {
    std::call_once(m_statusAsked, [this] { m_status = statusOf(m_device ? m_device->report() : DeviceReport{}); });
    return m_status;
}

void Transfers::run(const Conversion& conversion, SlotRange range, std::span<std::byte> out, NestRunner& runner) {
    const std::scoped_lock lock(m_mutex);
    const std::shared_ptr<void> selected = m_device->select();
    try {
        makeResident(conversion.source.stored());
        runInPieces(conversion, range, out, runner);
    } catch (const Declined&) {
        throw;
    } catch (...) {
        m_resident.reset();  // Its pages may not have arrived.
        throw;
    }
}

Allocation Transfers::runOnCard(const Conversion& conversion, std::span<const std::byte> card, NestRunner& runner,
                                const std::stop_token& stop) {
    const std::scoped_lock lock(m_mutex);
    const std::shared_ptr<void> selected = m_device->select();
    const std::int64_t leadBytes = conversion.source.stored().offsetBytes;
    const std::byte* source = card.data() + leadBytes;
    Allocation aligned;
    // The kernels load whole vectors, counted from element (0, 0, ...).
    if (!card.empty() && reinterpret_cast<std::uintptr_t>(source) % kVectorBytes != 0) {
        const std::int64_t dataAt = roundUp(leadBytes, kVectorBytes);
        aligned = m_device->allocate(dataAt + roundUp(std::ssize(card) - leadBytes, kVectorBytes), "an aligned source");
        m_device->copyOnCard(aligned.get() + dataAt - leadBytes, card.data(), std::ssize(card));
        source = aligned.get() + dataAt;
    }

    const std::int64_t targetBytes = roundUp(std::max<std::int64_t>(conversion.resultBytes(), 1), kVectorBytes);
    Allocation target = m_device->allocate(targetBytes, "the result");
    if (runner.needsZeroedTarget()) m_device->zero(target.get(), targetBytes);
    const std::int64_t slots = conversion.layout.slotCount();
    const std::int64_t pieceSlots = roundUp(m_limits.pieceBytes, kPieceGranuleBytes) * 8 / bitsOf(conversion.dtype);
    for (std::int64_t done = 0; done < slots; done += pieceSlots) {
        if (stop.stop_requested()) throw Cancelled();
        forEachNest(conversion, {done, std::min(slots, done + pieceSlots)}, [&](const Nest& nest) {
            runner.add(nest, source, target.get() + bytesFor(conversion.dtype, done));
        });
        runner.flush();
    }
    m_device->setMark(0);
    m_device->waitForMark(0);
    return target;
}

void Transfers::download(std::span<std::byte> out, const std::byte* card) {
    const std::scoped_lock lock(m_mutex);
    const std::shared_ptr<void> selected = m_device->select();
    m_staging->download(out, card);
}

void Transfers::makeResident(const StoredArray& array) {
    if (m_resident && m_resident->holds(array)) return;
    m_resident.reset();
    // The rest of the card is for the result, the tables and other programs.
    const std::int64_t sizeBytes = ResidentSource::sizeBytesFor(array);
    if (sizeBytes > std::min(m_limits.residentBytes, m_device->freeBytes() / 4 * 3)) return;
    if (Allocation memory = m_device->tryAllocate(sizeBytes)) {
        m_resident.emplace(array, std::move(memory), m_limits.stagingBytes);
    }
}

std::int64_t Transfers::pieceBytes() {
    const std::int64_t bytes = std::clamp(m_device->freeBytes() / 4, m_limits.smallestPieceBytes, m_limits.pieceBytes);
    return roundUp(bytes, kPieceGranuleBytes);
}

void Transfers::runInPieces(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                            NestRunner& runner) {
    const StoredArray& array = conversion.source.stored();
    const std::int64_t maxBytes = pieceBytes();
    const std::int64_t targetBytes = std::min(maxBytes, roundUp(std::ssize(out), sizeof(std::uint32_t)));
    const Allocation target = m_device->allocate(targetBytes, "a piece of the result");
    const Allocation window = m_resident ? nullptr : m_device->allocate(maxBytes, "a piece of the source");

    const std::int64_t pieceSlots = maxBytes * 8 / bitsOf(conversion.dtype);
    for (std::int64_t done = 0; done < range.size(); done += pieceSlots) {
        const SlotRange piece{range.begin + done, std::min(range.end, range.begin + done + pieceSlots)};
        if (runner.needsZeroedTarget()) m_device->zero(target.get(), targetBytes);
        forEachNest(conversion, piece, [&](const Nest& nest) {
            if (m_resident) {
                m_resident->require(array, sourceSpan(nest), *m_staging);
                runner.add(nest, m_resident->data(), target.get());
            } else {
                SourceWindow{array, *m_staging, runner, std::span(window.get(), maxBytes), target.get()}.run(nest);
            }
        });
        runner.flush();
        m_staging->download(out.subspan(bytesFor(conversion.dtype, done), bytesFor(conversion.dtype, piece.size())),
                            target.get());
    }
}

std::shared_ptr<Transfers> runtimeTransfers(int ordinal) {
    // Never destroyed: that would call CUDA after main(), which is undefined. The driver frees a process's memory.
    static auto* const cards = new std::map<int, std::shared_ptr<Transfers>>;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Transfers>& transfers = (*cards)[ordinal];
    if (!transfers) transfers = std::make_shared<Transfers>(makeRuntimeDevice(ordinal));
    return transfers;
}

}  // namespace layoutscope::gpu
