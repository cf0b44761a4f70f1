#include "ui/teach/steps_page.h"

#include <QListWidget>
#include <QPushButton>
#include <cmath>
#include <utility>

#include "ui/teach/steps_figure.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

constexpr int kStepMs = 700;
constexpr int kPermuteMs = 1800;
constexpr int kReadingMs = 1400;

}  // namespace

StepsPage::StepsPage(Document& document)
    : TeachingPage(document, "steps"),
      m_figure(new StepsFigure([&document](const Index& element) {
          document.view().selectElement(flatten(document.scene()->conversion.layout.shape(), element));
      })),
      m_play(new QPushButton("Play")) {
    m_play->setObjectName("play");
    addBelowList(m_play);
    setDiagram(m_figure, "exportStep");
    addExport(
        "exportSteps", "Export All…", [] { return "Steps"; },
        [this](QPainter& painter, QSizeF size) { m_figure->drawAllFrames(painter, size); });
    m_pause.setSingleShot(true);

    connect(m_play, &QPushButton::clicked, this, [this] { setPlaying(!m_playing); });
    connect(&list(), &QListWidget::pressed, this, [this] { setPlaying(false); });
    connect(&m_pause, &QTimer::timeout, this, &StepsPage::advance);
    connect(&m_motion, &QVariantAnimation::valueChanged, this, [this](const QVariant& position) {
        if (m_motion.state() == QAbstractAnimation::Running) m_figure->setPosition(position.toDouble());
    });
    connect(&m_motion, &QVariantAnimation::finished, this, [this] {
        m_figure->setPosition(list().currentRow());
        if (list().currentRow() + 1 == list().count()) setPlaying(false);
        if (m_playing) m_pause.start(kReadingMs);
    });
}

void StepsPage::showScene(const Shown& shown) {
    setPlaying(false);
    m_motion.stop();
    Storyboard board = makeStoryboard(shown.scene.conversion);
    QStringList titles;
    for (const Frame& frame : board.frames) {
        titles << (titles.isEmpty() ? "" : QString::number(titles.size()) + ". ") + qText(frame.title);
    }
    m_play->setEnabled(!board.steps.empty());
    const bool miniature = board.shape != shown.scene.conversion.layout.shape();
    m_figure->setStoryboard(std::move(board), miniature);
    m_jumps = true;
    setChoices(titles);
}

void StepsPage::showChoice(int row) {
    m_motion.stop();
    if (std::exchange(m_jumps, false)) {
        m_figure->setPosition(row);
        return;
    }
    // Only the last step of a long way is worth watching.
    const double start = std::clamp<double>(m_figure->position(), row - 1, row + 1);
    const bool permutes = m_figure->movesCellsOneByOne(start < row ? row - 1 : row);
    m_motion.setStartValue(start);
    m_motion.setEndValue(static_cast<double>(row));
    m_motion.setDuration(static_cast<int>(std::abs(row - start) * (permutes ? kPermuteMs : kStepMs)));
    m_motion.start();
}

void StepsPage::showSelection(const std::optional<Index>& element) {
    m_figure->follow(element);
}

void StepsPage::setPlaying(bool playing) {
    m_playing = playing;
    m_play->setText(playing ? "Pause" : "Play");
    m_pause.stop();
    if (!playing) return;
    if (list().currentRow() + 1 < list().count()) {
        advance();
        return;
    }
    m_jumps = true;
    list().setCurrentRow(0);
    m_pause.start(kReadingMs / 2);
}

void StepsPage::advance() {
    list().setCurrentRow(std::min(list().currentRow() + 1, list().count() - 1));
}

void StepsPage::hideEvent(QHideEvent* event) {
    setPlaying(false);
    TeachingPage::hideEvent(event);
}

}  // namespace layoutscope::teach
