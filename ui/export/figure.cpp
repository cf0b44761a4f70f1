#include "ui/export/figure.h"

#include <QBuffer>
#include <QPainter>
#include <QPdfWriter>
#include <QRegularExpression>
#include <QSvgGenerator>
#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/io/quoting.h"
#include "core/view/thread_view.h"
#include "ui/panels/colour_panel.h"
#include "ui/panes/canvas.h"
#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// The page is laid out at the window's own text size, and then enlarged, so that it reads from the back of a room.
constexpr QSize kPage(960, 540);
constexpr double kMarginPx = 24;
constexpr double kPaneGapPx = 20;
constexpr double kPanesTopPx = 56;
constexpr double kPanesBottomPx = 464;
constexpr double kHeaderPx = 60;
constexpr double kVerdictPx = 40;
constexpr double kPixelRatio = 3;

using PageDrawer = std::function<void(QPainter&)>;

struct FigurePane {
    Side side;
    bool showsError;
    Colouring colouring;
    QRectF area;
    std::optional<Projection> projection;  ///< Empty when there are no cells.
    std::shared_ptr<const Raster> raster;
    double shrink = 1;  ///< A zoomed pane keeps its own viewport, so that the same cells are in view.
};

/// All that a figure shows, safe from later changes in the document.
struct Figure {
    Scene scene;
    Framing framing;
    Colouring colouring;
    std::optional<CastReport> report;
    QString title;
    QString colourBy;
    QString caption;
    QString verdict;
    std::vector<FigurePane> panes;

    [[nodiscard]] const Shape& shapeOf(Side side) const { return scene.buffers[side].layout.deviceShape(); }
};

QTransform placementOf(const FigurePane& pane) {
    return QTransform::fromTranslate(pane.area.left() + kRowRulerPx, pane.area.top() + kHeaderPx)
        .scale(pane.shrink, pane.shrink);
}

/// Control characters are spelled out, as on the command line. Returns where the text ends.
double write(QPainter& painter, const QRectF& area, const QString& text, const QFont& font, const QColor& colour,
             Qt::Alignment alignment = Qt::AlignLeft) {
    const QString fitting =
        QFontMetricsF(font).elidedText(qText(printable(text.toStdString())), Qt::ElideRight, area.width());
    painter.setFont(font);
    painter.setPen(colour);
    painter.drawText(area, static_cast<int>(alignment | Qt::AlignVCenter) | Qt::TextSingleLine | Qt::TextDontClip,
                     fitting);
    return area.left() + QFontMetricsF(font).horizontalAdvance(fitting);
}

void drawHeader(QPainter& painter, const Figure& figure, const FigurePane& pane, const ColourScale& scale) {
    const Scene& scene = figure.scene;
    const Side side = pane.side;
    QRectF line(pane.area.topLeft(), QSizeF(pane.area.width(), 22));
    const QString title = pane.showsError ? "Error" : qText(scene.headingOf(side));
    line.setLeft(write(painter, line, title, textFont(1.1, QFont::Bold), theme().text) + 9);
    if (!pane.showsError) write(painter, line, summaryOf(scene, side), textFont(), theme().muted);
    if (!pane.projection) return;
    if (pane.showsError) drawScaleInLine(painter, line, scale);

    line = {pane.area.topLeft() + QPointF(0, 26), QSizeF(pane.area.width(), 21)};
    const QFont font = textFont(0.92, QFont::Bold);
    painter.setFont(font);
    const Arrangement& arrangement = figure.framing.arrangements[side];
    for (std::size_t axis = 0; axis < scene.axes[side].size(); ++axis) {
        const DeviceAxis& described = scene.axes[side][axis];
        const bool isSlid = arrangement.roles[axis] == AxisRole::Slider && described.extent > 1;
        const QString text = isSlid ? QString("%1 = %2 of %3")
                                          .arg(qText(described.name))
                                          .arg(arrangement.pinned[axis])
                                          .arg(described.extent)
                                    : chipText(described, arrangement.roles[axis], arrangement.blueFirst);
        const double widthPx = QFontMetricsF(font).horizontalAdvance(text) + 15;
        if (widthPx > line.width()) break;
        drawChip(painter, {line.topLeft(), QSizeF(widthPx, line.height())}, text, theme().colourOf(described), false);
        line.setLeft(line.left() + widthPx + 4);
    }
}

