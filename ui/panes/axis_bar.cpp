#include "ui/panes/axis_bar.h"

#include <QAbstractButton>
#include <QMenu>
#include <QPainter>
#include <QSlider>
#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "ui/panes/annotations.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// Above and below its text, together.
constexpr int kChipPaddingPx = 8;

class Chip : public QAbstractButton {
public:
    Chip(const DeviceAxis& axis, const RoleName& name, QWidget* parent) : QAbstractButton(parent), m_axis(axis) {
        setText(chipText(axis, name.role, name.blueFirst));
        setFont(textFont(0.92, QFont::Bold));
        setEnabled(axis.extent > 1);
        setAttribute(Qt::WA_Hover);
        setFocusPolicy(Qt::TabFocus);
        setCursor(Qt::PointingHandCursor);
        if (isEnabled()) setToolTip(QString(name.title) + ". Click to move this axis.");
    }

    [[nodiscard]] QSize sizeHint() const override {
        return {fontMetrics().horizontalAdvance(text()) + 17, fontMetrics().height() + kChipPaddingPx};
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        drawChip(painter, rect(), text(), theme().colourOf(m_axis), isEnabled() && (underMouse() || hasFocus()));
    }

private:
    DeviceAxis m_axis;
};

}  // namespace

AxisBar::AxisBar(Document& document, Side side, QWidget& canvas)
    : m_document(document), m_side(side), m_canvas(canvas), m_paddingNotes(new ElidedLabel) {
    setObjectName(side == Side::Source ? "sourceAxes" : "resultAxes");
    m_paddingNotes->setParent(this);
    m_paddingNotes->setFont(textFont(0.92));
    connect(&document, &Document::sceneChanged, this, &AxisBar::rebuild);
    connect(&document.view(), &ViewState::framingChanged, this, [this] {
        const Arrangement& arrangement = m_document.view().arrangement(m_side);
        const bool sameChips = arrangement.roles == m_roles && arrangement.blueFirst == m_blueFirst;
        sameChips ? moveSliders() : rebuild();
    });
}

void AxisBar::rebuild() {
    qDeleteAll(std::exchange(m_chips, {}));
    for (const Slider& old : std::exchange(m_sliders, {})) {
        delete old.label;
        delete old.slider;
    }
    const std::vector<DeviceAxis>& axes = m_document.scene()->axes[m_side];
    m_roles = m_document.view().arrangement(m_side).roles;
    m_blueFirst = m_document.view().arrangement(m_side).blueFirst;
    const std::optional<ComparedTensors>& compared = m_document.scene()->compared;
    for (std::size_t axis = 0; axis < axes.size() && (!compared || compared->sides[m_side].absence.empty()); ++axis) {
        auto* chip = new Chip(axes[axis], nameOf(m_roles[axis], m_blueFirst), this);
        connect(chip, &QAbstractButton::clicked, this,
                [this, axis, chip] { showMenu(axis, chip->mapToGlobal(chip->rect().bottomLeft())); });
        chip->show();
        setTabOrder(m_chips.empty() ? &m_canvas : m_chips.back(), chip);
        m_chips.push_back(chip);
        if (m_roles[axis] == AxisRole::Slider && axes[axis].extent > 1) addSlider(axis);
    }
    m_paddingNotes->setLine(axes.empty() ? "A scalar has no axes."
                            : m_document.scene()->compared
                                ? ""
                                : qText(join(paddingNotes(m_document.scene()->buffers[m_side].layout), "; ")));
    moveSliders();
    flow();
}

void AxisBar::addSlider(std::size_t axis) {
    const std::int64_t extent = m_document.scene()->axes[m_side][axis].extent;
    const Slider added{axis, makeLabel({}, Tone::Muted), new QSlider(Qt::Horizontal, this)};
    added.label->setParent(this);
    added.slider->setRange(0, static_cast<int>(std::min<std::int64_t>(extent - 1, std::numeric_limits<int>::max())));
    added.slider->setPageStep(1);
    connect(added.slider, &QSlider::valueChanged, this, [this, axis](int position) {
        Arrangement arrangement = m_document.view().arrangement(m_side);
        arrangement.pinned[axis] = position;
        m_document.view().setArrangement(m_side, arrangement);
    });
    added.label->show();
    added.slider->show();
    m_sliders.push_back(added);
}

