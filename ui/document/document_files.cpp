// The part of the document that opens, reloads and closes files.

#include <algorithm>
#include <utility>

#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/session/pasted_layouts.h"
#include "ui/document/document.h"

namespace layoutscope {
namespace {

struct Opened {
    std::shared_ptr<const Listing> listing;
    FileWatch::Stamps stamps;
};

Opened openFile(const WantedFile& file, const std::stop_token& stop) {
    const auto listing = std::make_shared<Listing>(
        openListing(std::filesystem::absolute(file.path).lexically_normal(), file.description, stop));
    if (listing->tensors.empty()) fail("{} holds no tensors", file.path.string());
    return {listing, FileWatch::stampsOf(*listing)};
}

std::vector<WantedFile> weightsAmong(const std::vector<std::filesystem::path>& paths) {
    std::vector<WantedFile> files;
    files.reserve(paths.size());
    for (const std::filesystem::path& path : paths) files.push_back({auditing::weightsAt(path)});
    return files;
}

}  // namespace

void Document::start(const Settings& settings) {
    if (settings.path.extension() == kWorkspaceExtension && !settings.comparison) return open({settings.path});
    openAllOf(settings, [this](Settings asked) {
        const std::shared_ptr<const Listing> listing = listingAt(asked.path);
        if (asked.compares(ComparisonKind::Probe)) return apply(asked);
        if (asked.comparison)
            return apply(comparingAsAsked(asked, {listing, listingAt(asked.comparison->referencePath)}));
        const std::shared_ptr<const TensorEntry> named = entryCalled(listing, asked.input.tensor);
        const Settings usual = settingsFor(*listing, named ? *named : firstUsable(*listing));
        if (named || asked.input.tensor.empty()) asked.input.tensor = usual.input.tensor;
        if (asked.input == InputDescription{.tensor = usual.input.tensor}) {
            asked.input = usual.input;
            asked.pitchBytes = usual.pitchBytes;
        }
        if (asked.target == TargetDescription{} && asked.path.empty()) asked.target = usual.target;
        if (asked.colouring == Colouring{}) asked.colouring = usual.colouring;
        const TensorEntry& example = named ? *named : firstUsable(*listing);
        apply(asked.path.empty() ? followingLayouts(asked, usual, example.shape) : asked);
    });
}

void Document::open(const std::vector<std::filesystem::path>& paths) {
    const auto workspace = std::ranges::find(paths, kWorkspaceExtension, &std::filesystem::path::extension);
    if (workspace == paths.end() && paths.size() != 2) return openAs(paths, {});
    if (workspace == paths.end()) {
        return openThen(weightsAmong(paths), true, [this](const Listings& two) {
            const bool turned = laterIsReference({two[0]}, {two[1]});
            apply(comparing({.backend = m_settings.backend}, {two[turned ? 1 : 0]}, {two[turned ? 0 : 1]}));
        });
    }
    try {
        restore(readWorkspace(*workspace));
    } catch (const Error& error) {
        refuse({error.what()});
    }
}

void Document::openAs(const std::vector<std::filesystem::path>& paths, const InputDescription& description) {
    std::vector<WantedFile> files;
    files.reserve(paths.size());
    for (const std::filesystem::path& path : paths) files.push_back({path, description});
    openThen(files, false, [this, format = description.format](const Listings& opened) {
        Settings settings = settingsFor(*opened.back(), firstUsable(*opened.back()));
        settings.input.format = format;
        apply(settings);
    });
}

void Document::openOn(Side side, const std::vector<std::filesystem::path>& paths) {
    openThen(weightsAmong(paths), true, [this, side](const Listings& opened) {
        if (!m_settings.compares(ComparisonKind::Probe))
            return apply(withInput(m_settings, m_sources, side, {opened[0]}));
        std::vector<std::filesystem::path> outputs;
        for (const auto& output : opened) outputs.push_back(output->path);
        apply(withOutputs(m_settings, outputs));
    });
}

void Document::openAllOf(const Settings& settings, const std::function<void(Settings)>& then) {
    const std::vector<WantedFile> files = settings.files();
    if (files.empty()) return then(settings);
    openThen(files, true, [files, settings, then](const Listings& opened) {
        Settings placed = settings;
        for (std::size_t i = 0; i < files.size(); ++i) placed.replacePath(files[i].path, opened[i]->path);
        then(placed);
    });
}

void Document::openThen(const std::vector<WantedFile>& files, bool needsAll,
                        std::function<void(const Listings&)> then) {
    const auto work = [this, files, needsAll, then = std::move(then)](const PassControl& control) {
        std::vector<Opened> opened;
        std::optional<Problem> problem;
        for (const WantedFile& file : files) {
            try {
                opened.push_back(openFile(file, control.stop));
            } catch (const FieldError& error) {
                const InputDescription offered{.format = error.suggestion()};
                problem = Problem{.message = error.what(), .remedyLabel = "Open as " + offered.format};
                if (!offered.format.empty()) problem->remedy = [this, file, offered] { openAs({file.path}, offered); };
            } catch (const Error& error) {
                problem = Problem{error.what()};
            }
        }
        return [this, then, opened, problem, needsAll] {
            if (opened.empty() || (problem && needsAll)) return refuse(*problem);
            Listings listings;
            for (const Opened& each : opened) {
                std::erase(m_listings, listingAt(each.listing->path));
                m_listings.insert(m_listings.begin(), listings.emplace_back(each.listing));
                m_watch.record(each.stamps);
            }
            m_standing = problem;
            then(listings);
            Q_EMIT listingsChanged();
        };
    };
    if (!files.empty()) m_tasks.run("Opening", work, [this](const std::string& message) { refuse({message}); });
}

void Document::refuse(const Problem& problem) {
    if (m_settings != Settings{}) return setProblem(problem);
    m_standing = problem;
    start({});
}

void Document::closeFile() {
    if (m_settings.comparison) return start(withoutComparison(m_settings));
    if (m_settings.path.empty()) return;
    std::erase(m_listings, listingAt(m_settings.path));
    choose(*m_listings.front(), firstUsable(*m_listings.front()));
    Q_EMIT listingsChanged();
}

void Document::reload() {
    if (m_settings.files().empty()) return;
    const auto work = [this, files = m_settings.files()](const PassControl& control) {
        std::vector<Opened> opened;
        opened.reserve(files.size());
        for (const WantedFile& file : files) opened.push_back(openFile(file, control.stop));
        return [this, opened] {
            for (const Opened& each : opened) {
                std::ranges::replace(m_listings, listingAt(each.listing->path), each.listing);
                m_watch.record(each.stamps);
            }
            load(Settings(m_settings));
            Q_EMIT listingsChanged();
            announce("Reloaded " + (opened.size() == 1 ? titleOf(*opened[0].listing) : "the files"));
        };
    };
    m_tasks.run("Reloading", work, [this](const std::string& message) { outdate(message); });
}

void Document::restore(const Workspace& workspace) {
    for (const WantedFile& file : workspace.settings.files()) {
        if (std::error_code unreadable; std::filesystem::exists(file.path, unreadable)) continue;
        return refuse(
            {.message = "The workspace shows " + file.path.string() + ", which is not there. Where is it now?",
             .remedyLabel = "Locate…",
             .remedy = [this, workspace, file] { Q_EMIT fileWanted(workspace, file.path); }});
    }
    openAllOf(workspace.settings, [this, workspace](const Settings& settings) {
        m_restoring = workspace;
        m_restoring->settings = settings;
        apply(settings);
        Q_EMIT restoring(workspace);
    });
}

Workspace Document::workspace() const {
    Workspace workspace{.settings = m_settings, .framing = m_view.framing()};
    for (const auto& listing : m_listings) {
        if (listing->format == "folder") workspace.folders.push_back(listing->path);
    }
    return workspace;
}

}  // namespace layoutscope
