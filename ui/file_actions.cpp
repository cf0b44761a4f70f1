#include "ui/file_actions.h"

#include <QApplication>
#include <QClipboard>
#include <QCryptographicHash>
#include <QFileDialog>
#include <QMimeData>
#include <QSaveFile>
#include <QStandardPaths>

#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/output_file.h"
#include "core/session/comparing.h"
#include "core/session/mapping_csv.h"
#include "core/session/pasted_layouts.h"
#include "core/session/probe_diagnosis.h"
#include "ui/drop_zones.h"
#include "ui/export/figure.h"
#include "ui/main_window.h"
#include "ui/pages.h"
#include "ui/preferences.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

using Path = std::filesystem::path;

QString workspaceFilter() {
    return "Workspace (*" + qText(kWorkspaceExtension) + ")";
}

QFileDialog* makeDialog(const QString& title, QFileDialog::FileMode mode) {
    const QWidgetList windows = QApplication::topLevelWidgets();
    const auto own = std::ranges::find_if(windows, [](QWidget* each) { return each->inherits("QMainWindow"); });
    auto* dialog = new QFileDialog(*own, title, recentFiles().isEmpty() ? "" : QFileInfo(recentFiles().front()).path());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(mode);
    return dialog;
}

void askToRead(QFileDialog* dialog, const std::function<void(const std::vector<Path>&)>& read) {
    QObject::connect(dialog, &QFileDialog::filesSelected, dialog->parent(), [read](const QStringList& chosen) {
        std::vector<Path> paths;
        for (const QString& path : chosen) paths.push_back(nativePath(path));
        if (!paths.empty()) read(paths);
    });
    dialog->open();
}

/// Each filter has one extension, which a name that has none gets. `name` is offered.
void askToWrite(const QString& title, const QStringList& filters, const std::function<void(const Path&)>& write,
                const QString& name = {}) {
    QFileDialog* dialog = makeDialog(title, QFileDialog::AnyFile);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setNameFilters(filters);
    dialog->selectFile(name);
    const auto follow = [dialog](const QString& filter) {
        dialog->setDefaultSuffix(filter.section("*.", 1).chopped(1));
    };
    follow(filters.front());
    QObject::connect(dialog, &QFileDialog::filterSelected, dialog, follow);
    askToRead(dialog, [write](const std::vector<Path>& paths) { write(paths[0]); });
}

void askToSaveOfPairs(Document& document, const QString& title, const QString& filter, const QString& name,
                      std::string (*textOf)(const PairList&)) {
    const auto write = [&document, textOf, list = document.audit().list(),
                        files = document.sources().files()](const Path& path) {
        document.write(path, [path, textOf, list, files](const PassControl&) {
            OutputFile(path, list->finished() ? list->finished()->inputs() : files).commitText(textOf(*list));
        });
    };
    askToWrite(title, {filter}, write, name);
}

}  // namespace

void askToOpenFiles(MainWindow& window) {
    QStringList filters{"All files (*)", workspaceFilter()};
    for (const FileFormat& format : fileFormats()) {
        if (!format.extensions.empty()) filters << qText(format.title) + " (" + qText(format.extensions) + ")";
    }
    // These formats claim no extension, because other files share theirs.
    filters << "OpenVINO IR (*.xml)" << "Polygraphy's JSON (*.json)";
    QFileDialog* dialog = makeDialog("Open", QFileDialog::ExistingFiles);
    dialog->setNameFilters(filters);
    askToRead(dialog, [&window](const std::vector<Path>& paths) { window.document().open(paths); });
}

void askToOpenFolder(MainWindow& window) {
    askToRead(makeDialog("Open Folder", QFileDialog::Directory),
              [&window](const std::vector<Path>& paths) { window.document().open(paths); });
}

void askToOpenOn(Document& document, Side side, bool folder) {
    const QFileDialog::FileMode mode = folder ? QFileDialog::Directory : QFileDialog::ExistingFile;
    const auto openThem = [&document, side](const std::vector<Path>& paths) { document.openOn(side, paths); };
    if (document.settings().compares(ComparisonKind::Probe))
        return askToRead(makeDialog("Your Packer's Outputs", QFileDialog::ExistingFiles), openThem);
    if (!document.settings().files().empty())
        return askToRead(makeDialog(side == Side::Source ? "The Reference" : "Compare With", mode), openThem);
    askToRead(makeDialog("The Reference", mode), [&document, mode](const std::vector<Path>& reference) {
        QFileDialog* dialog = makeDialog("Compare With", mode);
        dialog->setDirectory(qText(reference[0].parent_path().string()));
        askToRead(dialog, [&document, reference](const std::vector<Path>& other) {
            document.start(askingToCompare(reference[0], other[0]));
        });
    });
}

void askToLocate(Document& document, const Workspace& workspace, const Path& missing) {
    const bool isFolder = std::ranges::count(workspace.folders, missing) > 0;
    askToRead(makeDialog("Locate " + qText(missing.filename().string()),
                         isFolder ? QFileDialog::Directory : QFileDialog::ExistingFile),
              [&document, moved = workspace, missing](const std::vector<Path>& paths) mutable {
                  moved.settings.replacePath(missing, paths[0]);
                  document.restore(moved);
              });
}

