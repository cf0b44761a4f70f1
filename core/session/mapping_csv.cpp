#include "core/session/mapping_csv.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/view/thread_view.h"

namespace layoutscope {
namespace {

void appendRow(std::string& csv, const Scene& scene, Spot spot) {
    const std::optional<Index> element = scene.buffers[spot.side].indexAt(spot.slot);
    for (std::size_t axis = 0; axis < scene.conversion.source.shape().size(); ++axis) {
        csv += element ? fmt::format("{},", (*element)[axis]) : ",";
    }
    for (const Side side : {scene.host, opposite(scene.host)}) {
        const std::optional<Spot> there = side == spot.side ? spot : counterpartOf(scene, spot);
        if (there && (element || !scene.buffers[side].threads)) {
            const SlotDetails details = detailsOf(scene, *there);
            csv += fmt::format("{},{},{}", details.slot, details.isDecoded ? "" : std::to_string(details.byteOffset),
                               valueText(details.bits, details.dtype));
        } else {
            csv += ",,";
        }
        if (side == scene.host) csv += ',';
    }
    if (scene.access) {
        const std::optional<Owner> owner = ownerOf(scene, spot);
        csv += owner ? fmt::format(",{},{}", owner->thread, owner->reg) : ",,";
    }
    csv += '\n';
}

}  // namespace

void writeMappingCsv(const Scene& scene, Side side, const Box& box, const std::filesystem::path& path,
                     const std::vector<std::filesystem::path>& inputs, const PassControl& control) {
    constexpr std::int64_t kRowsPerWrite = 4096;
    if (!scene.isLinked()) fail("nothing links these two tensors, so there is no mapping to write");
    OutputFile file(path, inputs);
    std::string csv;
    for (const std::string& name : scene.axisNames()) csv += name + ",";
    csv += fmt::format("{0}_slot,{0}_byte,{0}_value,{1}_slot,{1}_byte,{1}_value", toLower(scene.titleOf(scene.host)),
                       toLower(scene.titleOf(opposite(scene.host))));
    csv += scene.access ? ",thread,register\n" : "\n";
    const Shape& shape = scene.buffers[side].layout.deviceShape();
    const std::int64_t count = box.slotCount();
    for (std::int64_t first = 0; first == 0 || first < count; first += kRowsPerWrite) {
        if (control.stop.stop_requested()) throw Cancelled();
        for (std::int64_t row = first; row < std::min(first + kRowsPerWrite, count); ++row) {
            appendRow(csv, scene, {side, slotIn(box, shape, row)});
        }
        file.write(std::as_bytes(std::span(csv)));
        csv.clear();
        if (control.progress && count > 0) control.progress(static_cast<double>(first) / static_cast<double>(count));
    }
    file.commit();
}

}  // namespace layoutscope
