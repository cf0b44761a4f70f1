#include "core/analysis/trace/layer_name.h"

#include <algorithm>
#include <array>

#include "core/analysis/audit/pairing.h"
#include "core/base/text.h"

namespace layoutscope::tracing {
namespace {

constexpr std::size_t kFewestTimeDigits = 10;
/// CANN and MindSpore put the numbers of a task and of a stream before the time.
constexpr int kNumbersBeforeTime = 2;
constexpr auto kDumpExtensions = std::to_array<std::string_view>(
    {".gz", ".npy", ".bin", ".raw", ".dat", ".txt", ".csv", ".pt", ".pb", ".safetensors"});
constexpr std::string_view kSeparators = "./_-: ";
constexpr std::string_view kDigits = "0123456789";

std::string_view withoutEnding(std::string_view text, std::string_view characters) {
    return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Cuts off the time stamp and all that follows it, which is returned.
std::string_view takeTime(std::string_view& stem, std::optional<std::int64_t>& time) {
    for (std::size_t end = stem.size(); end > 0; --end) {
        const std::string_view before = withoutEnding(stem.substr(0, end), kDigits);
        if (end - before.size() < kFewestTimeDigits) continue;
        time = parseInteger(stem.substr(before.size(), end - before.size()));
        if (!time) break;
        const std::string_view rest = stem.substr(end);
        stem = withoutEnding(before, kSeparators);
        if (stem.empty()) stem = rest.substr(std::min(rest.find_first_not_of(kSeparators), rest.size()));
        if (before.empty()) return "";
        for (int i = 0; i < kNumbersBeforeTime; ++i) {
            if (const std::string_view shorter = withoutEnding(stem, kDigits); shorter.ends_with('.'))
                stem = withoutEnding(shorter, ".");
        }
        return rest;
    }
    return "";
}

/// Cuts off an ending such as "_out0" or ".input.1", which is returned.
std::string_view takeSlot(std::string_view& stem) {
    const std::string_view unnumbered = withoutEnding(stem, kDigits);
    const std::string_view bare = withoutEnding(unnumbered, kSeparators);
    const std::size_t start = bare.find_last_of(kSeparators);
    if (unnumbered.size() == stem.size() || start == std::string_view::npos) return "";
    const std::string word = toLower(bare.substr(start + 1));
    if (word != "out" && word != "output" && word != "in" && word != "input") return "";
    const std::string_view slot = stem.substr(start);
    stem = stem.substr(0, start);
    return slot;
}

std::string roleIn(std::string_view stem) {
    std::string role;
    int wordsLeft = 2;
    for (auto c = stem.rbegin(); c != stem.rend() && wordsLeft > 0; ++c) {
        if (isLetter(*c)) role += toLower(*c);
        if (!role.empty() && (*c == '.' || *c == '/')) break;
        if (*c == '_' && c != stem.rbegin() && isLetter(c[-1])) --wordsLeft;
    }
    std::ranges::reverse(role);
    // The few parts of a sequence, as "downsample.0" and "downsample.1", are of different kinds.
    const bool isPart = stem.size() > 2 && isDigit(stem.back()) && stem[stem.size() - 2] == '.';
    return isPart ? role + stem.back() : role;
}

}  // namespace

LayerName::LayerName(std::string_view name) {
    for (const std::string_view extension : kDumpExtensions) {
        if (name.ends_with(extension) && name.size() > extension.size()) name.remove_suffix(extension.size());
    }
    title = name;
    std::string_view tail = takeTime(name, time);
    const std::size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    if (digits == name.size() || kSeparators.find(name[digits]) != std::string_view::npos)
        number = parseInteger(name.substr(0, digits));
    if (number) name.remove_prefix(std::min(digits + 1, name.size()));
    if (tail.empty()) tail = takeSlot(name);
    stem = name;
    role = roleIn(name);
    words = auditing::wordsOf(name);
    // What follows the slot's number is the dump's format.
    const std::vector<std::string> ending = auditing::wordsOf(tail);
    if (!ending.empty()) slot = ending[0].starts_with("in") ? Slot::Input : Slot::Output;
    words.insert(words.end(), ending.begin(), ending.begin() + std::min<std::ptrdiff_t>(std::ssize(ending), 2));
}

double LayerName::affinityWith(const LayerName& other) const {
    const auto shared = std::ranges::count_if(
        words, [&](const std::string& word) { return std::ranges::find(other.words, word) != other.words.end(); });
    return static_cast<double>(shared) / static_cast<double>(std::max({words.size(), other.words.size(), size_t{1}}));
}

bool LayerName::hasWordsOf(const LayerName& other) const {
    return !other.words.empty() && std::ranges::all_of(other.words, [&](const std::string& word) {
        return std::ranges::count(words, word) > 0;
    });
}

bool LayerName::endsInRoleOf(const LayerName& other) const {
    return other.role.size() > 1 && role.ends_with(other.role);
}

bool LayerName::namesActivation() const {
    const auto isInRole = [&](const char* word) { return role.find(word) != std::string::npos; };
    return role.starts_with("act") || std::ranges::any_of(std::array{"relu", "silu", "swish", "hardtanh"}, isInRole);
}

}  // namespace layoutscope::tracing