void drawSelection(QPainter& painter, const Figure& figure, Spot focus) {
    std::vector<std::optional<QRectF>> cells;
    for (const FigurePane& pane : figure.panes) {
        const std::optional<Spot> own = pane.side == focus.side ? focus : counterpartOf(figure.scene, focus);
        std::optional<QRectF>& cell = cells.emplace_back();
        if (!pane.projection) continue;
        const auto areaOfSlot = [&](std::int64_t slot) {
            return areaInView(*pane.projection, figure.shapeOf(pane.side), figure.framing.arrangements[pane.side],
                              slot);
        };
        for (const std::int64_t slot : companionsOf(figure.scene, focus, pane.side)) {
            if (const std::optional<QRectF> area = areaOfSlot(slot); area && !figure.framing.selection->box)
                drawFrame(painter, placementOf(pane).mapRect(*area), false);
        }
        if (own) cell = areaOfSlot(own->slot);
        if (cell) drawFrame(painter, *(cell = placementOf(pane).mapRect(*cell)), true);
    }
    if (cells[0] && cells[1]) drawLink(painter, linkBetween(*cells[0], *cells[1]));
}

void drawFigure(QPainter& painter, const Figure& figure) {
    const Scene& scene = figure.scene;
    const std::optional<Selection>& selection = figure.framing.selection;
    const Layout& device = scene.storedLayout(opposite(scene.host));
    painter.fillRect(QRect(QPoint(), kPage), theme().card);
    QRectF line(kMarginPx, 16, kPage.width() - 2 * kMarginPx, 28);
    line.setLeft(write(painter, line, figure.title, textFont(1.45, QFont::Bold), theme().text) + 20);
    if (device.text() != "plain")
        write(painter, line, qText(device.pattern()), codeFont(), theme().muted, Qt::AlignRight);

    painter.setFont(textFont());
    painter.setPen(theme().text);
    const QRectF verdictArea(kMarginPx, kPanesTopPx - 8, kPage.width() - 2 * kMarginPx, kVerdictPx);
    const QString verdict = qText(printable(figure.verdict.toStdString()));
    painter.drawText(verdictArea, Qt::TextWordWrap,
                     painter.fontMetrics().elidedText(verdict, Qt::ElideRight, qRound(1.85 * verdictArea.width())));

    for (const FigurePane& pane : figure.panes) {
        const ColourScale scale = colourScaleOf(scene, pane.side, pane.colouring, figure.report, theme().dark);
        drawHeader(painter, figure, pane, scale);
        if (!pane.projection) continue;
        painter.save();
        painter.setTransform(placementOf(pane), true);
        painter.setRenderHint(QPainter::Antialiasing);
        const CellOptions options{
            .pixelRatio = kPixelRatio, .dimsUnselected = selection && selection->box, .asShapes = true};
        const PaintedRaster painted(pane.raster, scale, pictureStyle(options.dimsUnselected));
        Picture picture;
        drawCells(painter, *pane.projection, {&painted}, options, picture);
        drawBlockEdges(painter, *pane.projection, scene.axes[pane.side]);
        if (pane.side == scene.host)
            drawPath(painter, *pane.projection, figure.shapeOf(pane.side), figure.framing.arrangements[pane.side],
                     scene.path);
        drawLabels(painter, layOutLabels(*pane.projection, scene.axes[pane.side]));
        painter.restore();
    }
    if (selection) drawSelection(painter, figure, selection->focus);

    line = {kMarginPx, kPage.height() - 44.0, kPage.width() - 2 * kMarginPx, 14};
    line.setLeft(write(painter, line, "Colour " + figure.colourBy, textFont(0.92), theme().muted) + 10);
    drawScale(
        painter, {line.left(), line.top() + 2}, 170,
        colourScaleOf(scene, legendSideOf(scene, figure.colouring), figure.colouring, figure.report, theme().dark));
    line.setLeft(line.left() + 190);
    QStringList padding;
    for (const Side side : kSides) {
        for (const std::string& note : paddingNotes(scene.buffers[side].layout)) padding << qText(note);
    }
    if (!padding.isEmpty())
        write(painter, line, "Padding: " + padding.join("; "), textFont(0.92), theme().muted, Qt::AlignRight);
    write(painter, line.translated(0, 16), figure.caption, textFont(0.92), theme().text, Qt::AlignRight);
}

