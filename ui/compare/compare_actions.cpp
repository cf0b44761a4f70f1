#include "ui/compare/compare_actions.h"

#include <QInputDialog>

#include "ui/file_actions.h"
#include "ui/widgets/text.h"

namespace layoutscope {

void compareWithLatest(MainWindow& window) {
    Document& document = window.document();
    const Settings& settings = document.settings();
    const auto latest =
        std::ranges::find_if(document.listings(), [&](const auto& each) { return each->path != settings.path; });
    if (settings.comparison || settings.path.empty() || (*latest)->path.empty())
        return askToOpenOn(document, Side::Result, false);
    // The file that is shown came later, so it is the other one unless it is more like a reference.
    const ChosenInput shown = inputOn(Side::Result, settings, document.sources());
    document.apply(laterIsReference({*latest}, shown) ? comparing(settings, shown, {*latest})
                                                      : comparing(settings, {*latest}, shown));
}

void compareWithinFile(MainWindow& window) {
    Document& document = window.document();
    const ChosenInput shown = inputOn(Side::Result, document.settings(), document.sources());
    const std::vector<TensorEntry>& tensors = shown.listing->tensors;
    const TensorEntry& next = tensors[(document.entry() - tensors.data() + 1) % std::ssize(tensors)];
    document.apply(comparing(document.settings(), shown,
                             {shown.listing, {.tensor = next.name, .format = shown.description.format}}));
    window.findChild<QWidget*>("otherChoice")->setFocus(Qt::ShortcutFocusReason);
}

void pairByHand(MainWindow& window) {
    // The audit may move on while the dialog is open.
    const Sources sources = window.document().sources();
    const std::vector<TensorEntry>& others = sources.pair->listings->other->tensors;
    QStringList names{"(nothing)"};
    for (const TensorEntry& entry : others) names << qText(auditing::Piece{&entry}.title());
    const TensorEntry* now = sources.pair->pair.other.entry;
    bool accepted = false;
    const qsizetype chosen = names.indexOf(
        QInputDialog::getItem(&window, "Pair With", "The tensor that this one became:", names,
                              now != nullptr ? static_cast<int>(now - others.data()) + 1 : 0, false, &accepted));
    if (!accepted) return;
    const HandPair pair{sources.pair->referenceName(),
                        chosen > 0 ? std::optional(others[chosen - 1].name) : std::nullopt};
    window.document().apply(withHandPair(window.document().settings(), pair));
}

}  // namespace layoutscope
