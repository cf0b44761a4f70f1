#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>

#include "core/convert/cuda/transfers.h"
#include "tests/core/gpu/host_device.h"
#include "tests/support/random_conversion.h"

namespace layoutscope::gpu {

enum class Place { Host, Card };

/// Runs a test on the stand-in and on the real card. Without a card it skips, or fails if LAYOUTSCOPE_EXPECT_GPU is
/// set.
class OnDevice : public testing::TestWithParam<Place> {
protected:
    void SetUp() override;
    /// Leaves the test skipped, or failed, unless `status` is available.
    static void require(const BackendStatus& status);

    [[nodiscard]] std::shared_ptr<Transfers> makeTransfers(TransferLimits limits = kSmallStaging) const {
        return std::make_shared<Transfers>(device, limits);
    }

    /// Nothing is kept, so each run gets memory of its exact size, full of rubbish.
    static constexpr TransferLimits kSmallStaging{.stagingBytes = 1 << 16, .idleTime = {}};
    /// A tensor of a few kilobytes is then larger than the card.
    static constexpr TransferLimits kTinyCard{
        .stagingBytes = 768, .pieceBytes = 4096, .smallestPieceBytes = 256, .residentBytes = 0, .idleTime = {}};

    std::shared_ptr<HostDevice> host;  ///< Null on the card.
    std::shared_ptr<Device> device;
};

[[nodiscard]] std::string placeName(const testing::TestParamInfo<Place>& info);

struct Case {
    Shape shape;
    DType from;
    std::string_view sourceLayout;
    DType to;
    std::string_view targetLayout;
};

/// Of random bits.
[[nodiscard]] Conversion conversionOf(const Case& spec);

/// So that `auto` wants this `cuda` backend for the conversion.
void makeCpuSeemSlow(Backend& cuda, const Conversion& conversion);

/// Runs the backend into a poisoned buffer and compares every slot with the reference.
[[nodiscard]] testing::AssertionResult matchesReference(Backend& backend, const Conversion& conversion,
                                                        SlotRange range);
[[nodiscard]] testing::AssertionResult matchesReference(Backend& backend, const Conversion& conversion);

}  // namespace layoutscope::gpu
