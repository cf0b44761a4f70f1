#include "ui/panels/inspector.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QPainter>
#include <QScrollArea>

#include "core/base/text.h"
#include "core/report/measured_figures.h"
#include "core/view/thread_view.h"
#include "ui/panels/cast_panel.h"
#include "ui/panels/colour_panel.h"
#include "ui/panels/legend.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {

/// Holds a wrapping label whose text changes with every move of the mouse. In a layout, the label itself would have the
/// whole panel laid out again each time.
class Readout : public QWidget {
public:
    Readout(QLabel* label, int leastLines) : m_label(label), m_leastLines(leastLines) {
        label->setParent(this);
        label->setTextInteractionFlags(Qt::NoTextInteraction);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    }

    [[nodiscard]] QLabel& label() const { return *m_label; }

    void setText(const QString& text) {
        if (text == m_label->text()) return;
        // Text that can be selected is several times dearer, so it is that only once the mouse has come.
        if (!underMouse()) m_label->setTextInteractionFlags(Qt::NoTextInteraction);
        m_label->setText(text);
        fitHeight();
    }

protected:
    void enterEvent(QEnterEvent* /*event*/) override { m_label->setTextInteractionFlags(Qt::TextSelectableByMouse); }

    void resizeEvent(QResizeEvent* /*event*/) override { fitHeight(); }

private:
    void fitHeight() {
        const QFontMetrics metrics = m_label->fontMetrics();
        const int leastPx =
            m_label->contentsMargins().top() + metrics.height() + (m_leastLines - 1) * metrics.lineSpacing();
        const bool surelyFits =
            !m_label->text().contains('\n') && m_label->text().size() * metrics.averageCharWidth() < width() - 8;
        setFixedHeight(surelyFits && m_leastLines == 1 ? leastPx : std::max(leastPx, m_label->heightForWidth(width())));
        m_label->setGeometry(rect());
    }

    QLabel* m_label;
    int m_leastLines;
};

