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

/// One thread's use of the card. What it leaves there is given back later, or at once if the card failed.
class Transfers::Turn {
public:
    explicit Turn(Transfers& owner) : m_owner(owner), m_lock(owner.m_mutex), m_selected(owner.m_device->select()) {
        if (!owner.m_idler.joinable() && keeps())
            owner.m_idler = std::jthread([&owner](const std::stop_token& stop) { owner.giveBackWhenIdle(stop); });
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    ~Turn() {
        if (m_sound && keeps()) {
            if (!m_owner.m_idleAt) m_owner.m_used.notify_one();
            m_owner.m_idleAt = std::chrono::steady_clock::now() + m_owner.m_limits.idleTime;
        } else {
            m_owner.m_kept = {};  // After a failure, pages and tables may not have arrived.
        }
        m_owner.publish();
    }

    /// The card did all that it was given.
    void markSound() { m_sound = true; }

private:
    [[nodiscard]] bool keeps() const { return m_owner.m_limits.idleTime.count() > 0; }

    Transfers& m_owner;
    std::scoped_lock<std::mutex> m_lock;
    std::shared_ptr<void> m_selected;
    bool m_sound = false;
};

void Transfers::giveBackWhenIdle(const std::stop_token& stop) {
    std::unique_lock lock(m_mutex);
    while (!stop.stop_requested()) {
        if (!m_idleAt) {
            m_used.wait(lock, stop, [this] { return m_idleAt.has_value(); });
        } else if (const auto idleAt = *m_idleAt; std::chrono::steady_clock::now() < idleAt) {
            m_used.wait_until(lock, stop, idleAt, [] { return false; });
        } else {
            m_kept = {};
            m_idleAt.reset();
            publish();
        }
    }
}

void Transfers::publish() {
    const std::scoped_lock lock(m_publishing);
    CardState& state = m_published.state;
    state.started = true;
    state.uploadedBytes = m_staging->uploadedBytes();
    state.uploadSeconds = m_staging->uploadSeconds();
    state.heldBytes = m_kept.resident ? m_kept.resident->sentBytes() : 0;
    if (m_kept.budgetBytes) m_published.budgetBytes = m_kept.budgetBytes;
    if (m_kept.resident) {
        m_published.storage = m_kept.resident->storage();
        m_published.footprint = m_kept.resident->footprint();
    }
}

CardState Transfers::stateFor(const StoredArray& array) {
    const std::scoped_lock lock(m_publishing);
    CardState state = m_published.state;
    state.canHold = fits(array, m_published.budgetBytes.value_or(m_limits.cardBytes));
    const auto footprint = array.footprint();
    if (m_published.storage.lock() != array.storage || footprint.data() != m_published.footprint.data() ||
        footprint.size() != m_published.footprint.size()) {
        state.heldBytes = 0;
    }
    return state;
}

BackendStatus Transfers::status() {
    std::call_once(m_statusAsked, [this] {
        const DeviceReport report = m_device ? m_device->report() : DeviceReport{};
        m_status = statusOf(report);
        const std::scoped_lock lock(m_publishing);
        m_published.state.compilesFirst = m_status.available && compilesFirst(report);
    });
    return m_status;
}

void Transfers::run(const Conversion& conversion, SlotRange range, std::span<std::byte> out, NestRunner& runner) {
    Turn turn(*this);
    if (!m_kept.budgetBytes) {
        const double share = static_cast<double>(m_device->freeBytes()) * m_limits.freeShare;
        m_kept.budgetBytes = std::min(m_limits.cardBytes, static_cast<std::int64_t>(share));
    }
    const std::int64_t budgetBytes = *m_kept.budgetBytes;
    try {
        makeResident(conversion.source.stored(), budgetBytes);
        runInPieces(conversion, range, pieceBytes(budgetBytes), out, runner);
    } catch (const Declined&) {
        turn.markSound();
        throw;
    }
    turn.markSound();
}

const std::byte* Transfers::sendTables(const std::vector<std::byte>& tables) {
    return m_kept.tables.send(*m_device, *m_staging, tables);
}

Allocation Transfers::runOnCard(const Conversion& conversion, std::span<const std::byte> card, NestRunner& runner,
                                const std::stop_token& stop) {
    Turn turn(*this);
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
        m_plan.forEachNest(conversion, {done, std::min(slots, done + pieceSlots)}, [&](const Nest& nest) {
            runner.add(nest, source, target.get() + bytesFor(conversion.dtype, done));
        });
        runner.flush();
    }
    m_device->setMark(0);
    m_device->waitForMark(0);
    turn.markSound();
    return target;
}

void Transfers::download(std::span<std::byte> out, const std::byte* card) {
    const std::scoped_lock lock(m_mutex);
    const std::shared_ptr<void> selected = m_device->select();
    m_staging->download(out, card);
}

std::int64_t Transfers::pieceBytes(std::int64_t budgetBytes) const {
    return roundUp(std::clamp(budgetBytes / 8, m_limits.smallestPieceBytes, m_limits.pieceBytes), kPieceGranuleBytes);
}

bool Transfers::fits(const StoredArray& array, std::int64_t budgetBytes) const {
    return ResidentSource::sizeBytesFor(array) <=
           std::min(m_limits.residentBytes, budgetBytes - pieceBytes(budgetBytes));
}

void Transfers::makeResident(const StoredArray& array, std::int64_t budgetBytes) {
    if (m_kept.resident && m_kept.resident->holds(array)) return;
    m_kept.resident.reset();
    if (!fits(array, budgetBytes)) return;
    m_kept.window = {};
    if (Allocation memory = m_device->tryAllocate(ResidentSource::sizeBytesFor(array))) {
        m_kept.resident.emplace(array, std::move(memory), m_limits.stagingBytes);
    }
}

void Transfers::runInPieces(const Conversion& conversion, SlotRange range, std::int64_t maxBytes,
                            std::span<std::byte> out, NestRunner& runner) {
    const StoredArray& array = conversion.source.stored();
    std::optional<ResidentSource>& resident = m_kept.resident;
    const std::int64_t targetBytes = std::min(maxBytes, roundUp(std::ssize(out), sizeof(std::uint32_t)));
    std::byte* target = m_kept.target.atLeast(*m_device, targetBytes, "a piece of the result");
    std::byte* window = resident ? nullptr : m_kept.window.atLeast(*m_device, maxBytes, "a piece of the source");

    const std::int64_t pieceSlots = maxBytes * 8 / bitsOf(conversion.dtype);
    for (std::int64_t done = 0; done < range.size(); done += pieceSlots) {
        const SlotRange piece{range.begin + done, std::min(range.end, range.begin + done + pieceSlots)};
        if (runner.needsZeroedTarget()) m_device->zero(target, targetBytes);
        m_plan.forEachNest(conversion, piece, [&](const Nest& nest) {
            if (resident) {
                resident->require(array, sourceSpan(nest), *m_staging);
                runner.add(nest, resident->data(), target);
            } else {
                SourceWindow{array, *m_staging, runner, std::span(window, maxBytes), target}.run(nest);
            }
        });
        runner.flush();
        m_staging->download(out.subspan(bytesFor(conversion.dtype, done), bytesFor(conversion.dtype, piece.size())),
                            target);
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
