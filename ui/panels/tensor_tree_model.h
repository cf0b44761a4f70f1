#pragma once

#include <QAbstractItemModel>
#include <memory>

#include "core/session/tensor_tree.h"

namespace layoutscope {

/// A TensorTree for an item view. It holds no item of its own, so its size costs nothing.
class TensorTreeModel : public QAbstractItemModel {
public:
    using QAbstractItemModel::QAbstractItemModel;

    void setTree(std::shared_ptr<const TensorTree> tree);
    [[nodiscard]] const TensorTree& tree() const { return *m_tree; }
    [[nodiscard]] const TensorTree::Node& nodeAt(const QModelIndex& index) const;
    [[nodiscard]] QModelIndex indexOf(std::size_t node) const;

    [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent) const override;
    [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& /*parent*/) const override { return 1; }
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;

private:
    std::shared_ptr<const TensorTree> m_tree = std::make_shared<TensorTree>();
};

}  // namespace layoutscope
