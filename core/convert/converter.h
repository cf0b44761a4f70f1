#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/convert/backend.h"

namespace layoutscope {

using Backends = std::vector<std::shared_ptr<Backend>>;

/// `cuda`, `cpu`, `cudnn` and `reference`, whether or not they can run here. `auto` chooses from the first two.
[[nodiscard]] const Backends& allBackends();

struct RunReport {
    std::string backend;          ///< The one that really ran; of several pieces, the last.
    double seconds = 0;           ///< In the backend, transfers included.
    std::int64_t bytesMoved = 0;  ///< Read plus written.
    std::string warning;          ///< Why `auto` gave up on the GPU; empty if it did not.
    std::string reason;           ///< Why `auto` chose it; empty if it was named.
};

struct BackendChoice {
    std::string backend;
    std::string reason;  ///< Empty if it was named.
};

struct Converted {
    Tensor tensor;
    RunReport report;
};

/// Takes each piece of a result, in order. The bytes last until it returns.
using PieceSink = std::function<void(std::span<const std::byte> piece)>;

/// Runs conversions on one backend, and never hands over wrong bytes: a GPU's result is sampled against the reference.
/// `auto` takes the GPU where it expects that to be faster. A failure there is reported and the work is redone on the
/// CPU. A backend that was named throws instead.
/// All calls throw Cancelled soon after `stop` asks, and an Error if the source file changed under them.
class Converter {
public:
    /// `backend` is `auto` or a name. Throws if it is unknown or cannot run here, saying why.
    explicit Converter(std::string_view backend = "auto", const Backends& backends = allBackends());

    /// Where the whole conversion would start now.
    [[nodiscard]] BackendChoice choiceFor(const Conversion& conversion) const;
    /// Whether even the smallest piece goes to a GPU, because one was named.
    [[nodiscard]] bool alwaysUsesGpu() const { return !m_fallback && m_backend->usesGpu(); }

    /// The whole result, in memory.
    [[nodiscard]] Converted convert(const Conversion& conversion, const std::stop_token& stop = {}) const;

    /// Part of the result. A 4-bit range starts at an even slot. @pre out.size() == bytesFor(dtype, range.size()).
    RunReport convert(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                      const std::stop_token& stop = {}) const;

    /// The whole result, in pieces of at most `pieceBytes`, so that it may be larger than memory.
    RunReport stream(const Conversion& conversion, const PieceSink& sink, const std::stop_token& stop = {},
                     std::int64_t pieceBytes = kPieceBytes) const;

    static constexpr std::int64_t kPieceBytes = std::int64_t{256} << 20;

private:
    /// The caller's last piece will end at `endSlot`.
    void runPiece(const Conversion& conversion, SlotRange range, std::int64_t endSlot, std::span<std::byte> out,
                  RunReport& report) const;

    std::shared_ptr<Backend> m_backend;
    std::shared_ptr<Backend> m_fallback;  ///< Set under `auto`, when m_backend uses a GPU.
};

/// How one backend fared in compareBackends().
struct BackendTrial {
    std::string backend;
    std::string failure;  ///< Why it gave no result: not available, declined or failed. Empty if it ran.
    RunReport report;
    std::int64_t differingSlots = 0;  ///< Against the reference, over every slot.
};

/// Runs the conversion on every backend, piece by piece. `progress` gets the share that is done, from 0 to 1.
[[nodiscard]] std::vector<BackendTrial> compareBackends(const Conversion& conversion, const std::stop_token& stop = {},
                                                        const std::function<void(double)>& progress = {},
                                                        const Backends& backends = allBackends());

}  // namespace layoutscope
