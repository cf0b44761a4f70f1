// The edges of all pieces cut the tensor into a grid, and each cell lies in one piece. So finding an element's piece
// takes a binary search on each axis, and gaps and overlaps show as cells with no piece or with two.

#include "core/io/formats/joined_tensor.h"

#include <cstring>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

class Grid {
public:
    /// Throws unless the pieces fill the shape. @pre They lie inside it, are not empty, and replicas are neighbours.
    Grid(const Shape& shape, const std::vector<TensorPiece>& pieces) {
        constexpr std::int64_t kMostCellsForAPiece = 256;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            std::vector<std::int64_t>& edges = m_edges.emplace_back(std::vector<std::int64_t>{0, shape[axis]});
            for (const TensorPiece& piece : pieces) {
                edges.insert(edges.end(), {piece.start[axis], piece.start[axis] + piece.shape[axis]});
            }
            std::ranges::sort(edges);
            edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
            m_cells.push_back(std::ssize(edges) - 1);
        }
        if (elementCount(m_cells) > kMostCellsForAPiece * (std::ssize(pieces) + 1)) {
            fail("its shards' edges cut it into more boxes than the limit of {} for each shard", kMostCellsForAPiece);
        }
        m_owners.assign(elementCount(m_cells), kNoPiece);
        for (std::size_t i = 0; i < pieces.size(); ++i) {
            if (!isReplica(pieces, i)) claim(pieces[i], i);
        }
        if (const auto gap = std::ranges::find(m_owners, kNoPiece); gap != m_owners.end()) {
            fail("no shard holds its element {}, so a part of the checkpoint is missing",
                 shapeText(cornerOf(unflatten(m_cells, gap - m_owners.begin()))));
        }
    }

    [[nodiscard]] static bool isReplica(const std::vector<TensorPiece>& pieces, std::size_t i) {
        return i > 0 && pieces[i].start == pieces[i - 1].start && pieces[i].shape == pieces[i - 1].shape;
    }

    [[nodiscard]] std::size_t pieceAt(const Index& at) const {
        std::int64_t cell = 0;
        for (std::size_t axis = 0; axis < at.size(); ++axis) cell = cell * m_cells[axis] + cellOn(axis, at[axis]);
        return m_owners[cell];
    }

private:
    static constexpr std::size_t kNoPiece = -1;

    [[nodiscard]] std::int64_t cellOn(std::size_t axis, std::int64_t coordinate) const {
        return std::ranges::upper_bound(m_edges[axis], coordinate) - m_edges[axis].begin() - 1;
    }

    [[nodiscard]] Index cornerOf(Index cell) const {
        for (std::size_t axis = 0; axis < cell.size(); ++axis) cell[axis] = m_edges[axis][cell[axis]];
        return cell;
    }

    void claim(const TensorPiece& piece, std::size_t place) {
        Index first;
        Shape cells;
        for (std::size_t axis = 0; axis < m_cells.size(); ++axis) {
            first.push_back(cellOn(axis, piece.start[axis]));
            cells.push_back(cellOn(axis, piece.start[axis] + piece.shape[axis]) - first.back());
        }
        for (std::int64_t i = elementCount(cells); i-- > 0;) {
            Index cell = unflatten(cells, i);
            for (std::size_t axis = 0; axis < cell.size(); ++axis) cell[axis] += first[axis];
            if (std::exchange(m_owners[flatten(m_cells, cell)], place) != kNoPiece) {
                fail("two shards hold its element {}", shapeText(cornerOf(cell)));
            }
        }
    }

    std::vector<std::vector<std::int64_t>> m_edges;
    Shape m_cells;
    std::vector<std::size_t> m_owners;
};

/// Writes `count` elements from a row-major position, little-endian and each in whole bytes.
void copyElements(const StoredArray& array, std::int64_t first, std::int64_t count, std::byte* out) {
    const int width = unpackedBytesOf(array.dtype);
    if (array.strideElems.empty() && !array.bigEndian && bitsOf(array.dtype) >= 8) {
        std::memcpy(out, array.data() + first * width, count * width);
        return;
    }
    for (std::int64_t i = 0; i < count; ++i) storeElement(out, i, 8 * width, array.bitsAt(first + i));
}

struct Pieces {
    std::string name;
    DType dtype;
    Shape shape;
    std::vector<TensorPiece> all;
};

/// The loaded pieces. It has no bytes of its own, and answers for the checks of theirs.
class LoadedPieces final : public Storage {
public:
    explicit LoadedPieces(std::shared_ptr<const Pieces> pieces)
        : m_pieces(std::move(pieces)), m_grid(m_pieces->shape, m_pieces->all) {
        for (const TensorPiece& piece : m_pieces->all) m_arrays.push_back(loadChecked(*m_pieces, piece));
    }

