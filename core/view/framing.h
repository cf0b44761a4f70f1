#pragma once

#include <optional>

#include "core/view/raster.h"
#include "core/view/spot.h"

namespace layoutscope {

struct Selection {
    Spot focus;              ///< The slot that the inspector describes and the link starts from.
    std::optional<Box> box;  ///< On the focus's side, when more than one slot is selected.

    friend bool operator==(const Selection&, const Selection&) = default;
};

/// How the two panes look at a scene.
struct Framing {
    BothSides<Arrangement> arrangements;
    BothSides<Camera> cameras;
    std::optional<Selection> selection;

    friend bool operator==(const Framing&, const Framing&) = default;
};

/// Whether these can be used with a buffer of this shape. What comes from a file may not.
[[nodiscard]] bool suits(const Arrangement& arrangement, const Shape& shape);
[[nodiscard]] bool suits(const Selection& selection, const Shape& shape);

/// Three channels are one colour picture only while the pane `showsValues`.
[[nodiscard]] Arrangement defaultArrangement(const Scene& scene, Side side, bool showsValues);

/// The one grid of a pane, or its red, green and blue ones. @pre The shape is not empty of slots.
[[nodiscard]] std::vector<Grid> planesOf(const Shape& shape, Arrangement arrangement, double aspect);

/// What to pool for one side. Throws what Converter throws.
[[nodiscard]] RasterSource rasterSourceOf(const Scene& scene, Side side, std::vector<Grid> planes,
                                          const Colouring& colouring, const std::optional<Selection>& selection);

/// One side's slots in memory order, as one row of at most a thousand bins. A large buffer is only sampled.
/// @pre The side has slots.
[[nodiscard]] Raster poolStrip(const Scene& scene, Side side, const Colouring& colouring,
                               const std::stop_token& stop = {});

/// Where a slot lies in a pane; empty if it is at another position of a slider.
[[nodiscard]] std::optional<Cell> cellOfSlot(const Grid& grid, const Shape& shape, const Arrangement& arrangement,
                                             std::int64_t slot);

}  // namespace layoutscope
