#pragma once

#include <functional>
#include <optional>

#include "core/teach/placement.h"
#include "ui/teach/diagram.h"

namespace layoutscope::teach {

/// A storyboard at one of its frames, or on the way between two: a sentence, the axes, the cells, and memory as a
/// strip.
class StepsFigure : public Diagram {
public:
    /// `clicked` gets the logical index of a cell that holds an element.
    explicit StepsFigure(std::function<void(const Index&)> clicked);

    /// `miniature`: its shape is not the tensor's own.
    void setStoryboard(Storyboard board, bool miniature);
    /// 1.5 is halfway from frame 1 to frame 2.
    void setPosition(double position);
    [[nodiscard]] double position() const { return m_position; }
    /// Whether cells set off one after another in the step that leaves this frame, so that it needs more time.
    [[nodiscard]] bool movesCellsOneByOne(std::size_t frame) const;
    /// Outlines an element wherever it goes.
    void follow(const std::optional<Index>& element);

    /// Where a cell of a frame is drawn. @pre The figure has room for its cells.
    [[nodiscard]] QRectF cellRect(std::size_t frame, std::int64_t cell) const;

    void draw(QPainter& painter, QSizeF size) override;
    /// Every frame under its title, in rows.
    void drawAllFrames(QPainter& painter, QSizeF size);

protected:
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    struct Bands {
        QRectF sentence;
        QRectF chips;
        QRectF cells;
        QRectF strip;
        QRectF footer;
    };
    /// A cell at this moment.
    struct Sprite {
        QRectF inPicture;
        QRectF inStrip;
        std::int32_t element = Frame::kNone;
        double opacity = 1;
    };

    void arrange(QSizeF size);
    [[nodiscard]] std::size_t nearestFrame() const;
    [[nodiscard]] std::int32_t elementAt(QPointF point) const;
    [[nodiscard]] std::int32_t markedElement() const { return m_hovered != Frame::kNone ? m_hovered : m_followed; }
    [[nodiscard]] Sprite spriteAt(std::size_t frame, std::int64_t cell) const;
    [[nodiscard]] std::vector<Sprite> sprites() const;
    void drawChips(QPainter& painter) const;
    void drawCells(QPainter& painter) const;
    void drawCaptions(QPainter& painter) const;
    void drawFooter(QPainter& painter) const;

    std::function<void(const Index&)> m_clicked;
    Storyboard m_board;
    bool m_miniature = false;
    std::vector<QColor> m_colours;  ///< Of each element.
    double m_position = 0;
    std::int32_t m_followed = Frame::kNone;
    std::int32_t m_hovered = Frame::kNone;

    QSizeF m_arrangedFor;
    Bands m_bands;
    std::vector<FramePlacement> m_placements;  ///< Empty if there are no cells, or no room for them.
    double m_slotPx = 0;                       ///< In the strip.
};

}  // namespace layoutscope::teach
