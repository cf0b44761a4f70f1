#include "core/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <random>

#include "core/base/fail.h"
#include "core/base/signal_safe_list.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOpenFiles = "/proc/self/fd";

/// A hidden file beside the output, which takes the output's name once it is whole.
struct Draft {
    std::atomic<bool> exists = false;
    std::array<char, PATH_MAX> path{};
};

SignalSafeList<Draft>& drafts() {
    static auto* list = new SignalSafeList<Draft>;
    return *list;
}

void removeDraftsAndDie(int signal) {
    drafts().forEach([](const Draft& draft) {
        if (draft.exists) unlink(draft.path.data());
    });
    std::signal(signal, SIG_DFL);
    raise(signal);
}

std::atomic<bool> takesSignals = true;

/// Takes only signals that would have killed us; one that the program handles or ignores stays as it is.
void removeDraftsOnSignals() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ}) {
        struct sigaction current{};
        if (sigaction(signal, nullptr, &current) != 0 || current.sa_handler != SIG_DFL) continue;
        // Past the file size limit, a write then fails as it does on a full disk.
        std::signal(signal, signal == SIGXFSZ ? SIG_IGN : removeDraftsAndDie);
    }
}

}  // namespace

struct OutputFile::State {
    fs::path shownPath;
    fs::path target;  ///< With links resolved, so that a link is written through and not replaced.
    int descriptor = -1;
    Draft* draft = nullptr;  ///< Null for a pipe or a device.
    bool replaces = false;

    ~State() {
        if (descriptor >= 0) close(descriptor);
        if (draft == nullptr) return;
        if (draft->exists) unlink(draft->path.data());
        draft->exists = false;
        drafts().release(*draft);
    }

    [[noreturn]] void failWith(int cause) const {
        fail("cannot write {}: {}{}", shownPath.string(), cause == ENOSPC ? "the disk is full: " : "",
             std::strerror(cause));
    }

    void openStandardOutput(const std::vector<fs::path>& inputs) {
        shownPath = "standard output";
        if (isatty(STDOUT_FILENO) != 0)
            fail("standard output is a terminal, which raw bytes would garble; pipe or redirect it");
        refuseInputs("/dev/stdout", inputs);
        descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        if (descriptor < 0) failWith(errno);
    }

    void refuseInputs(const fs::path& path, const std::vector<fs::path>& inputs) const {
        for (const fs::path& input : inputs) {
            std::error_code unreadable;
            if (fs::equivalent(path, input, unreadable)) {
                fail("cannot write {}: it is an input, and inputs are never overwritten", shownPath.string());
            }
        }
    }

    void openDraft() {
        std::error_code error;
        target = fs::weakly_canonical(fs::absolute(shownPath), error);
        if (error) failWith(error.value());
        const fs::path name = target.parent_path() / fmt::format(".layoutscope-{:08x}.part", std::random_device{}());
        if (name.native().size() >= PATH_MAX) failWith(ENAMETOOLONG);
        draft = &drafts().acquire();
        draft->path[name.native().copy(draft->path.data(), PATH_MAX - 1)] = '\0';
        if (takesSignals) removeDraftsOnSignals();
        // A draft with no name vanishes however we end. It gets its name through /proc.
        if (access(kOpenFiles, X_OK) == 0) {
            descriptor = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
            if (descriptor >= 0) return;
        }
        draft->exists = true;
        descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        draft->exists = descriptor >= 0;
    }

    void nameDraft() const {
        if (draft->exists.exchange(true)) return;
        const std::string unnamed = fmt::format("{}/{}", kOpenFiles, descriptor);
        draft->exists = linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, draft->path.data(), AT_SYMLINK_FOLLOW) == 0;
        if (!draft->exists) failWith(errno);
    }
};

void leaveSignalsAlone() {
    takesSignals = false;
}

OutputFile::OutputFile(const fs::path& path, const std::vector<fs::path>& inputs, Dash dash)
    : m_state(std::make_unique<State>()) {
    if (path.empty()) fail("the output has no name");
    if (path == "-" && dash == Dash::StandardOutput) {
        m_state->openStandardOutput(inputs);
        return;
    }
    // Numbering or an extension may have been added to the user's "-".
    if (path == "-" || path.native().starts_with("-.")) {
        fail("this output cannot go to standard output ('-'); name a file, or write ./{} for one of that name",
             path.string());
    }
    m_state->shownPath = path;
    struct stat existing{};
    const bool exists = stat(path.c_str(), &existing) == 0;
    if (exists) {
        m_state->refuseInputs(path, inputs);
        if (access(path.c_str(), W_OK) != 0) m_state->failWith(errno);
    }
    if (exists && !S_ISREG(existing.st_mode)) {
        m_state->descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    } else {
        m_state->openDraft();
    }
    if (m_state->descriptor < 0) m_state->failWith(errno);
    m_state->replaces = exists && m_state->draft != nullptr;
    if (m_state->replaces) fchmod(m_state->descriptor, existing.st_mode & 0777);
}

OutputFile::~OutputFile() = default;

void OutputFile::reserve(std::int64_t sizeBytes) {
    if (m_state->draft == nullptr || sizeBytes == 0) return;
    if (fallocate(m_state->descriptor, FALLOC_FL_KEEP_SIZE, 0, sizeBytes) == 0) return;
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) m_state->failWith(errno);
}

void OutputFile::write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(m_state->descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) m_state->failWith(errno);
        if (written > 0) bytes = bytes.subspan(written);
    }
}

void OutputFile::commitText(std::string_view text) {
    write(std::as_bytes(std::span(text)));
    commit();
}

void OutputFile::commit() {
    // Else a power cut could take the older file along with the new one.
    if (m_state->replaces && fdatasync(m_state->descriptor) != 0) m_state->failWith(errno);
    if (m_state->draft != nullptr) m_state->nameDraft();
    // A network file system may report a full disk only now.
    if (close(std::exchange(m_state->descriptor, -1)) != 0) m_state->failWith(errno);
    if (m_state->draft == nullptr) return;
    if (rename(m_state->draft->path.data(), m_state->target.c_str()) != 0) m_state->failWith(errno);
    m_state->draft->exists = false;
}

}  // namespace layoutscope
