#include "ui/panels/inspector.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QScrollArea>

#include "core/base/text.h"
#include "ui/panels/cast_panel.h"
#include "ui/panels/colour_panel.h"
#include "ui/panels/legend.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr auto kNothing = "–";

QString offsetText(const SlotDetails& details) {
    const QString half = !details.nibble ? "" : *details.nibble == 0 ? ", low" : ", high";
    // The spaces that do not break keep the address on one line.
    return QString("%1 (byte\u00A0%2%3)")
        .arg(details.slot)
        .arg(details.byteOffset)
        .arg(QString(half).replace(' ', u'\u00A0'));
}

QString explanationOf(const Probe& probe) {
    std::vector<std::string> lines = probe.formula;
    if (!probe.note.empty()) lines.insert(lines.begin(), probe.note);
    if (probe.dirty) lines.emplace_back("It does not hold the fill.");
    return qText(join(lines, "\n"));
}

}  // namespace

Inspector::Inspector(Document& document) : m_document(document), m_column(new QVBoxLayout) {
    setObjectName("inspector");
    m_column->setContentsMargins(10, 7, 10, 6);
    m_column->setSpacing(5);
    buildElement();
    buildTensor();
    addSection(makeHeading("Colour")).addWidget(new ColourPanel(document), 0, 0);
    m_column->addStretch();

    auto* content = new QWidget;
    content->setLayout(m_column);
    content->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* scroller = new QScrollArea;
    scroller->setWidget(content);
    scroller->setWidgetResizable(true);
    scroller->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    scroller->setFocusPolicy(Qt::NoFocus);
    auto* frame = new QVBoxLayout(this);
    frame->setContentsMargins(1, 2, 1, 2);
    frame->addWidget(scroller);
    setMinimumWidth(240);

    connect(&document.view(), &ViewState::activeSpotChanged, this, &Inspector::showElement);
    connect(&document, &Document::sceneChanged, this, &Inspector::showElement);
    connect(&document, &Document::analysisChanged, this, &Inspector::showTensor);
}

QGridLayout& Inspector::addSection(QLabel* heading) {
    if (m_column->count() > 0) {
        m_column->addSpacing(2);
        m_column->addWidget(makeRule());
        m_column->addSpacing(1);
    }
    m_column->addWidget(heading);
    auto* grid = new QGridLayout;
    grid->setVerticalSpacing(4);
    m_column->addLayout(grid);
    return *grid;
}

void Inspector::buildElement() {
    m_heading->setObjectName("elementHeading");
    QGridLayout& place = addSection(m_heading);
    m_logical = addFigure(place, m_logicalName, "logicalIndex");
    for (const Side side : kSides) {
        SideRows& rows = m_sides[side];
        rows.index = addFigure(place, rows.indexName, side == Side::Source ? "sourceIndex" : "resultIndex");
        rows.offset = addFigure(place, rows.offsetName, side == Side::Source ? "sourceOffset" : "resultOffset");
    }

    m_formula->setObjectName("formula");
    m_formula->setWordWrap(true);
    m_formula->setAlignment(Qt::AlignTop);
    m_formula->setTextInteractionFlags(Qt::TextSelectableByMouse);
    // Room for the usual formula, so that the rest stays still while the mouse moves.
    m_formula->setMinimumHeight(3 * QFontMetrics(codeFont(0.95)).lineSpacing() + 2);
    addSection(makeHeading("How it got there")).addWidget(m_formula, 0, 0);

    QGridLayout& values = addSection(makeHeading("Value"));
    for (const Side side : kSides) {
        SideRows& rows = m_sides[side];
        rows.value = addFigure(values, rows.dtype, side == Side::Source ? "sourceValue" : "resultValue");
        rows.bits = new BitsView(side == Side::Result);
        rows.bits->setObjectName(side == Side::Source ? "sourceBits" : "resultBits");
        values.addWidget(rows.bits, values.rowCount(), 0, 1, 2);
    }
    m_error = addFigure(values, makeLabel("Cast error", Tone::Muted), "castError");
}

void Inspector::buildTensor() {
    QGridLayout& grid = addSection(makeHeading("Tensor"));
    m_range = addFigure(grid, makeLabel("Range", Tone::Muted), "range");
    m_mean = addFigure(grid, makeLabel("Mean", Tone::Muted), "mean");
    m_nonFinite = addFigure(grid, makeLabel("NaN / infinite", Tone::Muted), "nonFinite");
    m_nonFinite->setToolTip("Press N to go to the next one");
    m_lost = addFigure(grid, makeLabel("Lost in the cast", Tone::Muted), "lost");
    m_sides.source.padding = addFigure(grid, m_sides.source.paddingName, "sourcePadding");
    m_sides.result.padding = addFigure(grid, m_sides.result.paddingName, "resultPadding");
}

