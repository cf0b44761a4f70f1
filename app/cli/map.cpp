#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "app/cli/map_threads.h"
#include "app/flags/terminal_text.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/convert/slots.h"
#include "core/layout/description.h"
#include "core/layout/strides.h"
#include "core/report/notebook.h"
#include "core/session/problem.h"
#include "core/threads/spellings.h"

namespace layoutscope::cli {
namespace {

constexpr std::int64_t kMostListedElements = std::int64_t{1} << 22;

/// A row for each run along the last axis, behind the index of the other axes.
void printGrid(std::string_view title, const Shape& shape, const std::function<std::string(std::int64_t)>& cellAt) {
    const std::int64_t columns = shape.empty() ? 1 : shape.back();
    const Shape outer(shape.begin(), shape.end() - (shape.empty() ? 0 : 1));
    std::vector<Row> rows;
    for (std::int64_t element = 0, count = elementCount(shape); element < count; ++element) {
        if (element % columns == 0)
            rows.push_back({outer.empty() ? "" : shapeText(unflatten(outer, element / columns))});
        rows.back().push_back(cellAt(element));
    }
    printLine("");
    printLine(title);
    printTable({}, rows);
}

class MapCommand final : public Command {
public:
    Usage usage() override {
        return {
            .name = "map",
            .summary = "Shows where a layout puts each element, and which thread holds it; needs no data",
            .examples = {"--shape 1,20,4,6 --dtype float16 --to NC1HWC0 --index 0,17,2,3",
                         "--to 'Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)' --all",
                         "--dtype float16 --to '(16,64):(64,1)' --threads LDMATRIX"},
            .flags = {
                {"--shape", "S", "The logical shape, unless a layout's text has it", &shared.input.shape},
                {"--dtype", "T", "The dtype, which some block sizes follow; likewise", &shared.input.dtype},
                {"--to", "LAYOUT", "A name, a tag, a pattern, or text from CuTe, Triton or XLA", &shared.target.to},
                {"--threads", "LAYOUT", "Which thread holds each element; with --to, counts bank conflicts",
                 &m_threadsText},
                {"--load", "1|2|4|8|16|ldmatrix", "The most bytes that a thread loads at once, or ldmatrix", &m_load},
                {"--index", "I", "Find the slot of this element", &m_index},
                {"--slot", "N", "Find the element at this offset of the device buffer", &m_slot},
                {"--all", "", "List every element's slot and owners, and every access", &m_all}}};
    }

    ExitCode run() override {
        try {
            map();
        } catch (const ThreadsError& error) {
            throw PrintableError(explainThreadsError(error.what(), error.where(), m_threadsText));
        }
        return ExitCode::Success;
    }

private:
    void map() {
        const bool hasMemory = !trim(shared.target.to).empty();
        const bool hasThreads = !trim(m_threadsText).empty();
        if (!hasMemory && !hasThreads) fail("give a layout with --to, or --threads; see --help");
        if (!m_load.empty() && !(hasMemory && hasThreads)) fail("--load needs both --to and --threads");
        if (!m_slot.empty() && !hasMemory) fail("--slot needs --to");
        const bool hasDType = settleTensor();
        if (m_all && elementCount(m_shape) > kMostListedElements) {
            fail("--all lists up to {} elements, but {} has {}", withThousands(kMostListedElements), shapeText(m_shape),
                 withThousands(elementCount(m_shape)));
        }
        if (hasMemory) {
            m_layout = blaming(Field::To, [&] { return Layout::make(shared.target.to, m_shape, m_dtype); });
            std::ranges::copy(readingNotes(*m_layout), std::back_inserter(m_notes));
        }
        if (hasThreads) {
            m_threads = blamingThreads([&] { return ThreadLayout::make(m_threadsText, m_shape, m_dtype); });
            std::ranges::copy(m_threads->notes(), std::back_inserter(m_notes));
        }
        // Threads alone, and the slots of pasted text, are the same for every dtype. A bad layout is reported first.
        if (!hasDType && hasMemory && (hasThreads || !isPasted(trim(shared.target.to))))
            throw FieldError(Field::DType, "it is required, as no layout's text holds the dtype");
        if (!hasDType && hasMemory)
            m_notes.insert(m_notes.begin(), "bytes are counted for float16; give --dtype for another");
        if (m_layout && m_threads)
            m_access.emplace(*m_threads, *m_layout, m_dtype, accessOptionsOf(*m_threads, m_load));
        const Layout placed = m_layout.value_or(Layout::plain(m_shape));
        const std::optional<std::int64_t> slot = queriedSlot(placed);
        // An element that shares its slot need not be the one that the slot leads back to.
        if (slot) m_element = m_index.empty() ? placed.indexAt(*slot) : parseIntegerList(m_index, "index");
        caller().present({.json = [&] { return asJson(slot); },
                          .print = [&] { printAsText(slot); },
                          .figure = [&] { return m_layout ? layoutFigure(*m_layout, m_dtype) : ""; }},
                         shared.json);
    }

