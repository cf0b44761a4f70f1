#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// The largest errors along one logical axis. A long axis shares each bar among several positions.
struct AxisErrors {
    struct Bar {
        double error = 0;
        std::int64_t position = -1;  ///< Of the first element that has it; row-major, in the logical shape.

        void raise(const Bar& other) {
            if (other.error > error || (other.error == error && other.position < position)) *this = other;
        }
    };

    std::int64_t indicesPerBar = 1;
    std::vector<Bar> bars;
};

/// Finds the largest errors among a tensor's elements, on one thread. An error counts only if it is finite.
class ErrorTally {
public:
    explicit ErrorTally(const Shape& shape);

    /// One run of floats or doubles. @pre It lies after all earlier ones.
    template <typename T>
    void add(std::span<const T> intended, std::span<const T> results, std::int64_t firstPosition);

    [[nodiscard]] AxisErrors::Bar largest() const { return m_largest; }
    [[nodiscard]] std::vector<AxisErrors> byAxis() const;

private:
    struct Axis {
        std::int64_t extent = 1;
        std::int64_t strideElems = 1;
        AxisErrors found;
        /// Where bars change every few elements, the largest error at each place of a cycle of them, and its position.
        std::vector<double> cycleErrors;
        std::vector<double> cyclePositions;

        void add(std::span<const double> errors, std::int64_t firstPosition, const AxisErrors::Bar& worst);
        [[nodiscard]] std::int64_t barAt(std::int64_t position) const;
    };

    std::vector<Axis> m_axes;
    AxisErrors::Bar m_largest;
};

}  // namespace layoutscope
