#pragma once

// Small drawings that explain an element's bits and the panes' colours.

#include <QWidget>

#include "ui/document/document.h"

namespace layoutscope {

/// The bits of an element, coloured by field.
class BitsView : public QWidget {
public:
    /// With `named`, each field has its name below it.
    explicit BitsView(bool named);

    void setFields(std::vector<BitField> fields);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    bool m_named;
    std::vector<BitField> m_fields;
};

/// A bar of the colours, with the values at its ends and its middle below it.
void drawScale(QPainter& painter, QPointF corner, double widthPx, const ColourScale& scale);

/// The colour scale, and the marks for what has no place on it.
class Legend : public QWidget {
public:
    explicit Legend(const Document& document);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void drawMarks(QPainter& painter, int topPx) const;

    const Document& m_document;
};

}  // namespace layoutscope
