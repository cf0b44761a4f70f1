#pragma once

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

namespace layoutscope {

/// The verdict of a comparison, and under an audit's that of the pair that is shown. Hidden without a comparison.
class VerdictBar : public Card {
public:
    explicit VerdictBar(Document& document);

private:
    void refresh();

    Document& m_document;
    QLabel* m_word = makeHeading();
    QLabel* m_account = makeLabel();
    QLabel* m_details = makeLabel({}, Tone::Muted);
    QPushButton* m_saveProbes;
};

/// "✓", "!" or "✗", so that a verdict does not rest on its colour; "…" for none yet.
[[nodiscard]] QString markOf(std::optional<Severity> severity);

}  // namespace layoutscope
