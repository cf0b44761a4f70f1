#include "core/convert/reference.h"

#include <algorithm>
#include <random>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/parallel.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

class ReferenceBackend final : public Backend {
public:
    [[nodiscard]] std::string_view name() const override { return "reference"; }
    [[nodiscard]] BackendStatus status() override {
        return {true, "one element at a time; slow, and the judge of the others"};
    }

    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) override {
        // Threads take whole pairs of slots, because two 4-bit elements share a byte.
        parallelFor(ceilDiv(range.size(), 2), 4096, [&](std::int64_t firstPair, std::int64_t endPair) {
            for (std::int64_t at = 2 * firstPair; at < std::min(2 * endPair, range.size()); ++at) {
                if (bitsOf(conversion.dtype) == 4 && at % 2 == 0) out[at / 2] = std::byte{0};
                storeElement(out.data(), at, bitsOf(conversion.dtype), referenceBits(conversion, range.begin + at));
            }
        });
    }
};

}  // namespace

std::uint64_t referenceBits(const Conversion& conversion, std::int64_t slot) {
    const std::optional<Index> index = conversion.layout.indexAt(slot);
    return index ? castBits(conversion.source.bitsAt(*index), conversion.scalarCast()) : conversion.fillBits;
}

void sampleAgainstReference(const Conversion& conversion, SlotRange range, std::int64_t count,
                            const std::function<std::uint64_t(std::int64_t)>& bitsAt) {
    const std::int64_t atEachEnd = count / 16;
    std::mt19937_64 random(range.end);
    for (std::int64_t sample = 0; sample < std::min(count, range.size()); ++sample) {
        std::int64_t at = sample;
        if (range.size() > count && sample >= atEachEnd) {
            at = sample < 2 * atEachEnd ? range.size() + atEachEnd - 1 - sample
                                        : static_cast<std::int64_t>(random() % range.size());
        }
        const std::uint64_t found = bitsAt(at);
        const std::uint64_t expected = referenceBits(conversion, range.begin + at);
        if (found != expected)
            fail("slot {} holds {:#x}, but the reference has {:#x}", range.begin + at, found, expected);
    }
}

std::shared_ptr<Backend> makeReferenceBackend() {
    return std::make_shared<ReferenceBackend>();
}

}  // namespace layoutscope
