#pragma once

#include "ui/teach/teaching_page.h"

class QPlainTextEdit;
class QPushButton;

namespace layoutscope::teach {

/// The conversion that is shown, as code to copy.
class CodePage : public TeachingPage {
public:
    explicit CodePage(Document& document);

protected:
    void showScene(const Shown& shown) override;
    void showChoice(int row) override;

private:
    Document& m_document;
    QPlainTextEdit* m_view;
    QPushButton* m_copy;
    QString m_code;  ///< Exactly: the view gives some spaces and line ends back changed.
};

}  // namespace layoutscope::teach
