#include "ui/file_actions.h"

#include <QClipboard>
#include <QCryptographicHash>
#include <QFileDialog>
#include <QGuiApplication>
#include <QMimeData>
#include <QSaveFile>
#include <QStandardPaths>

#include "core/io/open.h"
#include "core/io/tensor_writer.h"
#include "core/session/mapping_csv.h"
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

QFileDialog* makeDialog(QWidget& window, const QString& title, QFileDialog::FileMode mode) {
    auto* dialog =
        new QFileDialog(&window, title, recentFiles().isEmpty() ? "" : QFileInfo(recentFiles().front()).path());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(mode);
    return dialog;
}

void askToOpen(MainWindow& window, QFileDialog* dialog) {
    QObject::connect(dialog, &QFileDialog::filesSelected, &window, &MainWindow::open);
    dialog->open();
}

void writeTensor(const Shown& shown, const Path& path, const PassControl& control) {
    constexpr std::int64_t kPieceBytes = std::int64_t{32} << 20;
    const Conversion& conversion = shown.scene.conversion;
    TensorWriter writer(path, shown.settings.input.tensor, conversion.dtype, conversion.layout, shown.listing->files);
    double written = 0;
    const auto sink = [&](std::span<const std::byte> piece) {
        writer.write(piece);
        written += static_cast<double>(piece.size());
        control.progress(written / static_cast<double>(conversion.resultBytes()));
    };
    Converter(shown.settings.backend).stream(conversion, sink, control.stop, kPieceBytes);
    writer.commit();
}

}  // namespace

void askToOpenFiles(MainWindow& window) {
    QStringList filters{"All files (*)", workspaceFilter()};
    for (const FileFormat& format : fileFormats()) {
        if (!format.extensions.empty()) filters << qText(format.title) + " (" + qText(format.extensions) + ")";
    }
    QFileDialog* dialog = makeDialog(window, "Open", QFileDialog::ExistingFiles);
    dialog->setNameFilters(filters);
    askToOpen(window, dialog);
}

void askToOpenFolder(MainWindow& window) {
    askToOpen(window, makeDialog(window, "Open Folder", QFileDialog::Directory));
}

void askToLocate(MainWindow& window, const Workspace& workspace) {
    QFileDialog* dialog = makeDialog(window, "Locate " + qText(workspace.settings.path.filename().string()),
                                     workspace.ofFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
    QObject::connect(dialog, &QFileDialog::fileSelected, &window,
                     [&window, moved = workspace](const QString& path) mutable {
                         moved.settings.path = nativePath(path);
                         window.document().restore(moved);
                     });
    dialog->open();
}

void pasteTensor(MainWindow& window) {
    const QMimeData* data = QGuiApplication::clipboard()->mimeData();
    if (data != nullptr && !localFilesIn(*data).isEmpty()) return window.open(localFilesIn(*data));
    const QByteArray text = QGuiApplication::clipboard()->text().toUtf8();
    if (text.trimmed().isEmpty()) return window.document().announce("The clipboard holds neither numbers nor files");

    // As a file, it can be undone, listed among the recent ones and named in a workspace like any other.
    const QDir folder(QStandardPaths::writableLocation(QStandardPaths::CacheLocation));
    QSaveFile file(
        folder.filePath("pasted-" + QCryptographicHash::hash(text, QCryptographicHash::Sha1).toHex().left(8) + ".txt"));
    if (folder.mkpath(".") && file.open(QIODevice::WriteOnly) && file.write(text) == text.size() && file.commit()) {
        window.open({file.fileName()});
    } else {
        window.document().reportFailure((file.fileName() + ": " + file.errorString()).toStdString());
    }
}

void askToWrite(QWidget& window, const QString& title, const QStringList& filters,
                const std::function<void(const Path&)>& write, const QString& name) {
    QFileDialog* dialog = makeDialog(window, title, QFileDialog::AnyFile);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setNameFilters(filters);
    dialog->selectFile(name);
    const auto follow = [dialog](const QString& filter) {
        dialog->setDefaultSuffix(filter.section("*.", 1).chopped(1));
    };
    follow(filters.front());
    QObject::connect(dialog, &QFileDialog::filterSelected, dialog, follow);
    QObject::connect(dialog, &QFileDialog::fileSelected, &window,
                     [write](const QString& path) { write(nativePath(path)); });
    dialog->open();
}

void askToSaveWorkspace(MainWindow& window) {
    askToWrite(window, "Save Workspace", {workspaceFilter()}, [&window](Path path) {
        Document& document = window.document();
        Workspace workspace = document.workspace();
        workspace.page = window.pages().tabText(window.pages().currentIndex()).toStdString();
        if (path.extension() != kWorkspaceExtension) path += kWorkspaceExtension;
        document.write(path, [workspace, path](const PassControl&) { writeWorkspace(workspace, path); });
    });
}

QStringList tensorFilters() {
    return {"NumPy (*.npy)", "safetensors (*.safetensors)", "Raw bytes (*.bin)"};
}

void askForFigurePath(QWidget& window, const std::function<void(const Path&)>& write) {
    askToWrite(window, "Export Figure", {"SVG (*.svg)", "PDF (*.pdf)", "PNG (*.png)"}, write);
}

void askToExportFigure(MainWindow& window) {
    askForFigurePath(window, [&window](const Path& path) { exportFigure(window.document(), window.panes(), path); });
}

void askToExportTensor(MainWindow& window) {
    Document& document = window.document();
    askToWrite(window, "Export Converted Tensor", tensorFilters(), [&document](const Path& path) {
        // The panes may still show an earlier conversion, or a stand-in for one that failed.
        const Settings& shown = document.shown()->settings;
        if (shown.input != document.settings().input || shown.target != document.settings().target) {
            return document.announce("Nothing was written: the conversion in the boxes is not the one in the panes");
        }
        document.write(path, [path, written = *document.shown()](const PassControl& control) {
            writeTensor(written, path, control);
        });
    });
}

void askToExportMapping(MainWindow& window) {
    Document& document = window.document();
    askToWrite(window, document.view().selection() ? "Export Mapping of the Selection" : "Export Mapping of Every Slot",
               {"CSV (*.csv)"}, [&document](const Path& path) {
                   const std::optional<Selection>& selection = document.view().selection();
                   const Side side = selection ? selection->focus.side : opposite(document.scene()->host);
                   const Shape& shape = document.scene()->buffers[side].layout.deviceShape();
                   const Box box = !selection
                                       ? Box::whole(shape)
                                       : selection->box.value_or(Box::around(unflatten(shape, selection->focus.slot)));
                   document.write(path, [path, side, box, shown = *document.shown()](const PassControl& control) {
                       writeMappingCsv(shown.scene, side, box, path, shown.listing->files, control);
                   });
               });
}

}  // namespace layoutscope
