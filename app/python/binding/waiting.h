#pragma once

#include <functional>
#include <stop_token>

namespace layoutscope::python {

using Work = std::function<void(const std::stop_token&)>;

/// Calls `work` with the GIL released.
void withoutGil(const std::function<void()>& work);

/// For when the interpreter is about to exit: raises SystemExit in the calls of other threads, now and from now on, and
/// waits for them to end. Python would kill a daemon thread inside our code, and that aborts the process.
void endOtherThreadsCalls();

/// Runs the work here, with subnormals and rounding as IEEE 754 has them, whatever the process has set. Any failure
/// but a lack of memory becomes an Error.
void runHere(const Work& work, const std::stop_token& stop = {});

/// The same on a thread of its own, while this one lets Python handle its signals. If a handler raises, as on Ctrl-C,
/// the work is stopped and that exception is thrown. @pre It is inside withoutGil().
void runInterruptibly(const Work& work);

}  // namespace layoutscope::python
