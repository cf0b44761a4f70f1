#pragma once

#include <QObject>
#include <QUndoStack>
#include <memory>
#include <optional>
#include <vector>

#include "core/session/tensor_tree.h"
#include "core/session/workspace.h"
#include "ui/document/analysis.h"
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
    /// Adds files or folders, reading again those that are open, and shows the first tensor of the last.
    /// A workspace among them is restored instead.
    void open(const std::vector<std::filesystem::path>& paths);
    /// Takes the current file off the list.
    void closeFile();
    /// Reads the current file again and keeps the view, as happens unasked when it changes.
    void reload();
    /// Shows another tensor as its file describes it. The target stays, unless the tensor is itself device data.
    void choose(const Listing& listing, const TensorEntry& tensor);
    /// Every change of settings comes through here, and can be undone. A file that is not open is opened.
    void apply(const Settings& settings);
    /// The same for a change to the current settings.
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
    /// For trouble that a view meets, perhaps many times over.
    void reportFailure(const std::string& message);
    /// A passing message for the status bar.
    void announce(const std::string& message) { Q_EMIT announced(message); }

    [[nodiscard]] const Listings& listings() const { return m_listings; }
    [[nodiscard]] const Settings& settings() const { return m_settings; }
    /// The entry that the settings name; null if there is none.
    [[nodiscard]] const TensorEntry* entry() const { return m_entry.get(); }
    [[nodiscard]] const std::optional<Problem>& problem() const { return m_problem; }
    /// What the user should know about the tensor that is shown: guesses, and bytes that were left over.
    [[nodiscard]] std::vector<std::string> notes() const;

    /// The last good view; null only before the first.
    [[nodiscard]] const Shown* shown() const { return m_shown.get(); }
    [[nodiscard]] const Scene* scene() const { return m_shown ? &m_shown->scene : nullptr; }
    /// These two are about scene(), and are empty until they have been counted.
    [[nodiscard]] const std::optional<CastReport>& castReport() const { return m_analysis.castReport(); }
    [[nodiscard]] const std::optional<BothSides<std::int64_t>>& dirtyPadding() const {
        return m_analysis.dirtyPadding();
    }
    /// @pre scene().
    [[nodiscard]] ColourScale colourScale(Side side, bool dark) const;

    [[nodiscard]] ViewState& view() { return m_view; }
    [[nodiscard]] const ViewState& view() const { return m_view; }

Q_SIGNALS:
    void listingsChanged();
    void settingsChanged();
    void sceneChanged();
    /// castReport(), dirtyPadding() or colourScale() changed.
    void analysisChanged();
    void problemChanged();
    void activityChanged();
    void announced(const std::string& message);
    /// Its settings are being applied; its page and its lesson are for the views.
    void restoring(const layoutscope::Workspace& workspace);
    /// The user wants to say where this workspace's file is now.
    void fileWanted(const layoutscope::Workspace& workspace);

private:
    /// Calls `then` with the last that could be opened. If none could, the view stays or an example is shown.
    void openThen(const std::vector<std::filesystem::path>& paths, const InputDescription& description,
                  std::function<void(const Listing&)> then);
    void openAs(const std::vector<std::filesystem::path>& paths, const InputDescription& description);
    void refuse(const Problem& problem);
    [[nodiscard]] std::shared_ptr<const Listing> listingAt(const std::filesystem::path& path) const;
    [[nodiscard]] Settings settingsFor(const Listing& listing, const TensorEntry& tensor);
    /// What apply(), undo and redo all end in.
    void load(const Settings& settings);
    void convert();
    void show(std::shared_ptr<const Shown> shown);
    void setProblem(std::optional<Problem> problem);

    Listings m_listings;
    Settings m_settings;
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
};

}  // namespace layoutscope
