#pragma once

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

class QVBoxLayout;

namespace layoutscope {

class BitsView;
class Readout;

/// All about the element that is hovered or selected, then about the tensor, then the colours.
class Inspector : public Card {
public:
    explicit Inspector(Document& document);

private:
    /// The labels that describe one side.
    struct SideRows {
        QLabel* indexName = makeLabel({}, Tone::Muted);
        Readout* index = nullptr;
        QLabel* offsetName = makeLabel({}, Tone::Muted);
        Readout* offset = nullptr;
        QLabel* dtype = makeLabel({}, Tone::Muted);
        Readout* value = nullptr;
        BitsView* bits = nullptr;
        QLabel* paddingName = makeLabel({}, Tone::Muted);
        QLabel* padding = nullptr;
    };

    QGridLayout& addSection(QWidget* heading);
    void buildElement();
    void buildTensor();
    void showElement();
    void showSide(Side side, const Inspection& inspection);
    void showCode(const Inspection& inspection);
    void showTensor();
    void showComparison(const Scene& scene);

    Document& m_document;
    QVBoxLayout* m_column;
    BothSides<SideRows> m_sides;
    QLabel* m_heading = makeHeading("Element");
    QLabel* m_logicalName = makeLabel("Logical index", Tone::Muted);
    Readout* m_logical = nullptr;
    QLabel* m_holderName = makeLabel("Held by", Tone::Muted);
    Readout* m_holder = nullptr;
    QLabel* m_bankName = makeLabel("Bank", Tone::Muted);
    Readout* m_bank = nullptr;
    Readout* m_formula = nullptr;
    /// The code, the scale, the zero point or the bias, and the place in the file.
    std::array<std::pair<QLabel*, Readout*>, 4> m_codeRows;
    BitsView* m_codeBits = nullptr;
    QLabel* m_unscaledName = makeLabel("Scale undone", Tone::Muted);
    Readout* m_unscaled = nullptr;
    QLabel* m_errorName = makeLabel({}, Tone::Muted);
    Readout* m_error = nullptr;
    QLabel* m_wholeHeading = makeHeading();
    /// The names and figures of a conversion's tensor, and those of a comparison.
    std::vector<QWidget*> m_tensorRows;
    std::vector<std::pair<QLabel*, QLabel*>> m_comparisonRows;
    QLabel* m_range = nullptr;
    QLabel* m_mean = nullptr;
    QLabel* m_nonFinite = nullptr;
    QLabel* m_lostName = makeLabel("Lost in the cast", Tone::Muted);
    QLabel* m_lost = nullptr;
};

}  // namespace layoutscope
