#include "ui/document/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"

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
    const std::optional<Index> element = document.view().selectedElement();
    const std::int64_t after =
        element && document.scene()->isLinked() ? flatten(document.scene()->conversion.source.shape(), *element) : -1;
    search(document, loss == nullptr ? "There is no NaN or infinity" : "No element has this loss",
           [loss, after](const Scene& scene, const PassControl& control) -> std::optional<Spot> {
               const std::optional<std::int64_t> position =
                   scene.compared && scene.isLinked()
                       ? findNextNonFinite(scene.conversion.source, scene.compared->decoding(), after, control)
                       : findNextLoss(scene.conversion, loss, after, control);
               return position ? std::optional(spotOfElement(scene, *position)) : std::nullopt;
           });
}

void selectNextDirtyPadding(Document& document) {
    if (document.scene() == nullptr) return;
    if (document.scene()->isAligned) return document.announce("Padding shows only as stored: press S");
    // A converted result's padding is the converter's own, so it cannot be dirty.
    const Side side = document.scene()->compared ? Side::Result : Side::Source;
    const std::optional<Selection>& selection = document.view().selection();
    const std::int64_t after = selection && selection->focus.side == side ? selection->focus.slot : -1;
    search(document, "There is no dirty padding",
           [side, after](const Scene& scene, const PassControl& control) -> std::optional<Spot> {
               const std::optional<std::int64_t> slot = findDirtyPadding(scene.buffers[side], after, control);
               return slot ? std::optional(Spot{side, *slot}) : std::nullopt;
           });
}

void selectNextWorst(Document& document, int step) {
    const Scene& scene = *document.scene();
    const std::vector<Difference>& worst = scene.compared->measurement->worst;
    if (worst.empty()) return document.announce("Every element is equal");
    const auto own = std::ranges::find(worst, document.view().selectedElement(), &Difference::index);
    const std::int64_t rank =
        own == worst.end() ? 0 : (own - worst.begin() + step + std::ssize(worst)) % std::ssize(worst);
    document.view().jumpTo(spotOfElement(scene, flatten(scene.conversion.source.shape(), worst[rank].index)));
    const std::int64_t wrong = scene.compared->measurement->mismatched;
    document.announce(rank < wrong ? fmt::format("Wrong element {} of {}, worst first", rank + 1, withThousands(wrong))
                                   : "This one is within the tolerance");
}

void selectNextFailedPair(Document& document) {
    const std::optional<int> row = document.audit().list()->nextFailure(document.pairRow());
    row ? document.choosePair(*row) : document.announce("No pair has failed");
}

}  // namespace layoutscope
