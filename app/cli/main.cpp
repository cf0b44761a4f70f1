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
#include "core/io/quoting.h"
#include "core/layout/user_layouts.h"

namespace layoutscope::cli {
namespace {

constexpr const char* kProgram = "layoutscope-cli";

/// `text` is already printable.
ExitCode complain(const std::string& text) {
    std::fputs(fmt::format("{}: {}\n", kProgram, text).c_str(), stderr);
    return ExitCode::Trouble;
}

void declare(CLI::App& parser, const Flag& flag) {
    if (bool* const* isSet = std::get_if<bool*>(&flag.value)) {
        parser.add_flag(flag.names, **isSet, flag.help);
        return;
    }
    std::string* const* one = std::get_if<std::string*>(&flag.value);
    CLI::Option* option =
        one != nullptr ? parser.add_option(flag.names, **one, flag.help)
                       : parser.add_option(flag.names, *std::get<std::vector<std::string>*>(flag.value), flag.help);
    option->type_name(flag.valueName)->required(flag.need == Need::Required);
}

CLI::App* declare(CLI::App& app, Command& command) {
    const Usage usage = command.usage();
    CLI::App* parser = app.add_subcommand(usage.name, usage.summary);
    std::string footer = "Example:";
    for (const std::string& example : usage.examples)
        footer += fmt::format("\n  {} {} {}", kProgram, usage.name, example);
    parser->footer(footer);
    for (const Flag& flag : usage.flags) declare(*parser, flag);
    if (usage.takesTolerance) {
        declare(*parser, {"--rtol", "R", "Relative tolerance, in place of the default", &command.shared.relative});
        declare(*parser, {"--atol", "A", "Absolute tolerance, likewise", &command.shared.absolute});
    }
    if (usage.takesPart) {
        const std::string parts = "values|codes|scales|zeros";
        declare(*parser, {"--part", parts, "Which part of a quantised weight", &command.shared.part});
        if (usage.describesReference)
            declare(*parser, {"--ref-part", parts, "Likewise, of the reference", &command.shared.referencePart});
    }
    parser->add_flag("--json", command.shared.json, "Print JSON, for scripts");
    if (usage.describesInput) addInputFlags(*parser, command.shared.input);
    if (usage.describesReference) addInputFlags(*parser, command.shared.reference, "ref-");
    if (usage.describesTarget) addTargetFlags(*parser, command.shared.target);
    if (usage.choosesBackend) addBackendFlag(*parser, command.shared.backend);
    return parser;
}

ExitCode execute(Command& command) {
    SharedFlags& shared = command.shared;
    try {
        expandOperatorName(shared.input.from, shared.target.to);
        return command.run();
    } catch (const PrintableError& error) {
        return complain(error.what());
    } catch (const ReferenceError& error) {
        return complain(explainFieldError(error, shared.reference, {}, "ref-"));
    } catch (const FieldError& error) {
        std::string text = explainFieldError(error, shared.input, shared.target);
        // The layout that was not found may be one of the user's own, left out for a mistake.
        for (const std::string& problem : error.where() ? userLayouts().problems : std::vector<std::string>{}) {
            text += fmt::format("\nnote: {}", printable(problem));
        }
        return complain(text);
    }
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
    CLI::App app("Lists, converts and maps tensors between dtypes and memory layouts.", kProgram);
    addVersionFlag(app);
    app.footer(fmt::format(
        "Each command has its own --help. Example:\n  {} convert x.npy --to NC1HWC0 --cast float16 -o x.bin",
        kProgram));
    app.require_subcommand(0, 1);
    std::vector<std::pair<CLI::App*, std::unique_ptr<Command>>> commands;
    for (const auto make :
         {makeInfoCommand, makeConvertCommand, makeMapCommand, makeCompareCommand, makeExplainCommand, makeGuessCommand,
          makeProbeCommand, makeAuditCommand, makeLayoutsCommand, makeDTypesCommand, makeBackendsCommand}) {
        std::unique_ptr<Command> command = make();
        CLI::App* parser = declare(app, *command);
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
        if (parser->parsed()) return execute(*command);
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
    } catch (const std::bad_alloc&) {
        return static_cast<int>(cli::complain("out of memory"));
    } catch (const std::exception& error) {
        return static_cast<int>(cli::complain(printable(error.what())));
    }
}
