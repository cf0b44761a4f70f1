#pragma once

#include <array>

#include "ui/fields/form.h"
#include "ui/widgets/basics.h"

class QLayout;

namespace layoutscope {

/// "4 flushed", a line for each kind of loss; or "rounding", or "nothing".
[[nodiscard]] QString lossSummary(const CastReport& report);

/// The cast: its histogram, what it loses, and its options.
class CastPanel : public QWidget {
public:
    CastPanel(Document& document, Form& form);

protected:
    void changeEvent(QEvent* event) override;

private:
    [[nodiscard]] QLayout* makeLosses();
    [[nodiscard]] QLayout* makeOptions(Form& form);
    void showReport();

    Document& m_document;
    std::array<QLabel*, 5> m_losses{};
    QLabel* m_largestError = nullptr;
};

}  // namespace layoutscope
