#pragma once

#include "core/teach/access.h"
#include "ui/teach/teaching_page.h"

namespace layoutscope::teach {

class AccessFigure;

/// "Why this layout": what a chosen access, around the selected element, costs on each side.
class AccessPage : public TeachingPage {
public:
    explicit AccessPage(Document& document);

protected:
    void showScene(const Shown& shown) override;
    void showChoice(int row) override;
    void showSelection(const std::optional<Index>& element) override;

private:
    Document& m_document;
    AccessFigure* m_figure;
    std::vector<Access> m_accesses;
    std::optional<Index> m_selected;
};

}  // namespace layoutscope::teach