void Inspector::showElement() {
    const Scene& scene = *m_document.scene();
    const std::optional<Spot> spot = m_document.view().activeSpot();
    Probe probe;
    QString explanation = "Point at a cell in either pane to see where it goes. Click to keep it.";
    try {
        if (spot) probe = probeAt(scene, *spot);
        if (spot) explanation = explanationOf(probe);
    } catch (const Error& error) {
        explanation = qText(error.what());
    }
    m_heading->setText(probe.dirty ? "Dirty padding" : spot && !probe.element ? "Padding" : "Element");
    m_formula->setText(explanation);
    setTone(*m_formula, spot ? Tone::Normal : Tone::Muted);
    // Setting even the same font would lay the whole panel out again.
    const QFont font = probe.element ? codeFont(0.95) : textFont();
    if (font.family() != m_formula->font().family()) m_formula->setFont(font);

    // A plain side's index is the logical one.
    const bool showsLogical = scene.buffers[scene.host].layout.text() != "plain";
    m_logicalName->setVisible(showsLogical);
    m_logical->setVisible(showsLogical);
    m_logical->setText(probe.element ? listText(*probe.element) : kNothing);
    for (const Side side : kSides) showSide(side, probe.details[side]);
    m_error->setText(probe.castError ? numberText(*probe.castError, 3) : kNothing);
}

void Inspector::showSide(Side side, const std::optional<SlotDetails>& details) {
    const SideRows& rows = m_sides[side];
    const QString title = qText(m_document.scene()->titleOf(side));
    const DType dtype = m_document.scene()->buffers[side].dtype;
    rows.indexName->setText(title + " index");
    rows.offsetName->setText(title + " offset");
    rows.dtype->setText(qText(nameOf(dtype)));
    rows.index->setText(details ? listText(details->index) : kNothing);
    rows.offset->setText(details ? offsetText(*details) : kNothing);
    rows.value->setText(details ? qText(valueText(details->bits, dtype)) : kNothing);
    std::vector<BitField> fields = splitBits(details ? details->bits : 0, dtype);
    for (BitField& field : fields) {
        if (!details) field.digits.assign(field.digits.size(), ' ');
    }
    rows.bits->setFields(std::move(fields));
}

void Inspector::showTensor() {
    const Scene* scene = m_document.scene();
    if (scene == nullptr) return;
    const std::optional<CastReport>& report = m_document.castReport();
    const Statistics values = report ? report->before : Statistics{};
    const QString absent = report ? kNothing : "…";
    m_range->setText(values.finiteCount > 0 ? numberText(values.min) + " … " + numberText(values.max) : absent);
    m_mean->setText(values.finiteCount > 0 ? numberText(values.mean) : absent);
    m_nonFinite->setText(report ? countText(values.nanCount) + " / " + countText(values.infiniteCount) : absent);
    setTone(*m_nonFinite, values.nanCount + values.infiniteCount > 0 ? Tone::Danger : Tone::Normal);
    m_lost->setText(report ? lossSummary(*report) : absent);
    setTone(*m_lost, report && report->overflowed.count > 0 ? Tone::Danger : Tone::Normal);

    const bool bothPadded = scene->buffers.source.elementMask && scene->buffers.result.elementMask;
    for (const Side side : kSides) {
        const SideRows& rows = m_sides[side];
        const std::int64_t padding = scene->buffers[side].layout.paddingCount();
        const auto& counted = m_document.dirtyPadding();
        const std::int64_t dirty = counted ? (*counted)[side] : 0;
        rows.paddingName->setText(bothPadded ? qText(scene->titleOf(side)) + " padding" : "Padding");
        rows.padding->setText(countText(padding, "slot") + (!counted    ? ""
                                                            : dirty > 0 ? ", " + countText(dirty) + "\u00A0dirty"
                                                                        : ", clean"));
        setTone(*rows.padding, dirty > 0 ? Tone::Danger : Tone::Normal);
        rows.paddingName->setVisible(padding > 0);
        rows.padding->setVisible(padding > 0);
    }
}

}  // namespace layoutscope
