#include "ui/widgets/row_delegate.h"

#include <QAbstractItemView>
#include <QPainter>

#include "ui/theme.h"

namespace layoutscope {

QSize RowDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const {
    if (const QVariant own = index.data(Qt::SizeHintRole); own.isValid()) return own.toSize();
    if (const auto* view = qobject_cast<const QAbstractItemView*>(option.widget); m_elision == Qt::ElideNone) {
        const QRect room(0, 0, view->viewport()->width() - option.fontMetrics.height() - 13, 0);
        return {0, option.fontMetrics.boundingRect(room, Qt::TextWordWrap, index.data().toString()).height() + 9};
    }
    return {0, option.fontMetrics.height() * (index.data(Detail).toString().isEmpty() ? 1 : 2) + 9};
}

void RowDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
    const bool selected = option.state.testFlag(QStyle::State_Selected);
    const bool focused = option.state.testFlag(QStyle::State_HasFocus);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    if (selected || focused || option.state.testFlag(QStyle::State_MouseOver)) {
        painter->setPen(focused ? QPen(theme().accent) : Qt::NoPen);
        painter->setBrush(selected ? theme().tint(theme().accent) : theme().window);
        painter->drawRoundedRect(QRectF(option.rect).adjusted(0.5, 1.5, -0.5, -1.5), 5, 5);
    }
    QRect area = option.rect.adjusted(6, 4, -5, -4);
    if (const auto picture = index.data(Qt::DecorationRole).value<QImage>(); !picture.isNull()) {
        const QSize size = picture.deviceIndependentSize().toSize();
        painter->drawImage(area.topLeft() + QPoint(0, 4), picture);
        area.adjust(size.width() + 9, 3, 0, 0);
    }
    const auto write = [&](const QString& text, int alignment, double scale, const QColor& colour,
                           Qt::TextElideMode elision) {
        if (text.isEmpty()) return text;
        painter->setFont(textFont(scale));
        painter->setPen(colour);
        const bool wraps = elision == Qt::ElideNone;
        QString fitting = wraps ? text : painter->fontMetrics().elidedText(text, elision, area.width());
        painter->drawText(area, alignment | (wraps ? Qt::TextWordWrap : Qt::TextSingleLine), fitting);
        return fitting;
    };
    if (const QString mark = index.data(Mark).toString(); !mark.isEmpty()) {
        const QColor colour = mark == "✓"   ? theme().accent
                              : mark == "!" ? theme().warning
                              : mark == "✗" ? theme().danger
                                            : theme().muted;
        write(mark, Qt::AlignTop, 1, colour, Qt::ElideNone);
        area.adjust(option.fontMetrics.height() + 2, 0, 0, 0);
    }
    const bool unfit = index.data(Unfit).toBool();
    const QString tag =
        write(index.data(Tag).toString(), Qt::AlignRight | Qt::AlignTop, 0.9, theme().muted, Qt::ElideRight);
    const int tagPx = tag.isEmpty() ? 0 : painter->fontMetrics().horizontalAdvance(tag) + 6;
    area.adjust(0, 0, -tagPx, 0);
    write(index.data().toString(), Qt::AlignTop, 1, unfit ? theme().muted : theme().text, m_elision);
    area.adjust(0, option.fontMetrics.height() + 1, tagPx, 0);
    painter->setFont(textFont(0.88));
    painter->setPen(unfit ? theme().warning : theme().muted);
    if (area.height() > 2 * option.fontMetrics.height()) {
        QTextOption wrapping;
        wrapping.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
        painter->setClipRect(area);
        painter->drawText(area, index.data(Detail).toString(), wrapping);
    } else {
        write(index.data(Detail).toString(), Qt::AlignTop | Qt::TextDontClip, 0.88, painter->pen().color(),
              Qt::ElideRight);
    }
    painter->restore();
}

}  // namespace layoutscope
