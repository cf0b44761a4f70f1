#include "app/python/binding/waiting.h"

#include <nanobind/nanobind.h>

#include <cfenv>
#include <future>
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

}  // namespace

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
    }
    done.get();
}

}  // namespace layoutscope::python
