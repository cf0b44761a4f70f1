#include "core/io/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/mapped_file.h"
#include "core/tensor/spill_buffer.h"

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

bool send(int descriptor, std::span<const std::byte> bytes) {
    for (ssize_t sent = 0; !bytes.empty() && sent >= 0; bytes = bytes.subspan(std::max<ssize_t>(sent, 0))) {
        sent = write(descriptor, bytes.data(), bytes.size());
    }
    return bytes.empty();
}

/// `out` follows the reply. It is read only after the work, which may set it.
[[noreturn]] void serve(const std::function<std::string()>& work, int descriptor,
                        const std::span<std::byte>& out = {}) noexcept {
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
    if (!failed) send(descriptor, out);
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

[[noreturn]] void failToStart(int cause) {
    fail("cannot start a process to read it: {}", std::strerror(cause));
}

/// `start` is given both ends of the pipe for the reply, and returns the child's id, or -1 with errno set.
std::optional<std::string> replyOfChild(const std::function<pid_t(int readEnd, int writeEnd)>& start,
                                        std::span<std::byte> out = {}) {
    struct Child {
        ~Child() {
            close(descriptor);
            while (id > 0 && waitpid(id, nullptr, 0) < 0 && errno == EINTR) continue;
        }

        pid_t id;
        int descriptor;
    };

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) failToStart(errno);
    const Child child{start(ends[0], ends[1]), ends[0]};
    const int cause = errno;
    close(ends[1]);
    if (child.id < 0) failToStart(cause);

    Envelope envelope;
    if (!receive(child.descriptor, std::as_writable_bytes(std::span(&envelope, 1)))) return std::nullopt;
    std::string reply(envelope.sizeBytes, '\0');
    if (!receive(child.descriptor, std::as_writable_bytes(std::span(reply)))) return std::nullopt;
    if (envelope.failed != 0) throw Error(reply);
    return receive(child.descriptor, out) ? std::optional(std::move(reply)) : std::nullopt;
}

/// An open file that holds a request's input.
struct InputFile {
    explicit InputFile(std::span<const std::byte> input) : descriptor(reopenFileOf(input.data())) {
        if (descriptor >= 0) {
            offsetBytes = *offsetInFile(input.data());
            return;
        }
        const auto* spilled = dynamic_cast<const SpillBuffer*>(GuardedMapping::ownerOf(input.data()));
        descriptor = spilled != nullptr ? fcntl(spilled->descriptor(), F_DUPFD_CLOEXEC, 0) : -1;
        if (descriptor >= 0) {
            offsetBytes = input.data() - spilled->bytes().data();
            return;
        }
        descriptor = memfd_create("layoutscope", MFD_CLOEXEC);
        if (descriptor >= 0 && send(descriptor, input)) return;
        const int cause = errno;
        close(descriptor);
        failToStart(cause);
    }
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;
    ~InputFile() { close(descriptor); }

    int descriptor;
    std::int64_t offsetBytes = 0;
};

}  // namespace

std::optional<std::string> runInChildProcess(const std::function<std::string()>& work) {
    return replyOfChild([&](int readEnd, int writeEnd) {
        const pid_t id = fork();
        if (id != 0) return id;
        close(readEnd);
        serve(work, writeEnd);
    });
}

std::optional<std::string> runInChildProgram(const std::filesystem::path& program, std::string_view flag,
                                             const ChildRequest& request) {
    const InputFile input(std::as_bytes(std::span(request.input)));
    std::array words{program.string(),
                     std::string(flag),
                     std::to_string(input.offsetBytes),
                     std::to_string(request.input.size()),
                     std::to_string(request.out.size()),
                     request.argument};
    std::array<char*, words.size() + 1> arguments{};
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    const auto start = [&](int /*readEnd*/, int writeEnd) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, input.descriptor, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, writeEnd, STDOUT_FILENO);
        pid_t id = 0;
        const int cause = posix_spawn(&id, program.c_str(), &actions, nullptr, arguments.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        errno = cause;
        return cause == 0 ? id : -1;
    };
    return replyOfChild(start, request.out);
}

void answerParent(std::span<char*> arguments, const std::function<std::string(const ChildRequest&)>& work) {
    if (arguments.size() != 4) fail("this flag is only for the program's own child processes");
    const auto sizeAt = [&](std::size_t place) { return parseInteger(arguments[place]).value_or(0); };
    std::optional<SpillBuffer> buffer;
    ChildRequest request{.argument = arguments[3]};
    const auto answer = [&] {
        void* file = mmap(nullptr, sizeAt(0) + sizeAt(1), PROT_READ, MAP_SHARED, STDIN_FILENO, 0);
        if (file == MAP_FAILED) fail("cannot map it into memory: {}", std::strerror(errno));
        request.input = {static_cast<const char*>(file) + sizeAt(0), static_cast<std::size_t>(sizeAt(1))};
        request.out = buffer.emplace(sizeAt(2), SpillBuffer::Writer::ForkedChild).writable();
        return work(request);
    };
    serve(answer, STDOUT_FILENO, request.out);
}

void limitChildTo(std::int64_t seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace layoutscope
