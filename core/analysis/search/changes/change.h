#pragma once

// What may have happened to a tensor besides a layout, a cast and one straight line. Each change acts on the reference,
// and the rest of a Transform on the result.

#include <array>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/analysis/search/changes/picture_shape.h"
#include "core/base/arithmetic.h"
#include "core/io/video_frames.h"
#include "core/tensor/spill_buffer.h"
#include "core/values/spacing.h"

namespace layoutscope {

/// A scale and a bias for each group of elements: an index of an axis, a block of neighbours, or a tile.
struct GroupScales {
    std::optional<std::size_t> axis;  ///< Empty for blocks and tiles.
    std::int64_t runElems = 1;        ///< Neighbours in row-major order that are in one group.
    SpillVector<double> scales;
    SpillVector<double> biases;
    /// With more than one, a group is a run in each of so many rows. The last tiles may be cut short.
    std::int64_t tileRows = 1;
    std::int64_t rowElems = 0;  ///< For tiles.

    [[nodiscard]] std::int64_t tilesAcross() const { return ceilDiv(rowElems, runElems); }
    [[nodiscard]] std::int64_t groupOf(std::int64_t position) const {
        if (tileRows == 1) return position / runElems % std::ssize(scales);
        return position / rowElems / tileRows * tilesAcross() + position % rowElems / runElems;
    }
};

struct Function {
    enum class Kind { Relu, Sigmoid, Tanh, Exp, Gelu, Silu, HardSwish, Abs, Clamp, LeakyRelu, Power };

    Kind kind = Kind::Relu;
    bool leftOut = false;  ///< The reference is this function of the other, and not the reverse.
    double first = 0;      ///< A clamp's lower end, a slope or an exponent.
    double second = 0;     ///< A clamp's upper end.
    DType referenceDType = DType::Float32;

    [[nodiscard]] double of(double x) const;
    /// Infinite at and beyond the ends of the function's range. Where it does not rise, minus infinity.
    [[nodiscard]] double inverseOf(double y) const;
    /// A little below the least value of a function that dips below zero and comes back; zero for any other.
    [[nodiscard]] double lowestDip() const;
};

struct Softmax {
    std::size_t axis = 0;
    bool leftOut = false;
    std::int64_t extent = 1;
    std::int64_t strideElems = 1;
    SpillVector<double> shifts;  ///< For each line along the axis: a logit less the logarithm of its probability.
    DType referenceDType = DType::Float32;

    [[nodiscard]] std::int64_t lineOf(std::int64_t position) const {
        return position / (strideElems * extent) * strideElems + position % strideElems;
    }
};

/// Signed codes read as unsigned lift the values below a threshold. The reverse has a negative jump, for the others.
struct SignJump {
    double threshold = 0;
    double jump = 0;

    /// From here on, away from the threshold, a result is one that jumped. Codes of 8 bits end half a step short of
    /// half the jump.
    [[nodiscard]] double firstMoved() const { return threshold + jump * (0.5 - 0.25 / 256); }
};

/// Rounding to levels that are a step apart.
struct Steps {
    double step = 1;
    double origin = 0;
};

/// A monotonic function with no name, by its points. If several have one x, that x may become any of their ys.
struct Curve {
    std::vector<double> xs;  ///< In rising order; at least two.
    std::vector<double> ys;
};

struct MovedRuns {
    struct Run {
        std::int64_t from = 0;
        std::int64_t to = 0;
        std::int64_t length = 0;
    };

    std::optional<std::size_t> axis;  ///< Whose indices the runs count; empty for row-major positions.
    std::vector<Run> runs;            ///< In the order of `to`. They cover the axis.
};

/// The reference's buffer was read with these strides, or written with them.
struct WrongStrides {
    Shape strideElems;
    bool written = false;  ///< Then only the outermost stride is wrong, and too short.
};

struct Resize {
    /// The edge before pixel i of the result lies at start + i * step in the reference's pixels.
    struct Line {
        double start = 0;
        double step = 1;

        [[nodiscard]] double centreOf(std::int64_t i) const { return start + (static_cast<double>(i) + 0.5) * step; }
    };

    PictureShape from;
    PictureShape to;
    std::array<Line, 2> lines;  ///< Down, and across.
    bool fillsBands = false;    ///< The result is all that lies between the reference's bands.
};

struct Colour {
    struct Standard {
        std::string_view name;
        double red = 0;  ///< These two are shares of the brightness.
        double blue = 0;
    };

    PictureShape from;
    const FrameFormat* frames = nullptr;  ///< Null for grey.
    Standard standard;
    bool fullRange = false;
    bool keepsChannels = false;  ///< The grey is repeated in each.
    double toBytes = 1;          ///< The factor that brings the reference to 0 to 255.
};

using Change =
    std::variant<GroupScales, Function, Softmax, SignJump, Steps, Curve, MovedRuns, WrongStrides, Resize, Colour>;

/// In the order in which they happened.
struct Changes : std::vector<Change> {
    using vector::vector;
};

}  // namespace layoutscope
