#include "core/report/code/array_function.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/report/code/cast_code.h"
#include "core/teach/steps.h"

namespace layoutscope {
namespace {

using namespace teach;
using Kind = Step::Kind;
using Line = ArrayFunction::Line;

/// How a library spells each operation on `x`.
struct Dialect {
    const char* module;
    const char* permute;       ///< order
    const char* flip;          ///< axis
    const char* take;          ///< positions, axis
    const char* takeAlong;     ///< positions, axis
    const char* takeDiagonal;  ///< axis, next axis
    const char* contiguous;
};

constexpr Dialect kNumPy{"np",
                         "x.transpose({})",
                         "np.flip(x, {})",
                         "x.take({}, axis={})",
                         "np.take_along_axis(x, {}, axis={})",
                         "np.moveaxis(x.diagonal(0, {0}, {1}), -1, {0})",
                         "np.array(x, order=\"C\")"};
constexpr Dialect kPyTorch{"torch",
                           "x.permute({})",
                           "x.flip({})",
                           "x.index_select({1}, torch.as_tensor({0}).to(x.device))",
                           "x.take_along_dim({}.to(x.device), dim={})",
                           "x.diagonal(0, {0}, {1}).movedim(-1, {0})",
                           "x.contiguous()"};

std::string commas(const std::vector<std::int64_t>& values) {
    return fmt::format("{}", fmt::join(values, ", "));
}

std::string reshapeTo(const Shape& shape) {
    return fmt::format("x.reshape({})", shape.empty() ? "()" : commas(shape));
}

/// `x` without the border.
std::string interior(const Border& border, const Shape& outer) {
    std::vector<std::string> slices;
    slices.reserve(outer.size());
    for (std::size_t axis = 0; axis < outer.size(); ++axis) {
        slices.push_back((border.before[axis] == 0 ? "" : std::to_string(border.before[axis])) + ":" +
                         (border.after[axis] == 0 ? "" : std::to_string(outer[axis] - border.after[axis])));
    }
    while (slices.back() == ":") slices.pop_back();
    return fmt::format("[{}]", join(slices, ", "));
}

/// PyTorch has few operations for its 8-bit floats and its wider unsigned types.
DType carrierInPyTorch(DType dtype) {
    if (isFloat(dtype) && bitsOf(dtype) == 8) return DType::UInt8;
    if (dtype == DType::UInt16) return DType::Int16;
    if (dtype == DType::UInt32) return DType::Int32;
    return dtype == DType::UInt64 ? DType::Int64 : dtype;
}

std::string namesOf(const NamedAxes& axes) {
    std::vector<std::string> names;
    for (const DeviceAxis& axis : axes) names.push_back(axis.name);
    std::string text = join(names, " ");
    for (std::size_t at = 0; (at = text.find("′")) != std::string::npos;)
        text.replace(at, std::string("′").size(), "'");
    return text;
}

std::string aligned(const std::vector<Line>& lines) {
    constexpr std::size_t kWidestAligned = 60;
    std::size_t width = 0;
    for (const Line& line : lines) {
        if (!line.comment.empty() && line.code.size() <= kWidestAligned) width = std::max(width, line.code.size());
    }
    std::string text;
    for (const auto& [code, comment] : lines) {
        text +=
            comment.empty() ? fmt::format("    {}\n", code) : fmt::format("    {:{}}  # {}\n", code, width, comment);
    }
    return text;
}

const Dialect& dialectOf(ArrayLibrary library) {
    return library == ArrayLibrary::NumPy ? kNumPy : kPyTorch;
}

/// Appends a statement or two for each step.
class StatementWriter {
public:
    StatementWriter(std::vector<Line>& lines, ArrayLibrary library, std::uint64_t fillBits)
        : m_lines(lines), m_library(library), m_dialect(dialectOf(library)), m_fillBits(fillBits) {}

