#include "app/python/binding/waiting.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <cfenv>
#include <future>
#include <optional>
#include <thread>

#include "core/base/error.h"

namespace layoutscope::python {
namespace {

/// PyTorch's set_flush_denormal(), or a library built with -ffast-math, would otherwise change our results.
class DefaultArithmetic {
public:
    DefaultArithmetic() {
        std::fegetenv(&m_previous);
        std::fesetenv(FE_DFL_ENV);
    }
    DefaultArithmetic(const DefaultArithmetic&) = delete;
    DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;
    ~DefaultArithmetic() { std::fesetenv(&m_previous); }

private:
    std::fenv_t m_previous{};
};

// The GIL guards these two.
int callsWithoutGil = 0;
std::optional<std::thread::id> exitingThread;

void leaveIfExiting() {
    if (!exitingThread || exitingThread == std::this_thread::get_id()) return;
    PyErr_SetNone(PyExc_SystemExit);
    throw nanobind::python_error();
}

}  // namespace

void withoutGil(const std::function<void()>& work) {
    // A forked child has none of the threads that were counted.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { callsWithoutGil = 0; });
    struct Counted {
        Counted() { ++callsWithoutGil; }
        ~Counted() { --callsWithoutGil; }
    };
    leaveIfExiting();
    const Counted counted;
    const nanobind::gil_scoped_release released;
    work();
}

void endOtherThreadsCalls() {
    exitingThread = std::this_thread::get_id();
    while (callsWithoutGil > 0) {
        const nanobind::gil_scoped_release released;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

void runHere(const Work& work, const std::stop_token& stop) {
    const DefaultArithmetic arithmetic;
    try {
        work(stop);
    } catch (const nanobind::python_error&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const Error&) {
        throw;
    } catch (const std::exception& error) {
        throw Error(error.what());
    }
}

void runInterruptibly(const Work& work) {
    constexpr std::chrono::milliseconds kBetweenLooks(20);
    std::packaged_task<void(std::stop_token)> task([&](const std::stop_token& stop) { runHere(work, stop); });
    std::future<void> done = task.get_future();
    const std::jthread worker(std::move(task));  // Leaving asks it to stop, and waits for that.
    while (done.wait_for(kBetweenLooks) != std::future_status::ready) {
        const nanobind::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
        leaveIfExiting();
    }
    done.get();
}

}  // namespace layoutscope::python
