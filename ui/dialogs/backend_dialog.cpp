#include "ui/dialogs/backend_dialog.h"

#include "core/convert/converter.h"
#include "ui/dialogs/table_dialog.h"
#include "ui/document/latest_job.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

QStringList cellsOf(const BackendTrial& trial) {
    if (!trial.failure.empty()) return {"", "", "did not run: " + qText(trial.failure)};
    return {durationText(trial.report.seconds), bandwidthText(trial.report.bytesMoved, trial.report.seconds),
            trial.backend == "reference" ? "what the others are compared with"
            : trial.differingSlots == 0  ? "identical to the reference"
                                        : "different from the reference in " + countText(trial.differingSlots, "slot")};
}

class BackendDialog : public TableDialog {
public:
    BackendDialog(QWidget& parent, const Conversion& conversion)
        : TableDialog(parent, "Backends", {"Time", "Bandwidth", "Bytes"}),
          m_subject(QString("%1 %2 to %3 %4")
                        .arg(qText(nameOf(conversion.source.dtype())), qText(shapeText(conversion.source.shape())),
                             qText(nameOf(conversion.dtype)), qText(conversion.layout.text()))) {
        m_job.start(
            [this, conversion](const PassControl& control) {
                return [this, trials = compareBackends(conversion, control.stop, control.progress)] {
                    setCaption(m_subject + ". One run each, transfers included; every slot is compared.");
                    for (const BackendTrial& trial : trials) addRow(qText(trial.backend), cellsOf(trial));
                };
            },
            [this](const std::string& message) { setCaption(qText(message)); });
    }

private:
    QString m_subject;
    LatestJob m_job{[this] {
        if (m_job.isBusy()) setCaption(m_subject + QString(": running, %1%").arg(qRound(m_job.progress() * 100)));
    }};
};

}  // namespace

void showBackendDialog(QWidget& parent, const Conversion& conversion) {
    auto* dialog = new BackendDialog(parent, conversion);
    dialog->resize(820, 240);
    dialog->show();
}

}  // namespace layoutscope
