#pragma once

#include <random>

#include "core/base/parallel.h"
#include "core/layout/tensor.h"

namespace layoutscope::bench {

/// Bell-shaped values. One seed gives the same ones at any `noise`, apart from that relative error.
inline Tensor randomValues(const Shape& shape, std::uint64_t seed, float noise) {
    constexpr std::int64_t kPiece = 1 << 16;
    const std::int64_t count = elementCount(shape);
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, count));
    auto* values = reinterpret_cast<float*>(buffer->writable().data());
    parallelFor((count + kPiece - 1) / kPiece, 1, [&](std::int64_t first, std::int64_t end) {
        for (std::int64_t piece = first; piece < end; ++piece) {
            std::mt19937_64 random(seed << 32 | piece);
            for (std::int64_t i = piece * kPiece; i < std::min(count, (piece + 1) * kPiece); ++i) {
                const std::uint64_t bits = random();
                const auto part = [&](int at) { return static_cast<float>(bits >> at & 0x3FFFF) * 0x1p-17F - 1; };
                values[i] = (part(0) + part(18) + part(36)) * (1 + noise * part(46));
            }
        }
    });
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = shape});
}

}  // namespace layoutscope::bench
