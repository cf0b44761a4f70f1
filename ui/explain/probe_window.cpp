#include "ui/explain/probe_window.h"
#include "core/report/probe_words.h"

#include <QBoxLayout>
#include <QCollator>
#include <QFileDialog>

#include "core/analysis/probe/shape_advice.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/tensor/dtype_names.h"
#include "ui/explain/side_by_side.h"
#include "ui/fields/choices.h"
#include "ui/file_actions.h"
#include "ui/main_window.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {

ProbeWindow::ProbeWindow(MainWindow& window)
    : ToolWindow(window, "probeWindow", "Probe a Packer"),
      m_shape(new FieldBox("probeShape", 16, [this](const QString&) { follow(); })),
      m_dtype(new FieldBox("probeDtype", 14, [this](const QString&) { follow(); })),
      m_layout(new FieldBox("probeLayout", 24, [this](const QString&) { follow(); })),
      m_advice(new Notice(Notice::Kind::Note, "probeAdvice", this)),
      m_sideBySide(new SideBySide({"Intended", "Packed", "Difference"})) {
    m_dtype->setChoices(dtypeChoices, 28);
    m_layout->setChoices([](const QString& query) { return layoutChoices(query, nullptr); }, 70);
    addField("Shape", m_shape);
    addField("Dtype", m_dtype);
    addField("Intended layout", m_layout, 1);
    addButton(bar(), "saveProbes", "Save Probes…", [this] { saveProbes(); });
    addButton(bar(), "checkOutputs", "Check Outputs…",
              [this] { filesDropped(QFileDialog::getOpenFileNames(this, "Your Packer's Outputs")); });
    QBoxLayout* buttons = nullptr;
    QWidget* command = makeCodeCard("Copy for CI", buttons);
    command->setFixedHeight(5 * fontMetrics().lineSpacing());
    m_sideBySide->magnifyError();
    body().addWidget(m_advice);
    body().addWidget(m_sideBySide, 1);
    body().addWidget(command);

    if (const Scene* scene = window.document().scene()) {
        m_shape->display(qText(shapeArgument(scene->conversion.layout.shape())));
        m_dtype->display(qText(nameOf(scene->conversion.dtype)));
        m_layout->display(qText(scene->conversion.layout.text()));
    }
    m_sideBySide->setFocus();
    follow();
}

void ProbeWindow::follow() {
    stop();
    complain({});
    m_code.reset();
    m_intended.reset();
    m_sideBySide->setPair(nullptr);
    m_advice->say({});
    setCode({});
    say("Probe",
        "Save the probes, run each through your packer, and drop its outputs here. A probe's values say which element "
        "they are, counting from 1.");
    const std::pair<Field, FieldBox*> boxes[] = {
        {Field::Shape, m_shape}, {Field::DType, m_dtype}, {Field::To, m_layout}};
    for (const auto& [field, box] : boxes) box->setProblem(nullptr);
    try {
        const ProbeCode code(blaming(Field::Shape, [&] { return parseShape(m_shape->text().toStdString()); }),
                             blaming(Field::DType, [&] { return parseDType(m_dtype->text().toStdString()); }));
        const std::string layout = m_layout->text().toStdString();
        if (!trim(layout).empty())
            m_intended = blaming(Field::To, [&] { return Layout::make(layout, code.shape(), code.dtype()); });
        advise(code);
        m_code = code;
    } catch (const FieldError& error) {
        const Problem problem{error.what(), error.field(), error.where()};
        for (const auto& [field, box] : boxes) box->setProblem(field == error.field() ? &problem : nullptr);
        return complain(qText(error.what()));
    } catch (const Error& error) {
        return complain(qText(error.what()));
    }
    setCode(qText(probeCommands(*m_code, m_intended, m_outputs)));
    if (!m_outputs.empty()) check();
}

void ProbeWindow::advise(const ProbeCode& code) {
    const ShapeAdvice advice = adviseOnShape(code.shape(), code.dtype(), m_intended ? m_intended->text() : "");
    if (advice.warnings.empty()) return;
    const QString warnings = qText(join(advice.warnings, "; ") + ".");
    if (!advice.better) return m_advice->say(warnings);
    const QString better = qText(shapeArgument(*advice.better));
    m_advice->say(warnings, "Use " + better, [this, better] {
        m_shape->display(better);
        m_outputs.clear();
        follow();
    });
}

void ProbeWindow::filesDropped(const QStringList& paths) {
    if (paths.isEmpty()) return;
    QCollator byNumber(QLocale::English);
    byNumber.setNumericMode(true);
    QStringList sorted = paths;
    std::sort(sorted.begin(), sorted.end(), byNumber);
    m_outputs.clear();
    for (const QString& path : sorted) m_outputs.emplace_back(nativePath(path));
    m_sideBySide->setFocus();
    follow();
}

void ProbeWindow::check() {
    say("Checking…", {});
    run([this, code = *m_code, intended = m_intended, paths = m_outputs](const PassControl& control) {
        const PackerCheck result = checkPacker(code, readPackerOutputs(paths, code.dtype()), intended, control);
        std::shared_ptr<TensorPair> pair;
        if (result.intended)
            pair = std::make_shared<TensorPair>(makeTensorPair(*result.intended, result.foundAsIntended(), control));
        if (pair) pair->axes = deviceAxes(*intended);
        return [this, result, pair] {
            const char* passed = result.intended ? "As intended" : "Mapped";
            say(result.passes() ? passed : "Departs", qText(summaryOf(result) + " " + departureText(result)),
                !result.passes());
            m_sideBySide->setPair(pair);
            if (result.firstDeparture && result.firstDeparture->slot < elementCount(pair->shape()))
                m_sideBySide->goTo(result.firstDeparture->slot);
        };
    });
}

void ProbeWindow::saveProbes() {
    if (!m_code) return;
    const auto write = [this, code = *m_code](const std::filesystem::path& path) {
        run([this, code, path](const PassControl&) {
            std::vector<std::string> names;
            for (const std::filesystem::path& written : code.write(path)) names.push_back(written.filename());
            return [this, names] {
                say("Saved", qText("Run " + join(names, ", ") + " through your packer, and drop what it writes here."));
            };
        });
    };
    askToWrite(*this, "Save Probes", {"NumPy (*.npy)", "Raw bytes (*.bin)"}, write, "probe");
}

}  // namespace layoutscope
