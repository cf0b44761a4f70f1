#include "core/view/mapping.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/base/text.h"

namespace layoutscope {
namespace {

std::int64_t countRuns(std::vector<Ribbon> ribbons, Side side) {
    std::ranges::sort(ribbons, {}, [side](const Ribbon& ribbon) { return ribbon.first[side]; });
    std::int64_t runs = 0;
    std::int64_t end = -1;
    for (const Ribbon& ribbon : ribbons) {
        runs += ribbon.first[side] > end ? 1 : 0;
        end = std::max(end, ribbon.first[side] + ribbon.length);
    }
    return runs;
}

std::string runsText(const MemoryTrace& trace, Side side) {
    const std::int64_t runs = trace.runCount[side];
    if (runs == 1) return "one run";
    return withThousands(runs) + (runs == trace.elementCount ? " separate slots" : " runs");
}

}  // namespace

std::int64_t samplePosition(std::int64_t number, std::int64_t count, std::int64_t total) {
    if (count == total) return number;
    const double within = std::fmod(static_cast<double>(number) * std::numbers::phi, 1.0);
    const double share = (static_cast<double>(number) + within) / static_cast<double>(count);
    return std::min(static_cast<std::int64_t>(share * static_cast<double>(total)), total - 1);
}

std::int64_t slotIn(const Box& box, const Shape& shape, std::int64_t position) {
    std::int64_t slot = 0;
    std::int64_t strideElems = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        const std::int64_t extent = box.last[axis] - box.first[axis] + 1;
        slot += (box.first[axis] + position % extent) * strideElems;
        position /= extent;
        strideElems *= shape[axis];
    }
    return slot;
}

MemoryTrace traceBox(const Scene& scene, Side side, const Box& box, std::int64_t limit, const std::stop_token& stop) {
    const std::int64_t total = box.slotCount();
    const std::int64_t count = std::min(total, limit);
    const Side other = opposite(side);
    MemoryTrace trace{.sampled = count < total};
    for (std::int64_t number = 0; number < count; ++number) {
        if (stop.stop_requested()) throw Cancelled();
        Ribbon next;
        next.first[side] = slotIn(box, scene.buffers[side].layout.deviceShape(), samplePosition(number, count, total));
        const std::optional<Spot> there = counterpartOf(scene, {side, next.first[side]});
        if (!there) continue;
        next.first[other] = there->slot;
        const auto continues = [&](Side on) {
            return trace.ribbons.back().first[on] + trace.ribbons.back().length == next.first[on];
        };
        if (!trace.sampled && !trace.ribbons.empty() && continues(side) && continues(other)) {
            ++trace.ribbons.back().length;
        } else {
            trace.ribbons.push_back(next);
        }
        trace.elementCount += trace.sampled ? 0 : 1;
    }
    if (!trace.sampled)
        trace.runCount = {countRuns(trace.ribbons, Side::Source), countRuns(trace.ribbons, Side::Result)};
    return trace;
}

std::vector<BothSides<std::int64_t>> spreadOver(const MemoryTrace& trace, std::int64_t limit) {
    const std::int64_t step = trace.elementCount / limit + 1;
    std::vector<BothSides<std::int64_t>> places;
    std::int64_t next = 0;
    for (const Ribbon& ribbon : trace.ribbons) {
        for (; next < ribbon.length; next += step)
            places.push_back({ribbon.first.source + next, ribbon.first.result + next});
        next -= ribbon.length;
    }
    return places;
}

MemoryPath memoryPathOf(const Scene& scene) {
    constexpr std::int64_t kMostSlots = std::int64_t{1} << 14;
    const Layout& device = scene.storedLayout(opposite(scene.host));
    Shape extents = device.deviceShape();
    std::erase(extents, 1);
    extents.insert(extents.begin(), {1, 1});
    const std::int64_t blockSlots = extents.back() * extents.end()[-2];
    MemoryPath path;
    std::int64_t blockStart = 0;
    std::int64_t previous = -blockSlots;
    const std::int64_t rowSlots = extents.back();
    const auto onHost = [&](const Index& element) { return scene.buffers[scene.host].slotOf(element); };
    for (std::int64_t slot = 0; slot < std::min(device.slotCount(), kMostSlots); ++slot) {
        const std::optional<Index> element = device.indexAt(slot);
        if (!element) continue;
        if (slot / blockSlots != previous / blockSlots) {
            blockStart = slot;
            path.emplace_back().fill(onHost(*element));
        }
        auto& [first, firstRowEnd, lastRowStart, last] = path.back();
        last = onHost(*element);
        if (slot / rowSlots == blockStart / rowSlots) firstRowEnd = last;
        if (slot / rowSlots != std::exchange(previous, slot) / rowSlots) lastRowStart = last;
    }
    return path;
}

std::string describeTrace(const Scene& scene, const MemoryTrace& trace) {
    if (trace.sampled) return "a sample of the selection, which is too large to trace";
    if (trace.elementCount == 0) return "the selection is all padding";
    if (trace.elementCount == 1) return "the selection holds one element";
    if (scene.compared || scene.showsPacking() || scene.showsRegisters())
        return withThousands(trace.elementCount) + " elements selected";
    return fmt::format("{} elements selected: {} on the host, {} on the device", withThousands(trace.elementCount),
                       runsText(trace, scene.host), runsText(trace, opposite(scene.host)));
}

std::string describeSpot(const Scene& scene, Spot spot) {
    const auto place = [&](Spot at) {
        if (const ShownBuffer& buffer = scene.buffers[at.side]; buffer.threads)
            return fmt::format("thread {}, register {}", buffer.ownerAt(at.slot).thread, buffer.ownerAt(at.slot).reg);
        const Layout& stored = scene.storedLayout(at.side);
        return toLower(scene.headingOf(at.side)) +
               shapeText(scene.isAligned ? stored.deviceIndexOf(unflatten(stored.shape(), at.slot))
                                         : unflatten(scene.buffers[at.side].layout.deviceShape(), at.slot));
    };
    if (const std::optional<Spot> other = counterpartOf(scene, spot)) return place(spot) + " → " + place(*other);
    const std::string note = slotNote(scene.buffers[spot.side].layout, spot.slot);
    return place(spot) + (note.empty() ? "" : ": " + note);
}

std::string describeBox(const Scene& scene, Side side, const Box& box) {
    std::vector<std::string> ranges;
    for (std::size_t axis = 0; axis < box.first.size(); ++axis) {
        const std::int64_t count = box.last[axis] - box.first[axis] + 1;
        ranges.push_back(count == 1 ? std::to_string(box.first[axis])
                         : count == scene.axes[side][axis].extent
                             ? ":"
                             : fmt::format("{}:{}", box.first[axis], box.last[axis] + 1));
    }
    return fmt::format("{}[{}]: {} slot{} selected", toLower(scene.headingOf(side)), join(ranges, ", "),
                       withThousands(box.slotCount()), box.slotCount() == 1 ? "" : "s");
}

}  // namespace layoutscope
