// C: a variable for each position that the steps make.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/report/code/code.h"
#include "core/teach/other_names.h"
#include "core/teach/steps.h"

namespace layoutscope {
namespace {

using namespace teach;
using Kind = Step::Kind;

class OffsetWriter {
public:
    std::string function(const char* name, const Layout& layout, const std::vector<std::string>& axisNames) {
        std::vector<std::string> parameters;
        for (const std::string& axisName : axisNames) {
            m_positions.push_back(freshName(axisName));
            parameters.push_back("int64_t " + m_positions.back());
        }
        Shape extents = layout.shape();
        std::vector<Step> steps = stepsInto(layout);
        while (!steps.empty() && (steps.back().kind == Kind::Merge || steps.back().kind == Kind::Split))
            steps.pop_back();
        for (const Step& step : steps) {
            write(step);
            extents = shapeOf(step.after);
        }
        return fmt::format("static inline int64_t {}({}) {{\n{}    return {};\n}}\n", name,
                           parameters.empty() ? "void" : join(parameters, ", "), m_body,
                           rowMajor(m_positions, extents));
    }

private:
    static std::string rowMajor(const std::vector<std::string>& positions, const Shape& extents) {
        std::string sum = positions.empty() ? "0" : positions.front();
        for (std::size_t axis = 1; axis < positions.size(); ++axis) {
            if (axis > 1) sum = fmt::format("({})", sum);
            sum += fmt::format(" * {} + {}", extents[axis], positions[axis]);
        }
        return sum;
    }

    /// A letter with digits is safe in C. Any other name gets a prefix, because it could be a keyword or a macro.
    std::string freshName(const std::string& wanted) {
        std::string stem;
        std::ranges::copy_if(wanted, std::back_inserter(stem), [](char c) { return isLetter(c) || isDigit(c); });
        if (stem.empty() || !isLower(stem[0]) || !std::all_of(stem.begin() + 1, stem.end(), isDigit))
            stem = "i_" + stem;
        std::string name = stem;
        for (int number = 2; !m_taken.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
        return name;
    }

    std::string declare(const std::string& wanted, const std::string& value) {
        std::string name = freshName(wanted);
        m_body += fmt::format("    const int64_t {} = {};\n", name, value);
        return name;
    }

    std::vector<std::string> split(const Step& step) {
        std::vector<std::string> positions;
        const auto groups = step.groups();
        for (std::size_t axis = 0; axis < groups.size(); ++axis) {
            const std::vector<std::size_t>& pieces = groups[axis];
            if (pieces.empty()) m_body += fmt::format("    (void){};\n", m_positions[axis]);
            std::int64_t inner = step.before[axis].extent;
            for (const std::size_t piece : pieces) {
                const DeviceAxis& part = step.after[piece];
                inner /= part.extent;
                std::string value = m_positions[axis];
                if (piece != pieces.back()) value += fmt::format(" / {}", inner);
                if (piece != pieces.front()) value += fmt::format(" % {}", part.extent);
                positions.push_back(pieces.size() == 1 ? value : declare(part.name, value));
            }
        }
        return positions;
    }

    std::vector<std::string> merge(const Step& step) {
        std::vector<std::string> positions;
        for (const std::vector<std::size_t>& pieces : step.groups()) {
            std::vector<std::string> parts;
            Shape extents;
            for (const std::size_t piece : pieces) {
                parts.push_back(m_positions[piece]);
                extents.push_back(step.before[piece].extent);
            }
            positions.push_back(pieces.size() == 1
                                    ? parts.front()
                                    : declare(step.after[positions.size()].name, rowMajor(parts, extents)));
        }
        return positions;
    }

    void shuffle(const Step& step) {
        std::vector<std::int64_t> places(step.list.size());
        for (std::int64_t place = 0; place < std::ssize(places); ++place) places[step.list[place]] = place;
        const std::string table = freshName(step.before[step.axis].name + "place");
        m_body += fmt::format("    static const int64_t {}[] = {{{}}};\n", table, fmt::join(places, ", "));
        move(step, step.axis, fmt::format("{}[{}]", table, m_positions[step.axis]));
    }

    [[nodiscard]] std::string strided(const Strides& strides) const {
        std::vector<std::string> terms;
        if (strides.start != 0) terms.push_back(std::to_string(strides.start));
        for (std::size_t axis = 0; axis < m_positions.size(); ++axis)
            terms.push_back(fmt::format("{} * {}", m_positions[axis], strides.strideElems[axis]));
        return join(terms, " + ");
    }

    void move(const Step& step, std::size_t axis, const std::string& value) {
        m_positions[axis] = declare(step.after[axis].name, value);
    }

    void write(const Step& step) {
        const std::vector<std::string> old = m_positions;
        switch (step.kind) {
            case Kind::Pad:
                for (std::size_t axis = 0; axis < old.size(); ++axis) {
                    if (step.border.before[axis] > 0)
                        move(step, axis, fmt::format("{} + {}", old[axis], step.border.before[axis]));
                }
                break;
            case Kind::Split:
                m_positions = split(step);
                break;
            case Kind::Merge:
                m_positions = merge(step);
                break;
            case Kind::Permute:
                for (std::size_t axis = 0; axis < old.size(); ++axis) m_positions[axis] = old[step.list[axis]];
                break;
            case Kind::Flip:
                move(step, step.axis, fmt::format("{} - {}", step.after[step.axis].extent - 1, old[step.axis]));
                break;
            case Kind::Shuffle:
                shuffle(step);
                break;
            case Kind::Swizzle:
                move(step, step.axis,
                     step.wrapsKey()
                         ? fmt::format("{} ^ ({} % {})", old[step.axis], old[step.key], step.after[step.axis].extent)
                         : fmt::format("{} ^ {}", old[step.axis], old[step.key]));
                break;
            case Kind::Diagonal:
                m_positions.insert(m_positions.begin() + static_cast<std::ptrdiff_t>(step.axis), old[step.axis]);
                break;
            case Kind::Scatter:
                m_positions = {declare(step.after[0].name, strided(step.strides))};
                break;
            case Kind::Gather:
            case Kind::Crop:
            case Kind::TakeDiagonal:
                break;  // These only lead out of a layout.
        }
    }

    std::set<std::string> m_taken;
    std::vector<std::string> m_positions;  ///< The variable for each axis.
    std::string m_body;
};

std::string describedFunction(const char* name, const Layout& layout, DType dtype,
                              const std::vector<std::string>& names) {
    return fmt::format("\n// Where an element of {} lies in {}.\n// Counts {} slots, of which there are {}.\n",
                       shapeText(layout.shape()), printable(briefTextOf(layout)), nameOf(dtype), layout.slotCount()) +
           OffsetWriter().function(name, layout, names);
}

}  // namespace

std::string offsetCode(const Conversion& conversion) {
    const Layout& source = conversion.source.layout();
    const Layout& target = conversion.layout;
    if (target.elementCount() == 0) return "// The tensor has no elements, so none has an offset.\n";
    const bool sourceIsPlain = stepsInto(source).empty();
    const auto names = logicalAxisNames(source, target);
    return "#include <stdint.h>\n" +
           (sourceIsPlain ? "" : describedFunction("source_offset", source, conversion.source.dtype(), names)) +
           describedFunction("target_offset", target, conversion.dtype, names);
}

}  // namespace layoutscope