namespace {

/// Being opaque, it spares the card behind it from being drawn whenever a figure changes.
class Sheet : public QWidget {
public:
    Sheet() { setAttribute(Qt::WA_OpaquePaintEvent); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override { QPainter(this).fillRect(rect(), theme().card); }
};

Readout* addReadout(QGridLayout& grid, QLabel* name, const char* objectName) {
    QLabel* figure = addFigure(grid, name, objectName);
    grid.removeWidget(figure);
    auto* readout = new Readout(figure, 1);
    grid.addWidget(readout, grid.rowCount() - 1, 1, Qt::AlignTop);
    return readout;
}

constexpr auto kNothing = "–";

QString offsetText(const SlotDetails& details) {
    if (details.isDecoded) return QString::number(details.slot);
    const QString half = !details.nibble ? "" : *details.nibble == 0 ? ", low" : ", high";
    // The spaces that do not break keep the address on one line.
    return QString("%1 (byte\u00A0%2%3)")
        .arg(details.slot)
        .arg(details.byteOffset)
        .arg(QString(half).replace(' ', u'\u00A0'));
}

QString explanationOf(const Inspection& inspection) {
    std::vector<std::string> lines = inspection.formula;
    if (!inspection.note.empty()) lines.insert(lines.begin(), inspection.note);
    if (inspection.dirty) lines.emplace_back("It does not hold the fill.");
    return qText(join(lines, "\n"));
}

}  // namespace

Inspector::Inspector(Document& document) : m_document(document), m_column(new QVBoxLayout) {
    setObjectName("inspector");
    m_column->setContentsMargins(10, 5, 10, 4);
    m_column->setSpacing(5);
    buildElement();
    buildTensor();
    addSection(new ColourPanel(document));
    m_column->addStretch();

    auto* content = new Sheet;
    content->setLayout(m_column);
    content->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* scroller = new QScrollArea;
    scroller->setWidget(content);
    scroller->setWidgetResizable(true);
    scroller->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    scroller->setFocusPolicy(Qt::NoFocus);
    auto* frame = new QVBoxLayout(this);
    frame->setContentsMargins(1, 4, 1, 4);
    frame->addWidget(scroller);
    setMinimumWidth(240);

    connect(&document.view(), &ViewState::activeSpotChanged, this, &Inspector::showElement);
    connect(&document, &Document::sceneChanged, this, &Inspector::showElement);
    connect(&document, &Document::analysisChanged, this, &Inspector::showTensor);
    connect(&document, &Document::problemChanged, this, &Inspector::showTensor);
}

QGridLayout& Inspector::addSection(QWidget* heading) {
    if (m_column->count() > 0) {
        m_column->addSpacing(2);
        m_column->addWidget(makeRule());
        m_column->addSpacing(1);
    }
    m_column->addWidget(heading);
    QGridLayout* grid = makeFigureGrid();
    m_column->addLayout(grid);
    return *grid;
}

void Inspector::buildElement() {
    m_heading->setObjectName("elementHeading");
    QGridLayout& place = addSection(m_heading);
    m_logical = addReadout(place, m_logicalName, "logicalIndex");
    for (const Side side : kSides) {
        SideRows& rows = m_sides[side];
        rows.index = addReadout(place, rows.indexName, side == Side::Source ? "sourceIndex" : "resultIndex");
        rows.offset = addReadout(place, rows.offsetName, side == Side::Source ? "sourceOffset" : "resultOffset");
    }
    m_holder = addReadout(place, m_holderName, "holder");
    m_bank = addReadout(place, m_bankName, "bank");

    QLabel* formula = makeLabel();
    formula->setObjectName("formula");
    formula->setWordWrap(true);
    formula->setAlignment(Qt::AlignTop);
    // Room for the usual formula, so that the rest stays still while the mouse moves.
    m_formula = new Readout(formula, 3);
    addSection(makeHeading("How it got there")).addWidget(m_formula, 0, 0);

    QGridLayout& values = addSection(makeHeading("Value"));
    for (const Side side : kSides) {
        SideRows& rows = m_sides[side];
        rows.value = addReadout(values, rows.dtype, side == Side::Source ? "sourceValue" : "resultValue");
        rows.bits = new BitsView(side == Side::Result);
        rows.bits->setObjectName(side == Side::Source ? "sourceBits" : "resultBits");
        values.addWidget(rows.bits, values.rowCount(), 0, 1, 2);
    }
    for (std::size_t row = 0; const char* name : {"elementCode", "elementScale", "elementZero", "codePlace"}) {
        QLabel* label = makeLabel({}, Tone::Muted);
        m_codeRows[row++] = {label, addReadout(values, label, name)};
    }
    m_codeBits = new BitsView(false);
    m_codeBits->setObjectName("codeBits");
    values.addWidget(m_codeBits, values.rowCount(), 0, 1, 2);
    m_unscaled = addReadout(values, m_unscaledName, "unscaled");
    m_error = addReadout(values, m_errorName, "castError");
}

void Inspector::buildTensor() {
    QGridLayout& grid = addSection(m_wholeHeading);
    m_range = addFigure(grid, makeLabel("Range", Tone::Muted), "range");
    m_mean = addFigure(grid, makeLabel("Mean", Tone::Muted), "mean");
    m_nonFinite = addFigure(grid, makeLabel("NaN / infinite", Tone::Muted), "nonFinite");
    m_nonFinite->setToolTip("Press N to go to the next one");
    m_lost = addFigure(grid, m_lostName, "lost");
    m_sides.source.padding = addFigure(grid, m_sides.source.paddingName, "sourcePadding");
    m_sides.result.padding = addFigure(grid, m_sides.result.paddingName, "resultPadding");
    for (int item = 0; item < grid.count(); ++item) m_tensorRows.push_back(grid.itemAt(item)->widget());
    for (const MeasuredFigure& figure : figuresOf({})) {
        QLabel* name = makeLabel(figure.name, Tone::Muted);
        m_comparisonRows.emplace_back(name, addFigure(grid, name, figure.name));
    }
}

void Inspector::showElement() {
    const Scene& scene = *m_document.scene();
    const std::optional<Spot> spot = m_document.view().activeSpot();
    Inspection inspection;
    QString explanation = "Point at a cell in any pane to see where it goes. Click to keep it.";
    try {
        if (spot) inspection = inspect(scene, *spot);
        if (spot) explanation = explanationOf(inspection);
    } catch (const Error& error) {
        explanation = qText(error.what());
    }
    m_heading->setText(inspection.dirty                                                        ? "Dirty padding"
                       : !spot || inspection.element                                           ? "Element"
                       : scene.buffers[spot->side].packed || scene.buffers[spot->side].threads ? "No element"
                                                                                               : "Padding");
    setTone(m_formula->label(), spot ? Tone::Normal : Tone::Muted);
    const QFont font = inspection.element ? codeFont(0.95) : textFont();
    if (font.family() != m_formula->label().font().family()) m_formula->label().setFont(font);
    m_formula->setText(explanation);

    // A plain side's index is the logical one.
    const bool showsLogical = scene.storedLayout(scene.host).text() != "plain" || scene.buffers[scene.host].packed;
    m_logicalName->setVisible(showsLogical);
    m_logical->setVisible(showsLogical);
    m_logical->setText(inspection.element ? listText(*inspection.element) : kNothing);
    for (const Side side : kSides) showSide(side, inspection);
    showCode(inspection);
    for (QWidget* part : std::initializer_list<QWidget*>{m_holderName, m_holder, m_bankName, m_bank})
        part->setVisible(scene.access != nullptr);
    if (scene.access) {
        const std::optional<SlotDetails>& stored = inspection.details[opposite(scene.host)];
        m_holder->setText(inspection.element ? qText(describeHolders(scene, *spot)) : kNothing);
        m_bank->setText(stored ? QString::number(bankOf(stored->slot, stored->dtype)) : kNothing);
    }
    const bool isRescaled = scene.compared && scene.compared->rescale != Rescale{};
    m_unscaledName->setVisible(isRescaled);
    m_unscaled->setVisible(isRescaled);
    m_unscaled->setText(inspection.unscaled ? numberText(*inspection.unscaled, 7) : kNothing);
    m_errorName->setVisible(!scene.showsPacking());
    m_error->setVisible(!scene.showsPacking());
    m_errorName->setText(scene.compared ? "Error" : "Cast error");
    m_error->setText(inspection.castError ? numberText(*inspection.castError, 3) : kNothing);
}

void Inspector::showCode(const Inspection& inspection) {
    const Scene& scene = *m_document.scene();
    const std::optional<QuantisedElement>& element = inspection.quantised;
    const QuantisedElement shown = element.value_or(QuantisedElement{});
    const bool addsBias = shown.zero == 0 && shown.bias != 0;
    const bool isInFile = !element || shown.bits[0].fileByte;
    const bool saysWhose = scene.compared && scene.weights.source && scene.weights.result && element;
    // A line may break only after the comma.
    const QString places = qText(join(placesOf(shown), "\n")).replace("bits ", "bits\u00A0").replace("–", "–\u2060");
    const std::pair<QString, QString> rows[] = {
        {!saysWhose                                 ? "Code"
         : inspection.quantisedSide == Side::Source ? "Ref. code"
                                                    : "Other code",
         numberText(shown.code)},
        {"Scale", numberText(shown.scale, 7)},
        {addsBias ? "Bias" : "Zero point", numberText(addsBias ? shown.bias : shown.zero, 7)},
        {isInFile ? "In the file" : "In the tensor", places}};
    const bool isQuantised = scene.weights.source || scene.weights.result;
    for (std::size_t row = 0; row < m_codeRows.size(); ++row) {
        const auto [name, figure] = m_codeRows[row];
        name->setVisible(isQuantised);
        figure->setVisible(isQuantised);
        if (!isQuantised) continue;
        name->setText(rows[row].first);
        figure->setText(element ? rows[row].second : kNothing);
    }
    m_codeBits->setVisible(isQuantised);
    if (isQuantised)
        m_codeBits->setFields(element ? splitBits(shown.bits[0]) : std::vector<BitField>{{"", "        "}});
}

void Inspector::showSide(Side side, const Inspection& inspection) {
    const std::optional<SlotDetails>& details = inspection.details[side];
    const SideRows& rows = m_sides[side];
    const Scene& scene = *m_document.scene();
    const QString title = scene.compared && side == Side::Source ? "Ref." : qText(scene.titleOf(side));
    const DType dtype = scene.compared ? scene.compared->sides[side].tensor.dtype() : scene.buffers[side].dtype;
    rows.indexName->setText(title + " index");
    rows.offsetName->setText(title + " offset");
    rows.dtype->setText(!scene.compared       ? qText(scene.storageOf(side))
                        : scene.weights[side] ? title + " value"
                                              : title + " " + qText(scene.storageOf(side)));
    // A quantised weight's rows take the room of the bits.
    rows.bits->setVisible(scene.storageOf(side) == nameOf(dtype) && !scene.weights.source && !scene.weights.result);
    const bool repeats = scene.showsPacking() && side == Side::Result;
    rows.dtype->setVisible(!repeats);
    rows.value->setVisible(!repeats);
    rows.index->setText(details ? listText(details->index) : kNothing);
    rows.offset->setText(details ? offsetText(*details) : kNothing);
    const std::optional<double>& decoded = inspection.decoded[side];
    rows.value->setText(decoded                                  ? numberText(*decoded, 7)
                        : details && !scene.buffers[side].packed ? qText(valueText(details->bits, dtype))
                                                                 : kNothing);
    std::vector<BitField> fields = splitBits(details ? details->bits : 0, dtype);
    for (BitField& field : fields) {
        if (!details) field.digits.assign(field.digits.size(), ' ');
    }
    rows.bits->setFields(std::move(fields));
}

void Inspector::showComparison(const Scene& scene) {
    const bool holds = scene.compared && (m_document.diagnosis() != nullptr || m_document.isPreparing());
    const std::vector<MeasuredFigure> figures = figuresOf(holds ? scene.compared->measurement : std::nullopt);
    for (std::size_t row = 0; row < figures.size(); ++row) {
        const auto [name, figure] = m_comparisonRows[row];
        for (QLabel* label : {name, figure}) label->setVisible(scene.compared && !figures[row].text.empty());
        figure->setText(qText(figures[row].text));
        setTone(*figure, figures[row].isBad ? Tone::Danger : Tone::Normal);
    }
}

void Inspector::showTensor() {
    const Scene* scene = m_document.scene();
    if (scene == nullptr) return;
    m_wholeHeading->setText(!scene->compared ? "Tensor" : scene->isLinked() ? "All elements" : "Nothing was measured");
    for (QWidget* part : m_tensorRows) part->setVisible(!scene->compared);
    showComparison(*scene);
    if (scene->compared) return;
    const std::optional<CastReport>& report = m_document.castReport();
    const Statistics values = report ? report->before : Statistics{};
    const QString absent = report ? kNothing : "…";
    m_range->setText(values.finiteCount > 0 ? numberText(values.min) + " … " + numberText(values.max) : absent);
    m_mean->setText(values.finiteCount > 0 ? numberText(values.mean) : absent);
    m_nonFinite->setText(report ? countText(values.nanCount) + " / " + countText(values.infiniteCount) : absent);
    setTone(*m_nonFinite, values.nanCount + values.infiniteCount > 0 ? Tone::Danger : Tone::Normal);
    for (QWidget* part : {m_lostName, m_lost}) part->setVisible(!scene->showsPacking());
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
