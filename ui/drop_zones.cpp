#include "ui/drop_zones.h"

#include <QDropEvent>
#include <QMimeData>
#include <QPainter>

#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {

std::vector<std::filesystem::path> localFilesIn(const QMimeData& data) {
    std::vector<std::filesystem::path> files;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) files.push_back(nativePath(url.toLocalFile()));
    }
    return files;
}

DropZones::DropZones(Document& document, QWidget& window) : QWidget(&window), m_document(document) {
    setObjectName("dropZones");
    setAttribute(Qt::WA_TransparentForMouseEvents);
    hide();
    window.setAcceptDrops(true);
    window.installEventFilter(this);
}

std::vector<DropZones::Zone> DropZones::zonesFor(const std::vector<std::filesystem::path>& files) const {
    const Settings& settings = m_document.settings();
    if (files[0].extension() == kWorkspaceExtension) return {{"Open the workspace"}};
    if (settings.compares(ComparisonKind::Probe)) return {{"Check as the packer's output", 1, Side::Result}};
    if (files.size() > 1 || settings.files().empty()) return {{files.size() == 2 ? "Compare the two" : "Open"}};
    if (settings.comparison)
        return {{"Use as the reference", 0.36, Side::Source}, {"Use as the other", 1, Side::Result}};
    return {{"Open", 0.5}, {"Compare with " + qText(titleOf(*m_document.sources().listing)), 1, Side::Result}};
}

bool DropZones::eventFilter(QObject* /*watched*/, QEvent* event) {
    const QEvent::Type type = event->type();
    if (type == QEvent::DragLeave || type == QEvent::Drop) hide();
    if (type != QEvent::DragEnter && type != QEvent::DragMove && type != QEvent::Drop) return false;
    auto* drag = static_cast<QDropEvent*>(event);
    const std::vector<std::filesystem::path> files = localFilesIn(*drag->mimeData());
    if (files.empty()) return false;
    drag->acceptProposedAction();
    setGeometry(parentWidget()->rect());
    m_zones = zonesFor(files);
    m_pointedAt = drag->position().x() < m_zones[0].end * width() ? 0 : m_zones.size() - 1;
    setVisible(type != QEvent::Drop);
    raise();
    update();
    const std::optional<Side> side = m_zones[m_pointedAt].side;
    if (type == QEvent::Drop) side ? m_document.openOn(*side, files) : m_document.open(files);
    return true;
}

void DropZones::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setFont(textFont(1.6, QFont::Bold));
    QRectF area(0, 0, 0, height());
    for (const Zone& zone : m_zones) {
        area = {area.topRight(), QPointF(zone.end * width(), height())};
        const bool lit = &zone == &m_zones[m_pointedAt];
        QColor ground = lit ? theme().tint(theme().accent) : theme().card;
        ground.setAlpha(228);
        painter.setBrush(ground);
        painter.setPen(QPen(lit ? theme().accent : theme().muted, 2, lit ? Qt::SolidLine : Qt::DashLine));
        painter.drawRoundedRect(area.adjusted(8, 8, -8, -8), 10, 10);
        painter.drawText(area.adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, zone.title);
    }
}

}  // namespace layoutscope
