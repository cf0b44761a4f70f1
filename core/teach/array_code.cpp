// NumPy and PyTorch: a statement for each step.

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/teach/cast_code.h"
#include "core/teach/steps.h"

namespace layoutscope::teach {
namespace {

using Kind = Step::Kind;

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

class ArrayCodeWriter {
public:
    ArrayCodeWriter(const Conversion& conversion, ArrayLibrary library)
        : m_conversion(conversion), m_library(library), m_dialect(library == ArrayLibrary::NumPy ? kNumPy : kPyTorch) {}

    /// The cast comes between leaving one layout and entering the other, so it sees no padding.
    std::string body() {
        const Layout& source = m_conversion.source.layout();
        const std::vector<Step> unpacking = stepsBetween(source, Layout::plain(source.shape()));
        const std::vector<Step> packing = stepsInto(m_conversion.layout);
        const std::vector<Step>& first = unpacking.empty() ? packing : unpacking;
        assign(reshapeTo(source.deviceShape()), first.empty() ? "" : namesOf(first.front().before));
        write(unpacking, m_conversion.source.dtype());
        for (const std::string& statement : castCode(m_conversion, m_library)) m_lines.push_back({statement});
        write(packing, m_conversion.dtype);
        m_lines.push_back({fmt::format("return {}", m_dialect.contiguous)});
        return aligned();
    }

private:
    struct Line {
        std::string code;
        std::string comment;
    };

    static std::string namesOf(const NamedAxes& axes) {
        std::vector<std::string> names;
        for (const DeviceAxis& axis : axes) names.push_back(axis.name);
        std::string text = join(names, " ");
        for (std::size_t at = 0; (at = text.find("′")) != std::string::npos;)
            text.replace(at, std::string("′").size(), "'");
        return text;
    }

    void assign(const std::string& value, const std::string& comment = {}) {
        m_lines.push_back({"x = " + value, comment});
    }

    template <typename... Arguments>
    void assignFormat(const char* format, const Arguments&... arguments) {
        assign(fmt::format(fmt::runtime(format), arguments...));
    }

    [[nodiscard]] std::string aligned() const {
        constexpr std::size_t kWidestAligned = 60;
        std::size_t width = 0;
        for (const Line& line : m_lines) {
            if (!line.comment.empty() && line.code.size() <= kWidestAligned) width = std::max(width, line.code.size());
        }
        std::string text;
        for (const auto& [code, comment] : m_lines) {
            text += comment.empty() ? fmt::format("    {}\n", code)
                                    : fmt::format("    {:{}}  # {}\n", code, width, comment);
        }
        return text;
    }

    [[nodiscard]] std::string fill() const { return valueCode(m_conversion.fillBits, m_carrier); }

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
                m_lines.push_back({fmt::format("i = {} ^ {}", positionsAlong(step.after, step.axis),
                                               positionsAlong(step.after, step.key))});
                assignFormat(m_dialect.takeAlong, "i", step.axis);
                break;
            case Kind::Diagonal:
                formDiagonal(step);
                break;
            case Kind::TakeDiagonal:
                assignFormat(m_dialect.takeDiagonal, step.axis, step.axis + 1);
                break;
        }
        const std::string names = namesOf(step.after);
        m_lines.back().comment = names == namesOf(step.before) ? titleOf(step) : names;
    }

    const Conversion& m_conversion;
    ArrayLibrary m_library;
    const Dialect& m_dialect;
    DType m_carrier = DType::UInt8;  ///< What `x` holds during the steps.
    std::vector<Line> m_lines;
};

}  // namespace

std::string arrayCode(const Conversion& conversion, ArrayLibrary library) {
    const Tensor& source = conversion.source;
    for (const DType dtype : {source.dtype(), conversion.dtype}) {
        if (dtypeCode(dtype, library).empty()) return fmt::format("# PyTorch cannot compute with {}.\n", nameOf(dtype));
    }
    const std::string body = ArrayCodeWriter(conversion, library).body();
    std::string text = library == ArrayLibrary::NumPy ? "import numpy as np\n" : "import torch\n";
    if (body.find("ml_dtypes.") != std::string::npos) text = "import ml_dtypes\n" + text;
    // A layout's text is the user's. Python would take "coding=4" for an encoding, but only in the first two lines.
    text +=
        fmt::format("\n# {} {} as {}, to {} {}.\n", nameOf(source.dtype()), shapeText(source.shape()),
                    printable(source.layout().text()), nameOf(conversion.dtype), printable(conversion.layout.text()));
    if (bitsOf(source.dtype()) == 4 || bitsOf(conversion.dtype) == 4) {
        text += "# Here a 4-bit element takes a whole byte. A raw file packs two, the earlier in the low half.\n";
    }
    return text + "def convert(x):\n" + body;
}

}  // namespace layoutscope::teach
