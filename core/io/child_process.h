#pragma once

// For a library that a damaged file can crash, or send round a loop for ever: it runs in a child process, which
// is a copy of this one or a program that is started for it.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace layoutscope {

/// Calls `work` in a child process, and returns what it returns or throws its message as an Error. Empty if the child
/// crashed or ran out of time. The child has only this thread, so `work` must take no lock that another could hold.
[[nodiscard]] std::optional<std::string> runInChildProcess(const std::function<std::string()>& work);

/// Work for a child that need not share our memory.
struct ChildRequest {
    std::string_view input;
    std::string argument;
    std::span<std::byte> out;  ///< Of a SpillBuffer for a forked child.
};

/// As runInChildProcess(), but with no fork. `program` gets `flag` as its first argument, and must then call
/// answerParent(). It maps the input from its file, or is given a copy if there is none.
[[nodiscard]] std::optional<std::string> runInChildProgram(const std::filesystem::path& program, std::string_view flag,
                                                           const ChildRequest& request);

/// The child's side of that. `arguments` are those that follow the flag.
[[noreturn]] void answerParent(std::span<char*> arguments, const std::function<std::string(const ChildRequest&)>& work);

/// Only in the child: ends it unless it finishes, or calls this again, within so much processor time.
void limitChildTo(std::int64_t seconds);

}  // namespace layoutscope
