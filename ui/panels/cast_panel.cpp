#include "ui/panels/cast_panel.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QEvent>
#include <QGridLayout>

#include "ui/fields/choices.h"
#include "ui/panels/histogram_chart.h"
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
    {&CastReport::lostNan, "lostNan", "NaN lost", "Was NaN, and became a number"},
};

/// A figure that leads to an element, if there is one.
QString linkTo(std::int64_t position, const QString& figure) {
    if (position < 0) return figure;
    return QString("<a href='%1' style='color: %2'>%3</a>").arg(position).arg(theme().accent.name(), figure);
}

QVBoxLayout* makeSection(const QString& heading, QLayout* content) {
    auto* section = new QVBoxLayout;
    section->setSpacing(6);
    section->addWidget(makeHeading(heading));
    section->addLayout(content);
    section->addStretch();
    return section;
}

}  // namespace

CastPanel::CastPanel(Document& document, Form& form) : m_document(document) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(11, 9, 11, 8);
    row->setSpacing(11);
    row->addLayout(makeChart(), 1);
    row->addWidget(makeRule(Qt::Vertical));
    row->addLayout(makeSection("Losses", makeLosses()));
    row->addWidget(makeRule(Qt::Vertical));
    row->addLayout(makeSection("Options", makeOptions(form)));
    connect(&document, &Document::analysisChanged, this, &CastPanel::showReport);
}

QLayout* CastPanel::makeChart() {
    m_key->setTextFormat(Qt::RichText);
    m_key->setFont(textFont(0.92));
    m_key->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    setTone(*m_key, Tone::Muted);
    auto* header = new QHBoxLayout;
    header->setSpacing(9);
    header->addWidget(makeHeading("Values"));
    header->addWidget(m_key, 1);
    auto* column = new QVBoxLayout;
    column->setSpacing(4);
    column->addLayout(header);
    column->addWidget(makeHistogramChart(m_document), 1);
    return column;
}

QLayout* CastPanel::makeLosses() {
    auto* grid = new QGridLayout;
    grid->setSpacing(5);
    const auto add = [&](const char* objectName, const QString& title, const QString& meaning) {
        QLabel* name = makeLabel(title, Tone::Muted);
        name->setToolTip(meaning);
        QLabel* figure = addFigure(*grid, name, objectName);
        figure->setTextFormat(Qt::RichText);
        figure->setWordWrap(false);
        figure->setMinimumWidth(figure->fontMetrics().horizontalAdvance("0.000e-00"));
        figure->setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
        connect(figure, &QLabel::linkActivated, this,
                [this](const QString& position) { m_document.view().selectElement(position.toLongLong()); });
        return figure;
    };
    for (std::size_t i = 0; i < m_losses.size(); ++i) {
        m_losses[i] = add(kLossRows[i].objectName, kLossRows[i].title, kLossRows[i].meaning);
    }
    m_largestError = add("largestError", "Largest error", "Among the elements that stay finite");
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
        Settings settings = m_document.settings();
        settings.target.saturate = checked;
        m_document.apply(settings);
    });
    grid->addWidget(saturate, 1, 2, 1, 2);

    auto* backend = new FieldBox("backend", 9, [this](const QString& name) {
        Settings settings = m_document.settings();
        settings.backend = name.toStdString();
        m_document.apply(settings);
    });
    backend->setAccessibleName("Backend");
    backend->setReadOnly(true);
    backend->setChoices(backendChoices, 60);
    place("Run on", backend, 2, 0, 3);

    connect(&m_document, &Document::settingsChanged, this, [this, saturate, backend] {
        saturate->setChecked(m_document.settings().target.saturate);
        backend->display(qText(m_document.settings().backend));
    });
    return grid;
}

void CastPanel::showReport() {
    const Scene* scene = m_document.scene();
    if (scene == nullptr) return;
    const QString before =
        qText(nameOf(scene->buffers.source.dtype)) + (scene->conversion.cast.rescale ? ", rescaled" : "");
    m_key->setText(QString("<span style='color: %1'>■</span> %2 &nbsp; <span style='color: %3'>□</span> cast to %4")
                       .arg(QColor(blend(theme().card.rgb(), theme().accent.rgb(), 0.5)).name(), before,
                            theme().axes[1].name(), qText(nameOf(scene->buffers.result.dtype))));

    const std::optional<CastReport>& report = m_document.castReport();
    for (std::size_t i = 0; i < m_losses.size(); ++i) {
        const Loss loss = report ? *report.*kLossRows[i].loss : Loss{};
        m_losses[i]->setText(report ? linkTo(loss.firstPosition, countText(loss.count)) : "…");
    }
    m_largestError->setText(report ? linkTo(report->largestErrorPosition, numberText(report->largestError, 3)) : "…");
}

void CastPanel::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange) showReport();
    QWidget::changeEvent(event);
}

}  // namespace layoutscope