    void write(const std::vector<Step>& steps, DType dtype) {
        const bool onlyViews = std::ranges::all_of(steps, [](const Step& step) {
            return step.kind == Kind::Split || step.kind == Kind::Merge || step.kind == Kind::Permute ||
                   step.kind == Kind::Crop;
        });
        m_carrier = m_library == ArrayLibrary::PyTorch && !onlyViews ? carrierInPyTorch(dtype) : dtype;
        if (m_carrier != dtype) assign(fmt::format("x.view({})", dtypeCode(m_carrier, m_library)), "Move the bits");
        for (const Step& step : steps) write(step);
        if (m_carrier != dtype) assign(fmt::format("x.view({})", dtypeCode(dtype, m_library)));
    }

private:
    void assign(const std::string& value, const std::string& comment = {}) {
        m_lines.push_back({"x = " + value, comment});
    }

    template <typename... Arguments>
    void assignFormat(const char* format, const Arguments&... arguments) {
        assign(fmt::format(fmt::runtime(format), arguments...));
    }

    [[nodiscard]] std::string fill() const { return valueCode(m_fillBits, m_carrier); }

    [[nodiscard]] std::string typedFill() const {
        const std::string dtype = dtypeCode(m_carrier, m_library);
        return fmt::format(fmt::runtime(m_library == ArrayLibrary::NumPy ? "{0}({1})" : "x.new_tensor({1})"), dtype,
                           fill());
    }

    /// 0, 1, 2, ... along one axis, broadcast over the others.
    [[nodiscard]] std::string positionsAlong(const NamedAxes& axes, std::size_t axis) const {
        Shape shape(axes.size(), 1);
        shape[axis] = axes[axis].extent;
        return fmt::format("{}.arange({}).reshape({})", m_dialect.module, axes[axis].extent, commas(shape));
    }

    void padInNumPy(const Border& border) {
        std::vector<std::string> widths;
        widths.reserve(border.before.size());
        for (std::size_t axis = 0; axis < border.before.size(); ++axis) {
            widths.push_back(fmt::format("({}, {})", border.before[axis], border.after[axis]));
        }
        std::string how = border.mode == Border::Mode::Reflect ? ", mode=\"reflect\"" : ", mode=\"edge\"";
        if (border.mode == Border::Mode::Constant)
            how = fill() == "0" || fill() == "0.0" ? "" : ", constant_values=" + typedFill();
        assign(fmt::format("np.pad(x, [{}]{})", join(widths, ", "), how));
    }

    /// PyTorch's own pad takes its value as a float64, and reflects only some axes of some ranks.
    void padInPyTorch(const Step& step) {
        const Border& border = step.border;
        if (border.mode == Border::Mode::Constant) {
            m_lines.push_back({fmt::format("padded = x.new_full([{}], {})", commas(shapeOf(step.after)), fill())});
            m_lines.push_back({fmt::format("padded{} = x", interior(border, shapeOf(step.after)))});
            assign("padded");
            return;
        }
        for (std::size_t axis = 0; axis < step.before.size(); ++axis) {
            const std::int64_t extent = step.before[axis].extent;
            if (extent == step.after[axis].extent) continue;
            m_lines.push_back(
                {fmt::format("i = torch.arange({}, {})", -border.before[axis], extent + border.after[axis])});
            const char* folded =
                border.mode == Border::Mode::Reflect ? "{0} - ({0} - i.abs()).abs()" : "i.clip(0, {0})";
            assignFormat(m_dialect.take, fmt::format(fmt::runtime(folded), extent - 1), axis);
        }
    }

    void formDiagonal(const Step& step) {
        Shape withUnitAxis = shapeOf(step.after);
        withUnitAxis[step.axis + 1] = 1;
        m_lines.push_back({fmt::format("diagonal = {} == {}", positionsAlong(step.after, step.axis),
                                       positionsAlong(step.after, step.axis + 1))});
        assign(fmt::format("{}.where(diagonal{}, {}, {})", m_dialect.module,
                           m_library == ArrayLibrary::NumPy ? "" : ".to(x.device)", reshapeTo(withUnitAxis),
                           typedFill()));
    }

