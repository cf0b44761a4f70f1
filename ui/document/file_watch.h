#pragma once

#include <QTimer>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/io/listing.h"

namespace layoutscope {

/// Tells when the files behind what is shown have changed and come to rest. It polls, because dumps often lie on
/// network mounts, which send no notice.
class FileWatch {
public:
    /// When it was written, and its size; empty for a file that is not there.
    using Stamp = std::optional<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;
    using Stamps = std::map<std::filesystem::path, Stamp>;

    /// `changed` gets a file that has gone, or else an empty path.
    explicit FileWatch(std::function<void(const std::filesystem::path& gone)> changed);

    /// For the thread that has just read the listing.
    [[nodiscard]] static Stamps stampsOf(const Listing& listing);
    /// Says how the files were when they were read.
    void record(const Stamps& stamps);
    void followNothing() { m_followed.clear(); }
    /// Besides those that it follows already.
    void follow(const Listing& listing, std::string_view tensor);

private:
    void look();

    std::function<void(const std::filesystem::path&)> m_changed;
    Stamps m_known;
    Stamps m_followed;  ///< As they were at the last look.
    QTimer m_timer;
};

}  // namespace layoutscope
