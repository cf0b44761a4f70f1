#include "ui/fields/form.h"

#include <QEvent>
#include <QTabWidget>

#include "core/session/pasted_layouts.h"
#include "ui/fields/field_box.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// Brings the page that holds a box to the front.
void uncover(QWidget& box) {
    for (QWidget* holder = &box; holder != nullptr; holder = holder->parentWidget()) {
        auto* pages = qobject_cast<QTabWidget*>(holder);
        for (int tab = 0; pages != nullptr && tab < pages->count(); ++tab) {
            if (!pages->widget(tab)->isAncestorOf(&box) || !pages->isTabVisible(tab)) continue;
            pages->setCurrentIndex(tab);
            pages->show();
        }
    }
}

/// Drops what a pasted shape came wrapped in.
QString tidyShape(const std::string& typed) {
    try {
        return typed.empty() ? "" : listText(parseShape(typed));
    } catch (const Error&) {
        return qText(typed);
    }
}

}  // namespace

Form::Form(Document& document, QWidget& surface)
    : QObject(&surface),
      m_document(document),
      m_bubble(new Notice(Notice::Kind::Problem, "fieldProblem", &surface)),
      m_banner(new Notice(Notice::Kind::Problem, "problem", &surface)) {
    surface.installEventFilter(this);
    connect(&document, &Document::settingsChanged, this, &Form::showFields);
    connect(&document, &Document::sceneChanged, this, &Form::showFields);
    connect(&document, &Document::problemChanged, this, &Form::showProblem);
}

FieldBox* Form::makeBox(Field field, const char* objectName, const QString& title, int widthChars, bool ofReference) {
    const Key key(field, ofReference);
    auto* box =
        new FieldBox(objectName, widthChars, [this, key](const QString& text) { enter(key, text.toStdString()); });
    box->setAccessibleName(title);
    box->setToolTip(title);
    box->installEventFilter(this);
    m_boxes[key] = box;
    return box;
}

FieldBox* Form::makeThreadsBox(const QString& title, int widthChars) {
    m_threads = new FieldBox("threads", widthChars, [this](const QString& text) {
        m_document.edit([&](Settings& settings) { settings.threads.layout = text.toStdString(); });
    });
    m_threads->setAccessibleName(title);
    m_threads->setToolTip(title);
    m_threads->installEventFilter(this);
    return m_threads;
}

void Form::enter(Key key, const std::string& text) {
    if (key.second && !m_document.settings().comparison) return;
    m_document.edit([&](Settings& settings) {
        textOf(settings, key.first, key.second) = text;
        if (key.first == Field::Strides) settings.pitchBytes = 0;
    });
}

QString Form::defaultOf(Key key) const {
    const auto [field, ofReference] = key;
    if (field == Field::To) return "plain";
    const Shown* shown = m_document.shown();
    if (shown == nullptr || !shown->settings.namesSameTensor(m_document.settings())) return {};
    if (shown->diagnosis) return qText(shownText(*shown, field, ofReference ? Side::Source : Side::Result));
    const Tensor& source = shown->input.tensor;
    if (field == Field::DType && shown->scene.weights.source) return qText(shown->scene.storageOf(Side::Source));
    if (field == Field::Cast && shown->settings.target.cast.empty())
        return qText(nameOf(shown->scene.conversion.dtype));
    if (field == Field::DType || field == Field::Cast) return qText(nameOf(source.dtype()));
    if (field == Field::Shape) return listText(source.shape());
    if (field != Field::From) return {};
    const TensorEntry* entry = m_document.entry();
    return entry != nullptr && !entry->layout.empty() ? qText(entry->layout) : "plain";
}

void Form::showFields() {
    Settings settings = m_document.settings();
    m_threads->display(qText(settings.threads.layout));
    for (const auto& [key, box] : m_boxes) {
        if (key.second && !settings.comparison) continue;
        const std::string& typed = textOf(settings, key.first, key.second);
        // A box that must be filled in stays empty.
        const bool isAskedFor = box == boxAtFault() && key.first != Field::From;
        const QString text = !typed.empty() || isAskedFor ? qText(typed) : defaultOf(key);
        box->display(key.first == Field::Shape ? tidyShape(text.toStdString()) : text);
    }
}

FieldBox* Form::boxAtFault() const {
    const std::optional<Problem>& problem = m_document.problem();
    if (problem && problem->ofThreads) return m_threads;
    const auto found =
        problem && problem->field ? m_boxes.find({*problem->field, problem->ofReference}) : m_boxes.end();
    return found == m_boxes.end() ? nullptr : found->second;
}

void Form::showProblem() {
    showFields();
    const std::optional<Problem>& problem = m_document.problem();
    FieldBox* const faulty = boxAtFault();
    if (faulty != nullptr) uncover(*faulty);
    for (const auto& [key, box] : m_boxes) box->setProblem(box == faulty ? &*problem : nullptr);
    m_threads->setProblem(m_threads == faulty ? &*problem : nullptr);
    (faulty != nullptr ? m_banner : m_bubble)->say({});

    Notice* const notice = faulty != nullptr ? m_bubble : m_banner;
    if (problem && problem->field && !problem->suggestion.empty()) {
        notice->say(qText(problem->message), "Use " + qText(problem->suggestion), [this, faulty, fix = *problem] {
            if (faulty != nullptr) faulty->setModified(false);
            enter({*fix.field, fix.ofReference}, fix.suggestion);
        });
    } else if (problem && problem->field == Field::To && faulty != m_threads &&
               holdsOnlyThreads(m_document.settings().target.to)) {
        notice->say(qText(problem->message), "Use as Threads", [this, faulty] {
            faulty->setModified(false);
            m_document.edit(
                [](Settings& settings) { settings.threads.layout = std::exchange(settings.target.to, ""); });
        });
    } else if (problem) {
        notice->say(qText(problem->message), qText(problem->remedyLabel), problem->remedy);
    } else {
        notice->say({});
    }
    if (faulty != nullptr) m_bubble->floatBeside(*faulty);
}

bool Form::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() == QEvent::Resize || event->type() == QEvent::Move) {
        // Later, when every layout has settled.
        const auto follow = [this] {
            if (FieldBox* faulty = boxAtFault()) m_bubble->floatBeside(*faulty);
        };
        QMetaObject::invokeMethod(this, follow, Qt::QueuedConnection);
    }
    return false;
}

}  // namespace layoutscope
