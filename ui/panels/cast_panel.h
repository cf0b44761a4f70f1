#pragma once

#include <array>

#include "ui/fields/form.h"
#include "ui/widgets/basics.h"

class QLayout;

namespace layoutscope {

/// The cast: its histogram, what it loses, and its options.
class CastPanel : public QWidget {
public:
    CastPanel(Document& document, Form& form);

protected:
    void changeEvent(QEvent* event) override;

private:
    [[nodiscard]] QLayout* makeChart();
    [[nodiscard]] QLayout* makeLosses();
    [[nodiscard]] QLayout* makeOptions(Form& form);
    void showReport();

    Document& m_document;
    QLabel* m_key = makeLabel();
    std::array<QLabel*, 4> m_losses{};
    QLabel* m_largestError = nullptr;
};

}  // namespace layoutscope