/// Gives a file's bytes, on any thread.
using Encoder = std::function<std::string()>;

Encoder drawAsPng(const PageDrawer& draw) {
    QImage image(kPage * kPixelRatio, QImage::Format_RGB32);
    image.setDevicePixelRatio(kPixelRatio);
    QPainter painter(&image);
    draw(painter);
    painter.end();
    return [image] { return pngOf(image); };
}

/// Qt escapes markup in the text that is drawn, but lets through the characters that XML forbids in any form.
std::string wellFormedXml(const QByteArray& xml) {
    static const QRegularExpression kForbidden(R"([\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}])");
    return QString::fromUtf8(xml).replace(kForbidden, QChar(QChar::ReplacementCharacter)).toStdString();
}

Encoder drawAsVectors(const PageDrawer& draw, bool asPdf) {
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    const auto drawOn = [&](QPaintDevice& device) {
        QPainter painter(&device);
        draw(painter);
    };
    // Text is measured for the screen, so the page must have the screen's resolution.
    const int dotsPerInch = QImage(1, 1, QImage::Format_RGB32).logicalDpiY();
    if (asPdf) {
        QPdfWriter pdf(&bytes);
        pdf.setCreator("layoutscope");
        pdf.setResolution(dotsPerInch);
        pdf.setPageSize(QPageSize(QSizeF(kPage) / dotsPerInch, QPageSize::Inch, {}, QPageSize::ExactMatch));
        pdf.setPageMargins({});
        drawOn(pdf);
    } else {
        QSvgGenerator svg;
        svg.setOutputDevice(&bytes);
        svg.setResolution(dotsPerInch);
        svg.setSize(kPage);
        svg.setViewBox(QRect(QPoint(), kPage));
        drawOn(svg);
    }
    return [drawn = bytes.data(), asPdf] { return asPdf ? drawn.toStdString() : wellFormedXml(drawn); };
}

QString titleOf(const Document& document) {
    const Shown& shown = *document.shown();
    const QString shape = listText(shown.input.tensor.shape(), "×");
    if (isAnyShape(shown.settings)) return "Shape " + shape;
    if (shown.diagnosis) return qText(subjectOf(shown, document.listings()));
    const std::string& name = shown.settings.input.tensor;
    return qText(name.empty() ? layoutscope::titleOf(*shown.sources.listing) : name).right(48) + ", " + shape;
}

