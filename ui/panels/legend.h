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

/// The colour scale, and the marks for what has no place on it.
class Legend : public QWidget {
public:
    explicit Legend(const Document& document);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    struct Key {
        std::uint8_t flag;
        const char* name;
        QPoint corner;
    };

    /// @pre There is a scene.
    [[nodiscard]] ColourScale scale() const;
    /// The marks that the scene can have, flowing like text below the scale.
    [[nodiscard]] std::vector<Key> keys() const;
    void fitHeight();

    const Document& m_document;
};

}  // namespace layoutscope
