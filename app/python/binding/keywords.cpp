#include "app/python/binding/keywords.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope::python {
namespace {

[[noreturn]] void refuseKeyword(const std::string& keyword, const std::vector<std::string>& known) {
    const std::string closest = closestSpelling(keyword, known);
    throw nanobind::type_error(fmt::format("unexpected keyword argument '{}'{}", keyword,
                                           closest.empty() ? "" : fmt::format("; did you mean '{}'?", closest))
                                   .c_str());
}

void setFlag(const Flag& flag, const std::string& keyword, nanobind::handle value) {
    bool* const* isSet = std::get_if<bool*>(&flag.value);
    if ((isSet != nullptr) != nanobind::isinstance<nanobind::bool_>(value)) {
        throw nanobind::type_error(
            fmt::format("{} {} True or False", keyword, isSet != nullptr ? "takes only" : "does not take").c_str());
    }
    if (isSet != nullptr) {
        **isSet = nanobind::cast<bool>(value);
        return;
    }
    const bool isList = nanobind::isinstance<nanobind::list>(value);
    std::vector<std::string> texts;
    if (isList) {
        for (const nanobind::handle item : value) texts.push_back(textOf(item));
    } else {
        texts.push_back(textOf(value));
    }
    if (std::ranges::any_of(texts, [](const std::string& text) { return text.find('\0') != std::string::npos; }))
        fail("{}: it holds a NUL character", keyword);
    if (std::string* const* one = std::get_if<std::string*>(&flag.value)) {
        **one = isList ? fmt::format("({})", join(texts, ", ")) : std::move(texts.front());
    } else {
        *std::get<std::vector<std::string>*>(flag.value) = std::move(texts);
    }
}

}  // namespace

std::string keywordOf(const Flag& flag) {
    const std::size_t dashes = flag.names.find("--");
    std::string keyword = flag.names.substr(dashes == std::string::npos ? 0 : dashes + 2);
    std::ranges::replace(keyword, '-', '_');
    return keyword == "json" ? "" : keyword == "from" ? "from_" : keyword;
}

std::string textOf(nanobind::handle text) {
    const nanobind::object encoded =
        nanobind::isinstance<nanobind::bytes>(text)
            ? nanobind::borrow(text)
            : nanobind::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) throw nanobind::python_error();
    const auto bytes = nanobind::borrow<nanobind::bytes>(encoded);
    return {bytes.c_str(), bytes.size()};
}

void setFlags(const Flags& flags, const nanobind::dict& keywords) {
    std::vector<std::string> known(flags.size());
    std::ranges::transform(flags, known.begin(), keywordOf);
    for (const auto [key, value] : keywords) {
        const std::string keyword = textOf(key);
        const auto found = std::ranges::find(known, keyword);
        if (found == known.end() || keyword.empty()) refuseKeyword(keyword, known);
        setFlag(flags[found - known.begin()], keyword, value);
    }
}

}  // namespace layoutscope::python
