#include "tests/core/gpu/rig.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/convert/reference.h"

namespace layoutscope::gpu {

void OnDevice::SetUp() {
    if (GetParam() == Place::Host) {
        device = host = std::make_shared<HostDevice>();
        return;
    }
    device = makeRuntimeDevice();
    require(makeTransfers()->status());
}

void OnDevice::require(const BackendStatus& status) {
    if (status.available) return;
    if (std::getenv("LAYOUTSCOPE_EXPECT_GPU") != nullptr) FAIL() << status.detail;
    GTEST_SKIP() << status.detail;
}

std::string placeName(const testing::TestParamInfo<Place>& info) {
    return info.param == Place::Host ? "Host" : "Card";
}

Conversion conversionOf(const Case& spec) {
    Random random(1);
    return {randomTensor(random, Layout::make(spec.sourceLayout, spec.shape, spec.from), spec.from),
            Layout::make(spec.targetLayout, spec.shape, spec.to), spec.to};
}

void makeCpuSeemSlow(Backend& cuda, const Conversion& conversion) {
    dynamic_cast<CardBackend&>(cuda).costs().recordCpu(conversion, conversion.layout.slotCount(), 1000, {});
}

testing::AssertionResult matchesReference(Backend& backend, const Conversion& conversion, SlotRange range) {
    if (range.size() == 0) return testing::AssertionSuccess();
    std::vector<std::byte> found(bytesFor(conversion.dtype, range.size()), std::byte{0xCD});
    std::vector<std::byte> expected = found;
    backend.run(conversion, range, found);
    makeReferenceBackend()->run(conversion, range, expected);
    if (found == expected) return testing::AssertionSuccess();
    const auto [wrong, right] = std::ranges::mismatch(found, expected);
    return testing::AssertionFailure() << "byte " << wrong - found.begin() << " is " << static_cast<int>(*wrong)
                                       << ", not " << static_cast<int>(*right) << ", in slots " << range.begin << " to "
                                       << range.end << " of " << describe(conversion);
}

testing::AssertionResult matchesReference(Backend& backend, const Conversion& conversion) {
    return matchesReference(backend, conversion, conversion.allSlots());
}

}  // namespace layoutscope::gpu
