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
constexpr double kPaneWidthPx = 446;
constexpr SizePx kViewport{kPaneWidthPx - kRowRulerPx, 348};
constexpr double kCellsTopPx = 116;
constexpr double kPixelRatio = 3;

using PageDrawer = std::function<void(QPainter&)>;

struct FigurePane {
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
    BothSides<FigurePane> panes;

    [[nodiscard]] const Shape& shapeOf(Side side) const { return scene.buffers[side].layout.deviceShape(); }
};

double leftOf(Side side) {
    return side == Side::Source ? kMarginPx : kPage.width() - kMarginPx - kPaneWidthPx;
}

QTransform placementOf(const Figure& figure, Side side) {
    const double shrink = figure.panes[side].shrink;
    return QTransform::fromTranslate(leftOf(side) + kRowRulerPx, kCellsTopPx).scale(shrink, shrink);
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

void drawHeader(QPainter& painter, const Figure& figure, Side side) {
    const Scene& scene = figure.scene;
    QRectF line(leftOf(side), 56, kPaneWidthPx, 22);
    line.setLeft(write(painter, line, qText(scene.titleOf(side)), textFont(1.1, QFont::Bold), theme().text) + 9);
    write(painter, line, summaryOf(scene.buffers[side]), textFont(), theme().muted);

    line = {leftOf(side), 82, kPaneWidthPx, 21};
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
    BothSides<std::optional<QRectF>> cells;
    for (const std::optional<Spot>& end : {std::optional(focus), counterpartOf(figure.scene, focus)}) {
        if (!end) continue;
        const Side side = end->side;
        cells[side] = areaInView(*figure.panes[side].projection, figure.shapeOf(side),
                                 figure.framing.arrangements[side], end->slot);
        if (!cells[side]) continue;
        cells[side] = placementOf(figure, side).mapRect(*cells[side]);
        drawFrame(painter, *cells[side], true);
    }
    if (cells.source && cells.result) drawLink(painter, linkBetween(*cells.source, *cells.result));
}

void drawFigure(QPainter& painter, const Figure& figure) {
    const Scene& scene = figure.scene;
    const std::optional<Selection>& selection = figure.framing.selection;
    const Layout& device = scene.buffers[opposite(scene.host)].layout;
    painter.fillRect(QRect(QPoint(), kPage), theme().card);
    QRectF line(kMarginPx, 16, kPage.width() - 2 * kMarginPx, 28);
    line.setLeft(write(painter, line, figure.title, textFont(1.45, QFont::Bold), theme().text) + 20);
    if (device.text() != "plain")
        write(painter, line, qText(device.pattern()), codeFont(), theme().muted, Qt::AlignRight);

    for (const Side side : kSides) {
        drawHeader(painter, figure, side);
        const FigurePane& pane = figure.panes[side];
        if (!pane.projection) continue;
        painter.save();
        painter.setTransform(placementOf(figure, side), true);
        painter.setRenderHint(QPainter::Antialiasing);
        const CellOptions options{
            .pixelRatio = kPixelRatio, .dimsUnselected = selection && selection->box, .asShapes = true};
        const PaintedRaster painted(pane.raster,
                                    colourScaleOf(scene, side, figure.colouring, figure.report, theme().dark),
                                    pictureStyle(options.dimsUnselected));
        Picture picture;
        drawCells(painter, *pane.projection, {&painted}, options, picture);
        drawLabels(painter, layOutLabels(*pane.projection, scene.axes[side]));
        painter.restore();
    }
    if (selection) drawSelection(painter, figure, selection->focus);

    line = {kMarginPx, kPage.height() - 44.0, kPage.width() - 2 * kMarginPx, 14};
    line.setLeft(write(painter, line, "Colour " + figure.colourBy, textFont(0.92), theme().muted) + 10);
    drawScale(painter, {line.left(), line.top() + 2}, 170,
              colourScaleOf(scene, Side::Source, figure.colouring, figure.report, theme().dark));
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
    const std::string& name = shown.settings.input.tensor;
    return qText(name.empty() ? layoutscope::titleOf(*shown.listing) : name).right(48) + ", " + shape;
}

Figure figureOf(const Document& document, const LinkedPanes& panes) {
    const ViewState& view = document.view();
    Figure figure{*document.scene(),     view.framing(),    document.settings().colouring,
                  document.castReport(), titleOf(document), colourByText(document)};
    if (view.selection())
        figure.caption = qText(view.trace() ? describeTrace(figure.scene, *view.trace())
                                            : describeSpot(figure.scene, view.selection()->focus));
    for (const Side side : kSides) {
        FigurePane& pane = figure.panes[side];
        pane.projection = panes.canvas(side).projection();
        if (!pane.projection) continue;
        const SizePx own = pane.projection->viewport();
        if (view.camera(side).cellPx) {
            pane.shrink = std::min(kViewport.width / own.width, kViewport.height / own.height);
        } else {
            pane.projection.emplace(
                Grid(figure.shapeOf(side), view.arrangement(side), kViewport.width / kViewport.height), Camera{},
                kViewport);
        }
    }
    return figure;
}

void poolPanes(Figure& figure, const std::stop_token& stop) {
    for (const Side side : kSides) {
        FigurePane& pane = figure.panes[side];
        if (!pane.projection) continue;
        const SizePx viewport = pane.projection->viewport();
        const std::vector<Grid> planes =
            planesOf(figure.shapeOf(side), figure.framing.arrangements[side], viewport.width / viewport.height);
        pane.raster = std::make_shared<Raster>(
            poolCells(rasterSourceOf(figure.scene, side, planes, figure.colouring, figure.framing.selection),
                      Bins::inView(pane.projection->y(), viewport.height, kPixelRatio),
                      Bins::inView(pane.projection->x(), viewport.width, kPixelRatio), stop));
    }
}

void writePage(Document& document, const Listing& source, const std::filesystem::path& path, const PageDrawer& draw) {
    const std::string extension = toLower(path.extension().string());
    Encoder encode = [path]() -> std::string { fail("{}: a figure's name ends in .svg, .pdf or .png", path.string()); };
    if (extension == ".png") encode = drawAsPng(draw);
    if (extension == ".svg" || extension == ".pdf") encode = drawAsVectors(draw, extension == ".pdf");
    document.write(path, [path, inputs = source.files, encode](const PassControl&) {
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
                                                      listing = document.shown()->listing](const PassControl& control) {
        poolPanes(*figure, control.stop);
        return [&document, figure, path, listing] {
            writePage(document, *listing, path, [&](QPainter& painter) { drawFigure(painter, *figure); });
        };
    });
}

void exportDiagram(Document& document, const QString& title, const DiagramDrawer& draw,
                   const std::filesystem::path& path) {
    constexpr double kEnlargement = 1.25;
    constexpr double kTopPx = 54;
    writePage(document, *document.shown()->listing, path, [&](QPainter& painter) {
        painter.fillRect(QRect(QPoint(), kPage), theme().card);
        const QSizeF room(kPage.width() - 2 * kMarginPx, kPage.height() - kTopPx - kMarginPx);
        write(painter, {kMarginPx, 16, room.width(), 28}, title, textFont(1.7, QFont::Bold), theme().text);
        painter.translate(kMarginPx, kTopPx);
        painter.scale(kEnlargement, kEnlargement);
        draw(painter, room / kEnlargement);
    });
}

}  // namespace layoutscope
