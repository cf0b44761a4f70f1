#include "ui/panels/raw_page.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QSlider>
#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/io/input.h"
#include "ui/fields/field_box.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct TallyRow {
    std::int64_t RawBytes::* bytes;
    const char* objectName;
    const char* title;
    Tone tone;  ///< Of any figure but 0.
};

constexpr TallyRow kTallyRows[] = {
    {&RawBytes::used, "bytesUsed", "Bytes used", Tone::Normal},
    {&RawBytes::skipped, "bytesSkipped", "Skipped", Tone::Normal},
    {&RawBytes::gaps, "bytesInGaps", "In gaps", Tone::Normal},
    {&RawBytes::leftOver, "bytesLeftOver", "Left over", Tone::Warning},
    {&RawBytes::missing, "bytesMissing", "Missing", Tone::Danger},
};

QSlider* makeSlider(const char* objectName, const QString& title) {
    auto* slider = new QSlider(Qt::Horizontal);
    slider->setObjectName(objectName);
    slider->setAccessibleName(title);
    slider->setToolTip("Drag, or step by one element with the arrow keys. It reaches as far as the bytes do.");
    return slider;
}

void place(QSlider& slider, std::int64_t position, std::int64_t last) {
    const auto steps = [](std::int64_t count) {
        return static_cast<int>(std::clamp<std::int64_t>(count, 0, std::numeric_limits<int>::max()));
    };
    const QSignalBlocker quiet(slider);
    slider.setRange(0, steps(std::max(position, last)));
    slider.setValue(steps(position));
    slider.setEnabled(slider.maximum() > 0);
}

}  // namespace

RawPage::RawPage(Document& document, Form& form) : m_document(document) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(12, 8, 12, 8);
    row->setSpacing(14);
    row->addLayout(makeControls(form), 1);
    row->addWidget(makeRule(Qt::Vertical));
    row->addLayout(makeTally());
    connect(&document, &Document::settingsChanged, this, &RawPage::showBytes);
    connect(&document, &Document::sceneChanged, this, &RawPage::showBytes);
}

QGridLayout* RawPage::makeControls(Form& form) {
    FieldBox* offset = form.makeBox(Field::Offset, "offset", "Bytes to skip, in decimal or 0x hexadecimal", 9);
    offset->setPlaceholderText("0");
    m_pitch = new FieldBox("pitch", 9, [this](const QString& text) { enterPitch(text); });
    m_pitch->setAccessibleName("Row pitch");
    m_pitch->setToolTip("Bytes from the start of one row to the next");
    FieldBox* strides = form.makeBox(Field::Strides, "strides", "One stride for each axis, in elements", 16);
    strides->setPlaceholderText("row-major");
    FieldBox* order = form.makeBox(Field::ByteOrder, "byteOrder", "Which byte of an element comes first", 6);
    order->setPlaceholderText("little");
    order->setReadOnly(true);
    order->setChoices([](const QString& /*query*/) { return std::vector<Choice>{{"little"}, {"big"}}; }, 0);

    m_offsetSlider = makeSlider("offsetSlider", "Offset");
    connect(m_offsetSlider, &QSlider::valueChanged, this, [this](int steps) {
        const std::int64_t bytes = steps * m_bytes->elementBytes + m_bytes->skipped % m_bytes->elementBytes;
        m_document.edit([bytes](Settings& settings) { settings.input.offset = std::to_string(bytes); });
    });
    m_pitchSlider = makeSlider("pitchSlider", "Row pitch");
    connect(m_pitchSlider, &QSlider::valueChanged, this, [this](int steps) {
        enterPitch(steps == 0 ? "" : QString::number(m_bytes->pitch->denseBytes + steps * m_bytes->elementBytes));
    });

    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(8);
    grid->setVerticalSpacing(6);
    grid->addWidget(makeLabel("Offset, bytes", Tone::Muted), 0, 0);
    grid->addWidget(offset, 0, 1);
    grid->addWidget(m_offsetSlider, 0, 2, 1, 3);
    grid->addWidget(makeLabel("Row pitch, bytes", Tone::Muted), 1, 0);
    grid->addWidget(m_pitch, 1, 1);
    grid->addWidget(m_pitchSlider, 1, 2, 1, 3);
    grid->addWidget(makeLabel("Byte order", Tone::Muted), 2, 0);
    grid->addWidget(order, 2, 1);
    grid->addWidget(makeLabel("Strides, elements", Tone::Muted), 2, 2);
    grid->addWidget(strides, 2, 3, 1, 2);
    grid->setColumnStretch(4, 1);
    grid->setRowStretch(3, 1);
    return grid;
}

