#pragma once

#include <optional>

#include "core/analysis/cast_report.h"
#include "core/view/colour_scale.h"
#include "core/view/scene.h"

namespace layoutscope {

/// Which number colours each element of one side. Cheap to copy; safe to share between threads.
class Shading {
public:
    /// By value.
    Shading() = default;
    /// Throws what Converter throws.
    Shading(const Scene& scene, Side side, const Colouring& colouring);

    /// The number comes from the layout's slow mapping.
    [[nodiscard]] bool isPositional() const {
        return m_by == ColourBy::AxisIndex || m_by == ColourBy::HostOffset || (m_key && !m_isTabled);
    }
    /// Then one cell may speak for a pixel. The extremes of many codes would be the same everywhere.
    [[nodiscard]] bool hasNoOutliers() const {
        return isPositional() || m_key || m_by == ColourBy::Code ||
               (isByValue() && m_buffers && (*m_buffers)[m_side].packed);
    }
    [[nodiscard]] bool isByValue() const { return m_by == ColourBy::Value; }
    /// Whether reading never has to convert.
    [[nodiscard]] bool isWhole() const { return !m_twin || m_twin->values->isWhole(); }

    /// The buffer that numbersFrom() needs the values of, or null.
    [[nodiscard]] const ShownBuffer* twin() const { return m_twin ? &*m_twin : nullptr; }
    /// From the values that the same slots hold on this side and in the twin. They lie in `room`, or are `twins`.
    [[nodiscard]] std::span<const double> numbersFrom(std::span<const double> values, std::span<const double> twins,
                                                      double* room) const;

    /// For one thread. The shading must outlive it.
    class Reader {
    public:
        explicit Reader(const Shading& shading, SlotAccess access = SlotAccess::Near);
        /// @pre The slot is not padding, and holds `value`.
        [[nodiscard]] double numberAt(std::int64_t slot, double value) {
            return m_shading.m_by == ColourBy::Value ? value : derivedAt(slot, value);
        }

    private:
        [[nodiscard]] double derivedAt(std::int64_t slot, double value);
        [[nodiscard]] std::int64_t keyAt(std::int64_t slot) const;

        const Shading& m_shading;
        std::optional<SlotReader> m_twin;
    };

private:
    ColourBy m_by = ColourBy::Value;
    std::size_t m_axis = 0;
    Side m_side = Side::Source;
    std::optional<BothSides<ShownBuffer>> m_buffers;
    Side m_host = Side::Source;
    CastOptions m_cast;
    bool m_compares = false;
    /// In this side's layout: the numbers themselves or, for the cast error, the other side's values.
    std::optional<ShownBuffer> m_twin;
    bool m_twinHoldsNumbers = false;
    std::optional<TileKey> m_key;
    std::shared_ptr<const TileAccess> m_access;
    bool m_isTabled = false;  ///< The slot is a register or the element's own position, which m_access looks up.
};

/// Whether any pane can be coloured so.
[[nodiscard]] bool canColourBy(const Scene& scene, ColourBy by);

/// What the cast did to every element, or how the other tensor differs. Throws what reportCast() throws.
[[nodiscard]] CastReport reportOf(const Scene& scene, const PassControl& control = {});

/// For the third pane of a comparison, which is the reference's coloured by the error.
[[nodiscard]] Colouring errorColouring(const Colouring& ofValues);

/// The side whose colours stand for what was asked: a tensor with no codes is coloured by value.
[[nodiscard]] Side legendSideOf(const Scene& scene, const Colouring& colouring);

/// One scale for both sides, moved along with the values if the cast rescales them. Until there is a report, the
/// scene's sample stands in.
[[nodiscard]] ColourScale colourScaleOf(const Scene& scene, Side side, const Colouring& colouring,
                                        const std::optional<CastReport>& report, bool dark);

}  // namespace layoutscope
