#pragma once

#include <map>
#include <variant>

#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/python/binding/arrays.h"

namespace layoutscope::python {

/// What a file would hold, in memory.
struct FileBytes {
    BorrowedArray bytes;
};

/// In their order. Text in place of an array says why it cannot be read.
using NamedArrays = std::vector<std::pair<std::string, std::variant<BorrowedArray, std::string>>>;

/// What stands for a file, by the name that the command is given for it.
using Inputs = std::map<std::string, std::variant<BorrowedArray, FileBytes, NamedArrays>>;

/// What a command left.
struct Outcome {
    std::string json;
    std::string text;
    std::string html;  ///< For a notebook, if that was asked for and there is no page.
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
    std::optional<MadeArray> array;
    /// As in cli::Report. They keep the inputs alive.
    std::function<std::string()> page;
    std::function<Tensor(const PassControl&)> restore;
};

/// Runs the command on the inputs, with the GIL released, and answers Ctrl-C. @pre Its flags are set.
[[nodiscard]] Outcome runCommand(cli::Command& command, const Inputs& inputs, bool converts, bool draws);

}  // namespace layoutscope::python
