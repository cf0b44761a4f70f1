#include "ui/compare/readings_page.h"

#include <QEvent>
#include <QScopedValueRollback>
#include <QScrollBar>

#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/row_delegate.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr QSize kThumbnailPx(148, 111);
constexpr int kReadingTextPx = 170;

QImage thumbnailOf(const Preview& preview, double pixelRatio) {
    if (preview.planes.empty()) return {};
    // A long thin tensor is stretched, or there would be nothing to see.
    const QSize size =
        QSizeF(std::clamp(preview.aspect, 0.4, 4.0), 1).scaled(kThumbnailPx, Qt::KeepAspectRatio).toSize();
    QImage image = imageOf(preview.picture(theme().dark)).scaled(size * pixelRatio);
    image.setDevicePixelRatio(pixelRatio);
    return image;
}

}  // namespace

ReadingsPage::ReadingsPage(Document& document) : m_document(document) {
    setObjectName("readings");
    setProperty("kind", "bare");
    setViewportMargins(6, 4, 6, 3);
    setFlow(LeftToRight);
    setHorizontalScrollMode(ScrollPerPixel);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setItemDelegate(new RowDelegate(Qt::ElideRight, this));
    setMouseTracking(true);
    connect(&document, &Document::readingsChanged, this, &ReadingsPage::showReadings);
    connect(&document, &Document::settingsChanged, this, &ReadingsPage::showCurrent);
    connect(this, &QListWidget::itemActivated, this, [](QListWidgetItem* item) { item->setSelected(true); });
    connect(this, &QListWidget::itemSelectionChanged, this, [this] {
        if (m_following || selectedItems().isEmpty()) return;
        m_document.edit([picked = m_descriptions[row(selectedItems()[0])]](Settings& settings) {
            settings.input = picked;
            settings.pitchBytes = 0;
        });
    });
}

void ReadingsPage::showReadings() {
    const QScopedValueRollback following(m_following, true);
    const int scrolledPx = horizontalScrollBar()->value();
    clear();
    m_descriptions.clear();
    for (const Reading& reading : m_document.readings()) {
        const QImage thumbnail = thumbnailOf(reading.preview, devicePixelRatioF());
        auto* item = new QListWidgetItem(qText(reading.title), this);
        item->setData(Qt::DecorationRole, thumbnail);
        item->setData(RowDelegate::Detail, qText(reading.layout + "\n" + reading.facts));
        item->setSizeHint(
            {qRound(thumbnail.deviceIndependentSize().width()) + kReadingTextPx, kThumbnailPx.height() + 14});
        item->setToolTip(plainTooltip(qText(reading.layout + "\n" + reading.summary).trimmed()));
        m_descriptions.push_back(reading.description);
    }
    selectionModel()->setCurrentIndex(model()->index(0, 0), QItemSelectionModel::NoUpdate);
    doItemsLayout();
    horizontalScrollBar()->setValue(scrolledPx);
    showCurrent();
}

void ReadingsPage::showCurrent() {
    const QScopedValueRollback following(m_following, true);
    const Settings& settings = m_document.settings();
    if (m_document.readings().empty() && count() > 0) return showReadings();
    // Until the other tensor is described, the best reading is the one that is drawn.
    const auto own = settings.comparison && !isDescribed(settings.input)
                         ? m_descriptions.begin()
                         : std::ranges::find(m_descriptions, settings.input);
    own == m_descriptions.end() ? clearSelection() : setCurrentRow(static_cast<int>(own - m_descriptions.begin()));
}

void ReadingsPage::changeEvent(QEvent* event) {
    QListWidget::changeEvent(event);
    if (event->type() == QEvent::StyleChange) showReadings();
}

}  // namespace layoutscope
