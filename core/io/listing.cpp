#include "core/io/listing.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/reader.h"
#include "core/layout/field_error.h"

namespace layoutscope {
namespace {

std::string someNames(const Listing& listing) {
    constexpr std::size_t kShown = 6;
    std::vector<std::string> names;
    for (const TensorEntry& entry : listing.tensors) {
        names.push_back(names.size() < kShown ? entry.name : "…");
        if (names.size() > kShown) break;
    }
    return join(names, ", ");
}

bool isFileName(std::string_view name) {
    static const std::vector<FileFormat> formats = fileFormats();
    return std::ranges::any_of(formats, [&](const FileFormat& format) { return hasExtensionOf(format, name); });
}

/// By its weight's name, or without its file's. Null if there is none.
const TensorEntry* findByOtherName(const Listing& listing, std::string_view name) {
    const std::string inFile = fmt::format("/{}", name);
    const auto fits = [&](std::string_view whole) {
        return whole == name || (listing.format == "folder" && whole.ends_with(inFile));
    };
    const TensorEntry* found = nullptr;
    for (const TensorEntry& entry : listing.tensors) {
        if (!fits(entry.name) && !(entry.quantised && fits(entry.quantised->name))) continue;
        if (found != nullptr) {
            throw FieldError(Field::Tensor, fmt::format("'{}' may be {} or {}", name, found->name, entry.name),
                             found->name);
        }
        found = &entry;
    }
    return found;
}

}  // namespace

const TensorEntry& findTensor(const Listing& listing, std::string_view name) {
    const std::vector<TensorEntry>& tensors = listing.tensors;
    if (tensors.empty()) fail("it holds no tensors");
    if (name.empty() && tensors.size() == 1) return tensors.front();
    if (name.empty()) {
        throw FieldError(Field::Tensor, fmt::format("it holds {} tensors, so name one: {}",
                                                    withThousands(std::ssize(tensors)), someNames(listing)));
    }
    if (const auto found = std::ranges::find(tensors, name, &TensorEntry::name); found != tensors.end()) return *found;
    if (const TensorEntry* found = findByOtherName(listing, name)) return *found;
    if (tensors.front().name.empty()) {
        throw FieldError(Field::Tensor, fmt::format("it has no tensor '{}'; its one tensor has no name", name));
    }
    std::vector<std::string> names;
    names.reserve(tensors.size());
    for (const TensorEntry& entry : tensors) names.push_back(entry.name);
    throw FieldError(Field::Tensor, fmt::format("it has no tensor '{}'; there are {}", name, someNames(listing)),
                     closestSpelling(name, names));
}

std::vector<std::string> nameScopes(std::string_view name) {
    std::vector<std::string> scopes;
    const std::size_t lastSlash = name.rfind('/');
    const bool splitsAtDots = !isFileName(name);
    std::size_t begin = 0;
    for (std::size_t at = 0; at <= name.size(); ++at) {
        const bool dashes = name.substr(at).starts_with("--");
        const bool inLeaf = lastSlash == std::string_view::npos || at > lastSlash;
        if (at < name.size() && !dashes && name[at] != '/' && (name[at] != '.' || !splitsAtDots || !inLeaf)) continue;
        if (at > begin) scopes.emplace_back(name.substr(begin, at - begin));
        at += dashes ? 1 : 0;
        begin = at + 1;
    }
    if (scopes.empty()) scopes.emplace_back(name);
    return scopes;
}

}  // namespace layoutscope
