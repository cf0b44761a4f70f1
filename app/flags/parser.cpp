#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "app/flags/flags.h"

namespace layoutscope {
namespace {

CLI::Option* addFlag(CLI::App& app, const Flag& flag) {
    if (bool* const* isSet = std::get_if<bool*>(&flag.value)) return app.add_flag(flag.names, **isSet, flag.help);
    std::string* const* one = std::get_if<std::string*>(&flag.value);
    CLI::Option* option = one != nullptr
                              ? app.add_option(flag.names, **one, flag.help)
                              : app.add_option(flag.names, *std::get<std::vector<std::string>*>(flag.value), flag.help);
    return option->type_name(flag.valueName)->required(flag.need == Need::Required);
}

}  // namespace

void addFlags(CLI::App& app, const Flags& flags) {
    for (const Flag& flag : flags) {
        CLI::Option* option = addFlag(app, flag);
        if (!flag.group.empty()) option->group(std::string(flag.group));
    }
}

}  // namespace layoutscope
