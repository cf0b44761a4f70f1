#include "ui/panels/tensor_tree_model.h"

#include <utility>

#include "ui/widgets/row_delegate.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

QString detailOf(const TensorEntry& tensor) {
    if (!tensor.unsupported.empty()) return qText(tensor.unsupported);
    if (tensor.raw) return "raw, " + bytesText(elementCount(tensor.shape));
    if (tensor.quantised) return qText(tensor.quantised->scheme) + "  " + listText(tensor.quantised->shape, "×");
    if (tensor.blocks) return qText(tensor.encoding) + "  " + listText(tensor.shape, "×");
    QStringList parts{tensor.dtype ? qText(nameOf(*tensor.dtype)) : "no dtype",
                      tensor.shape.empty() ? "scalar" : listText(tensor.shape, "×"), qText(tensor.layout),
                      qText(tensor.encoding)};
    parts.removeAll("");
    return parts.join("  ");
}

}  // namespace

void TensorTreeModel::setTree(std::shared_ptr<const TensorTree> tree) {
    beginResetModel();
    m_tree = std::move(tree);
    endResetModel();
}

const TensorTree::Node& TensorTreeModel::nodeAt(const QModelIndex& index) const {
    return tree()[index.isValid() ? index.internalId() : TensorTree::kRoot];
}

QModelIndex TensorTreeModel::indexOf(std::size_t node) const {
    return node == TensorTree::kRoot ? QModelIndex() : createIndex(tree()[node].row, 0, node);
}

QModelIndex TensorTreeModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? indexOf(nodeAt(parent).children[row]) : QModelIndex();
}

QModelIndex TensorTreeModel::parent(const QModelIndex& child) const {
    return indexOf(nodeAt(child).parent);
}

int TensorTreeModel::rowCount(const QModelIndex& parent) const {
    return static_cast<int>(nodeAt(parent).children.size());
}

QVariant TensorTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const TensorTree::Node& node = nodeAt(index);
    if (role == Qt::DisplayRole) return qText(node.label);
    if (role == Qt::ToolTipRole) {
        const bool isFile = node.parent == TensorTree::kRoot && !node.listing->path.empty();
        const QString name = qText(isFile ? node.listing->path.string() : node.tensor ? node.tensor->name : node.label);
        return plainTooltip(node.tensor != nullptr ? name + "\n" + detailOf(*node.tensor) : name);
    }
    if (node.tensor == nullptr) return {};
    if (role == RowDelegate::Detail) return detailOf(*node.tensor);
    return role == RowDelegate::Unfit ? QVariant(!node.tensor->unsupported.empty()) : QVariant();
}

}  // namespace layoutscope
