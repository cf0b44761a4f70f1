#include "core/layout/catalog.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/layout/layout.h"
#include "core/layout/user_layouts.h"
#include "core/layout/vendors/rows.h"

namespace layoutscope {
namespace {

enum class Match { Exact, NameStart, InName, InAlias, InVendor, InSummary, None };

Match matchOf(const CatalogEntry& entry, const std::string& query) {
    const auto has = [&](const std::string& text) { return toLower(text).find(query) != std::string::npos; };
    if (isCalled(entry, query)) return Match::Exact;
    if (toLower(entry.name).starts_with(query)) return Match::NameStart;
    if (has(entry.name)) return Match::InName;
    if (std::ranges::any_of(entry.aliases, has)) return Match::InAlias;
    if (has(entry.vendor)) return Match::InVendor;
    return has(entry.summary) ? Match::InSummary : Match::None;
}

}  // namespace

bool isCalled(const CatalogEntry& entry, std::string_view name) {
    const auto matches = [&](const std::string& other) { return equalsIgnoringCase(other, name); };
    return matches(entry.name) || std::ranges::any_of(entry.aliases, matches);
}

const std::vector<CatalogEntry>& builtInCatalog() {
    static const std::vector<CatalogEntry> entries = [] {
        std::vector<CatalogEntry> all;
        for (const auto rows : {commonRows, ascendRows, nvidiaRows, kernelRows, otherVendorRows, megEngineRows}) {
            std::ranges::move(rows(), std::back_inserter(all));
        }
        return all;
    }();
    return entries;
}

const std::vector<CatalogEntry>& catalog() {
    static const std::vector<CatalogEntry> entries = [] {
        std::vector<CatalogEntry> all = builtInCatalog();
        std::ranges::copy(userLayouts().entries, std::back_inserter(all));
        return all;
    }();
    return entries;
}

const CatalogEntry* findCatalogEntry(std::string_view name) {
    const auto found =
        std::ranges::find_if(catalog(), [&](const CatalogEntry& entry) { return isCalled(entry, trim(name)); });
    return found == catalog().end() ? nullptr : &*found;
}

std::vector<const CatalogEntry*> searchCatalog(std::string_view query) {
    const std::string lower = toLower(trim(query));
    std::multimap<Match, const CatalogEntry*> ranked;
    for (const CatalogEntry& entry : catalog()) ranked.emplace(matchOf(entry, lower), &entry);
    std::vector<const CatalogEntry*> found;
    for (const auto& [match, entry] : ranked) {
        if (match != Match::None) found.push_back(entry);
    }
    return found;
}

std::string whyUnfit(const CatalogEntry& entry, const Shape& shape, DType dtype) {
    try {
        if (!entry.sourceLayout.empty()) static_cast<void>(Layout::make(entry.sourceLayout, shape, dtype));
        static_cast<void>(Layout::make(entry.sourceLayout.empty() ? entry.name : entry.pattern, shape, dtype));
        return {};
    } catch (const Error& error) {
        return error.what();
    }
}

}  // namespace layoutscope
