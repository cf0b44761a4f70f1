#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace layoutscope {

/// A file that appears whole, at commit(), or not at all: an error, a signal or destruction leaves nothing behind, and
/// leaves an older file of that name as it was. Only SIGKILL on a file system without O_TMPFILE, such as NFS, leaves a
/// hidden draft. A pipe or a device is simply written to.
class OutputFile {
public:
    /// What the name "-" means. Only a command that prints nothing else can give standard output to a file.
    enum class Dash { Refused, StandardOutput };

    /// Throws if `path` cannot be written, or is one of `inputs` (Listing::files) under any name.
    explicit OutputFile(const std::filesystem::path& path, const std::vector<std::filesystem::path>& inputs = {},
                        Dash dash = Dash::Refused);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    /// Claims room for the whole file, so that a disk that is too small is found out before the work is done.
    void reserve(std::int64_t sizeBytes);
    /// Appends. Throws, naming the file and the cause, as on a full disk.
    void write(std::span<const std::byte> bytes);
    void commit();
    /// write() and commit() in one.
    void commitText(std::string_view text);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

/// For a guest in a process that is not its own: no OutputFile takes over a signal from now on. Any signal that kills
/// the process may then leave a draft where SIGKILL would.
void leaveSignalsAlone();

}  // namespace layoutscope
