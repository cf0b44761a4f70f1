#include "core/io/child_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// Comes before a reply. The exit status cannot stand in for it, since a program may ignore SIGCHLD.
struct Envelope {
    std::uint64_t sizeBytes = 0;
    std::uint64_t failed = 0;
};

/// The child's end leaves no trace: it runs none of the program's handlers, prints nothing and dumps no core.
void detachFromProgram() {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    close(STDERR_FILENO);
}

void send(int descriptor, std::span<const std::byte> bytes) {
    for (ssize_t sent = 0; !bytes.empty() && sent >= 0; bytes = bytes.subspan(std::max<ssize_t>(sent, 0))) {
        sent = write(descriptor, bytes.data(), bytes.size());
    }
}

[[noreturn]] void serve(const std::function<std::string()>& work, int descriptor) noexcept {
    descriptor = fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1);  // If the program's stderr was closed, it is that.
    detachFromProgram();
    std::string reply;
    bool failed = true;
    try {
        reply = work();
        failed = false;
    } catch (const std::bad_alloc&) {
        reply = "out of memory";
    } catch (const std::exception& error) {
        reply = error.what();
    }
    const Envelope envelope{reply.size(), failed};
    send(descriptor, std::as_bytes(std::span(&envelope, 1)));
    send(descriptor, std::as_bytes(std::span(reply)));
    _exit(0);
}

/// False if the pipe closes first.
bool receive(int descriptor, std::span<std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t got = read(descriptor, bytes.data(), bytes.size());
        if (got == 0 || (got < 0 && errno != EINTR)) return false;
        if (got > 0) bytes = bytes.subspan(got);
    }
    return true;
}

struct Child {
    ~Child() {
        close(descriptor);
        while (id > 0 && waitpid(id, nullptr, 0) < 0 && errno == EINTR) continue;
    }

    pid_t id;
    int descriptor;
};

}  // namespace

std::optional<std::string> runInChildProcess(const std::function<std::string()>& work) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot start a process to read it: {}", std::strerror(errno));
    const Child child{fork(), ends[0]};
    const int cause = errno;
    if (child.id == 0) {
        close(ends[0]);
        serve(work, ends[1]);
    }
    close(ends[1]);
    if (child.id < 0) fail("cannot start a process to read it: {}", std::strerror(cause));

    Envelope envelope;
    if (!receive(child.descriptor, std::as_writable_bytes(std::span(&envelope, 1)))) return std::nullopt;
    std::string reply(envelope.sizeBytes, '\0');
    if (!receive(child.descriptor, std::as_writable_bytes(std::span(reply)))) return std::nullopt;
    if (envelope.failed != 0) throw Error(reply);
    return reply;
}

void limitChildTo(std::int64_t seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

ChildBuffer::ChildBuffer(std::int64_t sizeBytes) {
    if (sizeBytes == 0) return;
    void* memory = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("out of memory: {} bytes were needed", withThousands(sizeBytes));
    m_bytes = {static_cast<std::byte*>(memory), static_cast<std::size_t>(sizeBytes)};
}

ChildBuffer::~ChildBuffer() {
    if (!m_bytes.empty()) munmap(m_bytes.data(), m_bytes.size());
}

}  // namespace layoutscope
