#include "ui/fields/field_box.h"

#include <QAbstractItemView>
#include <QCompleter>
#include <QKeyEvent>
#include <QPainter>
#include <QStandardItemModel>
#include <algorithm>
#include <utility>

#include "core/layout/pasted.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/row_delegate.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kArrowPx = 18;
constexpr int kTypingPauseMs = 250;
constexpr int kLongestQuery = 200;

}  // namespace

FieldBox::FieldBox(const char* objectName, int widthChars, std::function<void(const QString&)> entered)
    : m_widthChars(widthChars), m_entered(std::move(entered)) {
    setObjectName(objectName);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    setAcceptDrops(false);              // A dropped file is for the window.
    setMaxLength(kMaxPastedBytes + 1);  // Longer text is cut off in silence, so it must still be too long to be read.
    connect(this, &QLineEdit::textChanged, this, [this] { m_isTypedInto = false; });
    m_pause.setSingleShot(true);
    m_pause.setInterval(kTypingPauseMs);
    connect(&m_pause, &QTimer::timeout, this, [this] { m_entered(text()); });
    connect(this, &QLineEdit::editingFinished, this, [this] { finish(m_pause.isActive()); });
    connect(this, &QLineEdit::textEdited, this, [this](const QString& typed) {
        m_fault.reset();
        m_pause.start();
        if (m_choices) showChoices(typed.left(kLongestQuery));
    });
}

void FieldBox::finish(bool enter) {
    m_pause.stop();
    setModified(false);
    if (enter) m_entered(text());
    display(m_displayed);
}

void FieldBox::setChoices(Choices choices, int listWidthChars, bool triesEach) {
    m_choices = std::move(choices);
    m_listWidthChars = listWidthChars;
    setTextMargins(0, 0, kArrowPx - 5, 0);
    m_model = new QStandardItemModel(this);
    m_completer = new QCompleter(m_model, this);
    m_completer->setWidget(this);
    m_completer->setCompletionMode(QCompleter::UnfilteredPopupCompletion);
    m_completer->setMaxVisibleItems(12);
    m_completer->popup()->setItemDelegate(new RowDelegate(Qt::ElideRight, this));
    m_completer->popup()->setMouseTracking(true);
    connect(m_completer, qOverload<const QString&>(&QCompleter::activated), this, [this](const QString& chosen) {
        setText(chosen);
        finish(true);
    });
    if (!triesEach) return;
    connect(m_completer, qOverload<const QString&>(&QCompleter::highlighted), this, [this](const QString& tried) {
        if (tried.isEmpty() || tried == text()) return;
        setText(tried);
        finish(true);
    });
}

void FieldBox::showChoices(const QString& query) {
    m_model->clear();
    for (const Choice& choice : m_choices(query.trimmed())) {
        auto* item = new QStandardItem(choice.text);
        item->setData(choice.tag, RowDelegate::Tag);
        item->setData(choice.detail, RowDelegate::Detail);
        item->setData(choice.unfit, RowDelegate::Unfit);
        item->setToolTip(plainTooltip(choice.detail));
        m_model->appendRow(item);
    }
    if (m_model->rowCount() == 0) {
        m_completer->popup()->hide();
        return;
    }
    const int listPx = std::max(width(), m_listWidthChars * fontMetrics().horizontalAdvance('0'));
    m_completer->complete(QRect(0, 0, listPx, height() + 4));
    // Enter must take what was typed, unless the user has moved into the list.
    QAbstractItemView* list = m_completer->popup();
    const QModelIndexList own =
        list->model()->match(list->model()->index(0, 0), Qt::DisplayRole, text(), 1, Qt::MatchExactly);
    list->setCurrentIndex(query.isEmpty() ? own.value(0) : QModelIndex());
}

void FieldBox::display(const QString& text) {
    m_displayed = text;
    if (isModified() || text == this->text()) return;
    const bool typingReplaces = hasFocus() && selectedText() == this->text() && !isReadOnly();
    setText(text);
    if (typingReplaces) selectAll();
    if (!hasFocus()) setCursorPosition(0);
}

void FieldBox::setProblem(const Problem* problem) {
    setStyleProperty(*this, "faulty", problem != nullptr);
    m_fault = problem != nullptr && !m_pause.isActive() ? problem->where : std::nullopt;
    if (m_fault && !m_isTypedInto) scrollToFault();
    update();
}

