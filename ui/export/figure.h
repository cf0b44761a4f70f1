#pragma once

#include <filesystem>
#include <functional>

#include "ui/panes/linked_panes.h"

namespace layoutscope {

/// The bytes of a PNG file. Throws if there is no memory for them.
[[nodiscard]] std::string pngOf(const QImage& image);

/// Writes the panes as they are framed, on a 16:9 page with titles and a legend. The extension picks SVG, PDF or PNG.
/// It is a task of the document's, so a failure becomes the document's problem. @pre The document has a scene.
void exportFigure(Document& document, const LinkedPanes& panes, const std::filesystem::path& path);

/// Draws from the origin, within the size.
using DiagramDrawer = std::function<void(QPainter&, QSizeF)>;

/// The same for a diagram that draws itself, under a title.
void exportDiagram(Document& document, const QString& title, const DiagramDrawer& draw,
                   const std::filesystem::path& path);

}  // namespace layoutscope
