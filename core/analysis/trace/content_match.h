#pragma once

// How far each dump of one run resembles the layers of another. On the way, the dumps that do resemble one teach the
// dtypes and layouts in which the rest are read.

#include <deque>
#include <map>

#include "core/analysis/element_stream.h"
#include "core/analysis/search/transform.h"
#include "core/analysis/trace/run.h"
#include "core/analysis/trace/sketch.h"

namespace layoutscope::tracing {

/// Samples that agree so well differ by 16% or less, and are of the same layer unless another agrees better.
inline constexpr double kCloseAgreement = 2.5;

class ContentMatch {
public:
    struct Best {
        std::size_t reference = 0;  ///< Of equal layers, the first.
        double agreement = 0;
        bool isClose = false;
    };
    struct Link {
        double agreement = 0;  ///< Less a little under an unusual reading.
        double kinship = 0;
    };
    struct Readings {
        Transform found;
        /// Set if no earlier dump is read so, though their reading would suit this one's size.
        std::optional<Transform> usual;
    };
    struct Unreadable {
        const TensorEntry* entry = nullptr;
        std::string reason;
    };

    /// The runs must outlive it. Throws only Cancelled.
    ContentMatch(const Run& reference, const Run& other, const PassControl& control);

    [[nodiscard]] const Best& bestFor(std::size_t other) const { return m_dumps[other].best; }
    /// These two are empty if no reading of the dump has that layer's size.
    [[nodiscard]] std::optional<Link> link(std::size_t reference, std::size_t other) const;
    [[nodiscard]] std::optional<Readings> readingsOf(std::size_t reference, std::size_t other) const;
    /// The first layer of the reference with the same values. It may be this one.
    [[nodiscard]] std::size_t originalOf(std::size_t reference) const { return m_references[reference].original; }
    /// Whether it was dumped only after an activation had overwritten it in place. That one is then its original.
    [[nodiscard]] bool isOverwritten(std::size_t reference) const { return originalOf(reference) > reference; }
    [[nodiscard]] bool isDumpOverwritten(std::size_t other) const { return m_dumps[other].isOverwritten; }
    /// Whether it can be read, but has the size of no layer.
    [[nodiscard]] bool fitsNothing(std::size_t other) const {
        return m_dumps[other].isRead && m_dumps[other].views.empty();
    }
    /// Whether an earlier dump has the same values.
    [[nodiscard]] bool isRepeat(std::size_t other) const { return m_dumps[other].isRepeat; }
    [[nodiscard]] const std::vector<Unreadable>& unreadable() const { return m_unreadable; }

private:
    /// A layout for one shape, and where it puts the sample.
    struct Placement {
        Layout layout;
        std::vector<std::int64_t> slots;  ///< Empty until they are needed.
    };
    using PlacementsBySize = std::multimap<std::int64_t, std::pair<std::size_t, Placement>>;  ///< Bytes; a shelf.

    /// The reference's layers of one shape.
    struct Shelf {
        Shape shape;
        std::vector<Index> sample;
        std::vector<std::size_t> originals;
        std::map<int, PlacementsBySize> catalogs;  ///< By the bits of an element; made when they are searched.
    };
    struct Reference {
        std::optional<std::size_t> shelf;  ///< Empty if it cannot be read.
        Sketch sketch;
        std::size_t original = 0;
    };
    /// A way to read dumps, for every shape.
    struct Format {
        ByteReading reading;
        std::string layout;
        bool isAligned = false;  ///< Files are filled up to a multiple of some power of two.
        PlacementsBySize placements;
        std::map<std::size_t, std::vector<std::size_t>>
            voters;  ///< By rank: the dumps that resemble a layer when they are read so.
    };
    struct View {
        std::size_t shelf = 0;
        std::size_t format = 0;
        const Placement* placement = nullptr;
        Sketch sketch;
    };
    struct Dump {
        std::vector<View> views;
        std::size_t formatsTried = 0;
        Best best;
        bool isRead = false;
        bool isRepeat = false;
        bool isOverwritten = false;
    };
    class Bytes;

    void sketchReferences(const PassControl& control);
    void findRepeats();
    void addFormat(const ByteReading& reading, const std::string& layout, bool isAligned = false);
    void addStatedFormats(const Bytes& bytes);
    void viewUnderFormats(Dump& dump, const Bytes& bytes);
    /// Tries every known layout, and adds the format that clearly does better than those so far.
    void searchFormats(const Dump& dump, const Bytes& bytes);
    [[nodiscard]] PlacementsBySize* catalogOf(std::size_t shelf, DType dtype);
    [[nodiscard]] Sketch sketchOf(const Bytes& bytes, const ByteReading& reading, std::size_t shelf,
                                  Placement& placement) const;
    [[nodiscard]] Best bestOn(std::size_t shelf, const Sketch& sketch, std::size_t reach) const;
    void vote(std::size_t other);
    [[nodiscard]] std::ptrdiff_t votesFor(const View& view, std::size_t before) const;
    /// These two are null if no view has the layer's shape. The first is that with the most votes from earlier dumps.
    [[nodiscard]] const View* usualView(std::size_t reference, std::size_t other, std::size_t before) const;
    [[nodiscard]] const View* bestView(std::size_t reference, std::size_t other, double& agreement) const;

    const Run& m_reference;
    const Run& m_other;
    std::vector<Shelf> m_shelves;
    std::vector<Reference> m_references;
    std::deque<Format> m_formats;
    std::vector<Dump> m_dumps;
    std::vector<Unreadable> m_unreadable;
    std::size_t m_cursor = 0;  ///< The layer of the reference that was last matched closely.
    std::size_t m_catalogCount = 0;
    std::size_t m_learnedCount = 0;
    std::map<std::int64_t, int> m_fruitlessSearches;  ///< By the size of the dump.
};

}  // namespace layoutscope::tracing
