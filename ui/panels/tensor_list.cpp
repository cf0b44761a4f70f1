#include "ui/panels/tensor_list.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTreeView>

#include "ui/panels/tensor_tree_model.h"
#include "ui/theme.h"

namespace layoutscope {
namespace {

/// With more tensors than this, scopes start closed.
constexpr std::size_t kMostTensorsUnfolded = 60;

class TensorDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const bool isTensor = !index.model()->hasChildren(index);
        return {0, option.fontMetrics.height() * (isTensor ? 2 : 1) + 9};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const QString detail = index.data(TensorTreeModel::kDetailRole).toString();
        const bool unsupported = index.data(TensorTreeModel::kUnsupportedRole).toBool();
        if (option.state.testAnyFlags(QStyle::State_Selected | QStyle::State_MouseOver)) {
            painter->setRenderHint(QPainter::Antialiasing);
            painter->setPen(Qt::NoPen);
            painter->setBrush(option.state.testFlag(QStyle::State_Selected) ? theme().tint(theme().accent)
                                                                            : theme().window);
            painter->drawRoundedRect(option.rect.adjusted(0, 1, 0, -1), 5, 5);
        }
        const QRect area = option.rect.adjusted(5, 4, -3, -4);
        const auto write = [&](const QString& text, int alignment, const QFont& font, const QColor& colour,
                               Qt::TextElideMode elision) {
            painter->setFont(font);
            painter->setPen(colour);
            painter->drawText(area, alignment | Qt::TextSingleLine,
                              QFontMetrics(font).elidedText(text, elision, area.width()));
        };
        write(index.data().toString(), Qt::AlignTop, textFont(), unsupported ? theme().muted : theme().text,
              Qt::ElideMiddle);
        write(detail, Qt::AlignBottom, textFont(0.88), unsupported ? theme().warning : theme().muted, Qt::ElideRight);
    }
};

}  // namespace

TensorList::TensorList(Document& document)
    : m_document(document), m_filter(new QLineEdit), m_view(new QTreeView), m_model(new TensorTreeModel(this)) {
    setObjectName("tensorList");
    m_filter->setObjectName("filter");
    m_filter->setPlaceholderText("Filter");
    m_view->setObjectName("tensors");
    m_view->setModel(m_model);
    m_view->setItemDelegate(new TensorDelegate(this));
    m_view->setHeaderHidden(true);
    m_view->setIndentation(11);
    m_view->setMouseTracking(true);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(7, 9, 7, 6);
    column->setSpacing(7);
    QLabel* heading = makeHeading("Tensors");
    heading->setIndent(3);
    column->addWidget(heading);
    column->addWidget(m_filter);
    column->addWidget(m_view, 1);
    setMinimumWidth(140);

    connect(m_filter, &QLineEdit::textChanged, this, &TensorList::rebuild);
    connect(&document, &Document::listingsChanged, this, &TensorList::rebuild);
    connect(&document, &Document::settingsChanged, this, &TensorList::showCurrent);
    connect(m_view->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& rows) {
        if (m_following || rows.isEmpty()) return;
        const TensorTree::Node& node = m_model->nodeAt(rows.front().topLeft());
        if (node.tensor != nullptr) m_document.choose(*node.listing, *node.tensor);
    });
    rebuild();
}

void TensorList::focusFilter() {
    show();
    m_filter->setFocus();
    m_filter->selectAll();
}

void TensorList::rebuild() {
    m_building.start(
        [this, listings = m_document.listings(), filter = m_filter->text().toStdString()](const PassControl&) {
            return [this, tree = std::make_shared<TensorTree>(listings, filter)] { showTree(tree); };
        },
        [this](const std::string& message) { m_document.reportFailure(message); });
}

void TensorList::showTree(const std::shared_ptr<const TensorTree>& tree) {
    m_model->setTree(tree);
    if (tree->tensorCount() <= kMostTensorsUnfolded) {
        m_view->expandAll();
    } else {
        m_view->expandToDepth(0);
    }
    showCurrent();
}

void TensorList::showCurrent() {
    const QScopedValueRollback following(m_following, true);
    const Settings& settings = m_document.settings();
    if (const std::optional<std::size_t> node = m_model->tree().find(settings.path, settings.input.tensor)) {
        m_view->setCurrentIndex(m_model->indexOf(*node));
        m_view->scrollTo(m_model->indexOf(*node));
    } else {
        m_view->clearSelection();
    }
}

}  // namespace layoutscope
