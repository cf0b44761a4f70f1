#include "ui/document/file_watch.h"

#include <utility>

namespace layoutscope {
namespace {

FileWatch::Stamp stampOf(const std::filesystem::path& path) {
    std::error_code error;
    const auto written = std::filesystem::last_write_time(path, error);
    if (error) return std::nullopt;
    return std::pair(written, std::filesystem::file_size(path, error));
}

}  // namespace

FileWatch::FileWatch(std::function<void(const std::filesystem::path&)> changed) : m_changed(std::move(changed)) {
    QObject::connect(&m_timer, &QTimer::timeout, &m_timer, [this] { look(); });
    m_timer.start(300);
}

FileWatch::Stamps FileWatch::stampsOf(const Listing& listing) {
    Stamps stamps{{listing.path, stampOf(listing.path)}};
    for (const std::filesystem::path& file : listing.files) stamps[file] = stampOf(file);
    return stamps;
}

void FileWatch::record(const Stamps& stamps) {
    for (const auto& [path, stamp] : stamps) m_known[path] = stamp;
}

void FileWatch::follow(const Listing& listing, std::string_view tensor) {
    constexpr std::size_t kMostFiles = 64;
    if (listing.path.empty()) return;
    m_followed[listing.path] = m_known[listing.path];
    const std::string ownPath = (listing.path / tensor).string();  // In a folder, a name starts with its file's.
    for (const std::filesystem::path& file : listing.files) {
        if (listing.files.size() <= kMostFiles || ownPath.starts_with(file.native())) m_followed[file] = m_known[file];
    }
}

void FileWatch::look() {
    bool changed = false;
    bool atRest = true;
    std::filesystem::path gone;
    for (auto& [path, stamp] : m_followed) {
        const Stamp now = stampOf(path);
        atRest = std::exchange(stamp, now) == now && atRest;
        changed = changed || now != m_known[path];
        if (!now && m_known[path]) gone = path;
    }
    if (!changed || !atRest) return;
    record(m_followed);
    m_changed(gone);
}

}  // namespace layoutscope
