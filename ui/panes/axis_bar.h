#pragma once

#include <QWidget>
#include <vector>

#include "ui/document/document.h"

class QAbstractButton;
class QLabel;
class QSlider;

namespace layoutscope {

class ElidedLabel;

/// One side's shape as coloured chips, each with a menu of where its axis goes, and a slider for each axis that has
/// one.
class AxisBar : public QWidget {
public:
    /// Tab reaches the chips after `canvas`.
    AxisBar(Document& document, Side side, QWidget& canvas);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    struct Slider {
        std::size_t axis = 0;
        QLabel* label = nullptr;
        QSlider* slider = nullptr;
    };

    void rebuild();
    void addSlider(std::size_t axis);
    void moveSliders();
    void flow();
    void showMenu(std::size_t axis, QPoint where);

    Document& m_document;
    Side m_side;
    QWidget& m_canvas;
    std::vector<AxisRole> m_roles;  ///< Those that the children were built for.
    bool m_blueFirst = false;
    std::vector<QAbstractButton*> m_chips;
    std::vector<Slider> m_sliders;
    ElidedLabel* m_paddingNotes;
};

}  // namespace layoutscope
