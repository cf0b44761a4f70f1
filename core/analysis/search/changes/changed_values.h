#pragma once

#include <functional>

#include "core/analysis/measure/slot_values.h"
#include "core/analysis/search/changes/change.h"
#include "core/values/values.h"

namespace layoutscope {

/// What a change makes of an element. Some changes leave that open: before a ReLU, a zero was any value up to zero, and
/// a resized pixel lies somewhere among its neighbours.
struct Span {
    Span(double value) : least(value), usual(value), most(value) {}
    Span(double from, double likeliest, double to) : least(from), usual(likeliest), most(to) {}

    [[nodiscard]] static Span anything() { return {-HUGE_VAL, NAN, HUGE_VAL}; }
    [[nodiscard]] bool isOpen() const { return least < most; }
    /// The value in it that `rescale` brings closest to `found`.
    [[nodiscard]] double nearestTo(double found, const Rescale& rescale) const {
        if (!isOpen() || !std::isfinite(found)) return usual;
        return std::clamp((found - rescale.bias) / rescale.scale, least, most);
    }

    double least;
    double usual;  ///< NaN if there is no telling.
    double most;
};

/// A tensor after some changes, worked out an element at a time. Cheap to copy, and safe to share between threads.
struct ChangedValues {
    /// Before any change.
    [[nodiscard]] static ChangedValues of(const Values& values);

    [[nodiscard]] ChangedValues after(const Changes& changes) const;
    /// As float32.
    [[nodiscard]] Values usual() const;
    /// The same, with whatever is open settled in favour of `other`, which has this shape.
    [[nodiscard]] Values nearestTo(const Values& other, const Rescale& rescale) const;

    Shape shape;
    std::function<Span(std::int64_t position)> at;
    std::shared_ptr<const Storage> source;
};

/// Whether each value stays at its position.
[[nodiscard]] bool keepPlaces(const Changes& changes);

/// What `values` were before the changes, in the reference's shape, with NaN where that cannot be known. They are all
/// the values, or if keepPlaces(), those from the position `first` on.
[[nodiscard]] SpillVector<float> undone(const Changes& changes, const Shape& shape, SpillVector<float> values,
                                        std::int64_t first);

}  // namespace layoutscope
