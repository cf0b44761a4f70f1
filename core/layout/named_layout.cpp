#include "core/layout/named_layout.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/tag.h"
#include "core/layout/user_layouts.h"

namespace layoutscope {
namespace {

std::string_view liftedLetters(Lift lift) {
    if (lift == Lift::ToMatrix) return "mn";
    if (lift == Lift::ToNchw) return "nchw";
    return lift == Lift::ToNcdhw ? "ncdhw" : "";
}

/// The letters that the tensor's own axes take.
std::string lettersTaken(Lift lift, std::size_t rank, const StageOption* axes) {
    const std::string_view all = liftedLetters(lift);
    if (axes != nullptr) {
        std::string letters = toLower(axes->value);
        for (const char letter : letters) {
            if (all.find(letter) == std::string_view::npos || std::ranges::count(letters, letter) > 1) {
                axes->refuse(fmt::format("axes takes distinct letters of '{}', not '{}'", all, axes->value));
            }
        }
        // MindSpore records one reshape type for all of an operator's tensors, and ignores it where it does not fit.
        if (letters.size() == rank) return letters;
    }
    return std::string(all.substr(lift == Lift::ToMatrix ? all.size() - rank : 1, rank));
}

/// Lifts `shape`, and returns the stages that do it. No data moves, even when the letters are out of order.
std::string liftShape(Lift lift, Shape& shape, const StageOption* axes) {
    const std::string_view all = liftedLetters(lift);
    if (shape.size() >= all.size()) return {};
    const std::string letters = lettersTaken(lift, shape.size(), axes);
    Shape lifted;
    std::vector<std::string> kept;
    std::vector<std::string> right;
    std::string sizes;
    for (const char letter : all) {
        const std::size_t axis = letters.find(letter);
        const bool own = axis != std::string::npos;
        lifted.push_back(own ? shape[axis] : 1);
        right.emplace_back(1, own ? letter : '1');
        if (own) kept.push_back(right.back());
        if (own && shape[axis] > 0) sizes += fmt::format(", {}=={}", letter, shape[axis]);
    }
    shape = lifted;
    if (join(kept, "") == letters) return fmt::format("{} -> {} | ", join(kept, " "), join(right, " "));
    return fmt::format("... -> (...) | ({}) -> {}{} | ", join(kept, " "), join(right, " "), sizes);
}

std::string withSizes(std::string pattern, const SizingContext& context) {
    for (const auto& [name, size] : context.sizes) {
        const std::string placeholder = "{" + name + "}";
        for (std::size_t at = 0; (at = pattern.find(placeholder)) != std::string::npos;) {
            pattern.replace(at, placeholder.size(), std::to_string(size));
        }
    }
    return pattern;
}

std::string expandEntry(const CatalogEntry& entry, const NamedStage& request, const Shape& shape, DType dtype) {
    if (!entry.sourceLayout.empty()) {
        fail("{} names both sides of a conversion, not one layout: it reads {} and writes {}", entry.name,
             entry.sourceLayout, entry.pattern);
    }
    std::vector<std::string> known = entry.parameters;
    const bool takesAxes = entry.lift == Lift::ToNchw || entry.lift == Lift::ToNcdhw;
    if (takesAxes) known.emplace_back("axes");

    SizingContext context{shape, dtype, {}};
    const StageOption* axes = nullptr;
    for (const StageOption& option : request.options) {
        const std::string key = toLower(option.key);
        if (std::ranges::count(known, key) == 0) {
            option.refuse(fmt::format("{} has no option {}; it has {}", entry.name, option.key,
                                      known.empty() ? "none" : join(known, ", ")));
        }
        if (key == "axes") {
            axes = &option;
        } else if (!context.sizes.emplace(key, option.numbers(',', 1).front()).second) {
            option.refuse(fmt::format("{} is given twice", key));
        }
    }
    const std::string lifting = liftShape(entry.lift, context.shape, axes);
    std::string pattern = entry.pattern;
    try {
        if (entry.size != nullptr) entry.size(context, pattern);
    } catch (const Error& error) {
        fail("{} does not fit: {}", entry.name, error.what());
    }
    return lifting + withSizes(pattern, context);
}

[[noreturn]] void failUnknown(std::string_view name, std::string_view whyNotATag) {
    std::vector<std::string> names;
    for (const CatalogEntry& entry : catalog()) {
        names.push_back(entry.name);
        names.insert(names.end(), entry.aliases.begin(), entry.aliases.end());
    }
    const std::string closest = closestSpelling(name, names);
    std::string message = fmt::format("unknown layout '{}'", name);
    if (!closest.empty()) message += fmt::format(" (did you mean {}?)", closest);
    message += name.find(' ') != std::string_view::npos
                   ? ": it is not in the catalog, and a pattern needs '->'"
                   : fmt::format(": it is not in the catalog, and as a tag, {}", whyNotATag);
    for (const std::string& problem : userLayouts().problems) message += fmt::format(". Note that {}", problem);
    throw Error(message);
}

}  // namespace

std::string expandName(const NamedStage& request, const Shape& shape, DType dtype) {
    if (const CatalogEntry* entry = findCatalogEntry(request.name)) return expandEntry(*entry, request, shape, dtype);

    const auto axes =
        std::ranges::find_if(request.options, [](const StageOption& option) { return option.is("axes"); });
    std::string pattern;
    try {
        pattern = tagPattern(request.name, axes == request.options.end() ? "" : axes->value);
    } catch (const Error& error) {
        failUnknown(request.name, error.what());
    }
    for (const StageOption& option : request.options) {
        if (!option.is("axes")) option.refuse(fmt::format("a tag has no option {}; it has axes", option.key));
    }
    return pattern;
}

}  // namespace layoutscope
