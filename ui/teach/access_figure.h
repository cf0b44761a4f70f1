#pragma once

#include <vector>

#include "core/teach/access.h"
#include "ui/teach/diagram.h"

namespace layoutscope::teach {

/// The cache lines, sectors and banks that one access touches, in each layout, side by side and to one scale.
class AccessFigure : public Diagram {
public:
    struct Column {
        QString title;
        QString subtitle;
        Footprint footprint;
    };

    AccessFigure() : Diagram("accessFigure") {}

    /// With no columns, only the sentence is shown.
    void setContents(const QString& sentence, std::vector<Column> columns);

    void draw(QPainter& painter, QSizeF size) override;

private:
    void drawColumn(QPainter& painter, const Column& column, QRectF area) const;
    void drawLines(QPainter& painter, const Footprint& footprint, QRectF area) const;
    void drawBanks(QPainter& painter, const Footprint& footprint, QRectF area) const;

    QString m_sentence;
    std::vector<Column> m_columns;
    std::int64_t m_mostLines = 1;
    int m_mostPasses = 1;
};

}  // namespace layoutscope::teach