void AxisBar::moveSliders() {
    for (const Slider& each : m_sliders) {
        const std::int64_t position = m_document.view().arrangement(m_side).pinned[each.axis];
        const QSignalBlocker quiet(each.slider);
        each.slider->setValue(static_cast<int>(std::min<std::int64_t>(position, each.slider->maximum())));
        each.label->setText(qText(m_document.scene()->axes[m_side][each.axis].name) + " = " +
                            QString::number(position));
    }
}

void AxisBar::flow() {
    constexpr int kGapPx = 4;
    const int linePx = QFontMetrics(textFont(0.92)).height() + kChipPaddingPx;
    QPoint next;
    const auto place = [&](QWidget& widget, int widthPx) {
        if (next.x() > 0 && next.x() + widthPx > width()) next = {0, next.y() + linePx + kGapPx};
        widget.setGeometry(QRect(next, QSize(std::min(widthPx, width() - next.x()), linePx)));
        next.rx() += widthPx + kGapPx;
    };
    for (QAbstractButton* chip : m_chips) place(*chip, chip->sizeHint().width());
    next.rx() += m_chips.empty() ? 0 : kGapPx;
    m_paddingNotes->setVisible(!m_paddingNotes->text().isEmpty());
    if (!m_paddingNotes->isHidden()) place(*m_paddingNotes, m_paddingNotes->sizeHint().width());
    // On a line of their own, the notes take no more than a line of text.
    if (!m_paddingNotes->isHidden() && m_paddingNotes->x() == 0 && next.y() > 0) {
        m_paddingNotes->resize(m_paddingNotes->width(), linePx - kChipPaddingPx);
        next.ry() -= kChipPaddingPx;
    }
    for (const Slider& each : m_sliders) {
        const QString longest = qText(m_document.scene()->axes[m_side][each.axis].name) + " = " +
                                QString::number(each.slider->maximum()) + "  ";
        const int labelPx = each.label->fontMetrics().horizontalAdvance(longest);
        next = {0, next.y() + linePx + kGapPx};
        each.label->setGeometry(0, next.y(), labelPx, linePx);
        each.slider->setGeometry(labelPx, next.y(), width() - labelPx, linePx);
    }
    setFixedHeight(next.y() + linePx);
}

void AxisBar::resizeEvent(QResizeEvent* /*event*/) {
    flow();
}

void AxisBar::showMenu(std::size_t axis, QPoint where) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    // Its entries are about this scene's axes.
    connect(&m_document, &Document::sceneChanged, menu, &QMenu::close);
    ViewState& view = m_document.view();
    const DeviceAxis& described = m_document.scene()->axes[m_side][axis];
    for (const RoleName& name : kRoleNames) {
        if (name.role == AxisRole::Colour && described.extent != 3 && described.extent != 4) continue;
        QAction* action = menu->addAction(QString(name.title) + "\t" + name.symbol, this, [this, &view, axis, name] {
            if (name.role == AxisRole::Colour)
                m_document.edit([](Settings& settings) { settings.colouring.by = ColourBy::Value; });
            Arrangement arrangement = view.arrangement(m_side);
            arrangement.assign(axis, name.role);
            if (name.role == AxisRole::Colour) arrangement.blueFirst = name.blueFirst;
            view.setArrangement(m_side, arrangement);
        });
        action->setCheckable(true);
        action->setChecked(&nameOf(m_roles[axis], m_blueFirst) == &name);
    }
    menu->addSeparator();
    const std::int64_t position = view.arrangement(m_side).pinned[axis];
    menu->addAction("Select All of " + qText(described.name) + " = " + QString::number(position), this,
                    [this, &view, axis, position] { view.selectWholeIndex(m_side, axis, position); });
    menu->addAction("Default Arrangement", this, [this, &view] { view.resetArrangement(m_side); });
    menu->popup(where);
}

}  // namespace layoutscope
