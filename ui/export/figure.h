#pragma once

#include <filesystem>

#include "ui/panes/pane_pair.h"

namespace layoutscope {

/// Writes both panes as they are framed, on a 16:9 page with titles and a legend. The extension picks SVG, PDF or PNG.
/// It is a task of the document's, so a failure becomes the document's problem. @pre The document has a scene.
void exportFigure(Document& document, const PanePair& panes, const std::filesystem::path& path);

}  // namespace layoutscope
