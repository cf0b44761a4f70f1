#include "core/view/thread_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor/element.h"
#include "core/threads/access_words.h"

namespace layoutscope {
namespace {

std::vector<DeviceAxis> registerAxesOf(const ThreadLayout& threads) {
    const int count = threads.threadCount();
    const int lanes = threads.lanesPerWarp();
    const DeviceAxis registers{"register", threads.registerCount(), {2}};
    if (count <= lanes || count % lanes != 0) return {{"thread", count, {3}}, registers};
    return {{"warp", count / lanes, {4}}, {"lane", lanes, {3}}, registers};
}

ShownBuffer registersOf(const TileAccess& access, const ShownBuffer& memory, const std::vector<DeviceAxis>& axes) {
    const ThreadLayout& threads = access.threads();
    Shape shape;
    for (const DeviceAxis& axis : axes) shape.push_back(axis.extent);
    const auto elementIn = [threads](std::int64_t slot) {
        const int each = threads.registerCount();
        return threads.elementAt({static_cast<int>(slot / each), static_cast<int>(slot % each)});
    };
    const std::int64_t count = elementCount(shape);
    const auto bytes = std::make_shared<Buffer>(bytesFor(memory.dtype, count));
    std::ranges::fill(bytes->writable(), std::byte{0});
    bool isFull = true;
    for (std::int64_t slot = 0; slot < count; ++slot) {
        const std::int32_t element = elementIn(slot);
        isFull = isFull && element != ThreadLayout::kNoElement;
        if (element == ThreadLayout::kNoElement) continue;
        storeElement(bytes->writable().data(), slot, bitsOf(memory.dtype),
                     memory.bitsAt(access.elementSlots()[element]));
    }
    ShownBuffer buffer =
        ShownBuffer::ofSource(Tensor(StoredArray{.storage = bytes, .dtype = memory.dtype, .shape = shape}), 0);
    buffer.threads = threads;
    const auto isFilled = [elementIn](std::int64_t slot) { return elementIn(slot) != ThreadLayout::kNoElement; };
    if (!isFull) buffer.elementMask = makeMaskWhere(shape, isFilled, kLazyLimits);
    return buffer;
}

}  // namespace

Scene withThreads(Scene scene, const ThreadLayout& threads, AccessOptions options, bool showsRegisters) {
    const Side device = opposite(scene.host);
    ShownBuffer& buffer = scene.buffers[device];
    scene.access = std::make_shared<const TileAccess>(threads, buffer.layout, buffer.dtype, options);
    if (!showsRegisters) return scene;
    scene.axes[device] = registerAxesOf(threads);
    buffer = registersOf(*scene.access, buffer, scene.axes[device]);
    return scene;
}

std::optional<Owner> ownerOf(const Scene& scene, Spot spot) {
    const ShownBuffer& buffer = scene.buffers[spot.side];
    const std::optional<Index> element = scene.access ? buffer.indexAt(spot.slot) : std::nullopt;
    if (!element) return std::nullopt;
    if (buffer.threads) return buffer.ownerAt(spot.slot);
    const std::span<const Owner> owners = scene.access->threads().ownersOf(flatten(buffer.shape(), *element));
    return owners.empty() ? std::nullopt : std::optional(owners.front());
}

std::vector<std::int64_t> companionsOf(const Scene& scene, Spot spot, Side side) {
    constexpr std::size_t kMostCopies = 256;  // Each gets a frame, on every move of the mouse.
    const std::optional<Owner> owner = ownerOf(scene, spot);
    if (!owner) return {};
    const TileAccess& tile = *scene.access;
    const ShownBuffer& buffer = scene.buffers[side];
    std::vector<std::int64_t> slots = buffer.slotsOf(unflatten(buffer.shape(), tile.threads().elementAt(*owner)));
    slots.resize(std::min(slots.size(), kMostCopies));
    const WarpAccess& access = tile.accessOf(*owner);
    const int ownLane = tile.laneLoading(*owner);
    for (const Collision& collision : access.collisions) {
        if ((collision.lanes >> ownLane & 1) == 0) continue;
        for (const int lane : lanesIn(collision)) {
            // Of several copies, the one that this access fills.
            const std::vector<std::int64_t> all = buffer.slotsOf(unflatten(buffer.shape(), access.firstElements[lane]));
            const auto own = std::ranges::find_if(all, [&](std::int64_t slot) {
                return !buffer.threads || (&tile.accessOf(buffer.ownerAt(slot)) == &access &&
                                           tile.laneLoading(buffer.ownerAt(slot)) == lane);
            });
            if (lane != ownLane && own != all.end()) slots.push_back(*own);
        }
    }
    return slots;
}

std::string describeHolders(const Scene& scene, Spot spot) {
    const std::optional<Owner> owner = ownerOf(scene, spot);
    if (!owner) return "no thread";
    const ThreadLayout& threads = scene.access->threads();
    const std::size_t copies = threads.ownersOf(threads.elementAt(*owner)).size() - 1;
    return fmt::format("thread {}, reg {}{}", owner->thread, owner->reg, copies > 0 ? fmt::format(" +{}", copies) : "");
}

}  // namespace layoutscope
