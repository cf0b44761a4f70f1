#pragma once

// A command runs for a terminal, or inside a Python process. It reaches its inputs and the user only through here, so
// the two cannot disagree.

#include <functional>
#include <memory>
#include <string>

#include "core/analysis/element_stream.h"
#include "core/io/description.h"
#include "core/io/listing.h"
#include "core/report/output.h"

namespace layoutscope::cli {

/// What a command found, in each form that a caller may want. Only the first two are always set.
struct Report {
    std::function<Json()> json;
    std::function<void()> print;
    std::function<std::string()> figure;  ///< HTML to show with what is printed.
    /// These two may be called after the command has gone, so they own what they use.
    std::function<std::string()> page;  ///< A whole HTML page.
    std::function<Tensor(const PassControl&)> restore;
};

/// Where a caller put the result of a conversion.
enum class Taken { No, OnHost, OnCard };

/// A terminal, unless a subclass says otherwise.
class Caller {
public:
    Caller() = default;
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    virtual ~Caller() = default;

    [[nodiscard]] virtual Listing open(const std::string& name, const InputDescription& description);
    /// As auditing::openCheckpoint().
    [[nodiscard]] virtual std::shared_ptr<const Listing> openCheckpoint(const std::string& name);
    /// For long work. A terminal shows the share done on a line of stderr once the work has lasted a moment, and wipes
    /// it when the last copy of the result goes.
    [[nodiscard]] virtual PassControl watch(const std::string& label);
    /// Offered a conversion that has no output file.
    virtual Taken take(const Conversion& /*conversion*/, const std::string& /*backend*/) { return Taken::No; }

    virtual void present(const Report& report, bool asJson);
    virtual void print(const TextReport& text);
    virtual void note(std::string_view text);
    /// Of values that a cast destroyed.
    virtual void warn(std::string_view text);
};

/// That of this thread's command.
[[nodiscard]] Caller& caller();

/// Makes `chosen` this thread's caller while it exists.
class CallerScope {
public:
    explicit CallerScope(Caller& chosen);
    CallerScope(const CallerScope&) = delete;
    CallerScope& operator=(const CallerScope&) = delete;
    ~CallerScope();

private:
    Caller* m_previous;
};

}  // namespace layoutscope::cli
