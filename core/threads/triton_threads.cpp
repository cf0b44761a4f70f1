// Each of Triton's distributed encodings comes down to a vector for each bit of the register, lane and warp numbers,
// and an element is the XOR of the vectors of the set bits. An encoding hands out the bits of each axis from the lowest
// up. A bit past the end of its axis gives a zero vector, which makes copies.

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/threads/register_table.h"

namespace layoutscope {
namespace {

enum class Level { Register, Lane, Warp };

/// The vectors, as row-major positions. The extents are powers of two, so XOR works on those just as well.
class BitDealer {
public:
    explicit BitDealer(const Shape& shape)
        : m_shape(shape), m_strides(denseStrides(shape)), m_covered(shape.size(), 1) {}

    [[nodiscard]] std::int64_t rank() const { return std::ssize(m_shape); }

    /// Lets `count` neighbours at this level take the axis's next positions.
    void deal(Level level, std::int64_t count, std::int64_t axis) {
        for (; count > 1; count /= 2) {
            const bool inside = m_covered[axis] < m_shape[axis];
            add(level, inside ? m_covered[axis] * m_strides[axis] : 0);
            if (inside) m_covered[axis] *= 2;
        }
    }

    void copy(Level level, std::int64_t count) {
        for (; count > 1; count /= 2) add(level, 0);
    }

    /// Leaves a thread no second copy of an element.
    void dropCopiedRegisters() { std::erase(m_vectors[static_cast<int>(Level::Register)], 0); }

    /// With 0 for each step that lies past the tile.
    [[nodiscard]] Index clipped(Index vector) const {
        for (std::size_t axis = 0; axis < vector.size(); ++axis) {
            if (vector[axis] >= m_shape[axis]) vector[axis] = 0;
        }
        return vector;
    }

    /// A register's vector that lies past the tile is dropped.
    void dealVector(Level level, const Index& vector) {
        const Index inside = clipped(vector);
        for (std::size_t axis = 0; axis < inside.size(); ++axis) {
            while (m_covered[axis] <= inside[axis]) m_covered[axis] *= 2;
        }
        const std::int64_t position = flatten(m_shape, inside);
        if (level != Level::Register || inside == vector || position != 0) add(level, position);
    }

    /// Gives what the axis has left to further registers.
    void finish(std::int64_t axis) { deal(Level::Register, m_shape[axis] / m_covered[axis], axis); }

    void finishFromLastAxis() {
        for (std::int64_t axis = rank(); axis-- > 0;) finish(axis);
    }

    [[nodiscard]] RegisterTable table() const {
        std::vector<std::int64_t> all;
        for (const std::vector<std::int64_t>& level : m_vectors) all.insert(all.end(), level.begin(), level.end());
        if (std::ssize(all) > log2Of(kMaxTileElements))
            fail("it has 2^{} registers in all, and the limit is 2^{}", all.size(), log2Of(kMaxTileElements));
        const auto countAt = [&](Level level) { return 1 << m_vectors[static_cast<int>(level)].size(); };
        RegisterTable result =
            emptyRegisterTable(countAt(Level::Lane) * std::int64_t{countAt(Level::Warp)}, countAt(Level::Register));
        result.lanesPerWarp = countAt(Level::Lane);
        result.elements[0] = 0;
        for (std::size_t at = 1; at < result.elements.size(); ++at)
            result.elements[at] = result.elements[at & (at - 1)] ^ static_cast<std::int32_t>(all[std::countr_zero(at)]);
        return result;
    }

private:
    void add(Level level, std::int64_t vector) { m_vectors[static_cast<int>(level)].push_back(vector); }

    Shape m_shape;
    Shape m_strides;
    Shape m_covered;
    std::array<std::vector<std::int64_t>, 3> m_vectors;
};

/// The operand of a dot that an encoding is for.
struct DotOperand {
    bool isB = false;
    std::int64_t kWidth = 1;
};

/// The axes of a matrix product's tile, which may have a batch axis in front.
struct MatrixAxes {
    std::int64_t m;
    std::int64_t n;
    Shape warps;

    MatrixAxes(const TritonEncoding& encoding, const BitDealer& bits)
        : m(bits.rank() - 2), n(bits.rank() - 1), warps(encoding.powersOfTwo("warpsPerCTA", bits.rank())) {
        if (m != 0 && m != 1) encoding.refuse("warpsPerCTA", "a matrix product has 2 or 3 axes");
    }

    /// The axis that an operand is summed over, and its other one.
    [[nodiscard]] std::pair<std::int64_t, std::int64_t> of(DotOperand operand) const {
        return operand.isB ? std::pair(m, n) : std::pair(n, m);
    }

