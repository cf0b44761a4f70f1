#include "ui/panels/cast_panel.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QEvent>
#include <QGridLayout>

#include "ui/charts/charts.h"
#include "ui/document/search.h"
#include "ui/fields/choices.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct LossRow {
    Loss CastReport::* loss;
    const char* objectName;
    const char* title;
    const char* meaning;
};

constexpr LossRow kLossRows[] = {
    {&CastReport::overflowed, "overflowed", "Overflowed", "Out of range, and became infinite or NaN, or wrapped"},
    {&CastReport::clamped, "clamped", "Clamped", "Out of range, and held at the end of it"},
    {&CastReport::flushed, "flushed", "Flushed to zero", "Was not zero, and became zero"},
    {&CastReport::newNan, "newNan", "New NaN", "Was a number, and became NaN; these have overflowed too"},
    {&CastReport::lostNan, "lostNan", "NaN lost", "Was NaN, and became a number"},
};

/// A figure that leads nowhere is no Tab stop.
void showLinked(QLabel& label, bool leadsSomewhere, const QString& figure) {
    label.setText(leadsSomewhere ? QString("<a href='go' style='color: %1'>%2</a>").arg(theme().accent.name(), figure)
                                 : figure);
    label.setFocusPolicy(leadsSomewhere ? Qt::StrongFocus : Qt::NoFocus);
}

}  // namespace

QString lossSummary(const CastReport& report) {
    QStringList parts;
    for (const auto& [loss, name] : {std::pair(&CastReport::overflowed, "overflowed"),
                                     {&CastReport::clamped, "clamped"},
                                     {&CastReport::flushed, "flushed"},
                                     {&CastReport::lostNan, "NaN"}}) {
        if ((report.*loss).count > 0) parts << countText((report.*loss).count) + " " + name;
    }
    return !parts.isEmpty() ? parts.join('\n') : report.largestError > 0 ? "rounding" : "nothing";
}

CastPanel::CastPanel(Document& document, Form& form) : m_document(document) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(12, 7, 12, 6);
    row->setSpacing(11);
    row->addWidget(makeHistogramChart(document), 1);
    row->addWidget(makeRule(Qt::Vertical));
    row->addLayout(makeLosses());
    row->addWidget(makeRule(Qt::Vertical));
    row->addLayout(makeOptions(form));
    connect(&document, &Document::analysisChanged, this, &CastPanel::showReport);
}

QLayout* CastPanel::makeLosses() {
    QGridLayout* grid = makeFigureGrid();
    grid->setHorizontalSpacing(8);
    const auto add = [&](const char* objectName, const QString& title, const QString& meaning,
                         const std::function<void()>& follow) {
        QLabel* name = makeLabel(title, Tone::Muted);
        name->setToolTip(meaning);
        QLabel* figure = addFigure(*grid, name, objectName);
        figure->setTextFormat(Qt::RichText);
        figure->setWordWrap(false);
        figure->setMinimumWidth(figure->fontMetrics().horizontalAdvance("0.000e-00"));
        figure->setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
        connect(figure, &QLabel::linkActivated, this, follow);
        return figure;
    };
    for (std::size_t i = 0; i < m_losses.size(); ++i) {
        m_losses[i] = add(kLossRows[i].objectName, kLossRows[i].title, kLossRows[i].meaning,
                          [this, i] { selectNextLoss(m_document, kLossRows[i].loss); });
        m_losses[i]->setToolTip("Each click goes to the next such element");
    }
    m_largestError = add("largestError", "Largest error", "Among the elements that stay finite", [this] {
        m_document.view().jumpTo(spotOfElement(*m_document.scene(), m_document.castReport()->largestErrorPosition));
    });
    grid->setRowStretch(grid->rowCount(), 1);
    return grid;
}

QLayout* CastPanel::makeOptions(Form& form) {
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(6);
    grid->setVerticalSpacing(4);
    const auto place = [&](const QString& title, FieldBox* box, int row, int column, int span) {
        grid->addWidget(makeLabel(title, Tone::Muted), row, column);
        grid->addWidget(box, row, column + 1, 1, span);
    };
    const auto addNumber = [&](Field field, const char* name, const QString& title, const QString& hint, int column) {
        FieldBox* box = form.makeBox(field, name, "The result is x·scale + bias. Fractions such as 1/255 work.", 6);
        box->setAccessibleName(title);
        box->setPlaceholderText(hint);
        place(title, box, 0, column, 1);
    };
    addNumber(Field::Scale, "scale", "Scale", "1", 0);
    addNumber(Field::Bias, "bias", "Bias", "0", 2);

    FieldBox* fill = form.makeBox(Field::Fill, "fill", "What padding holds: a number, lowest or nan", 6);
    fill->setPlaceholderText("0");
    fill->setChoices(fillChoices, 52);
    place("Fill", fill, 1, 0, 1);

    auto* saturate = new QCheckBox("Saturate");
    saturate->setObjectName("saturate");
    saturate->setToolTip("Clamp where a float would overflow or an integer would wrap");
    connect(saturate, &QCheckBox::clicked, this, [this](bool checked) {
        m_document.edit([checked](Settings& settings) { settings.target.saturate = checked; });
    });
    grid->addWidget(saturate, 1, 2, 1, 2);

    auto* backend = new FieldBox("backend", 9, [this](const QString& name) {
        m_document.edit([&](Settings& settings) { settings.backend = name.toStdString(); });
    });
    backend->setAccessibleName("Backend");
    backend->setReadOnly(true);
    backend->setChoices(backendChoices, 60);
    place("Run on", backend, 2, 0, 3);
    grid->setRowStretch(3, 1);

    connect(&m_document, &Document::settingsChanged, this, [this, saturate, backend] {
        saturate->setChecked(m_document.settings().target.saturate);
        backend->display(qText(m_document.settings().backend));
    });
    return grid;
}

void CastPanel::showReport() {
    const std::optional<CastReport>& report = m_document.castReport();
    for (std::size_t i = 0; i < m_losses.size(); ++i) {
        const Loss loss = report ? *report.*kLossRows[i].loss : Loss{};
        showLinked(*m_losses[i], loss.count > 0, report ? countText(loss.count) : "…");
    }
    showLinked(*m_largestError, report && report->largestError > 0, report ? numberText(report->largestError, 3) : "…");
}

void CastPanel::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange) showReport();
    QWidget::changeEvent(event);
}

}  // namespace layoutscope
