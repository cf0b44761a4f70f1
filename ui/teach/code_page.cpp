#include "ui/teach/code_page.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QSyntaxHighlighter>

#include "core/report/code/code.h"
#include "core/threads/spellings.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

struct Language {
    const char* title;
    std::string (*write)(const Shown&);
    bool wraps = false;
    bool needsThreads = false;  ///< These come last.
};

/// Of the device's layout, or of the threads'.
template <bool kAsCute, bool kOfThreads>
std::string spell(const Shown& shown) {
    const auto textOf = [](const auto& layout) { return kAsCute ? cuteText(layout) : linearText(layout); };
    const Scene& scene = shown.scene;
    std::string text = kOfThreads ? textOf(scene.access->threads()) : textOf(scene.storedLayout(opposite(scene.host)));
    if (!text.empty()) return text;
    return kAsCute ? "# No CuTe layout was found for this. It takes strides, whole blocks and at most one swizzle."
                   : "# No linear bases were found for this. They take extents that are powers of two, and no padding.";
}

constexpr Language kLanguages[] = {
    {"NumPy", [](const Shown& shown) { return arrayCode(shown.scene.conversion, ArrayLibrary::NumPy); }},
    {"PyTorch", [](const Shown& shown) { return arrayCode(shown.scene.conversion, ArrayLibrary::PyTorch); }},
    {"C offset", [](const Shown& shown) { return offsetCode(shown.scene.conversion); }},
    {"Command line",
     [](const Shown& shown) {
         return commandLine(shown.settings.path, shown.settings.input, shown.settings.target,
                            shown.scene.weights.source.has_value());
     },
     true},
    {"CuTe", spell<true, false>, true},
    {"Linear bases", spell<false, false>, true},
    {"Threads in CuTe", spell<true, true>, true, true},
    {"Threads as bases", spell<false, true>, true, true},
};

constexpr Language kFixLanguages[] = {
    {"Undo in NumPy", [](const Shown& shown) { return fixCode(*shown.diagnosis); }},
    {"Check in CI", [](const Shown& shown) { return commandFor(shown.settings, *shown.diagnosis); }, true},
};

std::span<const Language> languagesOf(bool fixes) {
    return fixes ? std::span<const Language>(kFixLanguages) : kLanguages;
}

/// One set of rules serves the little of Python, C and shell that we write.
class Highlighter : public QSyntaxHighlighter {
public:
    explicit Highlighter(QPlainTextEdit& view) : QSyntaxHighlighter(view.document()) { view.installEventFilter(this); }

protected:
    void highlightBlock(const QString& text) override {
        static const QRegularExpression kToken(
            R"(((?:^|\s)(?:# |// ).*)|('[^']*'|"[^"]*")|((?<=\s)--?[a-z][\w-]*|#include|\b(?:import|as|def|return|static|inline|const|int64_t)\b(?=\s))|((?<![\w./-])-?\d[\d.e+-]*\b))");
        const QColor colours[] = {theme().muted, theme().axes[2], theme().axes[0], theme().accent};
        for (auto matches = kToken.globalMatch(text); matches.hasNext();) {
            const QRegularExpressionMatch match = matches.next();
            setFormat(match.capturedStart(), match.capturedLength(), colours[match.lastCapturedIndex() - 1]);
        }
    }

    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() == QEvent::StyleChange) rehighlight();
        return false;
    }
};

}  // namespace

CodePage::CodePage(Document& document, bool fixes)
    : TeachingPage(document, fixes ? "fixes" : "languages"),
      m_document(document),
      m_fixes(fixes),
      m_view(new QPlainTextEdit),
      m_copy(new QPushButton) {
    m_view->setObjectName(fixes ? "fix" : "code");
    m_view->setReadOnly(true);
    m_view->setTabChangesFocus(true);
    m_view->setFont(codeFont());
    m_view->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    new Highlighter(*m_view);
    m_copy->setObjectName(fixes ? "copyFix" : "copyCode");
    setContent(m_view);
    addBelowList(m_copy);
    connect(m_copy, &QPushButton::clicked, this, [this] {
        QGuiApplication::clipboard()->setText(m_code);
        m_copy->setText("Copied");
    });
}

void CodePage::showScene(const Shown& shown) {
    QStringList titles;
    for (const Language& language : languagesOf(m_fixes)) {
        if (!language.needsThreads || shown.scene.access) titles << language.title;
    }
    setChoices(titles);
}

void CodePage::showChoice(int row) {
    m_code = qText(languagesOf(m_fixes)[row].write(*m_document.shown()));
    m_view->setLineWrapMode(languagesOf(m_fixes)[row].wraps ? QPlainTextEdit::WidgetWidth : QPlainTextEdit::NoWrap);
    m_view->setPlainText(m_code);
    m_copy->setText("Copy");
}

}  // namespace layoutscope::teach
