#include "app/flags/completion.h"

#include <algorithm>
#include <map>

#include "app/flags/flags.h"
#include "core/analysis/audit/convention.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/quoting.h"
#include "core/layout/vendors/rows.h"

namespace layoutscope {
namespace {

struct Choice {
    std::string word;
    std::string description;
};

struct Offer {
    std::vector<Choice> choices;
    bool files = false;
};

/// What the finished words of a command say.
struct Typed {
    std::vector<std::string> positionals;
    std::map<std::string, std::string> values;  ///< By flag.
    const OptionOutline* waiting = nullptr;     ///< The flag whose value comes next.
};

const OptionOutline* findFlag(const Outline& command, const std::string& name) {
    const auto found = std::ranges::find_if(command.options, [&](const OptionOutline& option) {
        return !option.isPositional() && std::ranges::count(option.names, name) > 0;
    });
    return found == command.options.end() ? nullptr : &*found;
}

Typed read(const Outline& command, const std::vector<std::string>& words) {
    Typed typed;
    for (const std::string& word : words) {
        const std::size_t equals = word.find('=');
        const OptionOutline* flag = findFlag(command, word.substr(0, equals));
        if (flag != nullptr) {
            typed.waiting = equals == std::string::npos && !flag->valueName.empty() ? flag : nullptr;
            if (equals != std::string::npos) typed.values[flag->name()] = word.substr(equals + 1);
        } else if (typed.waiting != nullptr) {
            typed.values[typed.waiting->name()] = word;
            if (!typed.waiting->takesSeveral) typed.waiting = nullptr;
        } else {
            typed.positionals.push_back(word);
        }
    }
    return typed;
}

template <typename Words>
std::vector<Choice> undescribed(const Words& words) {
    std::vector<Choice> choices;
    choices.reserve(words.size());
    for (const auto& word : words) choices.push_back({std::string(word)});
    return choices;
}

/// A file that cannot be read has none.
std::vector<Choice> tensorsIn(const std::string& file, const std::string& format) {
    std::vector<Choice> choices;
    try {
        for (const TensorEntry& entry : openListing(file, {.format = format}).tensors)
            choices.push_back({entry.name, shapeText(entry.shape)});
    } catch (const Error&) {
        return {};
    }
    return choices;
}

Offer valuesOf(const OptionOutline& option, Typed typed) {
    const bool ofReference = option.name().starts_with("--ref-");
    const std::string name = ofReference ? "--" + option.name().substr(6) : option.name();
    const std::string& value = option.isPositional() ? name : option.valueName;
    Offer offer{.files = value.ends_with("FILE") || value == "FOLDER" || value.starts_with("OUT") || value == "REF" ||
                         value == "OTHER"};
    std::vector<Choice>& choices = offer.choices;
    if (value == "LAYOUT" || value == "WORD") {
        for (const CatalogEntry& entry : catalog()) {
            if (name == "--threads" && entry.vendor != kFragmentVendor) continue;
            choices.push_back({entry.name, entry.vendor});
            for (const std::string& alias : entry.aliases) choices.push_back({alias, entry.name});
        }
    } else if (value == "T" || value == "DTYPE") {
        for (const DTypeInfo& info : kDTypes) choices.push_back({std::string(info.name)});
    } else if (name == "--format") {
        for (const FileFormat& format : fileFormats())
            choices.push_back({std::string(format.name), std::string(format.title)});
    } else if (name == "--backend") {
        choices = undescribed(backendChoices());
    } else if (name == "--expect" || name == "--pairs") {
        for (const auditing::Convention& each : auditing::shippedConventions())
            choices.push_back({each.name, each.summary});
    } else if (name == "--tensor" && !typed.positionals.empty()) {
        choices = ofReference ? tensorsIn(typed.positionals.front(), typed.values["--ref-format"])
                              : tensorsIn(typed.positionals.back(), typed.values["--format"]);
    } else if (!offer.files && value.find('|') != std::string::npos) {
        choices = undescribed(split(value, '|'));
    }
    return offer;
}

Offer offerFor(const Outline& command, const Typed& typed, const std::string& partial) {
    const std::size_t equals = partial.find('=');
    if (const OptionOutline* flag = findFlag(command, partial.substr(0, equals));
        flag != nullptr && equals != std::string::npos) {
        Offer offer = valuesOf(*flag, typed);
        for (Choice& choice : offer.choices) choice.word.insert(0, partial, 0, equals + 1);
        return offer;
    }
    const bool dashed = partial.starts_with('-');
    if (typed.waiting != nullptr && !(dashed && typed.waiting->takesSeveral)) return valuesOf(*typed.waiting, typed);

    Offer offer;
    for (const Outline& each : command.commands) offer.choices.push_back({each.name, each.summary});
    std::size_t position = 0;
    for (const OptionOutline& option : command.options) {
        if (option.isPositional() && !dashed && position++ == typed.positionals.size()) return valuesOf(option, typed);
        if (!option.isPositional() && (dashed || command.commands.empty()))
            offer.choices.push_back({option.name(), option.help});
    }
    return offer;
}

/// Letter case counts only if something matches with it.
std::vector<Choice> startingWith(const std::string& partial, std::vector<Choice> choices) {
    const auto differs = [&](const Choice& choice) { return !choice.word.starts_with(partial); };
    if (!std::ranges::all_of(choices, differs)) std::erase_if(choices, differs);
    std::erase_if(choices, [&](const Choice& choice) {
        return choice.word.empty() || !toLower(choice.word).starts_with(toLower(partial)) ||
               printable(choice.word) != choice.word;
    });
    return choices;
}

}  // namespace

std::string completionsOf(const Outline& program, std::vector<std::string> words) {
    if (words.empty()) words.emplace_back();
    const std::string partial = words.back();
    words.pop_back();
    const Outline* command = &program;
    if (!words.empty() && !program.commands.empty()) {
        const auto found = std::ranges::find(program.commands, words.front(), &Outline::name);
        if (found == program.commands.end()) return "words\n";
        command = &*found;
        words.erase(words.begin());
    }
    const Offer offer = offerFor(*command, read(*command, words), partial);
    std::string text = offer.files ? "files\n" : "words\n";
    for (const Choice& choice : startingWith(partial, offer.choices))
        text += choice.word + "\t" + printable(choice.description) + "\n";
    return text;
}

}  // namespace layoutscope
