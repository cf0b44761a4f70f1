#pragma once

// What the File menu does: ask for a path, then read or write it.

#include <QStringList>
#include <filesystem>
#include <functional>

#include "ui/document/document.h"

namespace layoutscope {

class MainWindow;

void askToOpenFiles(MainWindow& window);
void askToOpenFolder(MainWindow& window);
/// For one side of a comparison. With no file open, it asks for the reference first.
void askToOpenOn(Document& document, Side side, bool folder);
/// Asks where one of a workspace's files is now, and restores the workspace with it.
void askToLocate(Document& document, const Workspace& workspace, const std::filesystem::path& missing);
void askForConvention(Document& document);
/// Opens copied files, or printed numbers.
void pasteTensor(MainWindow& window);

void askForFigurePath(const std::function<void(const std::filesystem::path&)>& write);

/// These four need a scene.
void askToSaveWorkspace(MainWindow& window);
void askToExportFigure(MainWindow& window);
void askToExportTensor(MainWindow& window);
/// Of the selection, or without one of the whole device buffer.
void askToExportMapping(MainWindow& window);

void askToSaveProbes(Document& document);
/// These two need a finished audit.
void askToSaveReport(MainWindow& window);
void askToSaveConvention(MainWindow& window);

}  // namespace layoutscope