    /// From the flags, or else from the layouts' texts. False if none gives the dtype, and float16 stands in.
    bool settleTensor() {
        const StatedTensor memory = blaming(Field::To, [&] { return statedByLayout(shared.target.to); });
        const StatedTensor threads = blamingThreads([&] { return statedByThreads(m_threadsText); });
        const StatedTensor stated = statedTogether(memory, threads);
        const std::optional<Shape> shape = shared.input.shape.empty() ? stated.shape : statedShape();
        if (!shape) throw FieldError(Field::Shape, "it is required, as no layout's text holds the shape");
        m_shape = *shape;

        const std::optional<DType> dtype = shared.input.dtype.empty() ? stated.dtype : statedDType();
        m_dtype = dtype.value_or(DType::Float16);
        return dtype.has_value();
    }

    [[nodiscard]] Json asJson(std::optional<std::int64_t> slot) const {
        Json json = m_layout ? jsonOf(*m_layout, slot) : Json();
        json["shape"] = m_shape;
        json["notes"] = m_notes;
        if (m_threads) addThreads(json, *m_threads, m_element, m_all);
        if (m_access) addAccess(json, *m_access, m_all);
        return json;
    }

    void printAsText(std::optional<std::int64_t> slot) const {
        printNotes(m_notes);
        std::vector<Row> rows;
        if (shared.input.shape.empty()) rows.push_back({"shape", shapeText(m_shape)});
        if (m_layout) std::ranges::move(rowsOf(*m_layout, slot), std::back_inserter(rows));
        if (m_threads) addThreads(rows, *m_threads, m_element);
        if (m_access) addAccess(rows, *m_access);
        printTable({}, rows);
        if (m_all && m_layout) {
            const std::vector<std::int64_t> slots = slotsOfElements(*m_layout);
            printGrid("The slot of each element:", m_shape, [&](std::int64_t at) { return std::to_string(slots[at]); });
        }
        if (m_all && m_threads) {
            printGrid("The thread and register of each element:", m_shape,
                      [&](std::int64_t at) { return ownersText(*m_threads, at); });
        }
        if (m_all && m_access) {
            printLine("");
            printAccesses(*m_access);
        }
    }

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
        json["dtype"] = nameOf(m_dtype);
        json["shares_slots"] = sharesSlots(layout);
        json["cute"] = orNull(cuteText(layout));
        json["linear"] = orNull(linearText(layout));
        if (m_all) json["offsets"] = slotsOfElements(layout);
        if (!slot) return json;
        const std::optional<Index>& index = m_element;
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
        if (sharesSlots(layout))
            rows.push_back({"shared slots", "some elements have the same slot, so it cannot be written"});
        if (const std::string text = cuteText(layout); !text.empty()) rows.push_back({"as CuTe", text});
        if (const std::string text = linearText(layout); !text.empty()) rows.push_back({"as linear", text});
        if (!slot) return rows;

        const std::optional<Index>& index = m_element;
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
    std::string m_threadsText;
    std::string m_load;
    bool m_all = false;

    Shape m_shape;
    DType m_dtype = DType::Float32;
    std::optional<Layout> m_layout;
    std::optional<ThreadLayout> m_threads;
    std::optional<TileAccess> m_access;
    std::optional<Index> m_element;  ///< The one that --index or --slot asks for.
    std::vector<std::string> m_notes;
};

}  // namespace

std::unique_ptr<Command> makeMapCommand() {
    return std::make_unique<MapCommand>();
}

}  // namespace layoutscope::cli