void FieldBox::scrollToFault() {
    constexpr int kCharactersBeside = 6;
    if (fontMetrics().horizontalAdvance(displayText().left(200)) < width() - kArrowPx - 14) return;
    // The box scrolls no further than it must, and only when it is painted.
    const int at = faultyRange()->first;
    for (const int position : {at + kCharactersBeside, std::max(at - kCharactersBeside, 0), at}) {
        setCursorPosition(std::min<int>(position, text().size()));
        repaint();
    }
}

std::optional<std::pair<int, int>> FieldBox::faultyRange() const {
    if (!m_fault) return std::nullopt;
    const QByteArray utf8 = text().toUtf8();
    const auto charactersIn = [&](std::size_t bytes) {
        return static_cast<int>(QString::fromUtf8(utf8.left(static_cast<qsizetype>(bytes))).size());
    };
    return std::pair(charactersIn(m_fault->begin), charactersIn(m_fault->begin + m_fault->length));
}

QSize FieldBox::sizeHint() const {
    return {m_widthChars * fontMetrics().horizontalAdvance('0') + (m_choices ? kArrowPx : 0) + 14,
            QLineEdit::sizeHint().height()};
}

bool FieldBox::event(QEvent* event) {
    // Undo is the document's: what was typed here has already taken effect.
    const auto* key = event->type() == QEvent::ShortcutOverride ? static_cast<QKeyEvent*>(event) : nullptr;
    if (key == nullptr || !(key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo))) {
        return LineBox::event(event);
    }
    finish(m_pause.isActive());
    event->ignore();
    return false;
}

void FieldBox::paintEvent(QPaintEvent* event) {
    QLineEdit::paintEvent(event);
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    if (m_choices) {
        const QPointF tip(width() - 11, height() / 2.0 + 2.5);
        painter.setPen(QPen(theme().muted, 1.4, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
        painter.drawPolyline(QPolygonF{tip + QPointF(-3.5, -3.5), tip, tip + QPointF(3.5, -3.5)});
    }
    if (const auto range = faultyRange()) {
        const auto advanceTo = [&](int position) {
            return fontMetrics().horizontalAdvance(displayText().left(position));
        };
        // The text may be scrolled; the cursor tells by how much.
        const int originPx = cursorRect().center().x() + 1 - advanceTo(cursorPosition());
        const QRect marked(originPx + advanceTo(range->first), 4,
                           std::max(advanceTo(range->second) - advanceTo(range->first), 6), height() - 8);
        painter.setClipRect(rect().adjusted(4, 0, m_choices ? -kArrowPx + 2 : -4, 0));
        QColor wash = theme().danger;
        wash.setAlpha(50);
        painter.fillRect(marked, wash);
        painter.fillRect(marked.adjusted(0, marked.height() - 2, 0, 0), theme().danger);
    }
}

bool FieldBox::opensList(QPoint position) const {
    return m_choices && (isReadOnly() || position.x() >= width() - kArrowPx - 2);
}

void FieldBox::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && opensList(event->pos())) {
        if (!isReadOnly()) selectAll();
        showChoices({});
    } else {
        QLineEdit::mousePressEvent(event);
    }
}

void FieldBox::mouseMoveEvent(QMouseEvent* event) {
    setCursor(opensList(event->pos()) ? Qt::ArrowCursor : Qt::IBeamCursor);
    if (!isReadOnly()) QLineEdit::mouseMoveEvent(event);
}

void FieldBox::keyPressEvent(QKeyEvent* event) {
    const bool opens = event->key() == Qt::Key_Down || (isReadOnly() && event->key() == Qt::Key_Space);
    if (m_choices && opens && !m_completer->popup()->isVisible()) {
        showChoices({});
    } else {
        const QString before = text();
        QLineEdit::keyPressEvent(event);
        if (text() != before) m_isTypedInto = !event->matches(QKeySequence::Paste);
    }
}

FieldBox* makeDropDown(const char* objectName, const QString& title, int widthChars,
                       const std::function<QStringList()>& names, const std::function<void(int)>& picked) {
    auto* box = new FieldBox(objectName, widthChars, [names, picked](const QString& name) {
        if (const qsizetype row = names().indexOf(name); row >= 0) picked(static_cast<int>(row));
    });
    box->setAccessibleName(title);
    box->setReadOnly(true);
    box->setChoices(
        [names](const QString& /*query*/) {
            std::vector<Choice> choices;
            for (const QString& name : names()) choices.push_back({name});
            return choices;
        },
        0);
    return box;
}

}  // namespace layoutscope
