#pragma once

#include "ui/teach/teaching_page.h"

class QPlainTextEdit;
class QPushButton;

namespace layoutscope::teach {

/// Code to copy: the conversion that is shown or, as the page that `fixes`, what undoes a comparison's reading.
class CodePage : public TeachingPage {
public:
    explicit CodePage(Document& document, bool fixes = false);

protected:
    [[nodiscard]] int fifthsOfHeight() const override { return m_fixes ? 2 : 3; }
    [[nodiscard]] bool suits(const Shown& shown) const override { return (shown.diagnosis != nullptr) == m_fixes; }
    void showScene(const Shown& shown) override;
    void showChoice(int row) override;

private:
    Document& m_document;
    bool m_fixes;
    QPlainTextEdit* m_view;
    QPushButton* m_copy;
    QString m_code;  ///< Exactly: the view gives some spaces and line ends back changed.
};

}  // namespace layoutscope::teach