    /// Warps that differ only along `copied` hold the same elements.
    void dealWarps(BitDealer& bits, std::int64_t first, std::int64_t copied = -1) const {
        for (const std::int64_t axis : {first, m + n - first})
            axis == copied ? bits.copy(Level::Warp, warps[axis]) : bits.deal(Level::Warp, warps[axis], axis);
        if (m == 1) bits.deal(Level::Warp, warps[0], 0);
    }
};

void dealBlocked(const TritonEncoding& encoding, std::optional<DotOperand> operand, BitDealer& bits) {
    encoding.allowOnly({"sizePerThread", "threadsPerWarp", "warpsPerCTA", "order"});
    const Shape order = encoding.order();
    if (std::ssize(order) != bits.rank() || (operand && bits.rank() < 2))
        encoding.refuse("order", fmt::format("it is for {} axes, but the tensor has {}", order.size(), bits.rank()));
    // Without tensor cores, each thread of a dot has the whole of K.
    const std::int64_t k = operand ? bits.rank() - (operand->isB ? 2 : 1) : -1;
    for (const auto& [level, key] : {std::pair(Level::Register, "sizePerThread"),
                                     std::pair(Level::Lane, "threadsPerWarp"), std::pair(Level::Warp, "warpsPerCTA")}) {
        const Shape counts = encoding.powersOfTwo(key, order.size());
        for (const std::int64_t axis : order)
            axis == k&& level == Level::Register ? bits.finish(k) : bits.deal(level, counts[axis], axis);
    }
    for (const std::int64_t axis : order) bits.finish(axis);
}

void dealMma(const TritonEncoding& encoding, std::optional<DotOperand> operand, BitDealer& bits) {
    using enum Level;
    encoding.allowOnly({"versionMajor", "versionMinor", "warpsPerCTA", "instrShape"});
    const std::int64_t version = encoding.number("versionMajor");
    if (version != 2 && version != 3) encoding.refuse("versionMajor", "versions 2 and 3 can be read");
    const MatrixAxes axes(encoding, bits);
    const std::int64_t m = axes.m;
    const std::int64_t n = axes.n;
    Shape instruction = encoding.has("instrShape") || version == 3 ? encoding.list("instrShape") : Shape{16, 8};
    if (version == 2 && instruction.size() == 3) instruction.erase(instruction.begin());
    if (instruction.size() < 2 || (instruction[0] != 8 && instruction[0] != 16) || !isPowerOfTwo(instruction[1]) ||
        instruction[1] < 8)
        encoding.refuse("instrShape", "expected 8 or 16 rows, and 8 or more columns that are a power of two");
    const std::int64_t firstWarpAxis = version == 3 ? m : n;
    if (!operand) {
        bits.deal(Register, 2, n);
        bits.deal(Lane, 4, n);
        bits.deal(Lane, 8, m);
        bits.deal(Register, instruction[0] / 8, m);
        bits.deal(Register, instruction[1] / 8, n);
        axes.dealWarps(bits, firstWarpAxis);
        bits.finishFromLastAxis();
        return;
    }
    if (version == 3 && operand->isB) encoding.refuse("versionMajor", "wgmma takes operand 1 from shared memory");
    const auto [k, other] = axes.of(*operand);
    bits.deal(Register, operand->kWidth, k);
    bits.deal(Lane, 4, k);
    bits.deal(Lane, 8, other);
    if (!operand->isB) bits.deal(Register, instruction[0] / 8, other);
    bits.deal(Register, 2, k);
    axes.dealWarps(bits, firstWarpAxis, k);
    bits.finish(k);
    bits.finishFromLastAxis();
}

void dealMfma(const TritonEncoding& encoding, std::optional<DotOperand> operand, BitDealer& bits) {
    using enum Level;
    constexpr std::int64_t kLanes = 64;
    encoding.allowOnly({"version", "versionMajor", "versionMinor", "warpsPerCTA", "instrShape", "nonKDim",
                        "isTransposed", "tilesPerWarp", "elementBitWidth"});
    const MatrixAxes axes(encoding, bits);
    const std::int64_t m = axes.m;
    const std::int64_t n = axes.n;
    const Shape instruction =
        encoding.has("nonKDim") ? Shape(2, encoding.number("nonKDim")) : encoding.list("instrShape");
    if (instruction.size() < 2 || instruction[0] != instruction[1] || (instruction[0] != 16 && instruction[0] != 32))
        encoding.refuse("instrShape", "the 16 by 16 and 32 by 32 instructions can be read");
    const std::int64_t side = instruction[0];
    const Shape tiles =
        encoding.has("tilesPerWarp") ? encoding.powersOfTwo("tilesPerWarp", bits.rank()) : Shape(bits.rank(), 1);
    if (operand) {
        const auto [k, other] = axes.of(*operand);
        bits.deal(Register, operand->kWidth, k);
        bits.deal(Lane, side, other);
        bits.deal(Lane, kLanes / side, k);
        bits.finish(k);
        bits.deal(Register, tiles[other], other);
        axes.dealWarps(bits, n, k);
    } else {
        const std::int64_t along = encoding.numberOr("isTransposed", 0) != 0 ? n : m;
        const std::int64_t run = encoding.numberOr("elementBitWidth", 32) == 64 ? 1 : 4;
        bits.deal(Register, run, along);
        bits.deal(Lane, side, m + n - along);
        bits.deal(Lane, kLanes / side, along);
        bits.deal(Register, side * side / kLanes / run, along);
        bits.deal(Register, tiles[n], n);
        bits.deal(Warp, axes.warps[n], n);
        bits.finish(n);
        bits.deal(Register, tiles[m], m);
        bits.deal(Warp, axes.warps[m], m);
        if (m == 1) bits.deal(Warp, axes.warps[0], 0);
    }
    bits.finishFromLastAxis();
}

/// Which of its instruction's tiles a register or a warp takes, as a vector for each bit. Older text counts them.
std::vector<Index> wmmaTileVectors(const TritonEncoding& encoding, Level level, std::int64_t rank) {
    const std::string_view key = level == Level::Warp ? "warp" : "register";
    if (!encoding.has("warpsPerCTA")) {
        std::vector<Index> vectors = encoding.has(key) ? encoding.vectors(key) : std::vector<Index>{};
        if (!vectors.empty() && std::ssize(vectors[0]) != rank)
            encoding.refuse(key, fmt::format("it is for {} axes, but the tensor has {}", vectors[0].size(), rank));
        return vectors;
    }
    std::vector<Index> vectors;
    const Shape warps = encoding.powersOfTwo("warpsPerCTA", rank);
    for (std::int64_t axis = rank; level == Level::Warp && axis-- > 0;) {
        for (std::int64_t step = 1; step < warps[axis]; step *= 2) vectors.emplace_back(rank)[axis] = step;
    }
    return vectors;
}

void dealWmma(const TritonEncoding& encoding, std::optional<DotOperand> operand, BitDealer& bits) {
    using enum Level;
    constexpr std::int64_t kSide = 16;
    encoding.allowOnly(
        {"version", "isTranspose", "isTransposed", "register", "warp", "warpsPerCTA", "instrShape", "rank"});
    const std::int64_t version = encoding.number("version");
    if (version < 1 || version > 3) encoding.refuse("version", "versions 1 to 3 can be read");
    if (bits.rank() != 2 && bits.rank() != 3) throw LayoutError("a matrix product has 2 or 3 axes", encoding.where);
    const Shape instruction = encoding.has("instrShape") ? encoding.powersOfTwo("instrShape", 3) : Shape(3, kSide);
    if (instruction[1] != kSide || (instruction[0] != kSide && (instruction[0] != 2 * kSide || version == 1)))
        encoding.refuse("instrShape", "the 16 by 16 instructions can be read, and from version 2 the 32 by 16 ones");
    const std::int64_t m = bits.rank() - 2;
    const std::int64_t n = bits.rank() - 1;
    // The instruction's rows lie along this axis.
    const std::int64_t along = encoding.numberOr("isTranspose", encoding.numberOr("isTransposed", 0)) != 0 ? n : m;
    Shape tile(bits.rank(), 1);
    tile[along] = instruction[0];
    tile[m + n - along] = kSide;
    const std::int64_t k = !operand ? -1 : operand->isB ? m : n;
    if (operand) {
        const std::int64_t other = m + n - k;
        bits.deal(Register, operand->kWidth, k);
        bits.deal(Lane, kSide, other);
        version == 1 ? bits.copy(Lane, 2) : bits.deal(Lane, 2, k);
        bits.deal(Register, instruction[2] / operand->kWidth / 2, k);
        bits.deal(Register, tile[other] / kSide, other);
        tile[k] = 0;
    } else {
        bits.deal(Lane, kSide, m + n - along);
        // The second half of a warp takes the odd rows in version 1, and later the second 8.
        if (version == 1) bits.deal(Lane, 2, along);
        bits.deal(Register, 8, along);
        if (version > 1) bits.deal(Lane, 2, along);
        bits.deal(Register, tile[along] / kSide, along);
    }
    for (const Level level : {Register, Warp}) {
        for (Index vector : wmmaTileVectors(encoding, level, bits.rank())) {
            std::ranges::transform(vector, tile, vector.begin(), checkedMultiply);
            if (level == Warp || vector != Index(bits.rank())) bits.dealVector(level, bits.clipped(vector));
        }
    }
    if (operand) bits.finish(k);
    bits.finishFromLastAxis();
}

constexpr auto kLinearFields = std::to_array<std::pair<Level, std::string_view>>(
    {{Level::Register, "register"}, {Level::Lane, "lane"}, {Level::Warp, "warp"}});

bool isLinear(const TritonEncoding& encoding) {
    return encoding.name == "linear" || encoding.name == "generic_linear";
}

/// The vectors of all levels. Throws unless they are of one length.
std::vector<Index> linearVectors(const TritonEncoding& encoding) {
    std::vector<Index> all;
    for (const auto& [level, key] : kLinearFields) {
        for (const Index& vector : encoding.vectors(key)) {
            all.push_back(vector);
            if (vector.size() != all.front().size()) encoding.refuse(key, "the vectors differ in length");
        }
    }
    return all;
}

void dealLinear(const TritonEncoding& encoding, BitDealer& bits) {
    encoding.allowOnly({"register", "lane", "warp", "shape"});
    // Further registers go to the axes in the order in which the registers first move along them.
    std::vector<std::int64_t> order;
    for (const auto& [level, key] : kLinearFields) {
        for (const Index& vector : encoding.vectors(key)) {
            if (std::ssize(vector) != bits.rank())
                encoding.refuse(key,
                                fmt::format("it is for {} axes, but the tensor has {}", vector.size(), bits.rank()));
            bits.dealVector(level, vector);
            const auto moved = std::ranges::find_if(vector, [](std::int64_t step) { return step != 0; });
            if (level == Level::Register && moved != vector.end()) order.push_back(moved - vector.begin());
        }
    }
    for (const std::int64_t axis : order) bits.finish(axis);
    bits.finishFromLastAxis();
}

}  // namespace

StatedTensor statedByTritonThreads(std::string_view text) {
    const TritonText triton(text, TritonText::Wanted::Threads);
    StatedTensor stated = triton.stated();
    if (stated.shape || !isLinear(triton.encoding())) return stated;
    if (const std::vector<Index> vectors = linearVectors(triton.encoding()); !vectors.empty())
        stated.shape = shapeSpannedBy(vectors);
    return stated;
}

RegisterTable readTritonThreads(std::string_view text, const Shape& shape) {
    const TritonText triton(text, TritonText::Wanted::Threads);
    if (triton.stated().shape) checkStatedShape(*triton.stated().shape, shape);
    if (!std::ranges::all_of(shape, isPowerOfTwo))
        fail("Triton's extents are powers of two, but the tile is {}", shapeText(shape));

    // A slice is its parent with one more axis, of size 1, which changes no row-major position.
    TritonEncoding encoding = triton.encoding();
    Shape whole = shape;
    for (; encoding.name == "slice"; encoding = triton.parentOf(encoding)) {
        encoding.allowOnly({"dim", "parent"});
        const std::int64_t axis = encoding.number("dim");
        if (axis > std::ssize(whole) || whole.size() >= kMaxLogicalRank)
            encoding.refuse("dim", "the parent has no such axis");
        whole.insert(whole.begin() + axis, 1);
    }
    std::optional<DotOperand> operand;
    if (encoding.name == "dot_op") {
        encoding.allowOnly({"opIdx", "parent", "kWidth"});
        if (encoding.number("opIdx") > 1) encoding.refuse("opIdx", "a dot has the operands 0 and 1");
        const TritonEncoding parent = triton.parentOf(encoding);
        operand =
            DotOperand{encoding.number("opIdx") == 1, parent.name == "blocked" ? 1 : encoding.powerOfTwo("kWidth")};
        encoding = parent;
    }

    BitDealer bits(whole);
    if (encoding.name == "blocked") {
        dealBlocked(encoding, operand, bits);
    } else if (encoding.name == "nvidia_mma" || encoding.name == "mma") {
        dealMma(encoding, operand, bits);
    } else if (encoding.name == "amd_mfma" || encoding.name == "mfma") {
        dealMfma(encoding, operand, bits);
    } else if (encoding.name == "amd_wmma") {
        dealWmma(encoding, operand, bits);
    } else if (isLinear(encoding) && !operand) {
        dealLinear(encoding, bits);
    } else {
        throw LayoutError(
            fmt::format("{} cannot be read here; the layouts of threads are blocked, nvidia_mma, amd_mfma, "
                        "amd_wmma, a dot_op of those, linear and slice",
                        encoding.name),
            encoding.where);
    }
    // A matrix instruction fills all its registers, however small the tile.
    if (whole != shape || (encoding.name == "blocked" && !operand)) bits.dropCopiedRegisters();
    RegisterTable table = bits.table();
    table.notes = triton.notes();
    return table;
}

}  // namespace layoutscope
