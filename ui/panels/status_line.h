#pragma once

#include <QStatusBar>
#include <QTimer>

#include "ui/document/document.h"

class QLabel;
class QProgressBar;
class QToolButton;

namespace layoutscope {

class ElidedLabel;

/// The mapping under the mouse; long work, with Cancel; and the backend that really ran, its time and its bandwidth.
class StatusLine : public QStatusBar {
public:
    explicit StatusLine(Document& document);

private:
    void showMapping();
    void showActivity();
    void showRun();

    Document& m_document;
    ElidedLabel* m_mapping;
    ElidedLabel* m_announcement;
    ElidedLabel* m_warning;
    ElidedLabel* m_activity;
    QProgressBar* m_progress;
    QToolButton* m_cancel;
    QLabel* m_run;
    QTimer m_announced;
    QTimer m_patience;  ///< Work that ends before this does is not worth a progress bar.
};

}  // namespace layoutscope
