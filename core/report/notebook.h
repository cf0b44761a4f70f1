#pragma once

// Pieces of HTML for a page that is not ours, such as a notebook. They bring no style sheet and no script, and take the
// page's own colours for text. Names from the files stay text in them.

#include <string>

#include "core/analysis/explain/explain.h"
#include "core/report/output.h"
#include "core/values/values.h"

namespace layoutscope {

/// A report, with a figure from below after its first line. Long tables are cut short.
[[nodiscard]] std::string notebookHtml(const TextReport& report, const std::string& figure);

/// Thumbnails of both tensors and, unless `wrong` is null, of where they differ.
[[nodiscard]] std::string pairFigure(const Values& reference, const Values& other, const Locations* wrong);

/// The same for the best candidate. A suspect that is not labelled as it should be is drawn as that candidate reads it.
[[nodiscard]] std::string explanationFigure(const Explanation& explanation, const Values& reference,
                                            const Suspect& suspect);

/// The logical tensor beside its device buffer, with each element in one colour on both sides. A large shape is drawn
/// as a smaller one. Empty if there is none to draw.
[[nodiscard]] std::string layoutFigure(const Layout& layout, DType dtype);

}  // namespace layoutscope
