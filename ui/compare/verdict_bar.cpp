#include "ui/compare/verdict_bar.h"

#include <QBoxLayout>
#include <QPushButton>

#include "ui/file_actions.h"
#include "ui/widgets/text.h"

namespace layoutscope {

QString markOf(std::optional<Severity> severity) {
    if (severity == Severity::Background) return "·";
    return !severity ? "…" : severity == Severity::Fine ? "✓" : severity == Severity::Notice ? "!" : "✗";
}

VerdictBar::VerdictBar(Document& document)
    : m_document(document),
      m_saveProbes(makeButton("saveProbes", "Save Probes…", [&document] { askToSaveProbes(document); })) {
    m_word->setObjectName("verdict");
    m_word->setAlignment(Qt::AlignCenter);
    m_word->setMinimumWidth(m_word->fontMetrics().horizontalAdvance("Unexplained") + 20);
    m_word->setMinimumHeight(m_word->fontMetrics().height() + 10);
    m_account->setObjectName("account");
    m_details->setObjectName("details");
    auto* lines = new QVBoxLayout;
    lines->setSpacing(1);
    for (QLabel* line : {m_account, m_details}) {
        line->setWordWrap(true);
        line->setTextInteractionFlags(Qt::TextSelectableByMouse);
        lines->addWidget(line);
    }
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(9, 5, 9, 5);
    row->setSpacing(12);
    row->addWidget(m_word, 0, Qt::AlignVCenter);
    row->addLayout(lines, 1);
    row->addWidget(m_saveProbes);
    // Room for two lines, so that the panes stay still while verdicts come and go.
    row->addStrut(2 * fontMetrics().lineSpacing() + 2);
    for (const auto changed :
         {&Document::pairsChanged, &Document::sceneChanged, &Document::activityChanged, &Document::problemChanged})
        connect(&document, changed, this, &VerdictBar::refresh);
    hide();
}

void VerdictBar::refresh() {
    const Settings& settings = m_document.settings();
    setVisible(settings.comparison.has_value());
    if (!settings.comparison) return;
    const Diagnosis* diagnosis = m_document.diagnosis();
    Outcome own = diagnosis != nullptr ? diagnosis->outcome : Outcome{};
    if (own.word.empty()) {
        const bool showsEarlier =
            m_document.scene() != nullptr && m_document.scene()->compared && m_document.scene()->isLinked();
        own = {{},
               "No verdict",
               showsEarlier ? "The panes and the pages show what was last measured." : "Nothing was measured."};
        if (m_document.isPreparing()) own = {{}, "Comparing"};
    }
    const bool audits = settings.listsPairs() && !m_document.isOutdated();
    const Outcome whole = audits ? m_document.audit().outcome() : own;
    m_word->setText(qText(whole.word));
    setStyleProperty(*m_word, "verdict", whole.severity ? qText(nameOf(*whole.severity)) : "none");
    m_account->setText(qText(whole.account));
    const std::shared_ptr<const PairRow>& pair = m_document.sources().pair;
    const QString about =
        pair && audits ? markOf(own.severity) + " " +
                             qText(titleOf(*pair) + ": " + own.account +
                                   (own.account.ends_with('.') || own.details.empty() ? " " : ". ") + own.details)
                       : qText(whole.details);
    m_details->setText(about);
    m_details->setVisible(!about.isEmpty());
    m_saveProbes->setVisible(settings.compares(ComparisonKind::Probe));
}

}  // namespace layoutscope
