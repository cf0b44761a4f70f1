#include "ui/panels/status_line.h"

#include <QProgressBar>
#include <QToolButton>

#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {

StatusLine::StatusLine(Document& document)
    : m_document(document),
      m_mapping(new ElidedLabel),
      m_announcement(new ElidedLabel),
      m_warning(new ElidedLabel),
      m_activity(new ElidedLabel),
      m_progress(new QProgressBar),
      m_cancel(new QToolButton),
      m_run(makeLabel({}, Tone::Muted)) {
    setSizeGripEnabled(false);
    setContentsMargins(10, 0, 10, 3);
    m_mapping->setObjectName("mapping");
    m_mapping->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    m_announcement->setObjectName("announcement");
    setTone(*m_announcement, Tone::Normal);
    m_warning->setObjectName("warning");
    setTone(*m_warning, Tone::Warning);
    m_run->setObjectName("run");
    m_progress->setFixedWidth(110);
    m_progress->setTextVisible(false);
    m_cancel->setObjectName("cancel");
    m_cancel->setText("Cancel");
    m_cancel->setFixedHeight(m_run->sizeHint().height() + 2);
    addWidget(m_mapping, 1);
    for (QWidget* part :
         std::initializer_list<QWidget*>{m_announcement, m_activity, m_progress, m_cancel, m_warning, m_run}) {
        addPermanentWidget(part);
    }
    m_announcement->hide();

    m_patience.setSingleShot(true);
    m_patience.setInterval(200);
    connect(&m_patience, &QTimer::timeout, this, &StatusLine::showActivity);
    connect(m_cancel, &QToolButton::clicked, &document, &Document::cancel);
    connect(&document, &Document::activityChanged, this, [this] {
        if (!m_document.activity() || !m_activity->isHidden()) {
            showActivity();
        } else if (!m_patience.isActive()) {
            m_patience.start();
        }
    });
    m_announced.setSingleShot(true);
    m_announced.setInterval(6000);
    connect(&m_announced, &QTimer::timeout, m_announcement, &QWidget::hide);
    connect(&document, &Document::announced, this, [this](const std::string& message) {
        m_announcement->setLine(qText(message));
        m_announcement->show();
        m_announced.start();
    });
    connect(&document, &Document::sceneChanged, this, &StatusLine::showMapping);
    connect(&document, &Document::analysisChanged, this, &StatusLine::showRun);
    connect(&document, &Document::activityChanged, this, &StatusLine::showRun);
    connect(&document.view(), &ViewState::activeSpotChanged, this, &StatusLine::showMapping);
    showActivity();
}

void StatusLine::showMapping() {
    const Scene& scene = *m_document.scene();
    const ViewState& view = m_document.view();
    const std::optional<Spot> spot = view.activeSpot();
    if (!spot) {
        m_mapping->setLine(
            scene.compared ? "W goes to the worst element · F flips the first two panes · S shows the other as stored"
                           : "Scroll to zoom · right-drag to pan · drag, or click a label, to select");
    } else if (!view.hover() && view.selection()->box) {
        m_mapping->setLine(qText(describeBox(scene, spot->side, *view.selection()->box)));
    } else {
        m_mapping->setLine(qText(describeSpot(scene, *spot)));
    }
}

void StatusLine::showActivity() {
    m_patience.stop();
    const std::optional<Tasks::Activity> activity = m_document.activity();
    for (QWidget* part : std::initializer_list<QWidget*>{m_activity, m_progress, m_cancel}) {
        part->setVisible(activity.has_value());
    }
    if (!activity) return;
    m_activity->setLine(qText(activity->name) + "…");
    m_progress->setRange(0, activity->progress > 0 ? 100 : 0);
    m_progress->setValue(static_cast<int>(activity->progress * 100));
}

void StatusLine::showRun() {
    if (m_document.scene() == nullptr) return;
    const SlotBuffer& result = *m_document.scene()->buffers.result.values;
    const RunReport report = result.report();
    QStringList parts{qText(report.backend)};
    if (!result.isWhole()) parts << "pieces as needed";
    if (report.bytesMoved > 0)
        parts << durationText(report.seconds) << bandwidthText(report.bytesMoved, report.seconds);
    parts.removeAll("");
    const Scene& scene = *m_document.scene();
    m_run->setText(scene.compared || scene.showsPacking() || scene.buffers.result.threads ? "" : parts.join(" · "));
    m_run->setToolTip(report.reason.empty() ? "" : "Chosen by auto: " + qText(report.reason).toHtmlEscaped());
    m_warning->setLine(qText(report.warning));
    m_warning->setVisible(!report.warning.empty());
}

}  // namespace layoutscope
