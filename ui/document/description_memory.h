#pragma once

#include <QTimer>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/io/listing.h"
#include "core/session/settings.h"

namespace layoutscope {

/// What the user had to say about files that do not describe themselves, so that it need not be typed again.
/// Raw files are alike if they have one size and one extension; a device dump with no logical shape is only like
/// itself.
class DescriptionMemory {
public:
    /// With `lasting`, it is kept in the preferences from one run to the next.
    explicit DescriptionMemory(bool lasting);
    DescriptionMemory(const DescriptionMemory&) = delete;
    DescriptionMemory& operator=(const DescriptionMemory&) = delete;
    ~DescriptionMemory();

    /// Does nothing for an entry that describes itself, or for settings with no shape.
    void remember(const TensorEntry& entry, const Settings& settings);
    /// The input and the pitch of the newest like entry.
    [[nodiscard]] std::optional<Settings> recall(const std::filesystem::path& path, const TensorEntry& entry) const;

private:
    void save() const;

    bool m_lasting;
    std::vector<std::pair<std::string, Settings>> m_described;  ///< By kind of entry, newest first.
    QTimer m_saving;
};

}  // namespace layoutscope
