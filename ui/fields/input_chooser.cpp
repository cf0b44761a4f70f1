#include "ui/fields/input_chooser.h"

#include "ui/fields/field_box.h"
#include "ui/file_actions.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr auto kOpenFileChoice = "Open a File…";
constexpr auto kOpenFolderChoice = "Open a Folder…";

QString inputTitle(const Document& document, Side side) {
    const Settings& settings = document.settings();
    if (settings.compares(ComparisonKind::Probe) && settings.path.empty()) return {};
    ChosenInput input = inputOn(side, settings, document.sources());
    if (settings.listsPairs()) input.description.tensor.clear();
    const std::size_t later = settings.comparison->laterOutputs.size();
    return qText(input.title(document.listings())) + (later > 0 ? QString(" and %1 more").arg(later) : "");
}

}  // namespace

QWidget* makeInputChooser(Document& document, Side side) {
    const char* name = side == Side::Source ? "referenceChoice" : "otherChoice";
    auto* box = new FieldBox(name, 14, [&document, side](const QString& title) {
        if (title == kOpenFileChoice || title == kOpenFolderChoice)
            return askToOpenOn(document, side, title == kOpenFolderChoice);
        if (!document.settings().comparison || title == inputTitle(document, side)) return;
        for (const ChosenInput& input : inputsMatching(document.listings(), title.toStdString())) {
            if (qText(input.title(document.listings())) != title) continue;
            if (document.settings().compares(ComparisonKind::Probe))
                return document.openOn(side, {input.listing->path});
            return document.apply(withInput(document.settings(), document.sources(), side, input));
        }
    });
    const auto offer = [&document](const QString& query) {
        std::vector<Choice> choices;
        if (query.isEmpty()) choices = {{kOpenFileChoice}, {kOpenFolderChoice}};
        for (const ChosenInput& input : inputsMatching(document.listings(), query.toStdString())) {
            choices.push_back(
                {qText(input.title(document.listings())),
                 input.isCheckpoint() ? "all " + countText(std::ssize(input.listing->tensors), "tensor") : ""});
        }
        return choices;
    };
    box->setChoices(offer, 64, false);
    box->setAccessibleName(side == Side::Source ? "The reference" : "The other tensor or checkpoint");
    box->setPlaceholderText("its outputs");
    box->setMinimumWidth(120);
    QObject::connect(&document, &Document::settingsChanged, box, [&document, box, side] {
        if (!document.settings().comparison) return;

        box->display(inputTitle(document, side));
        box->setToolTip(
            plainTooltip(qText(inputOn(side, document.settings(), document.sources()).listing->path.string())));
    });
    return box;
}

}  // namespace layoutscope
