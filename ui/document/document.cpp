#include "ui/document/document.h"

#include <algorithm>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/examples/examples.h"
#include "core/io/open.h"
#include "core/layout/catalog.h"

namespace layoutscope {
namespace {

/// @pre The listing is not empty.
const TensorEntry& firstUsable(const Listing& listing) {
    const auto found =
        std::ranges::find_if(listing.tensors, [](const TensorEntry& tensor) { return tensor.unsupported.empty(); });
    return found == listing.tensors.end() ? listing.tensors.front() : *found;
}

bool isDeviceDump(const TensorEntry& tensor) {
    return !tensor.layout.empty() && tensor.logicalShape != tensor.shape;
}

/// An operator's name such as NCHW4_NCHW32, in either layout box, fills in both.
Settings withOperatorNameSplit(Settings settings) {
    for (const std::string* name : {&settings.input.from, &settings.target.to}) {
        const CatalogEntry* entry = findCatalogEntry(trim(*name));
        if (entry == nullptr || entry->sourceLayout.empty()) continue;
        settings.input.from = entry->sourceLayout;
        settings.target.to = entry->pattern;
    }
    return settings;
}

bool castsAlike(const Shown& a, const Shown& b) {
    return a.reads(b.listing, b.settings.input) && a.scene.conversion.dtype == b.scene.conversion.dtype &&
           a.scene.conversion.cast == b.scene.conversion.cast;
}

}  // namespace

Document::Document() : m_listings{std::make_shared<Listing>(exampleListing())} {}

void Document::start(const Settings& settings) {
    if (!settings.path.empty()) {
        openPaths({settings.path}, settings);
        return;
    }
    Settings example = settings;
    if (example.input.tensor.empty()) example.input.tensor = firstUsable(*listingAt({})).name;
    if (example.target == TargetDescription{}) example.target = exampleTarget(example.input.tensor);
    store(example);
    convert();
}

void Document::open(const std::vector<std::filesystem::path>& paths) {
    openPaths(paths, std::nullopt);
}

void Document::openPaths(const std::vector<std::filesystem::path>& paths, const std::optional<Settings>& asked) {
    const auto deliver = [this, asked](const Listings& opened, const std::optional<Problem>& problem) {
        if (opened.empty() && m_shown) {
            setProblem(problem);
            return;
        }
        for (const auto& listing : opened) addListing(listing);
        const Listing& listing = opened.empty() ? *listingAt({}) : *opened.back();
        Settings next = settingsFor(listing, firstUsable(listing));
        if (asked && !opened.empty()) {
            const std::string first = std::exchange(next, *asked).input.tensor;
            next.path = listing.path;
            if (next.input.tensor.empty()) next.input.tensor = first;
        }
        store(next);
        Q_EMIT listingsChanged();
        convert(problem);
    };
    const InputDescription description = asked ? asked->input : InputDescription{};
    m_opening.start(
        [paths, description, deliver](const PassControl& control) {
            Listings opened;
            std::optional<Problem> problem;
            for (const std::filesystem::path& path : paths) {
                try {
                    Listing listing =
                        openListing(std::filesystem::absolute(path).lexically_normal(), description, control.stop);
                    if (listing.tensors.empty()) fail("{} holds no tensors", path.string());
                    opened.push_back(std::make_shared<Listing>(std::move(listing)));
                } catch (const Error& error) {
                    if (!problem) problem = Problem{error.what()};
                }
            }
            return [deliver, opened, problem] { deliver(opened, problem); };
        },
        [deliver](const std::string& message) { deliver({}, Problem{message}); });
}

void Document::addListing(const std::shared_ptr<const Listing>& listing) {
    std::erase(m_listings, listingAt(listing->path));
    m_listings.insert(m_listings.begin(), listing);
}

std::shared_ptr<const Listing> Document::listingAt(const std::filesystem::path& path) const {
    const auto found = std::ranges::find_if(m_listings, [&](const auto& listing) { return listing->path == path; });
    return found == m_listings.end() ? nullptr : *found;
}

Settings Document::settingsFor(const Listing& listing, const TensorEntry& tensor) const {
    Settings settings = m_settings;
    settings.path = listing.path;
    settings.input = {.tensor = tensor.name};
    if (listing.path.empty()) settings.target = exampleTarget(tensor.name);
    if (isDeviceDump(tensor)) settings.target = {};
    return settings;
}

void Document::choose(const Listing& listing, const TensorEntry& tensor) {
    const Settings settings = settingsFor(listing, tensor);
    if (!settings.namesSameTensor(m_settings)) apply(settings);
}

void Document::apply(const Settings& settings) {
    Settings recoloured = m_settings;
    recoloured.colourMap = settings.colourMap;
    const bool converts = settings != recoloured;
    store(settings);
    if (converts) {
        convert();
    } else {
        Q_EMIT analysisChanged();
    }
}

void Document::store(const Settings& settings) {
    m_settings = withOperatorNameSplit(settings);
    const std::vector<TensorEntry>& tensors = listingAt(settings.path)->tensors;
    const auto found = std::ranges::find(tensors, settings.input.tensor, &TensorEntry::name);
    m_entry = found == tensors.end() ? nullptr : &*found;
    Q_EMIT settingsChanged();
}

void Document::convert(std::optional<Problem> standing) {
    setProblem(std::nullopt);
    m_converting.start(
        [this, settings = m_settings, listing = listingAt(m_settings.path), last = m_shown,
         standing = std::move(standing)](const PassControl& control) {
            return [this, standing, prepared = prepare(settings, listing, last, control.stop)] {
                if (prepared.shown) show(prepared.shown);
                setProblem(standing ? standing : prepared.problem);
            };
        },
        [this](const std::string& message) { reportFailure(message); });
}

void Document::show(std::shared_ptr<const Shown> shown) {
    const std::shared_ptr<const Shown> last = std::exchange(m_shown, std::move(shown));
    const std::shared_ptr<const Scene> next(m_shown, &m_shown->scene);
    const auto failed = [this](const std::string& message) { reportFailure(message); };
    m_view.adopt(next, last && last->settings.namesSameTensor(m_shown->settings));

    if (!last || !castsAlike(*last, *m_shown) || (!m_castReport && !m_reporting.isBusy())) {
        m_castReport.reset();
        m_reporting.start(
            [this, conversion = next->conversion](const PassControl& control) {
                return [this, report = reportCast(conversion.source, conversion.dtype, conversion.cast, control)] {
                    m_castReport = report;
                    Q_EMIT analysisChanged();
                };
            },
            failed);
    }
    m_dirtyPadding.reset();
    m_checkingPadding.start(
        [this, next](const PassControl& control) {
            const BothSides<std::int64_t> dirty{countDirtyPadding(next->buffers.source, control),
                                                countDirtyPadding(next->buffers.result, control)};
            return [this, dirty] {
                m_dirtyPadding = dirty;
                Q_EMIT analysisChanged();
            };
        },
        failed);
    Q_EMIT sceneChanged();
    Q_EMIT analysisChanged();
}

void Document::cancel() {
    if (m_converting.isBusy()) reportFailure("The conversion was cancelled, so the panes show the one before it.");
    for (LatestJob* job : {&m_opening, &m_converting, &m_reporting, &m_checkingPadding}) job->cancel();
}

void Document::reportFailure(const std::string& message) {
    if (!m_problem || m_problem->message != message) setProblem(Problem{message});
}

void Document::setProblem(std::optional<Problem> problem) {
    m_problem = std::move(problem);
    Q_EMIT problemChanged();
}

ColourScale Document::colourScale(Side side, bool dark) const {
    const ColourScale scale(m_settings.colourMap, m_castReport ? m_castReport->before : scene()->sample, dark);
    const std::optional<Rescale>& rescale = scene()->conversion.cast.rescale;
    return side == Side::Result && rescale ? scale.rescaled(*rescale) : scale;
}

std::optional<Document::Activity> Document::activity() const {
    const std::pair<const LatestJob*, std::string_view> jobs[] = {{&m_opening, "Opening"},
                                                                  {&m_converting, "Converting"},
                                                                  {&m_reporting, "Counting values"},
                                                                  {&m_checkingPadding, "Checking padding"}};
    for (const auto& [job, name] : jobs) {
        if (job->isBusy()) return Activity{name, job->progress()};
    }
    return std::nullopt;
}

}  // namespace layoutscope