void askForConvention(Document& document) {
    askToRead(makeDialog("Convention", QFileDialog::ExistingFile), [&document](const std::vector<Path>& paths) {
        document.apply(expecting(document.settings(), paths[0]));
    });
}

void pasteTensor(MainWindow& window) {
    const QMimeData* data = QGuiApplication::clipboard()->mimeData();
    if (data != nullptr && !localFilesIn(*data).empty()) return window.document().open(localFilesIn(*data));
    const QByteArray text = QGuiApplication::clipboard()->text().toUtf8();
    if (text.trimmed().isEmpty()) return window.document().announce("The clipboard holds neither numbers nor files");
    if (const std::optional<Settings> pasted =
            withPastedLayout(window.document().settings(), text.trimmed().toStdString()))
        return window.document().edit([&](Settings& settings) { settings = *pasted; });

    // As a file, it can be undone, listed among the recent ones and named in a workspace like any other.
    const QDir folder(QStandardPaths::writableLocation(QStandardPaths::CacheLocation));
    QSaveFile file(
        folder.filePath("pasted-" + QCryptographicHash::hash(text, QCryptographicHash::Sha1).toHex().left(8) + ".txt"));
    if (folder.mkpath(".") && file.open(QIODevice::WriteOnly) && file.write(text) == text.size() && file.commit()) {
        // In a comparison, printed numbers are what the reference is to be held against.
        Document& document = window.document();
        const std::vector<Path> pasted{nativePath(file.fileName())};
        document.settings().comparison ? document.openOn(Side::Result, pasted) : document.open(pasted);
    } else {
        window.document().reportFailure((file.fileName() + ": " + file.errorString()).toStdString());
    }
}

void askToSaveWorkspace(MainWindow& window) {
    askToWrite("Save Workspace", {workspaceFilter()}, [&window](Path path) {
        Document& document = window.document();
        Workspace workspace = document.workspace();
        workspace.page = window.pages().tabText(window.pages().currentIndex()).toStdString();
        if (path.extension() != kWorkspaceExtension) path += kWorkspaceExtension;
        document.write(path, [workspace, path](const PassControl&) { writeWorkspace(workspace, path); });
    });
}

void askForFigurePath(const std::function<void(const Path&)>& write) {
    askToWrite("Export Figure", {"SVG (*.svg)", "PDF (*.pdf)", "PNG (*.png)"}, write);
}

void askToExportFigure(MainWindow& window) {
    askForFigurePath([&window](const Path& path) { exportFigure(window.document(), window.panes(), path); });
}

void askToExportTensor(MainWindow& window) {
    Document& document = window.document();
    askToWrite(document.settings().comparison ? "Export Decoded Tensor" : "Export Converted Tensor",
               {"NumPy (*.npy)", "safetensors (*.safetensors)", "Raw bytes (*.bin)"}, [&document](const Path& path) {
                   // The panes may still show an earlier conversion, or a stand-in for one that failed.
                   const Shown& shown = *document.shown();
                   if (!shown.reads(document.sources(), document.settings()) ||
                       shown.settings.target != document.settings().target) {
                       return document.announce(
                           "Nothing was written: the conversion in the boxes is not the one in the panes");
                   }
                   document.write(path, [path, written = *document.shown()](const PassControl& control) {
                       writeResult(written, path, control);
                   });
               });
}

void askToExportMapping(MainWindow& window) {
    Document& document = window.document();
    askToWrite(document.view().selection() ? "Export Mapping of the Selection" : "Export Mapping of Every Slot",
               {"CSV (*.csv)"}, [&document](const Path& path) {
                   const std::optional<Selection>& selection = document.view().selection();
                   const Side side = selection ? selection->focus.side : opposite(document.scene()->host);
                   const Shape& shape = document.scene()->buffers[side].layout.deviceShape();
                   const Box box = !selection
                                       ? Box::whole(shape)
                                       : selection->box.value_or(Box::around(unflatten(shape, selection->focus.slot)));
                   document.write(path, [path, side, box, shown = *document.shown()](const PassControl& control) {
                       writeMappingCsv(shown.scene, side, box, path, shown.sources.files(), control);
                   });
               });
}

void askToSaveProbes(Document& document) {
    const auto write = [&document](const Path& path) {
        document.tasks().run("Writing the probes",
                             [&document, path, settings = document.settings()](const PassControl&) {
                                 std::vector<std::string> names;
                                 for (const Path& written : probeCodeOf(settings).write(path))
                                     names.push_back(written.filename());
                                 return [&document, names] { document.announce("Wrote " + join(names, ", ")); };
                             });
    };
    askToWrite("Save Probes", {"NumPy (*.npy)", "Raw bytes (*.bin)"}, write, "probe");
}

void askToSaveReport(MainWindow& window) {
    const bool traces = window.document().settings().compares(ComparisonKind::Runs);
    askToSaveOfPairs(window.document(), "Save Report", "HTML (*.html)", traces ? "trace" : "audit", pageOf);
}

void askToSaveConvention(MainWindow& window) {
    askToSaveOfPairs(window.document(), "Save Pairs and Layouts", "Convention (*.json)", "convention",
                     [](const PairList& list) { return conventionText(conventionOf(*list.finished())); });
}

}  // namespace layoutscope
