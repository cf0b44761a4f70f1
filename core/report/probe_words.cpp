#include "core/report/probe_words.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/io/shape_fit.h"
#include "core/layout/description.h"
#include "core/report/explanation_words.h"
#include "core/report/layout_words.h"
#include "core/report/where.h"

namespace layoutscope {
namespace {

std::string accountOf(const Candidate& best) {
    const std::string how = describeLayout(best.layout);
    std::string text = how.empty() ? "The packer keeps the order."
                                   : fmt::format("The packer performs {}: {}.", best.layout.text(), how);
    if (best.byteOffset > 0) text += fmt::format(" It starts at slot {}.", withThousands(best.byteOffset / 4));
    if (!best.isComplete())
        text += fmt::format(" {} not where that puts {}, {}.", counted(best.mismatched, "element is", "elements are"),
                            best.mismatched == 1 ? "it" : "them", whereText(best.mismatches));
    if (best.dirtyPadding > 0)
        text += fmt::format(" {} not zero.", counted(best.dirtyPadding, "padding slot is", "padding slots are"));
    if (best.spareBytes > 0)
        text += fmt::format(" {} left over at the end.", counted(best.spareBytes / 4, "slot is", "slots are"));
    return text;
}

}  // namespace

std::string summaryOf(const PackerCheck& check) {
    if (check.intended && check.departingSlots == 0) {
        return fmt::format("The packer performs {}: all {} slots are as intended.", check.performed->text(),
                           withThousands(check.performed->slotCount()));
    }
    std::string text = check.reading ? accountOf(*check.reading) : "No pattern describes what the packer does.";
    if (check.lostElements > 0)
        text += fmt::format(" {} in no slot.", counted(check.lostElements, "element is", "elements are"));
    if (const auto& first = check.firstDeparture; first && first->outputSlots < first->layout.slotCount()) {
        text += fmt::format(" The output is {} too short.",
                            counted(first->layout.slotCount() - first->outputSlots, "slot", "slots"));
    }
    return text;
}

std::string sentenceOf(const Departure& departure) {
    const auto& [slot, intended, found, garbage, layout, outputSlots] = departure;
    if (slot >= std::min(layout.slotCount(), outputSlots)) {
        return fmt::format("The output has {} slots, where the layout has {}.", withThousands(outputSlots),
                           withThousands(layout.slotCount()));
    }
    const std::string held =
        found     ? fmt::format("element {}, which belongs in slot {}", shapeText(*found), layout.slotOf(*found))
        : garbage ? "a value that is no element"
                  : "zero";
    const std::string wanted =
        intended ? "element " + shapeText(*intended) : fmt::format("padding ({})", slotNote(layout, slot));
    return fmt::format("Slot {}, at {}, should hold {} but holds {}.", slot,
                       shapeText(unflatten(layout.deviceShape(), slot)), wanted, held);
}

std::string departureText(const PackerCheck& check) {
    if (!check.firstDeparture) return "";
    return fmt::format("Slots that depart from the intended layout: {}. {}", withThousands(check.departingSlots),
                       sentenceOf(*check.firstDeparture));
}

std::string probeCommands(const ProbeCode& code, const std::optional<Layout>& intended,
                          const std::vector<std::filesystem::path>& outputs) {
    std::string start = fmt::format("layoutscope-cli probe --shape {} --dtype {}",
                                    shellWord(shapeArgument(code.shape())), nameOf(code.dtype()));
    if (intended) start += " --to " + shellWord(intended->text());
    std::vector<std::string> files;
    files.reserve(outputs.size());
    for (const std::filesystem::path& path : outputs)
        files.push_back(shellWord(std::filesystem::absolute(path).string()));
    for (int which = 0; outputs.empty() && which < code.probeCount(); ++which)
        files.push_back(fmt::format("packed.{}.bin", which));
    return fmt::format("{0} -o probe.npy\n{0} --check {1}", start, join(files, " "));
}

}  // namespace layoutscope
