#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/layout/description.h"

namespace layoutscope::cli {
namespace {

class MapCommand final : public Command {
public:
    Usage usage() override {
        return {
            .name = "map",
            .summary = "Shows a layout's device shape, and where an element lies; needs no data",
            .examples = {"--shape 1,20,4,6 --dtype float16 --to NC1HWC0 --index 0,17,2,3"},
            .flags = {{"--shape", "S", "The logical shape", &shared.input.shape, Need::Required},
                      {"--dtype", "T", "The dtype, which some block sizes follow", &shared.input.dtype, Need::Required},
                      {"--to", "LAYOUT", "A name, a tag or a pattern", &shared.target.to, Need::Required},
                      {"--index", "I", "Find the slot of this element", &m_index},
                      {"--slot", "N", "Find the element at this offset of the device buffer", &m_slot}}};
    }

    ExitCode run() override {
        m_dtype = statedDType();
        const Shape shape = statedShape();
        const Layout layout = blaming(Field::To, [&] { return Layout::make(shared.target.to, shape, m_dtype); });
        const std::optional<std::int64_t> slot = queriedSlot(layout);
        shared.json ? printJson(jsonOf(layout, slot)) : printTable({}, rowsOf(layout, slot));
        return ExitCode::Success;
    }

private:
    [[nodiscard]] std::optional<std::int64_t> queriedSlot(const Layout& layout) const {
        if (!m_index.empty() && !m_slot.empty()) fail("give --index or --slot, not both");
        if (!m_index.empty()) {
            const Index index = parseIntegerList(m_index, "index");
            if (!contains(layout.shape(), index))
                fail("--index: {} is not inside the shape {}", shapeText(index), shapeText(layout.shape()));
            return layout.slotOf(index);
        }
        if (m_slot.empty()) return std::nullopt;
        const std::optional<std::int64_t> slot = parseInteger(trim(m_slot));
        if (!slot || *slot < 0 || *slot >= layout.slotCount()) {
            fail("--slot: '{}' is not one of the {} slots, which count from 0", m_slot, layout.slotCount());
        }
        return slot;
    }

    [[nodiscard]] std::int64_t byteOffsetOf(std::int64_t slot) const { return slot * bitsOf(m_dtype) / 8; }

    [[nodiscard]] Json jsonOf(const Layout& layout, std::optional<std::int64_t> slot) const {
        Json json;
        json["device_shape"] = layout.deviceShape();
        json["bytes"] = bytesFor(m_dtype, layout.slotCount());
        json["padding_slots"] = layout.paddingCount();
        json["pattern"] = layout.pattern();
        json["same_bytes"] = equivalentNames(layout, m_dtype);
        if (!slot) return json;
        const std::optional<Index> index = layout.indexAt(*slot);
        json["slot"] = *slot;
        json["byte_offset"] = byteOffsetOf(*slot);
        json["device_index"] = unflatten(layout.deviceShape(), *slot);
        json["index"] = orNull(index);
        json["copy"] = index && layout.slotOf(*index) != *slot;
        return json;
    }

    [[nodiscard]] std::vector<Row> rowsOf(const Layout& layout, std::optional<std::int64_t> slot) const {
        std::vector<std::string> axes;
        for (const DeviceAxis& axis : deviceAxes(layout)) axes.push_back(axis.name);
        std::vector<std::string> padding = paddingNotes(layout);
        padding.insert(padding.begin(), fmt::format("{} of {} slots", withThousands(layout.paddingCount()),
                                                    withThousands(layout.slotCount())));
        std::vector<Row> rows{{"pattern", layout.pattern()},
                              {"device shape", fmt::format("{}  {}", shapeText(layout.deviceShape()), join(axes, " "))},
                              {"bytes", withThousands(bytesFor(m_dtype, layout.slotCount()))},
                              {"padding", join(padding, "; ")}};
        if (const std::vector<std::string> names = equivalentNames(layout, m_dtype); !names.empty()) {
            rows.push_back({"same bytes as", join(names, ", ")});
        }
        if (!slot) return rows;

        const std::optional<Index> index = layout.indexAt(*slot);
        const std::string note = slotNote(layout, *slot);
        const std::string_view nibble = bitsOf(m_dtype) != 4 ? "" : *slot % 2 == 0 ? ", low nibble" : ", high nibble";
        rows.push_back({"element", index ? shapeText(*index) : "none"});
        if (!note.empty()) rows.push_back({"", note});
        rows.push_back({"device index", shapeText(unflatten(layout.deviceShape(), *slot))});
        rows.push_back({"slot", fmt::format("{}, at byte {}{}", *slot, byteOffsetOf(*slot), nibble)});
        if (index && note.empty()) {
            for (const std::string& step : formulaFor(layout, *index)) rows.push_back({"", step});
        }
        return rows;
    }

    std::string m_index;
    std::string m_slot;
    DType m_dtype = DType::Float32;
};

}  // namespace

std::unique_ptr<Command> makeMapCommand() {
    return std::make_unique<MapCommand>();
}

}  // namespace layoutscope::cli
