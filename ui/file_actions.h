#pragma once

// What the File menu does: ask for a path, then read or write it.

#include <QStringList>
#include <filesystem>
#include <functional>

class QWidget;

namespace layoutscope {

class MainWindow;
struct Workspace;

void askToOpenFiles(MainWindow& window);
void askToOpenFolder(MainWindow& window);
/// Asks where a workspace's file is now, and restores the workspace with it.
void askToLocate(MainWindow& window, const Workspace& workspace);
/// Opens copied files, or printed numbers.
void pasteTensor(MainWindow& window);

/// Each filter has one extension, which a name that has none gets. `name` is offered.
void askToWrite(QWidget& window, const QString& title, const QStringList& filters,
                const std::function<void(const std::filesystem::path&)>& write, const QString& name = {});
/// For what TensorWriter writes.
[[nodiscard]] QStringList tensorFilters();
void askForFigurePath(QWidget& window, const std::function<void(const std::filesystem::path&)>& write);

/// These four need a scene.
void askToSaveWorkspace(MainWindow& window);
void askToExportFigure(MainWindow& window);
void askToExportTensor(MainWindow& window);
/// Of the selection, or without one of the whole device buffer.
void askToExportMapping(MainWindow& window);

}  // namespace layoutscope