Figure figureOf(const Document& document, const LinkedPanes& panes) {
    const ViewState& view = document.view();
    Figure figure{*document.scene(),     view.framing(),    document.settings().colouring,
                  document.castReport(), titleOf(document), colourByText(document)};
    if (view.selection())
        figure.caption = qText(view.trace() ? describeTrace(figure.scene, *view.trace())
                                            : describeSpot(figure.scene, view.selection()->focus));
    if (const Diagnosis* diagnosis = document.diagnosis(); diagnosis != nullptr && diagnosis->outcome.severity)
        figure.verdict =
            qText(diagnosis->outcome.word + ": " + diagnosis->outcome.account + " " + diagnosis->outcome.details);
    if (const Sources& sources = document.shown()->sources; sources.pair) {
        const Outcome whole = document.audit().outcome();
        figure.caption =
            qText(titleAmong(*sources.reference, document.listings()) + " and " +
                  titleAmong(*sources.listing, document.listings()) + ". " + whole.word + ": " + whole.account);
    }
    const std::vector<Canvas*> canvases = panes.canvases();
    const double pitchPx = (kPage.width() - 2 * kMarginPx + kPaneGapPx) / static_cast<double>(canvases.size());
    const double topPx = kPanesTopPx + (figure.verdict.isEmpty() ? 0 : kVerdictPx);
    QRectF area(kMarginPx, topPx, pitchPx - kPaneGapPx, kPanesBottomPx - topPx);
    const SizePx room{area.width() - kRowRulerPx, area.height() - kHeaderPx};
    for (const Canvas* canvas : canvases) {
        const Side side = canvas->side();
        FigurePane& pane = figure.panes.emplace_back(
            FigurePane{side, canvas->showsError(), canvas->colouring(), area, canvas->projection()});
        area.translate(pitchPx, 0);
        if (!pane.projection) continue;
        const SizePx own = pane.projection->viewport();
        if (view.camera(side).cellPx) {
            pane.shrink = std::min(room.width / own.width, room.height / own.height);
        } else {
            pane.projection.emplace(Grid(figure.shapeOf(side), view.arrangement(side), room.width / room.height),
                                    Camera{}, room);
        }
    }
    return figure;
}

void poolPanes(Figure& figure, const std::stop_token& stop) {
    for (FigurePane& pane : figure.panes) {
        if (!pane.projection) continue;
        const Side side = pane.side;
        const SizePx viewport = pane.projection->viewport();
        const std::vector<Grid> planes =
            planesOf(figure.shapeOf(side), figure.framing.arrangements[side], viewport.width / viewport.height);
        pane.raster = std::make_shared<Raster>(
            poolCells(rasterSourceOf(figure.scene, side, planes, pane.colouring, figure.framing.selection),
                      Bins::inView(pane.projection->y(), viewport.height, kPixelRatio),
                      Bins::inView(pane.projection->x(), viewport.width, kPixelRatio), stop));
    }
}

void writePage(Document& document, const Sources& sources, const std::filesystem::path& path, const PageDrawer& draw) {
    const std::string extension = toLower(path.extension().string());
    Encoder encode = [path]() -> std::string { fail("{}: a figure's name ends in .svg, .pdf or .png", path.string()); };
    if (extension == ".png") encode = drawAsPng(draw);
    if (extension == ".svg" || extension == ".pdf") encode = drawAsVectors(draw, extension == ".pdf");
    document.write(path, [path, inputs = sources.files(), encode](const PassControl&) {
        OutputFile(path, inputs).commitText(encode());
    });
}

}  // namespace

std::string pngOf(const QImage& image) {
    QBuffer bytes;
    if (!image.save(&bytes, "PNG")) fail("the picture could not be encoded as PNG");
    return bytes.data().toStdString();
}

void exportFigure(Document& document, const LinkedPanes& panes, const std::filesystem::path& path) {
    const auto figure = std::make_shared<Figure>(figureOf(document, panes));
    document.tasks().run("Drawing " + path.string(), [&document, figure, path,
                                                      sources = document.shown()->sources](const PassControl& control) {
        poolPanes(*figure, control.stop);
        return [&document, figure, path, sources] {
            writePage(document, sources, path, [&](QPainter& painter) { drawFigure(painter, *figure); });
        };
    });
}

void exportDiagram(Document& document, const QString& title, const DiagramDrawer& draw,
                   const std::filesystem::path& path) {
    constexpr double kEnlargement = 1.25;
    constexpr double kTopPx = 54;
    writePage(document, document.shown()->sources, path, [&](QPainter& painter) {
        painter.fillRect(QRect(QPoint(), kPage), theme().card);
        const QSizeF room(kPage.width() - 2 * kMarginPx, kPage.height() - kTopPx - kMarginPx);
        write(painter, {kMarginPx, 16, room.width(), 28}, title, textFont(1.7, QFont::Bold), theme().text);
        painter.translate(kMarginPx, kTopPx);
        painter.scale(kEnlargement, kEnlargement);
        draw(painter, room / kEnlargement);
    });
}

}  // namespace layoutscope
