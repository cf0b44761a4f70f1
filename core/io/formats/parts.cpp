#include "core/io/formats/parts.h"

#include <ranges>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

/// Each part stays mapped, and a process can map only some 65,000 files.
constexpr std::int64_t kMaxParts = 50'000;

}  // namespace

std::optional<Whole> wholeOf(const fs::path& file) {
    for (const PartedFormat* format : {&kSplitGguf, &kKerasShards, &kTorchDistributed, &kTorchDistributedSafetensors}) {
        try {
            if (std::optional<fs::path> head = format->headOf(file)) return Whole{format, *std::move(head)};
        } catch (const Error&) {
            continue;  // Opened alone, a damaged file says what is wrong with it.
        }
    }
    return std::nullopt;
}

bool listAsWhole(const SourceFile& file, Listing& listing) {
    const std::optional<Whole> whole = wholeOf(file.path);
    if (whole) whole->format->list(file, listing);
    return whole.has_value();
}

SourceFile openPart(const SourceFile& from, std::string_view name, Listing& whole) {
    if (from.path.filename() == name) return from;
    const fs::path path = from.pathBeside(name);
    if (std::error_code unreadable; !fs::exists(path, unreadable) && !unreadable) {
        fail("the checkpoint is spread over several files, and its part {} is missing", validUtf8(name));
    }
    if (std::ssize(whole.files) > kMaxParts) fail("it has more parts than the limit of {}", withThousands(kMaxParts));
    if (path != whole.path) whole.files.push_back(path);
    return concerning(path.string(), [&] {
        SourceFile part = SourceFile::open(path);
        if (part.bytes.starts_with(kGitLfsPointer)) {
            fail("it is a Git LFS pointer, not the data itself; fetch the file with `git lfs pull`");
        }
        return part;
    });
}

std::optional<NumberedName> numberedName(const fs::path& file, std::string_view ending) {
    NumberedName found{.name = file.filename().string()};
    std::string_view rest = found.name;
    for (const char wanted : ending | std::views::reverse) {
        if (wanted != '#') {
            if (!rest.ends_with(wanted)) return std::nullopt;
            rest.remove_suffix(1);
            continue;
        }
        const std::string_view digits = rest.substr(rest.find_last_not_of("0123456789") + 1);
        const std::optional<std::int64_t> number = parseInteger(digits);
        if (!number) return std::nullopt;
        found.numbers.insert(found.numbers.begin(), *number);
        rest.remove_suffix(digits.size());
    }
    found.stem = rest;
    return found;
}

std::vector<NumberedName> numberedFilesBeside(const fs::path& file, std::string_view pattern) {
    std::vector<NumberedName> found;
    std::error_code error;
    fs::directory_iterator walk(fs::absolute(file).parent_path(), error);
    for (; !error && walk != fs::directory_iterator(); walk.increment(error)) {
        std::optional<NumberedName> name = numberedName(walk->path(), pattern);
        if (name && name->stem.empty()) found.push_back(*std::move(name));
    }
    if (error) fail("cannot look for its other parts: {}", error.message());
    std::ranges::sort(found, {}, &NumberedName::numbers);
    return found;
}

}  // namespace layoutscope
