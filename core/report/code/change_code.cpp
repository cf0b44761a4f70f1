#include "core/report/code/change_code.h"

#include <fmt/format.h>

#include <ranges>

#include "core/base/text.h"
#include "core/report/code/cast_code.h"

namespace layoutscope {
namespace {

using Statements = std::optional<std::vector<std::string>>;

constexpr std::size_t kMostNumbers = 128;
constexpr std::size_t kNumbersInLine = 6;

std::string listCode(const std::vector<std::string>& items) {
    std::string code;
    for (std::size_t i = 0; i < items.size(); ++i)
        code += (i == 0 ? "" : i % kNumbersInLine == 0 ? ",\n        " : ", ") + items[i];
    return "[" + code + "]";
}

std::string arrayCode(std::span<const double> numbers) {
    std::vector<std::string> items;
    items.reserve(numbers.size());
    for (const double number : numbers) items.push_back(fmt::format("{:.8g}", number));
    return fmt::format("np.array({})", listCode(items));
}

Statements undoing(const GroupScales& change, const Shape& shape) {
    if (change.scales.size() > kMostNumbers) return std::nullopt;
    std::vector<std::string> lines{fmt::format("x = x.reshape(-1, {}, {})", change.scales.size(), change.runElems)};
    std::string_view spread = "[:, None]";
    if (change.tileRows > 1) {
        lines = {fmt::format("x = x.reshape(-1, {})", change.rowElems),
                 "row, column = np.indices(x.shape, sparse=True)",
                 fmt::format("tile = row // {} * {} + column // {}", change.tileRows, change.tilesAcross(),
                             change.runElems)};
        spread = "[tile]";
    }
    if (std::ranges::count(change.biases, 0.0) < std::ssize(change.biases))
        lines.push_back(fmt::format("x = x - {}{}", arrayCode(change.biases), spread));
    if (std::ranges::count(change.scales, 1.0) < std::ssize(change.scales))
        lines.push_back(fmt::format("x = x / {}{}", arrayCode(change.scales), spread));
    lines.push_back(fmt::format("x = x.reshape({})", shapeText(shape)));
    return lines;
}

Statements undoing(const Function& change, const Shape& /*shape*/) {
    const auto either = [&](const std::string& itself, const std::string& inverse) -> Statements {
        if (!change.leftOut && inverse.empty()) return std::nullopt;
        return {{"x = " + (change.leftOut ? itself : inverse)}};
    };
    const auto endCode = [](double end) { return std::isinf(end) ? "None" : floatCode(end); };
    switch (change.kind) {
        case Function::Kind::Relu:
            return either("np.maximum(x, 0)", "");
        case Function::Kind::Sigmoid:
            return either("1 / (1 + np.exp(-x))", "np.log(x / (1 - x))");
        case Function::Kind::Tanh:
            return either("np.tanh(x)", "np.arctanh(x)");
        case Function::Kind::Exp:
            return either("np.exp(x)", "np.log(x)");
        case Function::Kind::Gelu:
            return either("x * np.vectorize(__import__('math').erfc)(-x / np.sqrt(2)) / 2", "");
        case Function::Kind::Silu:
            return either("x / (1 + np.exp(-x))", "");
        case Function::Kind::HardSwish:
            return either("x * np.clip(x + 3, 0, 6) / 6", "");
        case Function::Kind::Clamp:
            return either(fmt::format("np.clip(x, {}, {})", endCode(change.first), endCode(change.second)), "");
        case Function::Kind::LeakyRelu:
            return either(fmt::format("np.where(x < 0, x * {}, x)", floatCode(change.first)),
                          fmt::format("np.where(x < 0, x / {}, x)", floatCode(change.first)));
        case Function::Kind::Power:
            return either("", fmt::format("x ** {}", floatCode(1 / change.first)));
        case Function::Kind::Abs:
            break;
    }
    return std::nullopt;
}

Statements undoing(const Softmax& change, const Shape& /*shape*/) {
    if (!change.leftOut) return std::nullopt;
    return {{fmt::format("x = np.exp(x - x.max({}, keepdims=True))", change.axis),
             fmt::format("x = x / x.sum({}, keepdims=True)", change.axis)}};
}

Statements undoing(const SignJump& change, const Shape& /*shape*/) {
    return {
        {fmt::format("x = np.where(x {} {}, x {} {}, x)", change.jump > 0 ? ">=" : "<=", floatCode(change.firstMoved()),
                     change.jump > 0 ? '-' : '+', floatCode(std::abs(change.jump)))}};
}

Statements undoing(const Curve& change, const Shape& /*shape*/) {
    const char* order = change.ys.front() < change.ys.back() ? "" : "[::-1]";
    return {{fmt::format("found = {}{}", arrayCode(change.ys), order),
             fmt::format("wanted = {}{}", arrayCode(change.xs), order), "x = np.interp(x, found, wanted)"}};
}

Statements undoing(const MovedRuns& change, const Shape& shape) {
    std::vector<MovedRuns::Run> runs = change.runs;
    std::ranges::sort(runs, {}, &MovedRuns::Run::from);
    std::vector<std::string> slices;
    slices.reserve(runs.size());
    for (const MovedRuns::Run& run : runs) slices.push_back(fmt::format("{}:{}", run.to, run.to + run.length));
    return {{fmt::format(
        "x = x.take(np.r_{}{}", listCode(slices),
        change.axis ? fmt::format(", {})", *change.axis) : fmt::format(").reshape({})", shapeText(shape)))}};
}

Statements undoing(const auto& /*lossy*/, const Shape& /*shape*/) {
    return std::nullopt;
}

}  // namespace

bool undoChanges(ArrayFunction& function, const Changes& changes, const Shape& shape) {
    for (const Change& change : changes | std::views::reverse) {
        const Statements statements = std::visit([&](const auto& each) { return undoing(each, shape); }, change);
        if (!statements) return false;
        for (const std::string& statement : *statements) function.add(statement);
    }
    return true;
}

}  // namespace layoutscope