    /// Sets `i` to the offset of each element.
    void addOffsets(const Strides& strides, const NamedAxes& axes) {
        std::vector<std::string> terms;
        if (strides.start != 0) terms.push_back(std::to_string(strides.start));
        for (std::size_t axis = 0; axis < axes.size(); ++axis)
            terms.push_back(fmt::format("{} * {}", positionsAlong(axes, axis), strides.strideElems[axis]));
        m_lines.push_back({"i = " + join(terms, " + ")});
    }

    void scatter(const Step& step) {
        addOffsets(step.strides, step.before);
        const std::int64_t slots = step.after[0].extent;
        m_lines.push_back({m_library == ArrayLibrary::NumPy
                               ? fmt::format("spread = np.full({}, {})", slots, typedFill())
                               : fmt::format("spread = x.new_full([{}], {})", slots, fill())});
        m_lines.push_back({"spread[i] = x"});
        assign("spread");
    }

    void write(const Step& step) {
        switch (step.kind) {
            case Kind::Pad:
                m_library == ArrayLibrary::NumPy ? padInNumPy(step.border) : padInPyTorch(step);
                break;
            case Kind::Crop:
                assign("x" + interior(step.border, shapeOf(step.before)));
                break;
            case Kind::Split:
            case Kind::Merge:
                assign(reshapeTo(shapeOf(step.after)));
                break;
            case Kind::Permute:
                assignFormat(m_dialect.permute, commas(step.list));
                break;
            case Kind::Flip:
                assignFormat(m_dialect.flip, step.axis);
                break;
            case Kind::Shuffle:
                assignFormat(m_dialect.take, "[" + commas(step.list) + "]", step.axis);
                break;
            case Kind::Swizzle:
                m_lines.push_back({fmt::format(
                    "i = {} ^ {}{}", positionsAlong(step.after, step.axis), positionsAlong(step.after, step.key),
                    step.wrapsKey() ? fmt::format(" % {}", step.after[step.axis].extent) : "")});
                assignFormat(m_dialect.takeAlong, "i", step.axis);
                break;
            case Kind::Diagonal:
                formDiagonal(step);
                break;
            case Kind::TakeDiagonal:
                assignFormat(m_dialect.takeDiagonal, step.axis, step.axis + 1);
                break;
            case Kind::Scatter:
                scatter(step);
                break;
            case Kind::Gather:
                addOffsets(step.strides, step.after);
                assign("x[i]");
                break;
        }
        const std::string names = namesOf(step.after);
        m_lines.back().comment = names == namesOf(step.before) ? titleOf(step) : names;
    }

    std::vector<Line>& m_lines;
    ArrayLibrary m_library;
    const Dialect& m_dialect;
    std::uint64_t m_fillBits;
    DType m_carrier = DType::UInt8;  ///< What `x` holds during the steps.
};

}  // namespace

void ArrayFunction::add(std::string statement, std::string comment) {
    m_lines.push_back({std::move(statement), std::move(comment)});
}

void ArrayFunction::leave(const Layout& layout, DType dtype, const Layout& next) {
    const std::vector<Step> steps = stepsBetween(layout, Layout::plain(layout.shape()));
    const std::vector<Step> naming = steps.empty() ? stepsInto(next) : steps;
    add("x = " + reshapeTo(layout.deviceShape()), naming.empty() ? "" : namesOf(naming.front().before));
    StatementWriter(m_lines, m_library, 0).write(steps, dtype);
}

void ArrayFunction::enter(const Layout& layout, DType dtype, std::uint64_t fillBits) {
    StatementWriter(m_lines, m_library, fillBits).write(stepsInto(layout), dtype);
}

std::string ArrayFunction::text(const std::vector<std::string>& comments, std::string_view signature) const {
    const std::string body = aligned(m_lines);
    std::string code = body.find("ml_dtypes.") == std::string::npos ? "" : "import ml_dtypes\n";
    // Python would take "coding=4" in a comment for an encoding, but only in the first two lines, which these fill.
    code += m_library == ArrayLibrary::NumPy ? "import numpy as np\n\n" : "import torch\n\n";
    for (const std::string& comment : comments) code += fmt::format("# {}\n", printable(comment));
    return fmt::format("{}def {}:\n{}    return {}\n", code, signature, body, dialectOf(m_library).contiguous);
}

}  // namespace layoutscope
