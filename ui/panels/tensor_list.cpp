#include "ui/panels/tensor_list.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QTreeView>

#include "ui/panels/tensor_tree_model.h"
#include "ui/widgets/row_delegate.h"

namespace layoutscope {
namespace {

/// With more tensors than this, scopes start closed.
constexpr std::size_t kMostTensorsUnfolded = 60;

}  // namespace

TensorList::TensorList(Document& document)
    : m_document(document), m_filter(new LineBox), m_view(new QTreeView), m_model(new TensorTreeModel(this)) {
    m_filter->setObjectName("filter");
    m_filter->setPlaceholderText("Filter");
    m_view->setObjectName("tensors");
    m_view->setModel(m_model);
    m_view->setItemDelegate(new RowDelegate(Qt::ElideMiddle, this));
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
    setHidden(settings.comparison.has_value());
    if (settings.comparison) return;
    if (const std::optional<std::size_t> node = m_model->tree().find(settings.path, settings.input.tensor)) {
        m_view->setCurrentIndex(m_model->indexOf(*node));
        m_view->scrollTo(m_model->indexOf(*node));
    } else {
        m_view->clearSelection();
    }
}

}  // namespace layoutscope
