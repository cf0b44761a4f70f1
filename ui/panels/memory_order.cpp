#include "ui/panels/memory_order.h"

#include <QBoxLayout>
#include <QMouseEvent>
#include <QPainter>
#include <QPainterPath>
#include <algorithm>

#include "ui/panes/annotations.h"
#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kLabelPx = 50;
constexpr int kStripPx = 16;

class Strips : public QWidget {
public:
    Strips(Document& document, ElidedLabel& caption)
        : m_document(document), m_view(document.view()), m_caption(caption) {
        setObjectName("strips");
        setMouseTracking(true);
        setAttribute(Qt::WA_OpaquePaintEvent);
        setMinimumHeight(2 * kStripPx + 16);
        connect(&document, &Document::sceneChanged, this, &Strips::summary);
        connect(&document, &Document::analysisChanged, this,
                [this] { m_document.settings().colouring.coloursSameNumbers(m_colouring) ? invalidate() : summary(); });
        connect(&m_view, &ViewState::traceChanged, this, &Strips::invalidate);
        connect(&m_view, &ViewState::activeSpotChanged, this, qOverload<>(&QWidget::update));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        if (m_image.isNull() || m_image.devicePixelRatio() != devicePixelRatioF()) redraw();
        QPainter painter(this);
        painter.drawImage(0, 0, m_image);
        if (const std::optional<Spot> spot = m_view.activeSpot()) drawActive(painter, *spot);
    }

    void resizeEvent(QResizeEvent* /*event*/) override { invalidate(); }
    void showEvent(QShowEvent* /*event*/) override { summary(); }
    void changeEvent(QEvent* event) override {
        if (event->type() == QEvent::StyleChange) invalidate();
    }

    void mouseMoveEvent(QMouseEvent* event) override { m_view.setHover(spotAt(event->position())); }
    void leaveEvent(QEvent* /*event*/) override { m_view.setHover(std::nullopt); }
    void mousePressEvent(QMouseEvent* event) override {
        if (const std::optional<Spot> spot = spotAt(event->position())) m_view.setSelection(Selection{*spot});
    }

private:
    [[nodiscard]] std::int64_t slotCount(Side side) const {
        return m_document.scene()->buffers[side].layout.slotCount();
    }

    [[nodiscard]] QRectF stripOf(Side side) const {
        return QRect(kLabelPx, side == Side::Source ? 1 : height() - kStripPx - 1, width() - kLabelPx - 2, kStripPx);
    }

    [[nodiscard]] double xOf(Side side, std::int64_t slot) const {
        const QRectF strip = stripOf(side);
        return strip.left() + strip.width() * static_cast<double>(slot) / static_cast<double>(slotCount(side));
    }

    [[nodiscard]] std::optional<Spot> spotAt(QPointF position) const {
        for (const Side side : kSides) {
            const QRectF strip = stripOf(side);
            if (m_document.scene() == nullptr || slotCount(side) == 0 || !strip.contains(position)) continue;
            const double slot = (position.x() - strip.left()) / strip.width() * static_cast<double>(slotCount(side));
            return Spot{side, std::min(static_cast<std::int64_t>(slot), slotCount(side) - 1)};
        }
        return std::nullopt;
    }

    void summary() {
        m_rasters = {};
        m_colouring = m_document.settings().colouring;
        m_pooling.cancel();
        invalidate();
        if (!isVisible() || m_document.scene() == nullptr || slotCount(Side::Source) == 0 ||
            slotCount(Side::Result) == 0)
            return;
        m_pooling.start(
            [this, scene = *m_document.scene(), colouring = m_colouring](const PassControl& control) {
                return [this, source = poolStrip(scene, Side::Source, colouring, control.stop),
                        result = poolStrip(scene, Side::Result, colouring, control.stop)] {
                    m_rasters = {source, result};
                    invalidate();
                };
            },
            [this](const std::string& message) { m_document.reportSceneFailure(message); });
    }

    void invalidate() {
        m_image = {};
        update();
        const Scene* scene = m_document.scene();
        if (scene == nullptr) return;
        const auto isSampled = [&](Side side) { return m_rasters[side] && m_rasters[side]->sampled; };
        const QString hint = QString("both buffers from first slot to last") +
                             (std::ranges::any_of(kSides, isSampled) ? ", sampled" : "") +
                             "; select a range to see where it lies";
        m_caption.setLine(m_view.trace() ? qText(describeTrace(*scene, *m_view.trace())) : hint);
    }

