#pragma once

#include <QObject>
#include <QUndoStack>
#include <memory>
#include <optional>
#include <vector>

#include "core/session/comparing.h"
#include "core/session/workspace.h"
#include "ui/document/analysis.h"
#include "ui/document/audit_run.h"
#include "ui/document/description_memory.h"
#include "ui/document/file_watch.h"
#include "ui/document/view_state.h"

namespace layoutscope {

/// The window's whole state. Views draw it, and change it only through these calls, none of which blocks.
class Document : public QObject {
    Q_OBJECT

public:
    /// Lists the examples; nothing is shown until start(). With `remembers`, descriptions of raw files outlast the run.
    explicit Document(bool remembers = false);

    /// Shows what the command line asked for. With no path, or one that cannot be opened, that is an example.
    void start(const Settings& settings);
    /// Adds files or folders, reading again those that are open, and shows the first tensor of the last. Two are
    /// compared. A workspace among them is restored instead.
    void open(const std::vector<std::filesystem::path>& paths);
    /// Opens a file for one side of a comparison, which it starts if need be. For a probe, these are the outputs.
    void openOn(Side side, const std::vector<std::filesystem::path>& paths);
    /// Ends the comparison, or else takes the current file off the list.
    void closeFile();
    /// Reads the current files again and keeps the view, as happens unasked when one changes.
    void reload();
    /// Shows another tensor as its file describes it. The target stays, unless the tensor is itself device data.
    void choose(const Listing& listing, const TensorEntry& tensor);
    /// Every change of settings comes through here, and can be undone. A file that is not open is opened.
    void apply(const Settings& settings);
    /// The same for a change to the current settings. A first word about the other tensor adds to the reading shown.
    void edit(const std::function<void(Settings&)>& change);
    [[nodiscard]] QUndoStack& history() { return m_history; }

    /// If its file is not there, the problem says so and offers fileWanted().
    void restore(const Workspace& workspace);
    [[nodiscard]] Workspace workspace() const;

    /// Work that is run here has a progress bar and Cancel, and what it throws becomes the problem.
    [[nodiscard]] Tasks& tasks() { return m_tasks; }
    /// Empty when none of those is running.
    [[nodiscard]] std::optional<Tasks::Activity> activity() const { return m_tasks.current(); }
    /// Runs `work`, which writes `path`, as such a task. Then it says that the file was written, or why it was not.
    void write(const std::filesystem::path& path, const std::function<void(const PassControl&)>& work);
    void cancel();
    /// It may be reported many times over.
    void reportFailure(const std::string& message);
    /// For trouble with reading what is shown. It is dropped if a new scene is on its way, which may not have it.
    void reportSceneFailure(const std::string& message);
    /// A passing message for the status bar.
    void announce(const std::string& message) { Q_EMIT announced(message); }

    [[nodiscard]] const Listings& listings() const { return m_listings; }
    [[nodiscard]] const Settings& settings() const { return m_settings; }
    [[nodiscard]] const Sources& sources() const { return m_sources; }
    /// The entry that the settings name; null if there is none.
    [[nodiscard]] const TensorEntry* entry() const { return m_entry.get(); }
    [[nodiscard]] const std::optional<Problem>& problem() const { return m_problem; }
    /// What the user should know about the tensor that is shown: guesses, and bytes that were left over.
    [[nodiscard]] std::vector<std::string> notes() const;

    /// The last good view; null only before the first.
    [[nodiscard]] const Shown* shown() const { return m_shown.get(); }
    [[nodiscard]] const Scene* scene() const { return m_shown ? &m_shown->scene : nullptr; }
    /// Whether the next scene is on its way.
    [[nodiscard]] bool isPreparing() const;
    /// A file has changed or gone, and could not be read again.
    [[nodiscard]] bool isOutdated() const { return m_isOutdated; }
    /// Null unless it is of the current settings, so that no stale verdict is shown.
    [[nodiscard]] const Diagnosis* diagnosis() const;
    /// Of the comparison that is shown, or else guesses at bare bytes.
    [[nodiscard]] const Readings& readings() const;
    [[nodiscard]] const AuditRun& audit() const { return m_audit; }
    /// The row of the audit's list that the settings name; -1 without a list.
    [[nodiscard]] int pairRow() const { return m_pairRow; }
    void choosePair(int row) { apply(withPair(m_settings, *m_audit.list()->rows()[row])); }
    /// These two are about scene(), and are empty until they have been counted.
    [[nodiscard]] const std::optional<CastReport>& castReport() const { return m_analysis.castReport(); }
    [[nodiscard]] const std::optional<BothSides<std::int64_t>>& dirtyPadding() const {
        return m_analysis.dirtyPadding();
    }
    /// @pre scene().
    [[nodiscard]] ColourScale colourScale(Side side, const Colouring& colouring, bool dark) const;

    [[nodiscard]] ViewState& view() { return m_view; }
    [[nodiscard]] const ViewState& view() const { return m_view; }

Q_SIGNALS:
    void listingsChanged();
    void settingsChanged();
    void sceneChanged();
    /// castReport(), dirtyPadding() or colourScale() changed.
    void analysisChanged();
    void readingsChanged();
    /// audit() or pairRow() changed.
    void pairsChanged();
    void problemChanged();
    void activityChanged();
    void announced(const std::string& message);
    /// Its settings are being applied; its page and its lesson are for the views.
    void restoring(const layoutscope::Workspace& workspace);
    /// The user wants to say where one of this workspace's files is now.
    void fileWanted(const layoutscope::Workspace& workspace, const std::filesystem::path& missing);

private:
    /// Calls `then` with those that could be opened. If none could, or not all that it `needsAll` of, the view stays or
    /// an example is shown.
    void openThen(const std::vector<WantedFile>& files, bool needsAll, std::function<void(const Listings&)> then);
    /// Opens all that the settings name, and calls `then` with them under the paths that the listings have.
    void openAllOf(const Settings& settings, const std::function<void(Settings)>& then);
    void openAs(const std::vector<std::filesystem::path>& paths, const InputDescription& description);
    void outdate(const std::string& message);
    void refuse(const Problem& problem);
    [[nodiscard]] std::shared_ptr<const Listing> listingAt(const std::filesystem::path& path) const;
    [[nodiscard]] Settings settingsFor(const Listing& listing, const TensorEntry& tensor);
    /// What apply(), undo and redo all end in.
    void load(const Settings& asked);
    /// Finds the pair that the settings name. With none, it names the one that most needs looking at.
    void findPair(Settings& settings);
    void followAudit();
    void convert();
    void show(std::shared_ptr<const Shown> shown);
    void setProblem(std::optional<Problem> problem);

    Listings m_listings;
    Settings m_settings;
    Sources m_sources;
    int m_pairRow = -1;
    bool m_pairIsChosen = false;
    bool m_isOutdated = false;
    std::shared_ptr<const TensorEntry> m_entry;
    std::optional<Problem> m_problem;
    std::optional<Problem> m_standing;     ///< Outlasts the next conversion, which is not what it is about.
    std::string m_writeFailure;            ///< The next file that is written takes this problem away.
    std::optional<Workspace> m_restoring;  ///< Its framing is for the next scene that has its settings.
    std::optional<InputDescription> m_recalled;
    std::shared_ptr<const Shown> m_shown;
    ViewState m_view;
    QUndoStack m_history;
    DescriptionMemory m_descriptions;
    FileWatch m_watch;
    Tasks m_tasks;
    Analysis m_analysis;
    AuditRun m_audit;
};

}  // namespace layoutscope
