#pragma once

#include <QStyledItemDelegate>

namespace layoutscope {

/// Draws the rows of every list: a title above lines of detail, perhaps after a mark or a picture and before a tag.
class RowDelegate : public QStyledItemDelegate {
public:
    /// The picture is Qt::DecorationRole, as a QImage. A mark is "✓", "!" or "✗", which have colours, or any other.
    enum Role { Detail = Qt::UserRole, Tag, Mark, Unfit };

    /// With no elision, the title wraps.
    RowDelegate(Qt::TextElideMode titleElision, QObject* parent)
        : QStyledItemDelegate(parent), m_elision(titleElision) {}

    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    Qt::TextElideMode m_elision;
};

}  // namespace layoutscope
