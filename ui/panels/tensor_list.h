#pragma once

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

class QLineEdit;
class QTreeView;

namespace layoutscope {

class TensorTreeModel;

/// The open files and their tensors, as one tree that can be filtered.
class TensorList : public Card {
public:
    explicit TensorList(Document& document);

private:
    void rebuild();
    void showTree(const std::shared_ptr<const TensorTree>& tree);
    void showCurrent();

    Document& m_document;
    QLineEdit* m_filter;
    QTreeView* m_view;
    TensorTreeModel* m_model;
    bool m_following = false;  ///< The current row is being moved to the document's tensor, not by the user.
    LatestJob m_building;
};

}  // namespace layoutscope
