#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/convert/conversion.h"

namespace layoutscope {

struct BackendStatus {
    bool available = false;
    std::string detail;  ///< What it runs on, or why it cannot run here.
};

/// A backend cannot do this conversion exactly. Nothing is wrong with the machine or the input.
class Declined : public Error {
public:
    using Error::Error;
};

/// One way to carry out conversions. All give the same bits. Safe to call from several threads.
class Backend {
public:
    Backend() = default;
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual BackendStatus status() = 0;
    /// Results from a GPU are sampled against the reference before anyone sees them.
    [[nodiscard]] virtual bool usesGpu() const { return false; }

    /// Writes every byte of `out`, whose first element is slot `range.begin`; a spare last nibble is zero.
    /// Throws Declined, or an Error that names the cause. Converter checks the preconditions:
    /// @pre status().available, the range is inside the layout and not empty, a 4-bit range starts at an even slot,
    ///      and out.size() == bytesFor(conversion.dtype, range.size()). `out` may have any alignment.
    virtual void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) = 0;
};

}  // namespace layoutscope
