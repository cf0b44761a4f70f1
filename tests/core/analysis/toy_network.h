#pragma once

// A small residual network that is run by plain loops, and the ways in which a device dumps its layers.

#include <gtest/gtest.h>

#include <functional>

#include "core/analysis/trace/trace.h"
#include "tests/support/sample_files.h"

namespace layoutscope {

struct ToyLayer {
    std::string name;
    std::string op;  ///< What a device calls it; empty if the device fuses it into the next.
    Shape shape;     ///< [1, C, H, W].
    std::vector<float> values;

    [[nodiscard]] float& at(std::int64_t c, std::int64_t h, std::int64_t w) {
        return values[(c * shape[2] + h) * shape[3] + w];
    }
};
using ToyRun = std::vector<ToyLayer>;

enum class ToyPrecision { Float32, BFloat16, Int8 };

struct ToyOptions {
    ToyPrecision precision = ToyPrecision::Float32;
    std::string faulty;  ///< The layer to which the next three apply.
    bool repeatsEdge = false;
    bool swapsFilterAxes = false;
    std::function<void(ToyLayer&)> damage;
    unsigned seed = 1;
};

/// input; then three times blockN.conv1, relu1, conv2, out. There are 20 channels of 10 × 12.
[[nodiscard]] ToyRun runToyNetwork(const ToyOptions& options = {});

/// The bytes of a layer. With a `block`, channels go last in blocks of so many: all 20 give NHWC, and 16 NC1HWC0.
[[nodiscard]] std::string toyBytes(const ToyLayer& layer, ToyPrecision precision, std::int64_t block = 0);
/// The step of a layer's int8 codes.
[[nodiscard]] float toyStepOf(const ToyLayer& layer);
[[nodiscard]] std::string toyNpy(const ToyLayer& layer);

class TwoRuns : public testing::Test {
protected:
    /// As "000_input.npy".
    void writeNamed(const std::string& run, const ToyRun& layers) const;
    /// As "0_Input_out0.bin", without those that are fused away.
    void writeBare(const ToyRun& layers, ToyPrecision precision, std::int64_t block = 0) const;

    [[nodiscard]] tracing::Trace trace(const tracing::TraceOptions& options = {},
                                       const std::string& reference = "reference",
                                       const std::string& other = "other") const;
    /// Without its number; "none" if there is none.
    [[nodiscard]] static std::string firstBad(const tracing::Trace& trace);
    [[nodiscard]] static std::string summary(const tracing::Trace& trace);

    ScratchFolder folder;
};

}  // namespace layoutscope
