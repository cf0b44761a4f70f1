#include "ui/document/document.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/session/pasted_layouts.h"
#include "ui/document/history.h"

namespace layoutscope {
namespace {

constexpr auto kConverting = "Converting";
constexpr auto kComparing = "Comparing";

}  // namespace

Document::Document(bool remembers)
    : m_listings{std::make_shared<Listing>(exampleListing())},
      m_descriptions(remembers),
      m_watch([this](const std::filesystem::path& gone) {
          gone.empty() ? reload() : outdate(gone.string() + " is gone. The panes show what it last held.");
      }),
      m_tasks([this] { Q_EMIT activityChanged(); },
              [this](const std::string& message) { reportSceneFailure(message); }),
      m_analysis(
          m_tasks, [this] { Q_EMIT analysisChanged(); }, [this] { Q_EMIT readingsChanged(); }),
      m_audit(m_tasks, [this] { followAudit(); }) {}

std::shared_ptr<const Listing> Document::listingAt(const std::filesystem::path& path) const {
    const auto found = std::ranges::find_if(m_listings, [&](const auto& listing) { return listing->path == path; });
    return found == m_listings.end() ? nullptr : *found;
}

Settings Document::settingsFor(const Listing& listing, const TensorEntry& tensor) {
    Settings settings{listing.path, {}, m_settings.target, m_settings.backend, m_settings.colouring};
    if (tensor.raw && tensor.layoutLabel.empty()) settings.input = bareBytes();
    const std::optional<Settings> recalled = m_descriptions.recall(listing.path, tensor);
    if (recalled) std::tie(settings.input, settings.pitchBytes) = std::pair(recalled->input, recalled->pitchBytes);
    settings.input.tensor = tensor.name;
    settings.input.format = listing.path == m_settings.path ? m_settings.input.format : "";
    m_recalled = recalled ? std::optional(settings.input) : std::nullopt;

    if (listing.path.empty()) settings.target = exampleTarget(tensor.name);
    if (tensor.raw || tensor.quantised || tensor.blocks ||
        (!tensor.layout.empty() && tensor.logicalShape != tensor.shape))
        settings.target = {};
    if (!listing.path.empty() && settings.target == m_settings.target) settings.threads = m_settings.threads;
    if (m_settings.path.empty()) settings.colouring = {};
    if (isAnyShape(settings)) settings.colouring.by = ColourBy::HostOffset;
    return settings;
}

void Document::choose(const Listing& listing, const TensorEntry& tensor) {
    if (listing.path != m_settings.path || tensor.name != m_settings.input.tensor) apply(settingsFor(listing, tensor));
}

void Document::edit(const std::function<void(Settings&)>& change) {
    Settings settings = m_settings;
    change(settings);
    const bool describes = settings.input != m_settings.input || settings.pitchBytes != m_settings.pitchBytes;
    if (describes && diagnosis() != nullptr && !isDescribed(m_settings.input)) {
        settings = m_settings;
        settings.input = diagnosis()->shownAs;
        change(settings);
    }
    if (m_shown) settings = followingLayouts(settings, m_settings, m_shown->input.tensor.shape());
    if (settings != m_settings) apply(settings);
}

void Document::apply(const Settings& settings) {
    const Settings next = completed(settings, entryCalled(listingAt(settings.path), settings.input.tensor).get());
    if (next == m_settings || m_settings == Settings{}) return load(next);
    m_history.push(new SettingsChange(m_settings, next, [this](const Settings& step) { load(step); }));
}

void Document::load(const Settings& asked) {
    std::vector<WantedFile> closed = asked.files();
    std::erase_if(closed, [this](const WantedFile& file) { return listingAt(file.path) != nullptr; });
    if (!closed.empty()) {
        return openThen(closed, true, [this, asked, last = m_settings](const Listings&) {
            if (m_settings == last && listingAt(asked.files().back().path) && listingAt(asked.path)) load(asked);
        });
    }
    Settings settings = asked;
    Sources sources{listingAt(settings.path)};
    if (const std::optional<ComparisonSettings>& comparison = settings.comparison) {
        sources.reference = listingAt(comparison->referencePath);
        for (const std::filesystem::path& output : comparison->laterOutputs)
            sources.laterOutputs.push_back(listingAt(output));
        m_pairIsChosen = !settings.input.tensor.empty() || !comparison->reference.tensor.empty();
    }
    m_audit.follow(settings, sources);
    findPair(settings);
    if (m_pairRow >= 0) sources.pair = m_audit.list()->rows()[m_pairRow];

    m_isOutdated = m_isOutdated && sources.listing == m_sources.listing && sources.reference == m_sources.reference;
    Settings recoloured = std::exchange(m_settings, settings);
    const bool recolours = std::exchange(recoloured.colouring, settings.colouring) != settings.colouring;
    const bool converts =
        std::exchange(m_sources, sources) != sources || recoloured != settings || m_restoring || m_problem;
    m_entry = entryCalled(sources.listing, settings.input.tensor);
    m_watch.followNothing();
    for (const WantedFile& file : settings.files()) m_watch.follow(*listingAt(file.path), file.description.tensor);
    m_view.setShowsValues(settings.colouring.by == ColourBy::Value);
    m_analysis.guess(
        m_entry && m_entry->raw && m_entry->layoutLabel.empty() && !settings.comparison ? m_entry : nullptr,
        settings.input);
    Q_EMIT settingsChanged();
    Q_EMIT pairsChanged();
    if (m_shown && recolours) Q_EMIT analysisChanged();
    if (converts) convert();
}

void Document::findPair(Settings& settings) {
    const std::shared_ptr<const PairList>& list = m_audit.list();
    const std::optional<int> named =
        list && m_pairIsChosen ? list->find(settings.comparison->reference.tensor, settings.input.tensor, m_pairRow)
                               : std::nullopt;
    m_pairRow = named.value_or(list ? list->mostUrgent() : -1);
    if (list && !named) settings = withPair(settings, *list->rows()[m_pairRow]);
}

void Document::followAudit() {
    if (!m_audit.failure().empty()) reportFailure(m_audit.failure());
    Settings settings = m_settings;
    findPair(settings);
    if (m_pairRow < 0 || m_audit.list()->rows()[m_pairRow] == m_sources.pair) return Q_EMIT pairsChanged();
    const bool wasChosen = m_pairIsChosen;
    load(settings);
    m_pairIsChosen = wasChosen;
}

void Document::convert() {
    setProblem(m_audit.failure().empty() ? std::nullopt : std::optional(Problem{m_audit.failure()}));
    m_tasks.cancel(m_settings.comparison ? kConverting : kComparing);
    const auto work = [this, settings = m_settings, sources = m_sources, last = m_shown,
                       standing = std::exchange(m_standing, std::nullopt)](const PassControl& control) {
        return [this, standing, prepared = prepare(settings, sources, last, control)] {
            if (prepared.shown) show(prepared.shown);
            if (m_sources.pair || !m_settings.listsPairs()) m_restoring.reset();
            if (standing || prepared.problem) return setProblem(standing ? standing : prepared.problem);
            if (m_entry && !m_settings.comparison) m_descriptions.remember(*m_entry, m_settings);
        };
    };
    m_tasks.run(m_settings.comparison ? kComparing : kConverting, work);
    if (m_settings.comparison && (!m_shown || !m_shown->diagnosis)) show(blankComparison(m_settings, m_sources));
}

void Document::show(std::shared_ptr<const Shown> shown) {
    const std::shared_ptr<const Shown> last = std::exchange(m_shown, std::move(shown));
    const bool restores = m_restoring && m_restoring->settings.namesSameTensor(m_shown->settings);
    m_view.adopt({m_shown, &m_shown->scene}, last && last->settings.namesSameTensor(m_shown->settings),
                 restores ? &m_restoring->framing : nullptr);
    m_analysis.follow(m_shown);
    Q_EMIT sceneChanged();
    Q_EMIT analysisChanged();
    Q_EMIT readingsChanged();
    const Diagnosis* found = m_shown->diagnosis.get();
    if (found == nullptr || !found->firstSlot || restores || (last && last->diagnosis.get() == found)) return;
    if (const std::optional<Spot> spot = spotOfStoredSlot(*scene(), Side::Result, *found->firstSlot))
        m_view.jumpTo(*spot);
}

bool Document::isPreparing() const {
    return m_tasks.isRunning(kConverting) || m_tasks.isRunning(kComparing);
}

const Diagnosis* Document::diagnosis() const {
    return m_shown && !m_isOutdated && m_shown->reads(m_sources, m_settings) ? m_shown->diagnosis.get() : nullptr;
}

const Readings& Document::readings() const {
    const bool areShown = m_shown && m_shown->diagnosis && m_shown->settings.namesSameTensor(m_settings);
    return areShown ? m_shown->diagnosis->readings : m_analysis.guesses();
}

void Document::write(const std::filesystem::path& path, const std::function<void(const PassControl&)>& work) {
    const auto writeIt = [this, path, work](const PassControl& control) {
        work(control);
        return [this, path] {
            if (m_problem && m_problem->message == m_writeFailure) setProblem(std::nullopt);
            announce("Wrote " + path.string());
        };
    };
    m_tasks.run("Writing " + path.string(), writeIt,
                [this](const std::string& message) { setProblem(Problem{m_writeFailure = message}); });
}

void Document::cancel() {
    if (m_tasks.isRunning(kConverting))
        reportFailure("The conversion was cancelled, so the panes show the one before it.");
    if (m_tasks.isRunning(kComparing)) reportFailure("The comparison was cancelled; F5 runs it again.");
    m_tasks.cancelAll();
}

void Document::outdate(const std::string& message) {
    m_isOutdated = true;
    setProblem(Problem{message});
}

void Document::reportFailure(const std::string& message) {
    if (!m_problem || m_problem->message != message) setProblem(Problem{message});
}

void Document::reportSceneFailure(const std::string& message) {
    if (!isPreparing()) reportFailure(message);
}

void Document::setProblem(std::optional<Problem> problem) {
    m_problem = std::move(problem);
    Q_EMIT problemChanged();
}

std::vector<std::string> Document::notes() const {
    if (!m_shown) return {};
    std::vector<std::string> notes = notesOf(*m_shown);
    if (m_shown->settings.comparison) return notes;
    const InputDescription& input = m_shown->settings.input;
    if (input == m_recalled) {
        notes.insert(notes.begin(), "Read as you last described a file like this one.");
    } else if (m_entry && m_entry->raw && m_entry->layoutLabel.empty() && trim(input.shape).empty()) {
        notes.insert(notes.begin(),
                     "These bytes are in no known format. Pick a guess under Readings, or give their dtype and shape.");
    }
    return notes;
}

ColourScale Document::colourScale(Side side, const Colouring& colouring, bool dark) const {
    return colourScaleOf(*scene(), side, colouring, castReport(), dark);
}

}  // namespace layoutscope
