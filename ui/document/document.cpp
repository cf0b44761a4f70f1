#include "ui/document/document.h"

#include <algorithm>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/io/open.h"
#include "core/layout/catalog.h"
#include "core/session/raw_bytes.h"
#include "ui/document/history.h"

namespace layoutscope {
namespace {

constexpr auto kOpening = "Opening";
constexpr auto kConverting = "Converting";

/// @pre The listing is not empty.
const TensorEntry& firstUsable(const Listing& listing) {
    const auto found =
        std::ranges::find_if(listing.tensors, [](const TensorEntry& tensor) { return tensor.unsupported.empty(); });
    return found == listing.tensors.end() ? listing.tensors.front() : *found;
}

std::shared_ptr<const TensorEntry> entryCalled(const std::shared_ptr<const Listing>& listing, const std::string& name) {
    if (!listing) return nullptr;
    const auto found = std::ranges::find(listing->tensors, name, &TensorEntry::name);
    if (found == listing->tensors.end()) return nullptr;
    return {listing, &*found};
}

/// Fills in what follows from other settings: both layouts from an operator's name such as NCHW4_NCHW32, and the
/// strides from a pitch.
Settings completed(Settings settings, const TensorEntry* entry) {
    for (const std::string* name : {&settings.input.from, &settings.target.to}) {
        const CatalogEntry* row = findCatalogEntry(trim(*name));
        if (row == nullptr || row->sourceLayout.empty()) continue;
        settings.input.from = row->sourceLayout;
        settings.target.to = row->pattern;
    }
    if (settings.pitchBytes <= 0 || entry == nullptr) return settings;
    InputDescription dense = settings.input;
    dense.strides.clear();
    if (const std::optional<RawBytes> bytes = RawBytes::of(*entry, dense)) {
        settings.input.strides = bytes->pitch ? bytes->stridesFor(settings.pitchBytes) : "";
    }
    return settings;
}

struct Opened {
    std::shared_ptr<const Listing> listing;
    FileWatch::Stamps stamps;
};

Opened openFile(const std::filesystem::path& path, const InputDescription& description, const std::stop_token& stop) {
    const auto listing =
        std::make_shared<Listing>(openListing(std::filesystem::absolute(path).lexically_normal(), description, stop));
    if (listing->tensors.empty()) fail("{} holds no tensors", path.string());
    return {listing, FileWatch::stampsOf(*listing)};
}

}  // namespace

Document::Document(bool remembers)
    : m_listings{std::make_shared<Listing>(exampleListing())},
      m_descriptions(remembers),
      m_watch([this](const std::filesystem::path& gone) {
          gone.empty() ? reload() : reportFailure(gone.string() + " is gone. The panes show what it last held.");
      }),
      m_tasks([this] { Q_EMIT activityChanged(); },
              [this](const std::string& message) { setProblem(Problem{message}); }),
      m_analysis(m_tasks, [this] { Q_EMIT analysisChanged(); }) {}

void Document::start(const Settings& settings) {
    const auto show = [this, settings](const Listing& listing) {
        const std::shared_ptr<const TensorEntry> named = entryCalled(listingAt(listing.path), settings.input.tensor);
        const Settings usual = settingsFor(listing, named ? *named : firstUsable(listing));
        Settings asked = settings;
        asked.path = listing.path;
        if (asked.input.tensor.empty()) asked.input.tensor = usual.input.tensor;
        if (asked.input == InputDescription{.tensor = usual.input.tensor}) {
            asked.input = usual.input;
            asked.pitchBytes = usual.pitchBytes;
        }
        if (asked.target == TargetDescription{} && listing.path.empty()) asked.target = usual.target;
        if (asked.colouring == Colouring{}) asked.colouring = usual.colouring;
        apply(asked);
    };
    if (settings.path.extension() == kWorkspaceExtension) {
        open({settings.path});
    } else if (settings.path.empty()) {
        show(*listingAt({}));
    } else {
        openThen({settings.path}, settings.input, show);
    }
}

void Document::open(const std::vector<std::filesystem::path>& paths) {
    const auto workspace = std::ranges::find(paths, kWorkspaceExtension, &std::filesystem::path::extension);
    if (workspace == paths.end()) return openAs(paths, {});
    try {
        restore(readWorkspace(*workspace));
    } catch (const Error& error) {
        refuse({error.what()});
    }
}

void Document::openAs(const std::vector<std::filesystem::path>& paths, const InputDescription& description) {
    openThen(paths, description, [this, format = description.format](const Listing& listing) {
        Settings settings = settingsFor(listing, firstUsable(listing));
        settings.input.format = format;
        apply(settings);
    });
}

void Document::openThen(const std::vector<std::filesystem::path>& paths, const InputDescription& description,
                        std::function<void(const Listing&)> then) {
    const auto work = [this, paths, description, then = std::move(then)](const PassControl& control) {
        std::vector<Opened> opened;
        std::optional<Problem> problem;
        for (const std::filesystem::path& path : paths) {
            try {
                opened.push_back(openFile(path, description, control.stop));
            } catch (const FieldError& error) {
                const InputDescription offered{.format = error.suggestion()};
                problem = Problem{.message = error.what(), .remedyLabel = "Open as " + offered.format};
                if (!offered.format.empty()) problem->remedy = [this, path, offered] { openAs({path}, offered); };
            } catch (const Error& error) {
                problem = Problem{error.what()};
            }
        }
        return [this, then, opened, problem] {
            if (opened.empty()) return refuse(*problem);
            for (const Opened& each : opened) {
                std::erase(m_listings, listingAt(each.listing->path));
                m_listings.insert(m_listings.begin(), each.listing);
                m_watch.record(each.stamps);
            }
            m_standing = problem;
            then(*opened.back().listing);
            Q_EMIT listingsChanged();
        };
    };
    if (!paths.empty()) m_tasks.run(kOpening, work, [this](const std::string& message) { refuse({message}); });
}

void Document::refuse(const Problem& problem) {
    if (m_settings != Settings{}) return setProblem(problem);
    m_standing = problem;
    start({});
}

void Document::closeFile() {
    if (m_settings.path.empty()) return;
    std::erase(m_listings, listingAt(m_settings.path));
    choose(*m_listings.front(), firstUsable(*m_listings.front()));
    Q_EMIT listingsChanged();
}

void Document::reload() {
    if (m_settings.path.empty()) return;
    m_tasks.run("Reloading", [this, settings = m_settings](const PassControl& control) {
        return [this, opened = openFile(settings.path, settings.input, control.stop)] {
            std::ranges::replace(m_listings, listingAt(opened.listing->path), opened.listing);
            m_watch.record(opened.stamps);
            if (m_settings.path == opened.listing->path) load(Settings(m_settings));
            Q_EMIT listingsChanged();
            announce("Reloaded " + titleOf(*opened.listing));
        };
    });
}

std::shared_ptr<const Listing> Document::listingAt(const std::filesystem::path& path) const {
    const auto found = std::ranges::find_if(m_listings, [&](const auto& listing) { return listing->path == path; });
    return found == m_listings.end() ? nullptr : *found;
}

Settings Document::settingsFor(const Listing& listing, const TensorEntry& tensor) {
    Settings settings{listing.path, {}, m_settings.target, m_settings.backend, m_settings.colouring};
    // With an offset, bytes may be left over, so the picture follows the description while it is being found.
    if (tensor.raw) settings.input = {.dtype = "uint8", .offset = "0"};
    const std::optional<Settings> recalled = m_descriptions.recall(listing.path, tensor);
    if (recalled) std::tie(settings.input, settings.pitchBytes) = std::pair(recalled->input, recalled->pitchBytes);
    settings.input.tensor = tensor.name;
    settings.input.format = listing.path == m_settings.path ? m_settings.input.format : "";
    m_recalled = recalled ? std::optional(settings.input) : std::nullopt;

    if (listing.path.empty()) settings.target = exampleTarget(tensor.name);
    if (tensor.raw || (!tensor.layout.empty() && tensor.logicalShape != tensor.shape)) settings.target = {};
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
    if (settings != m_settings) apply(settings);
}

void Document::apply(const Settings& settings) {
    const Settings next = completed(settings, entryCalled(listingAt(settings.path), settings.input.tensor).get());
    if (next == m_settings || m_settings == Settings{}) return load(next);
    m_history.push(new SettingsChange(m_settings, next, [this](const Settings& step) { load(step); }));
}

void Document::load(const Settings& settings) {
    const std::shared_ptr<const Listing> listing = listingAt(settings.path);
    if (!listing) {
        return openThen({settings.path}, settings.input, [this, settings, last = m_settings](const Listing&) {
            if (m_settings == last && listingAt(settings.path)) load(settings);
        });
    }
    Settings recoloured = std::exchange(m_settings, settings);
    const bool recolours = std::exchange(recoloured.colouring, settings.colouring) != settings.colouring;
    const bool converts = recoloured != settings || !m_shown || m_shown->listing != listing || m_restoring || m_problem;
    m_entry = entryCalled(listing, settings.input.tensor);
    m_watch.follow(*listing, settings.input.tensor);
    m_view.setShowsValues(settings.colouring.by == ColourBy::Value);
    Q_EMIT settingsChanged();
    if (m_shown && recolours) Q_EMIT analysisChanged();
    if (converts) convert();
}

void Document::convert() {
    setProblem(std::nullopt);
    m_tasks.run(kConverting, [this, settings = m_settings, listing = listingAt(m_settings.path), last = m_shown,
                              standing = std::exchange(m_standing, std::nullopt)](const PassControl& control) {
        return [this, standing, prepared = prepare(settings, listing, last, control.stop)] {
            if (prepared.shown) show(prepared.shown);
            m_restoring.reset();
            if (standing || prepared.problem) return setProblem(standing ? standing : prepared.problem);
            if (m_entry) m_descriptions.remember(*m_entry, m_settings);
        };
    });
}

void Document::show(std::shared_ptr<const Shown> shown) {
    const std::shared_ptr<const Shown> last = std::exchange(m_shown, std::move(shown));
    const bool restores = m_restoring && m_restoring->settings.namesSameTensor(m_shown->settings);
    m_view.adopt({m_shown, &m_shown->scene}, last && last->settings.namesSameTensor(m_shown->settings),
                 restores ? &m_restoring->framing : nullptr);
    m_analysis.follow(m_shown);
    Q_EMIT sceneChanged();
    Q_EMIT analysisChanged();
}

void Document::restore(const Workspace& workspace) {
    const auto applyIt = [this, workspace](const Listing& listing) {
        m_restoring = workspace;
        m_restoring->settings.path = listing.path;
        apply(Settings(m_restoring->settings));
        Q_EMIT restoring(workspace);
    };
    const std::filesystem::path& path = workspace.settings.path;
    if (path.empty()) return applyIt(*listingAt({}));
    if (std::error_code unreadable; std::filesystem::exists(path, unreadable)) {
        return openThen({path}, workspace.settings.input, applyIt);
    }
    refuse({.message = "The workspace shows " + path.string() + ", which is not there. Where is it now?",
            .remedyLabel = "Locate…",
            .remedy = [this, workspace] { Q_EMIT fileWanted(workspace); }});
}

Workspace Document::workspace() const {
    const std::shared_ptr<const Listing> listing = listingAt(m_settings.path);
    return {.settings = m_settings, .ofFolder = listing && listing->format == "folder", .framing = m_view.framing()};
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
    m_tasks.cancelAll();
}

void Document::reportFailure(const std::string& message) {
    if (!m_problem || m_problem->message != message) setProblem(Problem{message});
}

void Document::setProblem(std::optional<Problem> problem) {
    m_problem = std::move(problem);
    Q_EMIT problemChanged();
}

std::vector<std::string> Document::notes() const {
    if (!m_shown) return {};
    std::vector<std::string> notes = m_shown->input.notes;
    const InputDescription& input = m_shown->settings.input;
    if (input == m_recalled) {
        notes.insert(notes.begin(), "Read as you last described a file like this one.");
    } else if (m_entry && m_entry->raw && trim(input.shape).empty()) {
        notes.insert(notes.begin(), "These bytes are in no known format. Give their dtype and shape under Read as.");
    }
    notes.insert(notes.end(), m_shown->listing->notes.begin(), m_shown->listing->notes.end());
    return notes;
}

ColourScale Document::colourScale(Side side, bool dark) const {
    return colourScaleOf(*scene(), side, m_settings.colouring, castReport(), dark);
}

}  // namespace layoutscope
