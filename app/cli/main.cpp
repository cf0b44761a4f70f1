#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <cstring>

#include "app/cli/command.h"
#include "app/flags/flags.h"
#include "app/flags/self_description.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/hdf5_library.h"
#include "core/io/quoting.h"

namespace layoutscope::cli {
namespace {

constexpr const char* kProgram = "layoutscope-cli";

/// `text` is already printable.
ExitCode complain(const std::string& text) {
    std::fputs(fmt::format("{}: {}\n", kProgram, text).c_str(), stderr);
    return ExitCode::Trouble;
}

/// Flags take time to declare, so they are left out if another command was `named`.
CLI::App* declare(CLI::App& app, Command& command, std::string_view named) {
    const Usage usage = command.usage();
    CLI::App* parser = app.add_subcommand(usage.name, usage.summary);
    if (!named.empty() && named != usage.name) return parser;
    std::string footer = "Example:";
    for (const std::string& example : usage.examples)
        footer += fmt::format("\n  {} {} {}", kProgram, usage.name, example);
    parser->footer(footer);
    addFlags(*parser, command.flags());
    return parser;
}

void requireCommand(const CLI::App& app, const std::string& word) {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, word) > 0) return;
    const std::string closest = closestSpelling(word, names);
    fail("unknown command '{}'; {}", word,
         closest.empty() ? "there are " + join(names, ", ") : fmt::format("did you mean {}?", closest));
}

ExitCode run(int argc, char** argv) {
    if (argc > 1 && argv[1] == kHdf5ChildFlag) answerParent({argv + 2, argv + argc}, answerWithHdf5);
    CLI::App app("Lists, converts and maps tensors between dtypes and memory layouts.", kProgram);
    addVersionFlag(app);
    app.footer(fmt::format(
        "Each command has its own --help. Example:\n  {} convert x.npy --to NC1HWC0 --cast float16 -o x.bin",
        kProgram));
    app.require_subcommand(0, 1);
    const std::string named = argc > 1 && argv[1][0] != '-' ? argv[1] : "";
    std::vector<std::pair<CLI::App*, std::unique_ptr<Command>>> commands;
    for (const CommandMaker make : commandMakers()) {
        std::unique_ptr<Command> command = make();
        CLI::App* parser = declare(app, *command, named);
        commands.emplace_back(parser, std::move(command));
    }
    if (describeSelfIfAsked(app, argc, argv)) return ExitCode::Success;
    if (argc > 1 && argv[1][0] != '-') requireCommand(app, argv[1]);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return ExitCode::Success;
    } catch (const CLI::ParseError& error) {
        return complain(fmt::format("{}; see --help", printable(error.what())));
    }
    for (const auto& [parser, command] : commands) {
        if (parser->parsed()) return command->execute();
    }
    return complain(fmt::format("name a command\n\n{}", app.help()));
}

}  // namespace
}  // namespace layoutscope::cli

int main(int argc, char** argv) {
    using namespace layoutscope;
    try {
        const cli::ExitCode code = cli::run(argc, argv);
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            fail("cannot print the result: {}", std::strerror(errno));
        return static_cast<int>(code);
    } catch (const cli::PrintableError& error) {
        return static_cast<int>(cli::complain(error.what()));
    } catch (const std::bad_alloc&) {
        return static_cast<int>(cli::complain("out of memory"));
    } catch (const std::exception& error) {
        return static_cast<int>(cli::complain(printable(error.what())));
    }
}
