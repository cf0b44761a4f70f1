#include "ui/teach/access_page.h"

#include <QListWidget>

#include "ui/teach/access_figure.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {

AccessPage::AccessPage(Document& document)
    : TeachingPage(document, "accesses"), m_document(document), m_figure(new AccessFigure) {
    setDiagram(m_figure, "exportAccess");
}

void AccessPage::showScene(const Shown& shown) {
    m_accesses = usualAccesses(shown.scene.conversion);
    m_selected.reset();
    QStringList titles;
    for (const Access& access : m_accesses) titles << qText(access.title);
    setChoices(titles.isEmpty() ? QStringList{"No access"} : titles);
}

void AccessPage::showSelection(const std::optional<Index>& element) {
    m_selected = element;
    showChoice(list().currentRow());
}

void AccessPage::showChoice(int row) {
    if (m_accesses.empty()) {
        m_figure->setContents("The tensor has no elements to read.", {});
        return;
    }
    const Scene& scene = *m_document.scene();
    const Conversion& conversion = scene.conversion;
    const Shape& shape = conversion.layout.shape();
    const std::vector<Index> elements = m_accesses[row].elementsAround(m_selected.value_or(Index(shape.size())), shape);
    const auto columnOf = [&](Side side, const Layout& layout, DType dtype, const Footprint& footprint) {
        return AccessFigure::Column{qText(scene.titleOf(side)),
                                    qText(layout.text()).simplified() + " · " + qText(nameOf(dtype)), footprint};
    };
    m_figure->setContents(
        QString("%1: %2 from %3.")
            .arg(qText(m_accesses[row].sentence), countText(std::ssize(elements), "element"),
                 qText(shapeText(elements.front()))),
        {columnOf(Side::Source, conversion.source.layout(), conversion.source.dtype(),
                  sourceFootprint(conversion, elements)),
         columnOf(Side::Result, conversion.layout, conversion.dtype, resultFootprint(conversion, elements))});
}

}  // namespace layoutscope::teach
