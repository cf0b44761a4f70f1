#include "core/layout/border.h"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// In the order of Border::Mode.
constexpr std::array<std::string_view, 3> kModeNames = {"constant", "reflect", "replicate"};

Border::Mode parseMode(const StageOption& option) {
    const auto* found = std::ranges::find(kModeNames, toLower(option.value));
    if (found == kModeNames.end()) {
        option.refuse(fmt::format("the mode is constant, reflect or replicate, not '{}'", option.value));
    }
    return static_cast<Border::Mode>(found - kModeNames.begin());
}

std::size_t axisNamed(const Axes& axes, std::string_view name) {
    const auto matches = [&](const std::string& other) { return other == name; };
    const auto count = std::ranges::count_if(axes.names, matches);
    if (count == 1) return std::ranges::find_if(axes.names, matches) - axes.names.begin();
    fail("there is {} axis named {}; the axes here are '{}'", count == 0 ? "no" : "more than one", name,
         join(axes.names, " "));
}

void addExplicitWidths(const StageOption& option, const Axes& input, Border& border) {
    const std::vector<std::int64_t> widths = option.numbers('+', 0);
    if (widths.size() > 2) option.refuse("write the widths as BEFORE+AFTER, or one number for both");
    try {
        const std::size_t axis = axisNamed(input, option.key);
        border.before[axis] = widths.front();
        border.after[axis] = widths.back();
    } catch (const Error& error) {
        option.refuse(error.what());
    }
}

/// A convolution or pooling window. One number serves every spatial axis.
struct Window {
    std::vector<std::int64_t> kernel;
    std::vector<std::int64_t> stride{1};
    std::vector<std::int64_t> dilation{1};
    bool oddBefore = false;

    void take(const StageOption& option) {
        if (option.is("kernel")) {
            kernel = option.numbers('x', 1);
        } else if (option.is("stride")) {
            stride = option.numbers('x', 1);
        } else if (option.is("dilation")) {
            dilation = option.numbers('x', 1);
        } else if (option.is("odd")) {
            oddBefore = equalsIgnoringCase(option.value, "before");
            if (!oddBefore && !equalsIgnoringCase(option.value, "after")) option.refuse("odd is before or after");
        } else {
            option.refuse(
                fmt::format("unknown option {}; there are kernel, stride, dilation, odd and mode", option.key));
        }
    }
};

void addWindowWidths(const Window& window, bool same, const Axes& input, Border& border) {
    if (window.kernel.empty()) fail("the kernel is missing; write it like kernel=3x3");
    std::size_t count = std::max({window.kernel.size(), window.stride.size(), window.dilation.size()});
    if (count == 1 && input.shape.size() >= 4) count = std::ranges::count(input.names, "d") > 0 ? 3 : 2;
    if (count > 3) fail("a kernel has at most three axes (d, h, w), not {}", count);
    for (std::size_t spatial = 0; spatial < count; ++spatial) {
        const auto pick = [&](const std::vector<std::int64_t>& values) {
            if (values.size() != 1 && values.size() != count) fail("kernel, stride and dilation differ in length");
            return values[values.size() == 1 ? 0 : spatial];
        };
        const std::size_t axis = axisNamed(input, std::string_view("dhw").substr(3 - count + spatial, 1));
        const std::int64_t extent = input.shape[axis];
        const std::int64_t reach = checkedMultiply(pick(window.kernel) - 1, pick(window.dilation)) + 1;
        const std::int64_t stride = pick(window.stride);
        if (!same && extent < reach) {
            fail("no window fits: {} has size {} and the kernel reaches {}", input.names[axis], extent, reach);
        }
        if (!same || extent == 0) continue;
        const std::int64_t total = std::max<std::int64_t>(0, (ceilDiv(extent, stride) - 1) * stride + reach - extent);
        border.before[axis] = window.oddBefore ? total - total / 2 : total / 2;
        border.after[axis] = total - border.before[axis];
    }
}

}  // namespace

bool isBorderName(std::string_view name) {
    const std::string lower = toLower(name);
    return lower == "pad" || lower == "same" || lower == "valid";
}

Stage makeBorder(const NamedStage& request, const Axes& input) {
    const std::size_t rank = input.shape.size();
    const bool explicitWidths = equalsIgnoringCase(request.name, "pad");
    Border border{.before = std::vector<std::int64_t>(rank), .after = std::vector<std::int64_t>(rank)};
    Window window;
    for (const StageOption& option : request.options) {
        if (option.is("mode")) {
            border.mode = parseMode(option);
        } else if (explicitWidths) {
            addExplicitWidths(option, input, border);
        } else {
            window.take(option);
        }
    }
    if (explicitWidths && request.options.empty()) fail("the widths are missing; write them like pad:h=1+2,w=1+1");
    if (!explicitWidths) addWindowWidths(window, equalsIgnoringCase(request.name, "same"), input, border);

    Stage stage{.input = input, .output = input};
    std::vector<std::string> options;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const std::int64_t extent = input.shape[axis];
        const std::int64_t widest = std::max(border.before[axis], border.after[axis]);
        if (widest == 0) continue;
        if (border.mode == Border::Mode::Reflect && widest >= extent) {
            fail("a reflected border must be narrower than its axis, but it is {} wide and {} has size {}", widest,
                 input.names[axis], extent);
        }
        if (border.mode == Border::Mode::Replicate && extent == 0)
            fail("{} is empty: nothing to replicate", input.names[axis]);
        stage.output.shape[axis] = checkedAdd(extent, border.before[axis] + border.after[axis]);
        options.push_back(fmt::format("{}={}+{}", input.names[axis], border.before[axis], border.after[axis]));
    }
    if (options.empty() || border.mode != Border::Mode::Constant) {
        options.push_back(fmt::format("mode={}", kModeNames[static_cast<std::size_t>(border.mode)]));
    }
    stage.text = "pad:" + join(options, ",");
    stage.step = std::move(border);
    return stage;
}

}  // namespace layoutscope
