#pragma once

#include <QListWidget>

#include "ui/document/document.h"

namespace layoutscope {

/// A comparison's readings, or the guesses at bare bytes, best first. Picking one fills in Read as.
class ReadingsPage : public QListWidget {
public:
    explicit ReadingsPage(Document& document);

protected:
    void changeEvent(QEvent* event) override;

private:
    void showReadings();
    void showCurrent();

    Document& m_document;
    std::vector<InputDescription> m_descriptions;  ///< By row.
    bool m_following = false;                      ///< The current row is being moved, and not by the user.
};

}  // namespace layoutscope
