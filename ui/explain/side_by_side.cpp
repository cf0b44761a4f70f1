#include "ui/explain/side_by_side.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QPainter>
#include <QPushButton>
#include <QShortcut>

#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kMarginPx = 10;

/// The colours of one pane.
class ScaleBar : public QWidget {
public:
    ScaleBar(const PairState& state, const PairPane& pane) : m_state(state), m_pane(pane) {
        setFixedHeight(scaleHeightPx());
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        if (!m_state.pair) return;
        QPainter painter(this);
        drawScale(painter, {kRowRulerPx, 0}, width() - kRowRulerPx - 8,
                  m_state.pair->scaleOf(m_pane.part(), m_state.magnifiesError, theme().dark));
    }

private:
    const PairState& m_state;
    const PairPane& m_pane;
};

}  // namespace

SideBySide::SideBySide(std::array<QString, 3> titles) : m_titles(std::move(titles)), m_readout(new ElidedLabel) {
    setObjectName("sideBySide");
    m_readout->setObjectName("pairReadout");
    m_readout->setFont(codeFont());
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(kMarginPx, 8, kMarginPx, 8);
    grid->setHorizontalSpacing(0);
    for (int place = 0; place < 3; ++place) {
        m_panes[place] = new PairPane(
            m_state, kPairParts[place], [this] { follow(); },
            [this](const std::string& message) { m_readout->setLine(qText(message)); });
        m_headings[place] = makeHeading();
        m_headings[place]->setIndent(kRowRulerPx);
        m_headings[place]->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        m_scales[place] = new ScaleBar(m_state, *m_panes[place]);
        grid->addWidget(m_headings[place], 0, place);
        grid->addWidget(m_panes[place], 1, place);
        grid->addWidget(m_scales[place], 2, place);
        grid->setColumnStretch(place, 1);
    }
    grid->addWidget(m_readout, 3, 0, 1, 3);
    grid->addLayout(makeControls(), 4, 0, 1, 3);
    follow();
}

QLayout* SideBySide::makeControls() {
    auto* row = new QHBoxLayout;
    row->setSpacing(6);
    const auto bind = [this](const char* keys, const auto& run) {
        auto* shortcut = new QShortcut(this);
        shortcut->setKeys(QKeySequence::listFromString(keys));
        connect(shortcut, &QShortcut::activated, this, run);
    };
    const auto add = [&](const char* name, const char* text, const char* keys, const char* tip, const auto& run) {
        QPushButton* button = makeButton(name, text, run);
        button->setToolTip(tip);
        bind(keys, run);
        row->addWidget(button);
    };
    add("flip", "Flip (F)", "F", "Swaps the first two pictures in place, so that what differs jumps out",
        [this] { flip(); });
    add("nextWorst", "Next Worst (W)", "W", "Goes to the next largest error; Shift+W goes back",
        [this] { goToWorst(1); });
    add("fitPair", "Fit (0)", "0", "Shows everything. Scroll or + and − zoom, and dragging pans", [this] {
        m_state.camera = {};
        follow();
    });
    bind("Shift+W", [this] { goToWorst(-1); });
    bind("+; =", [this] { zoom(1.6); });
    bind("-", [this] { zoom(1 / 1.6); });
    auto* magnify = new QCheckBox("Magnify the error");
    magnify->setObjectName("magnifyError");
    connect(magnify, &QCheckBox::toggled, this, [this](bool on) {
        m_state.magnifiesError = on;
        follow();
    });
    row->addStretch();
    row->addWidget(magnify);
    return row;
}

void SideBySide::resizeEvent(QResizeEvent* /*event*/) {
    // Panes that differ by a pixel could wrap their tiles differently.
    for (PairPane* pane : m_panes)
        pane->setMaximumWidth(std::max(pane->minimumWidth(), (contentsRect().width() - 2 * kMarginPx) / 3));
}

void SideBySide::setPair(std::shared_ptr<const TensorPair> pair) {
    if (pair && pair->shape() != m_shape) {
        m_shape = pair->shape();
        m_state = {.magnifiesError = m_state.magnifiesError};
    }
    m_state.pair = std::move(pair);
    m_worstRank = -1;
    follow();
}

void SideBySide::goTo(std::int64_t position) {
    m_state.hover.reset();
    m_state.selection = position;
    m_state.camera = m_panes[0]->cameraRevealing(position, true);
    follow();
}

void SideBySide::magnifyError() {
    findChild<QCheckBox*>()->setChecked(true);
}

void SideBySide::flip() {
    const PairPart first = m_panes[0]->part();
    m_panes[0]->setPart(m_panes[1]->part());
    m_panes[1]->setPart(first);
    follow();
}

void SideBySide::goToWorst(int step) {
    if (!m_state.pair) return;
    const std::vector<Difference>& worst = m_state.pair->comparison.worst;
    const auto count = static_cast<int>(worst.size());
    if (count == 0) return m_readout->setLine("Every element is exactly equal.");
    m_worstRank = (std::max(m_worstRank + step, -1) + count) % count;
    goTo(flatten(m_shape, worst[m_worstRank].index));
}

void SideBySide::zoom(double factor) {
    if (!m_state.pair) return;
    m_state.camera = m_panes[0]->cameraZoomed(factor, m_state.selection);
    follow();
}

void SideBySide::follow() {
    for (std::size_t place = 0; place < m_panes.size(); ++place) {
        m_panes[place]->refresh();
        m_headings[place]->setText(m_titles[static_cast<std::size_t>(m_panes[place]->part())]);
        m_scales[place]->update();
    }
    try {
        m_readout->setLine(readoutText());
    } catch (const Error& error) {
        m_readout->setLine(qText(error.what()));
    }
}

QString SideBySide::readoutText() const {
    if (!m_state.pair) return {};
    const Comparison& comparison = m_state.pair->comparison;
    const std::optional<std::int64_t> position = m_state.hover ? m_state.hover : m_state.selection;
    if (!position)
        return "largest error " + numberText(comparison.maxAbsError) + "   RMSE " + numberText(comparison.rmse);
    const Index index = unflatten(m_shape, *position);
    QStringList parts{"[" + listText(index) + "]"};
    for (const PairPart part : kPairParts) {
        parts << m_titles[static_cast<std::size_t>(part)].toLower() + " " +
                     numberText(m_state.pair->valueAt(part, *position), 6);
    }
    const auto ranked = std::ranges::find(comparison.worst, index, &Difference::index);
    if (ranked != comparison.worst.end()) parts << "worst #" + countText(ranked - comparison.worst.begin() + 1);
    return parts.join("   ");
}

}  // namespace layoutscope