QGridLayout* RawPage::makeTally() {
    auto* grid = new QGridLayout;
    grid->setSpacing(5);
    for (std::size_t row = 0; row < m_tally.size(); ++row) {
        m_tally[row] = addFigure(*grid, makeLabel(kTallyRows[row].title, Tone::Muted), kTallyRows[row].objectName);
        m_tally[row]->setMinimumWidth(m_tally[row]->fontMetrics().horizontalAdvance("000,000,000"));
    }
    grid->setRowStretch(grid->rowCount(), 1);
    return grid;
}

void RawPage::enterPitch(const QString& text) {
    try {
        const std::int64_t bytes = text.trimmed().isEmpty() ? 0 : parseOffset(text.trimmed().toStdString());
        setStyleProperty(*m_pitch, "faulty", false);
        m_document.edit([bytes](Settings& settings) {
            settings.pitchBytes = bytes;
            settings.input.strides.clear();
        });
    } catch (const Error&) {
        setStyleProperty(*m_pitch, "faulty", m_pitch->isModified());
        m_document.announce("A pitch is a number of bytes such as 704 or 0x2c0");
    }
}

void RawPage::showBytes() {
    const Settings& settings = m_document.settings();
    const Shown* shown = m_document.shown();
    const Diagnosis* diagnosis = m_document.diagnosis();
    const bool inferred = shown != nullptr && shown->settings.namesSameTensor(settings);
    m_bytes = m_document.entry() == nullptr || isAnyShape(settings)
                  ? std::nullopt
                  : RawBytes::of(*m_document.entry(), diagnosis != nullptr ? diagnosis->shownAs : settings.input,
                                 inferred ? std::optional(shown->input.tensor.shape()) : std::nullopt);
    setEnabled(!isAnyShape(settings));
    for (std::size_t row = 0; row < m_tally.size(); ++row) {
        const std::int64_t bytes = m_bytes ? *m_bytes.*kTallyRows[row].bytes : 0;
        m_tally[row]->setText(m_bytes ? countText(bytes) : "–");
        setTone(*m_tally[row], bytes > 0 ? kTallyRows[row].tone : Tone::Normal);
    }

    const std::int64_t step = m_bytes ? m_bytes->elementBytes : 1;
    const RawBytes::Pitch pitch = m_bytes ? m_bytes->pitch.value_or(RawBytes::Pitch{}) : RawBytes::Pitch{};
    m_pitch->setPlaceholderText(pitch.bytes > 0 ? QString::number(pitch.bytes) : "no rows");
    m_pitch->display(settings.pitchBytes > 0 ? QString::number(pitch.bytes > 0 ? pitch.bytes : settings.pitchBytes)
                                             : "");
    // With a -1 the shape gives way, so there is always room.
    const bool shrinks =
        m_bytes && (trim(settings.input.shape).empty() || settings.input.shape.find("-1") != std::string::npos);
    constexpr std::int64_t kUsualHeaderBytes = 1024;
    const std::int64_t lastOffset = !m_bytes  ? 0
                                    : shrinks ? std::min(m_bytes->total - step, kUsualHeaderBytes)
                                              : m_bytes->skipped + m_bytes->leftOver;
    const std::int64_t lastPitch =
        shrinks ? 2 * pitch.denseBytes : std::min(pitch.largestBytes, 2 * pitch.denseBytes + 256);
    place(*m_offsetSlider, m_bytes ? m_bytes->skipped / step : 0, lastOffset / step);
    place(*m_pitchSlider, (pitch.bytes - pitch.denseBytes) / step,
          pitch.denseBytes > 0 ? (lastPitch - pitch.denseBytes) / step : 0);
}

}  // namespace layoutscope
