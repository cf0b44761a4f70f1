// An exported figure is well-formed XML, and shows the user's text as text, whatever it holds.

#include <QPainter>
#include <QXmlStreamReader>

#include "tests/support/sample_files.h"
#include "tests/ui/window_fixture.h"
#include "ui/export/figure.h"

namespace layoutscope {
namespace {

class ExportedSvg : public WindowTest {
protected:
    /// All the text of `figure.svg`, once it is written.
    std::string parsedText() {
        settle();
        QXmlStreamReader svg(bytesOf("figure.svg"));
        QString all;
        while (!svg.atEnd()) {
            if (svg.readNext() == QXmlStreamReader::Characters) all += svg.text();
        }
        EXPECT_FALSE(svg.hasError()) << svg.errorString().toStdString() << " in line " << svg.lineNumber();
        return all.toStdString();
    }

    std::string exportedPanes() {
        exportFigure(document, window.panes(), path());
        return parsedText();
    }

    [[nodiscard]] std::filesystem::path path() const { return folder.filePath("figure.svg").toStdString(); }
};

TEST_F(ExportedSvg, SpellsOutTheControlCharactersInATensorsName) {
    const std::string file = safetensorsFile({{R"(a\u0001\f<b>&\u001b]]>\uffff)", "U8", {2}, "ab"}});
    drop(writeBytes("x.safetensors", QByteArray::fromStdString(file)));
    EXPECT_CONTAINS(exportedPanes(), "a\\x01\\x0c<b>&\\x1b]]>\uFFFD");
}

TEST_F(ExportedSvg, SpellsOutTheControlCharactersInAFilesName) {
    drop(writeTensor("x\b&.npy", {1, 2}, DType::Float32, {2}));
    EXPECT_CONTAINS(exportedPanes(), "x\\x08&.npy");
}

TEST_F(ExportedSvg, IsWellFormedWhateverADiagramDraws) {
    const auto draw = [](QPainter& painter, QSizeF /*size*/) { painter.drawText(0, 20, "one\x02two\uFFFE</svg>"); };
    exportDiagram(document, "title\x03", draw, path());
    const std::string all = parsedText();
    EXPECT_CONTAINS(all, "title\\x03");
    EXPECT_CONTAINS(all, "one\uFFFDtwo\uFFFD</svg>");
}

}  // namespace
}  // namespace layoutscope
