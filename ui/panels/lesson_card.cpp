#include "ui/panels/lesson_card.h"

#include <QBoxLayout>
#include <QDir>
#include <QPushButton>
#include <algorithm>

#include "ui/widgets/text.h"

namespace layoutscope {

const std::vector<Workspace>& lessons() {
    static const std::vector<Workspace> kLessons = [] {
        std::vector<Workspace> all;
        for (const QFileInfo& entry : QDir(":/lessons").entryInfoList(QDir::Files, QDir::Name)) {
            QFile file(entry.filePath());
            if (file.open(QIODevice::ReadOnly)) all.push_back(parseWorkspace(file.readAll().toStdString(), {}));
        }
        return all;
    }();
    return kLessons;
}

LessonCard::LessonCard(Document& document) {
    setObjectName("lesson");
    setProperty("kind", "news");
    QLabel* title = makeHeading();
    QLabel* text = makeLabel();
    text->setObjectName("lessonText");
    text->setWordWrap(true);
    text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(12, 7, 6, 7);
    row->setSpacing(10);
    row->addWidget(title);
    row->addWidget(text, 1);

    const auto neighbour = [title](int step) -> const Workspace* {
        const auto own = std::ranges::find(lessons(), title->text().toStdString(), &Workspace::title);
        const std::ptrdiff_t at = own - lessons().begin() + step;
        return own != lessons().end() && at >= 0 && at < std::ssize(lessons()) ? &lessons()[at] : nullptr;
    };
    connect(&document, &Document::restoring, this, [this, title, text](const Workspace& workspace) {
        title->setText(qText(workspace.title));
        text->setText(qText(workspace.text));
        setVisible(!workspace.text.empty());
    });
    for (const int step : {-1, 1}) {
        QPushButton* button = makeButton(step < 0 ? "lessonBack" : "lessonNext", step < 0 ? "Back" : "Next",
                                         [&document, neighbour, step] { document.restore(*neighbour(step)); });
        row->addWidget(button);
        connect(&document, &Document::restoring, button,
                [button, neighbour, step] { button->setEnabled(neighbour(step) != nullptr); });
    }
    row->addWidget(makeDismissButton(*this));
    // The text is about one tensor.
    connect(&document, &Document::settingsChanged, this, [this, &document, last = Settings{}]() mutable {
        if (!std::exchange(last, document.settings()).namesSameTensor(document.settings())) hide();
    });
    hide();
}

}  // namespace layoutscope
