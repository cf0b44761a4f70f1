#include "core/session/readings.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/explain/suspect.h"
#include "core/analysis/guess/guess.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/session/settings.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMostReadings = 9;
/// After so many, a guess that is far less likely than the best is left out.
constexpr std::size_t kFewestGuesses = 4;
constexpr double kLeastShareOfBestScore = 0.25;

bool lists(const Readings& readings, const InputDescription& description) {
    return std::ranges::count(readings, description, &Reading::description) > 0;
}

std::string factsOfGuess(const Tensor& tensor, std::int64_t byteOffset) {
    return fmt::format("{} {}{}{}", nameOf(tensor.dtype()), shapeText(tensor.shape()),
                       tensor.stored().bigEndian ? ", big-endian" : "",
                       byteOffset > 0 ? fmt::format(", from byte {}", byteOffset) : "");
}

/// What has been typed so far may fit nothing, and is then not held to.
std::vector<Guess> guessesWithin(const TensorEntry& entry, const InputDescription& description,
                                 const std::stop_token& stop) {
    const auto guessWith = [&](const std::string& dtype, const std::optional<Shape>& shape) {
        return guessReadings(readSuspect(entry, {.dtype = dtype}, {}).suspect, shape, stop);
    };
    // Until the user says otherwise, uint8 only stands for bytes.
    const std::string dtype = description.dtype == bareBytes().dtype ? "" : description.dtype;
    try {
        const bool hasShape = !trim(description.shape).empty() && description.shape.find("-1") == std::string::npos;
        return guessWith(dtype, hasShape ? std::optional(parseShape(description.shape)) : std::nullopt);
    } catch (const Error&) {
        return guessWith("", std::nullopt);
    }
}

}  // namespace

InputDescription describing(const Transform& transform, InputDescription base, const TensorEntry& entry,
                            std::optional<DType> label) {
    if (transform.dtype != label) base.dtype = nameOf(transform.dtype);
    if (entry.raw || !base.shape.empty()) base.shape = shapeArgument(transform.layout.shape());
    base.from = transform.layout.text();
    const std::int64_t offset = transform.byteOffset + (trim(base.offset).empty() ? 0 : parseOffset(trim(base.offset)));
    base.offset = offset > 0 ? std::to_string(offset) : "";
    if (transform.bigEndian) base.byteOrder = equalsIgnoringCase(trim(base.byteOrder), "big") ? "" : "big";
    return base;
}

Readings afterEarlier(Readings fresh, const Readings& earlier, const InputDescription& description) {
    if (lists(earlier, description)) return earlier;
    const bool hasTyped = std::ranges::count(fresh, Reading::Origin::Typed, &Reading::origin) > 0;
    for (const Reading& old : earlier) {
        const auto repeats = [&](const Reading& own) { return own.layout == old.layout && own.facts == old.facts; };
        const bool stays = old.origin == Reading::Origin::Typed
                               ? !hasTyped
                               : old.origin == Reading::Origin::Found && fresh.size() < kMostReadings &&
                                     !lists(fresh, old.description) && std::ranges::none_of(fresh, repeats);
        if (stays) fresh.push_back(old);
    }
    std::ranges::stable_sort(fresh, std::greater{}, &Reading::merit);
    return fresh;
}

Readings guessesFor(const TensorEntry& entry, const InputDescription& description, const Readings& earlier,
                    const std::stop_token& stop) {
    if (lists(earlier, description)) return earlier;
    if (elementCount(entry.shape) == 0) return {};
    Readings readings;
    const std::vector<Guess> guesses = guessesWithin(entry, description, stop);
    for (const Guess& guess : guesses) {
        if (readings.size() >= kFewestGuesses && guess.score < kLeastShareOfBestScore * guesses[0].score) break;
        const Tensor& tensor = guess.tensor;
        const Transform transform{tensor.layout(), tensor.dtype(), tensor.stored().bigEndian, guess.byteOffset};
        readings.push_back({describing(transform, undescribed(description), entry, std::nullopt),
                            fmt::format("Guess {}", readings.size() + 1), tensor.layout().text(),
                            factsOfGuess(tensor, guess.byteOffset), guess.reason, Preview::of(tensor)});
    }
    if (description == bareBytes(description) || lists(readings, description)) return readings;
    try {
        const Tensor typed = readTensor(entry, description).tensor;
        readings.insert(readings.begin(), {description, kTypedTitle, typed.layout().text(), factsOfGuess(typed, 0), "",
                                           Preview::of(typed), Reading::Origin::Typed});
    } catch (const FieldError&) {
        // Its box says what is wrong with it. The last one that could be read stays on the list.
        const auto last = std::ranges::find(earlier, Reading::Origin::Typed, &Reading::origin);
        if (last != earlier.end()) readings.insert(readings.begin(), *last);
    }
    return readings;
}

}  // namespace layoutscope