    void redraw() {
        m_image = QImage(size() * devicePixelRatioF(), QImage::Format_RGB32);
        m_image.setDevicePixelRatio(devicePixelRatioF());
        m_image.fill(theme().card);
        if (m_document.scene() == nullptr) return;
        QPainter painter(&m_image);
        painter.setFont(textFont(0.92));
        for (const Side side : kSides) {
            painter.setPen(theme().muted);
            painter.drawText(stripOf(side).translated(-kLabelPx, 0), Qt::AlignVCenter,
                             qText(m_document.scene()->titleOf(side)).toLower());
            if (m_rasters[side]) drawStrip(painter, side, *m_rasters[side]);
        }
        if (m_view.trace()) drawRibbons(painter, m_view.trace()->ribbons);
    }

    void drawStrip(QPainter& painter, Side side, const Raster& raster) const {
        const QRectF strip = stripOf(side);
        painter.fillRect(strip, theme().padding);
        painter.fillRect(strip, QBrush(theme().hatching, Qt::BDiagPattern));
        const ColourScale scale = m_document.colourScale(side, m_document.settings().colouring, theme().dark);
        const PictureStyle style = pictureStyle(false);
        for (const bool odd : {false, true}) {
            for (std::int64_t bin = 0; bin < raster.columns.count(); ++bin) {
                const Paint paint = paintOf(raster, 0, bin, scale, style);
                if (!paint.ruled || odd != ((paint.flags & CellSummary::kOddities) != 0)) continue;
                const double left = xOf(side, raster.columns.beginOf(bin));
                const double widthPx = std::max(xOf(side, raster.columns.endOf(bin)) - left, odd ? 2.0 : 0.0);
                // Where elements and padding share a bin, each gets half of it.
                const bool mixed = !odd && (paint.flags & CellSummary::kPadding) != 0;
                painter.fillRect(QRectF(left, strip.top(), widthPx, strip.height() / (mixed ? 2 : 1)), paint.colour);
            }
        }
    }

    [[nodiscard]] QPainterPath pathOf(const Ribbon& ribbon) const {
        const double top = stripOf(Side::Source).bottom();
        const double bottom = stripOf(Side::Result).top();
        const double middle = (top + bottom) / 2;
        const auto xs = [&](std::int64_t along) {
            return std::pair(xOf(Side::Source, ribbon.first.source + along),
                             xOf(Side::Result, ribbon.first.result + along));
        };
        const auto [fromLeft, toLeft] = xs(0);
        const auto [fromRight, toRight] = xs(ribbon.length);
        QPainterPath path({fromLeft, top});
        path.cubicTo(fromLeft, middle, toLeft, middle, toLeft, bottom);
        path.lineTo(toRight, bottom);
        path.cubicTo(toRight, middle, fromRight, middle, fromRight, top);
        return path;
    }

    void drawRibbons(QPainter& painter, const std::vector<Ribbon>& ribbons) const {
        constexpr std::size_t kMostRibbons = 96;
        const std::size_t count = std::min(ribbons.size(), kMostRibbons);
        QColor colour = theme().axes[1];
        colour.setAlpha(count > 32 ? 60 : 100);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(colour, 0));
        painter.setBrush(colour);
        for (std::size_t i = 0; i < count; ++i) painter.drawPath(pathOf(ribbons[i * ribbons.size() / count]));
    }

    void drawActive(QPainter& painter, Spot spot) const {
        painter.setRenderHint(QPainter::Antialiasing);
        const std::optional<Spot> other = counterpartOf(*m_document.scene(), spot);
        Ribbon link;
        painter.setPen(QPen(theme().text, 1.2));
        for (const std::optional<Spot>& end : {std::optional(spot), other}) {
            if (!end) continue;
            link.first[end->side] = end->slot;
            const double left = xOf(end->side, end->slot);
            painter.drawRect(
                QRectF(left - 0.5, stripOf(end->side).top(), xOf(end->side, end->slot + 1) - left + 1, kStripPx));
        }
        painter.setPen(QPen(theme().text, 0));
        painter.setBrush(theme().text);
        if (other) painter.drawPath(pathOf(link));
    }

    Document& m_document;
    ViewState& m_view;
    ElidedLabel& m_caption;
    Colouring m_colouring;  ///< The one that m_rasters were pooled with.
    BothSides<std::optional<Raster>> m_rasters;
    QImage m_image;  ///< All but the element in hand. Null when it is out of date.
    LatestJob m_pooling;
};

}  // namespace

MemoryOrder::MemoryOrder(Document& document) {
    setObjectName("memoryOrder");
    auto* caption = new ElidedLabel;
    caption->setObjectName("memoryCaption");
    caption->setFont(textFont(0.92));
    auto* header = new QHBoxLayout;
    header->setSpacing(9);
    header->addWidget(makeHeading("Memory order"));
    header->addWidget(caption, 1);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(11, 6, 10, 7);
    column->setSpacing(4);
    column->addLayout(header);
    column->addWidget(new Strips(document, *caption), 1);
}

}  // namespace layoutscope
