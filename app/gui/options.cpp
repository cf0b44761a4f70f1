#include "app/gui/options.h"

#include <CLI/CLI.hpp>

#include "app/flags/flags.h"
#include "app/flags/self_description.h"
#include "core/base/text.h"
#include "core/session/comparing.h"
#include "core/session/example_comparisons.h"

namespace layoutscope {

Options parseOptions(int argc, char** argv) {
    Options options;
    std::string file;
    std::string otherFile;
    ComparisonSettings comparison;
    CLI::App app("Shows a tensor beside its device form, or compares two.", "layoutscope");
    addVersionFlag(app);
    app.footer("Examples:\n  layoutscope image.npy --to NC1HWC0 --cast float16\n  layoutscope reference.npy out.bin");
    CLI::Option* first =
        app.add_option("FILE", file, "A file or a folder of tensors, or a workspace; without one, an example opens");
    CLI::Option* other = app.add_option(
        "OTHER", otherFile, "A tensor, a checkpoint or a run to compare with FILE, which is then the reference");
    app.add_option("--expect", comparison.expected, "Holds an audit to this convention")
        ->type_name("NAME|FILE")
        ->needs(other);
    addFlags(app, inputFlags(options.settings.input));
    addFlags(app, inputFlags(comparison.reference, "ref-"));
    addFlags(app, targetFlags(options.settings.target));
    app.add_option("--graph", comparison.graph, "Takes the order of two runs' layers from this model")
        ->type_name("MODEL")
        ->needs(other)
        ->excludes("--expect");
    app.add_option("--threads", options.settings.threads.layout,
                   "Which thread holds each element; counts bank conflicts")
        ->type_name("LAYOUT")
        ->excludes(other);
    app.add_option("--load", options.settings.threads.load, "The most bytes that a thread loads at once, or ldmatrix")
        ->type_name("1|2|4|8|16|ldmatrix")
        ->needs("--threads");
    addFlags(app, backendFlags(options.settings.backend));
    std::vector<std::string> examples;
    for (const ExampleComparison& example : exampleComparisons()) examples.emplace_back(example.title);
    app.add_option("--example", options.example, "Shows one in place of files: " + join(examples, ", "))
        ->transform(CLI::IsMember(examples, CLI::ignore_case).description(""))
        ->type_name("TITLE")
        ->excludes(first);
    app.add_option("--select", options.select, "Selects the element at this logical index")->type_name("INDEX");
    app.add_option("--theme", options.theme, "Overrides the system's palette")
        ->transform(CLI::IsMember({"system", "light", "dark"}, CLI::ignore_case));
    app.add_option("--size", options.size, "The window's size, such as 1280x720")->type_name("WxH");
    app.add_option("--screenshot", options.screenshot, "Saves the window once all work has settled, and exits")
        ->type_name("OUT.png");
    app.add_option("--export", options.figure, "Saves the panes as a figure, and exits")->type_name("OUT.svg|pdf|png");
    app.add_option("--page", options.page, "The page in front, such as Cast")->type_name("TITLE");
    if (describeSelfIfAsked(app, argc, argv)) return {.exitCode = 0};
    try {
        app.parse(argc, argv);
        const bool describesReference = comparison.reference != InputDescription{};
        if (otherFile.empty() && describesReference) throw CLI::RequiresError("a --ref- flag", "OTHER");
        if (!comparison.expected.empty() && (describesReference || options.settings.input != InputDescription{}))
            throw CLI::ValidationError("--expect audits whole files, so it takes no flag that describes a tensor");
    } catch (const CLI::ParseError& error) {
        options.exitCode = app.exit(error) == 0 ? 0 : kExitTrouble;
    }
    options.settings.path = file;
    if (otherFile.empty()) return options;
    const Settings asked = askingToCompare(file, otherFile);
    options.settings.path = asked.path;
    comparison.kind = asked.comparison->kind;
    comparison.referencePath = asked.comparison->referencePath;
    options.settings.comparison = comparison;
    return options;
}

}  // namespace layoutscope
