#pragma once

#include <QTimer>
#include <QVariantAnimation>

#include "ui/teach/teaching_page.h"

class QPushButton;

namespace layoutscope::teach {

class StepsFigure;

/// The conversion one step at a time: chosen from a list, or played.
class StepsPage : public TeachingPage {
public:
    explicit StepsPage(Document& document);

protected:
    void showScene(const Shown& shown) override;
    void showChoice(int row) override;
    void showSelection(const std::optional<Index>& element) override;
    void hideEvent(QHideEvent* event) override;

private:
    void setPlaying(bool playing);
    void advance();

    StepsFigure* m_figure;
    QPushButton* m_play;
    QVariantAnimation m_motion;
    QTimer m_pause;  ///< Between steps, while playing.
    bool m_playing = false;
    bool m_jumps = false;  ///< The next choice is shown without motion.
};

}  // namespace layoutscope::teach
