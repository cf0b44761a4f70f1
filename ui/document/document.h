#pragma once

#include <QObject>
#include <memory>
#include <optional>
#include <vector>

#include "core/analysis/cast_report.h"
#include "core/view/tensor_tree.h"
#include "ui/document/latest_job.h"
#include "ui/document/preparation.h"
#include "ui/document/view_state.h"

namespace layoutscope {

/// The window's whole state. Views draw it, and change it only through these calls, none of which blocks.
class Document : public QObject {
    Q_OBJECT

public:
    /// Lists the examples; nothing is shown until start().
    Document();

    /// Shows what the command line asked for. With no path, or one that cannot be opened, that is an example.
    void start(const Settings& settings);
    /// Adds files or folders, reading again those that are open, and shows the first tensor of the last.
    void open(const std::vector<std::filesystem::path>& paths);
    /// Shows another tensor as its file describes it. The target stays, unless the tensor is itself a device dump.
    void choose(const Listing& listing, const TensorEntry& tensor);
    /// Every change of settings comes through here. @pre Its path is that of one of listings().
    void apply(const Settings& settings);
    /// Stops opening, converting and counting.
    void cancel();
    /// For trouble that a view meets while it reads the scene.
    void reportFailure(const std::string& message);

    [[nodiscard]] const Listings& listings() const { return m_listings; }
    [[nodiscard]] const Settings& settings() const { return m_settings; }
    /// The entry that the settings name; null if there is none.
    [[nodiscard]] const TensorEntry* entry() const { return m_entry; }
    [[nodiscard]] const std::optional<Problem>& problem() const { return m_problem; }

    /// The last good view; null only before the first.
    [[nodiscard]] const Shown* shown() const { return m_shown.get(); }
    [[nodiscard]] const Scene* scene() const { return m_shown ? &m_shown->scene : nullptr; }
    /// These two are about scene(), and are empty until they have been counted.
    [[nodiscard]] const std::optional<CastReport>& castReport() const { return m_castReport; }
    [[nodiscard]] const std::optional<BothSides<std::int64_t>>& dirtyPadding() const { return m_dirtyPadding; }
    /// One scale for both sides, moved along with the values if the cast rescales them. @pre scene().
    [[nodiscard]] ColourScale colourScale(Side side, bool dark) const;

    [[nodiscard]] ViewState& view() { return m_view; }
    [[nodiscard]] const ViewState& view() const { return m_view; }

    struct Activity {
        std::string_view name;
        double progress = 0;
    };
    /// Empty when no job of the document's is running.
    [[nodiscard]] std::optional<Activity> activity() const;

Q_SIGNALS:
    void listingsChanged();
    void settingsChanged();
    void sceneChanged();
    /// castReport(), dirtyPadding() or colourScale() changed.
    void analysisChanged();
    void problemChanged();
    void activityChanged();

private:
    /// `asked` has the description and target to use; without it the tensor is chosen as by a click.
    void openPaths(const std::vector<std::filesystem::path>& paths, const std::optional<Settings>& asked);
    void addListing(const std::shared_ptr<const Listing>& listing);
    [[nodiscard]] std::shared_ptr<const Listing> listingAt(const std::filesystem::path& path) const;
    void convert(std::optional<Problem> standing = {});
    void show(std::shared_ptr<const Shown> shown);
    void setProblem(std::optional<Problem> problem);
    [[nodiscard]] Settings settingsFor(const Listing& listing, const TensorEntry& tensor) const;
    void store(const Settings& settings);

    Listings m_listings;
    Settings m_settings;
    const TensorEntry* m_entry = nullptr;
    std::optional<Problem> m_problem;
    std::shared_ptr<const Shown> m_shown;
    std::optional<CastReport> m_castReport;
    std::optional<BothSides<std::int64_t>> m_dirtyPadding;
    ViewState m_view;

    LatestJob m_opening{[this] { Q_EMIT activityChanged(); }};
    LatestJob m_converting{[this] { Q_EMIT activityChanged(); }};
    LatestJob m_reporting{[this] { Q_EMIT activityChanged(); }};
    LatestJob m_checkingPadding{[this] { Q_EMIT activityChanged(); }};
};

}  // namespace layoutscope