    [[nodiscard]] static StoredArray loadChecked(const Pieces& pieces, const TensorPiece& piece) {
        StoredArray array = piece.load();
        if (array.dtype != pieces.dtype || array.shape != piece.shape) {
            fail("the shard of {} at {} should be {} {}, but is {} {}; the files may be from different checkpoints",
                 excerpt(pieces.name), shapeText(piece.start), nameOf(pieces.dtype), shapeText(piece.shape),
                 nameOf(array.dtype), shapeText(array.shape));
        }
        return array;
    }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return {}; }

    void checkIntact() const override {
        for (const StoredArray& array : m_arrays) array.storage->checkIntact();
    }

    void verifyChecksum() const override {
        for (std::size_t i = 0; i < m_arrays.size(); ++i) {
            m_arrays[i].storage->verifyChecksum();
            if (!Grid::isReplica(m_pieces->all, i) || haveSameElements(m_arrays[i - 1], m_arrays[i])) continue;
            fail("several ranks saved {} from {} on, and their values differ", excerpt(m_pieces->name),
                 shapeText(m_pieces->all[i].start));
        }
    }

    void read(std::int64_t first, std::int64_t count, std::byte* out) const {
        const Shape& shape = m_pieces->shape;
        Index at(shape.size());
        for (std::int64_t done = 0; done < count;) {
            std::int64_t rest = first + done;
            for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) at[axis] = rest % shape[axis];
            const std::size_t place = m_grid.pieceAt(at);
            const TensorPiece& piece = m_pieces->all[place];
            // Elements follow each other in both, through the last axis on which the piece is cut.
            std::int64_t stretch = 1;
            for (std::size_t axis = shape.size(); axis-- > 0;) {
                stretch *= piece.shape[axis];
                if (piece.shape[axis] != shape[axis]) break;
            }
            for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] -= piece.start[axis];
            const std::int64_t position = flatten(piece.shape, at);
            const std::int64_t run = std::min(count - done, stretch - position % stretch);
            copyElements(m_arrays[place], position, run, out + done * unpackedBytesOf(m_pieces->dtype));
            done += run;
        }
    }

private:
    static bool haveSameElements(const StoredArray& a, const StoredArray& b) {
        constexpr std::int64_t kStep = 1 << 12;
        const std::int64_t count = elementCount(a.shape);
        std::vector<std::byte> ofA(std::min(count, kStep) * unpackedBytesOf(a.dtype));
        std::vector<std::byte> ofB(ofA.size());
        for (std::int64_t first = 0; first < count && ofA == ofB; first += kStep) {
            copyElements(a, first, std::min(kStep, count - first), ofA.data());
            copyElements(b, first, std::min(kStep, count - first), ofB.data());
        }
        return ofA == ofB;
    }

    std::shared_ptr<const Pieces> m_pieces;
    Grid m_grid;
    std::vector<StoredArray> m_arrays;
};

StoredArray joined(const std::shared_ptr<const Pieces>& pieces) {
    if (pieces->all.empty()) {
        return {.storage = std::make_shared<Buffer>(0), .dtype = pieces->dtype, .shape = pieces->shape};
    }
    if (pieces->all.size() == 1) return LoadedPieces::loadChecked(*pieces, pieces->all.front());
    const auto loaded = std::make_shared<const LoadedPieces>(pieces);
    return computedArray(pieces->dtype, pieces->shape, std::bind_front(&LoadedPieces::read, loaded), loaded);
}

void checkInside(const Shape& shape, const TensorPiece& piece) {
    bool inside = piece.start.size() == shape.size() && piece.shape.size() == shape.size();
    for (std::size_t axis = 0; inside && axis < shape.size(); ++axis) {
        inside = piece.start[axis] >= 0 && piece.start[axis] <= shape[axis] - piece.shape[axis];
    }
    if (!inside) fail("its shard {} at {} does not lie inside it", shapeText(piece.shape), shapeText(piece.start));
}

}  // namespace

TensorEntry joinedEntry(std::string_view name, DType dtype, const Shape& shape, std::vector<TensorPiece> pieces) {
    const std::int64_t count = elementCount(shape);
    try {
        std::erase_if(pieces, [](const TensorPiece& piece) { return elementCount(piece.shape) == 0; });
        for (const TensorPiece& piece : pieces) checkInside(shape, piece);
        std::ranges::stable_sort(pieces, {}, &TensorPiece::start);
        if (count > 0) static_cast<void>(Grid(shape, pieces));
    } catch (const Error& error) {
        return unsupportedEntry(name, shape, error.what());
    }
    const auto shared = std::make_shared<const Pieces>(Pieces{std::string(name), dtype, shape, std::move(pieces)});
    return decodedEntry(name, dtype, shape, "", [shared] { return joined(shared); });
}

}  // namespace layoutscope
