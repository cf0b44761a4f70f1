#include "ui/panels/welcome_card.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QStandardPaths>

#include "ui/panels/lesson_card.h"
#include "ui/widgets/text.h"

namespace layoutscope {

void showExample(Document& document, const ExampleComparison& example) {
    const std::filesystem::path cache = nativePath(QStandardPaths::writableLocation(QStandardPaths::CacheLocation));
    document.tasks().run("Making the example", [&document, example, cache](const PassControl&) {
        return [&document, settings = example.write(cache / "examples")] { document.start(settings); };
    });
}

WelcomeCard::WelcomeCard(Document& document) {
    setObjectName("welcome");
    setProperty("kind", "news");
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(12, 4, 6, 4);
    row->addWidget(makeHeading("Drop a file here to see it, or two to compare them."), 1);
    row->itemAt(0)->widget()->setMinimumWidth(1);
    row->addWidget(
        makeButton("startLessons", "Start the Lessons", [&document] { document.restore(lessons().front()); }));
    row->addSpacing(8);
    row->addWidget(makeLabel("Examples", Tone::Muted));
    for (const ExampleComparison& example : exampleComparisons())
        row->addWidget(
            makeButton(example.title, example.title, [&document, &example] { showExample(document, example); }));
    row->addWidget(makeDismissButton(*this));
    hide();
    connect(&document, &Document::restoring, this, &QWidget::hide);
    connect(&document, &Document::settingsChanged, this, [this, &document, isFirst = true]() mutable {
        const bool hasInput = !document.settings().path.empty() || document.settings().comparison;
        if (std::exchange(isFirst, false) || hasInput) setHidden(hasInput);
    });
}

}  // namespace layoutscope
