#include "core/analysis/explain/undo_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/base/text.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

class Script {
public:
    explicit Script(const Candidate& candidate) : m_candidate(candidate) {}

    std::string text() && {
        load();
        const std::vector<Stage>& stages = m_candidate.layout.stages();
        for (const Stage& stage : std::views::reverse(stages)) {
            if (const auto* step = std::get_if<Rearrangement>(&stage.step)) {
                undo(stage, *step);
            } else {
                reshape(stage.output.shape);
                crop(std::get<Border>(stage.step).before, stage.input.shape);
            }
        }
        reshape(m_candidate.layout.shape());
        const auto [scale, bias] = m_candidate.rescale;
        std::string result = m_candidate.has(Fault::Scale) ? "x.astype(np.float32)" : "x";
        if (bias != 0) result = fmt::format("({} {} {})", result, bias > 0 ? '-' : '+', std::abs(bias));
        if (scale != 1) result += fmt::format(" / {}", scale);
        return fmt::format("{}import numpy as np\n\ndef undo(data: bytes) -> np.ndarray:\n{}    return {}\n",
                           isInNumPy() ? "" : "import ml_dtypes\n", m_body, result);
    }

private:
    template <typename... Args>
    void line(fmt::format_string<Args...> format, Args&&... args) {
        m_body += fmt::format("    {}\n", fmt::format(format, std::forward<Args>(args)...));
    }

    [[nodiscard]] bool isInNumPy() const {
        const DType dtype = m_candidate.dtype;
        return dtype != DType::BFloat16 && bitsOf(dtype) > (isFloat(dtype) ? 8 : 4);
    }

    void load() {
        const DType dtype = m_candidate.dtype;
        const std::int64_t bytes = bytesFor(dtype, m_candidate.layout.slotCount());
        std::string data = "data";
        if (m_candidate.byteOffset > 0 || m_candidate.spareBytes > 0) {
            data += fmt::format("[{}:{}]", m_candidate.byteOffset, m_candidate.byteOffset + bytes);
        }
        if (m_candidate.spareBytes < 0) data += fmt::format(".ljust({}, b\"\\0\")", bytes);
        const std::string type =
            fmt::format("{}.{}{}", isInNumPy() ? "np" : "ml_dtypes", nameOf(dtype), dtype == DType::Bool ? "_" : "");
        m_shape = {m_candidate.layout.slotCount()};
        if (bitsOf(dtype) == 4) {
            line("x = np.frombuffer({}, np.uint8)", data);
            line("x = np.stack([x & 15, x >> 4], -1).ravel()[:{}].view({})", m_shape[0], type);
        } else if (m_candidate.bigEndian) {
            line("x = np.frombuffer({}, np.uint{}).byteswap().view({})", data, bitsOf(dtype), type);
        } else {
            line("x = np.frombuffer({}, {})", data, type);
        }
    }

    void reshape(const Shape& shape, const std::string& comment = "") {
        if (std::exchange(m_shape, shape) == shape) return;
        line("x = x.reshape({}){}", shape.empty() ? "()" : fmt::format("{}", fmt::join(shape, ", ")), comment);
    }

    void subscript(std::vector<std::string> terms) {
        while (!terms.empty() && terms.back() == ":") terms.pop_back();
        if (!terms.empty()) line("x = x[{}]", join(terms, ", "));
    }

    void crop(const Index& before, const Shape& shape) {
        std::vector<std::string> slices;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const std::string first = before[axis] > 0 ? std::to_string(before[axis]) : "";
            slices.push_back(m_shape[axis] == shape[axis] ? ":"
                                                          : fmt::format("{}:{}", first, before[axis] + shape[axis]));
        }
        subscript(slices);
        m_shape = shape;
    }

    void undoOrders(const Rearrangement& step) {
        std::vector<std::string> flips;
        for (std::size_t at = 0; at < step.placements.size(); ++at) {
            const Placement& placement = step.placements[at];
            flips.emplace_back(placement.order == Placement::Order::Flipped ? "::-1" : ":");
            if (placement.order == Placement::Order::Listed) {
                line("x = x.take([{}], axis={})", fmt::join(placement.positionOf, ", "), at);
            }
        }
        subscript(flips);
    }

    /// Swizzles and diagonals need an index for each element.
    void gather(const Rearrangement& step, const Shape& extents) {
        line("i = np.indices([{}], sparse=True)", fmt::join(extents, ", "));
        const auto position = [&](const Placement& placement) {
            const std::string element = fmt::format("i[{}]", placement.factor);
            if (placement.order == Placement::Order::Flipped)
                return fmt::format("({} - {})", extents[placement.factor] - 1, element);
            if (placement.order != Placement::Order::Listed) return std::string(element);
            return fmt::format("np.array([{}])[{}]", fmt::join(placement.positionOf, ", "), element);
        };
        std::vector<std::string> terms;
        for (const Placement& placement : step.placements) {
            terms.push_back(position(placement));
            if (placement.order == Placement::Order::Swizzled)
                terms.back() += " ^ " + position(step.placements[placement.key]);
        }
        subscript(terms);
    }

    void undo(const Stage& stage, const Rearrangement& step) {
        Shape placed;
        std::vector<std::string> names;
        std::vector<std::size_t> axes(step.factors.size());
        bool gathers = step.placements.size() > step.factors.size();
        bool reorders = false;
        for (std::size_t at = 0; at < step.placements.size(); ++at) {
            const Placement& placement = step.placements[at];
            placed.push_back(step.factors[placement.factor].extent);
            names.push_back(step.factors[placement.factor].name);
            axes[placement.factor] = at;
            gathers = gathers || placement.order == Placement::Order::Swizzled;
            reorders = reorders || placement.order != Placement::Order::Same;
        }
        Shape extents;
        for (const Factor& factor : step.factors) extents.push_back(factor.extent);
        if (gathers || reorders || !std::ranges::is_sorted(axes)) {
            reshape(placed, "  # " + join(names, " "));
            gathers ? gather(step, extents) : undoOrders(step);
            if (!gathers && !std::ranges::is_sorted(axes)) line("x = x.transpose({})", fmt::join(axes, ", "));
            m_shape = extents;
        }
        Shape padded;
        for (const std::vector<int>& factors : step.inputs) {
            padded.push_back(
                std::accumulate(factors.begin(), factors.end(), std::int64_t{1},
                                [&](std::int64_t product, int factor) { return product * extents[factor]; }));
        }
        if (padded == stage.input.shape) return;
        reshape(padded);
        crop(Index(padded.size()), stage.input.shape);
    }

    const Candidate& m_candidate;
    std::string m_body;
    Shape m_shape;  ///< Of `x`, at this point of the script.
};

}  // namespace

std::string undoCode(const Candidate& candidate) {
    return Script(candidate).text();
}

}  // namespace layoutscope
