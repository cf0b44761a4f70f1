#include "ui/document/search.h"

namespace layoutscope {
namespace {

using Finder = std::function<std::optional<Spot>(const Scene&, const PassControl&)>;

void search(Document& document, const std::string& nothingFound, const Finder& find) {
    document.tasks().run(
        "Searching", [&document, nothingFound, find, scene = *document.scene()](const PassControl& control) {
            return [&document, nothingFound, searched = scene.buffers.result.values, spot = find(scene, control)] {
                if (document.scene()->buffers.result.values != searched) return;
                spot ? document.view().jumpTo(*spot) : document.announce(nothingFound);
            };
        });
}

}  // namespace

void selectNextLoss(Document& document, Loss CastReport::* loss) {
    if (document.scene() == nullptr) return;
    const std::optional<Selection>& selection = document.view().selection();
    const Layout& layout = document.scene()->buffers[selection ? selection->focus.side : Side::Source].layout;
    const std::optional<Index> element = selection ? layout.indexAt(selection->focus.slot) : std::nullopt;
    const std::int64_t after = element ? flatten(layout.shape(), *element) : -1;
    search(document, loss == nullptr ? "There is no NaN or infinity" : "No element has this loss",
           [loss, after](const Scene& scene, const PassControl& control) -> std::optional<Spot> {
               const std::optional<std::int64_t> position = findNextLoss(scene.conversion, loss, after, control);
               return position ? std::optional(spotOfElement(scene, *position)) : std::nullopt;
           });
}

void selectNextDirtyPadding(Document& document) {
    if (document.scene() == nullptr) return;
    // A result's padding is the converter's own, so only a source's can be dirty.
    const std::optional<Selection>& selection = document.view().selection();
    const std::int64_t after = selection && selection->focus.side == Side::Source ? selection->focus.slot : -1;
    search(document, "There is no dirty padding",
           [after](const Scene& scene, const PassControl& control) -> std::optional<Spot> {
               const std::optional<std::int64_t> slot = findDirtyPadding(scene.buffers.source, after, control);
               return slot ? std::optional(Spot{Side::Source, *slot}) : std::nullopt;
           });
}

}  // namespace layoutscope
