#include "ui/teach/teaching_page.h"

#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>
#include <QShowEvent>
#include <QSplitter>
#include <algorithm>
#include <numeric>
#include <utility>

#include "core/teach/other_names.h"
#include "ui/file_actions.h"
#include "ui/teach/diagram.h"
#include "ui/widgets/row_delegate.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

/// The child of the nearest splitter that holds `widget`; null if there is none.
QWidget* splitterPartOf(QWidget* widget) {
    while (widget != nullptr && qobject_cast<QSplitter*>(widget->parentWidget()) == nullptr)
        widget = widget->parentWidget();
    return widget;
}

}  // namespace

TeachingPage::TeachingPage(Document& document, const char* listName)
    : m_document(document), m_list(new QListWidget), m_row(new QHBoxLayout(this)), m_column(new QVBoxLayout) {
    m_list->setObjectName(listName);
    m_list->setFixedWidth(fontMetrics().horizontalAdvance("Channels of a pixel") + 28);
    m_list->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Ignored);
    m_list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_list->setProperty("kind", "bare");
    m_list->setItemDelegate(new RowDelegate(Qt::ElideRight, this));
    m_column->addWidget(m_list, 1);
    m_row->setContentsMargins(10, 8, 12, 10);
    m_row->setSpacing(14);
    m_row->addLayout(m_column);

    connect(m_list, &QListWidget::currentRowChanged, this, [this](int row) {
        if (row >= 0 && suits(*m_document.shown())) showChoice(row);
    });
    connect(&document, &Document::sceneChanged, this, [this] {
        m_stale = true;
        catchUp();
    });
    // Queued, because a new scene moves the selection before it is announced itself.
    connect(&document.view(), &ViewState::selectionChanged, this, &TeachingPage::catchUp, Qt::QueuedConnection);
}

void TeachingPage::setContent(QWidget* content) {
    m_row->addWidget(content, 1);
}

void TeachingPage::setDiagram(Diagram* diagram, const char* buttonName) {
    setContent(diagram);
    addExport(
        buttonName, "Export…", [this] { return m_list->currentItem()->text(); },
        [diagram](QPainter& painter, QSizeF size) {
            diagram->draw(painter, size);
            diagram->update();
        });
}

void TeachingPage::addExport(const char* buttonName, const QString& text, const std::function<QString()>& title,
                             const DiagramDrawer& draw) {
    auto* button = new QPushButton(text);
    button->setObjectName(buttonName);
    addBelowList(button);
    const auto write = [this, title, draw](const std::filesystem::path& path) {
        const Conversion& conversion = m_document.scene()->conversion;
        const QString layouts = qText(briefTextOf(conversion.source.layout()) + " → " + briefTextOf(conversion.layout));
        exportDiagram(m_document, (title() + ": " + layouts).simplified(), draw, path);
    };
    connect(button, &QPushButton::clicked, this, [this, write] {
        if (m_list->count() > 0) askForFigurePath(write);
    });
}

void TeachingPage::addBelowList(QWidget* control) {
    m_column->addWidget(control);
}

void TeachingPage::setChoices(const QStringList& choices) {
    int row = std::max(m_list->currentRow(), 0);
    const QString chosen = m_list->currentItem() != nullptr ? m_list->currentItem()->text() : QString();
    if (choices.value(row) != chosen) row = std::max<int>(choices.indexOf(chosen), 0);
    {
        const QSignalBlocker quiet(m_list);
        m_list->clear();
        m_list->addItems(choices);
        for (int at = 0; at < choices.size(); ++at) m_list->item(at)->setToolTip(plainTooltip(choices[at]));
        m_list->setCurrentRow(row);
    }
    showChoice(row);
}

void TeachingPage::catchUp() {
    if (!isVisible() || m_document.shown() == nullptr || !suits(*m_document.shown())) return;
    if (std::exchange(m_stale, false)) showScene(*m_document.shown());
    showSelection(m_document.view().selectedElement());
}

void TeachingPage::showEvent(QShowEvent* event) {
    catchUp();
    QWidget* part = splitterPartOf(this);
    if (event->spontaneous() || part == nullptr) return;
    auto* splitter = static_cast<QSplitter*>(part->parentWidget());
    QList<int> sizes(splitter->count());
    const QList<int> usual = splitter->sizes();
    const int total = std::reduce(usual.begin(), usual.end());
    const int wanted = total * fifthsOfHeight() / 5;
    if (usual[splitter->indexOf(part)] >= wanted) return;
    sizes.front() = total - wanted;
    sizes[splitter->indexOf(part)] = wanted;
    splitter->setSizes(sizes);
    m_sizesBefore = usual;
    // Sizes that the user has chosen since then stay.
    m_dragged = connect(splitter, &QSplitter::splitterMoved, this, [this] { m_sizesBefore.clear(); });
}

void TeachingPage::hideEvent(QHideEvent* event) {
    if (event->spontaneous()) return;
    disconnect(m_dragged);
    if (m_sizesBefore.isEmpty()) return;
    static_cast<QSplitter*>(splitterPartOf(this)->parentWidget())->setSizes(std::exchange(m_sizesBefore, {}));
}

}  // namespace layoutscope::teach
