// However an export ends, the older file of that name is as it was, and nothing else is left.
// One that ends well says what it lost.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "tests/app/cli_fixture.h"
#include "tests/support/format_samples.h"

namespace layoutscope {
namespace {

class OutputSafety : public CliTest {
protected:
    OutputSafety() {
        folder.write("x.npy", npyFile("|u1", "(1, 1, 1, 2)", "ab"));
        folder.write("out/y.bin", "old");
    }

    void expectNothingLost() const {
        EXPECT_EQ(folder.read("out/y.bin"), "old");
        EXPECT_EQ(shell("ls -A out").out, "y.bin\n");
    }

    /// Sends the signal once the output is open. With job control on, a job in the background takes SIGINT too.
    [[nodiscard]] int exitCodeAfter(int signal) const {
        return shell(R"(
            set -m
            env --default-signal=INT "$CLI" convert x.npy --to pad:h=9000+0,w=9000+0 --backend reference -o out/y.bin &
            until readlink /proc/$!/fd/* | grep -q /out/ || ! kill -0 $!; do sleep 0.01; done
            kill -)" +
                     std::to_string(signal) + " $!; wait $!")
            .code;
    }
};

TEST_F(OutputSafety, ADeviceThatIsFull) {
    EXPECT_CONTAINS(trouble("convert x.npy -o /dev/full"), "the disk is full");
}

TEST_F(OutputSafety, ASourceThatFailsItsChecksum) {
    std::string file = samples::zipped({{"w.npy", npyFile("|u1", "(4,)", "good")}});
    folder.write("bad.npz", file.replace(file.find("good"), 4, "evil"));
    for (const char* command :
         {"convert bad.npz -o out/y.bin", "convert bad.npz -o -", "info bad.npz --stats", "backends bad.npz"}) {
        EXPECT_CONTAINS(trouble(command), "'w.npy' is damaged");
    }
    EXPECT_EQ(cli("info bad.npz").code, 0);
    expectNothingLost();
}

TEST_F(OutputSafety, ADashIsStandardOutputOrRefusedButNeverAFile) {
    EXPECT_EQ(shell("cli convert x.npy --json -o - | cat").out, "ab");
    EXPECT_EQ(shell("cli convert x.npy -o - >>out/y.bin; cat out/y.bin").out, "oldab");
    EXPECT_CONTAINS(shell("cli convert x.npy -o - >>x.npy").err, "inputs are never overwritten");
    for (const char* command :
         {"probe --shape 4 --dtype int8 -o -", "probe --shape 400 --dtype int8 -o -", "explain x.npy x.npy --restore -",
          "audit x.npy x.npy --report -", "audit x.npy x.npy --save -"}) {
        EXPECT_CONTAINS(trouble(command), "cannot go to standard output");
    }
    EXPECT_EQ(shell("ls").out, "out\nx.npy\n");
}

TEST_F(OutputSafety, ACastSaysWhatItDestroyed) {
    folder.write("f.npy", npyFile("<f4", "(2, 2)", bytesOf<float>({1, 0.25, 70000, -1e6})));
    const Outcome piped = shell("cli convert f.npy --cast float16 -o - | wc -c");
    EXPECT_EQ(piped.out, "8\n");
    EXPECT_CONTAINS(piped.err,
                    "warning: 2 of 4 values did not fit float16 (-65504 to 65504) and overflowed to infinity. The "
                    "first is 70000 at [1, 0]");
    EXPECT_EQ(json("convert f.npy --cast int8 -o y.bin")["losses"].dump(),
              R"([{"count":2,"first_index":[1,0],"kind":"clamped"},{"count":1,"first_index":[0,1],"kind":"zeroed"}])");
    EXPECT_CONTAINS(cli("convert x.npy --cast int4 -o y.bin").err, "wrapped around");
    EXPECT_EQ(cli("convert f.npy --cast float16 --saturate -o y.bin").err, "");
    EXPECT_EQ(json("convert f.npy --cast bfloat16 -o y.bin")["losses"].dump(), "[]");
}

TEST_F(OutputSafety, ALimitOnFileSize) {
    const Outcome outcome = shell("ulimit -f 1; cli convert x.npy --to pad:h=900+900 -o out/y.bin");
    EXPECT_EQ(outcome.code, 2);
    EXPECT_CONTAINS(outcome.err, "cannot write out/y.bin: File too large");
    expectNothingLost();
}

TEST_F(OutputSafety, ADiskThatIsFull) {
    if (shell("unshare -rm mount -t tmpfs none out").code != 0) GTEST_SKIP() << "cannot mount a small disk here";
    const Outcome outcome = shell(R"(unshare -rm bash -c 'mount -t tmpfs -o size=64k none out && echo old >out/y.bin
        "$0" convert x.npy --to pad:h=90000+0 -o out/y.bin; echo $? $(ls -A out) $(cat out/y.bin)' "$CLI")");
    EXPECT_CONTAINS(outcome.err, "cannot write out/y.bin: the disk is full");
    EXPECT_EQ(outcome.out, "2 y.bin old\n");
}

TEST_F(OutputSafety, AFolderThatIsReadOnly) {
    const std::string unprivileged = geteuid() == 0 ? "setpriv --bounding-set=-dac_override " : "";
    if (shell(unprivileged + "true").code != 0) GTEST_SKIP() << "root cannot give up its privileges here";
    const Outcome outcome =
        shell("chmod a-w out; trap 'chmod u+w out' EXIT; " + unprivileged + "\"$CLI\" convert x.npy -o out/y.bin");
    EXPECT_EQ(outcome.code, 2);
    EXPECT_CONTAINS(outcome.err, "cannot write out/y.bin: Permission denied");
    expectNothingLost();
}

TEST_F(OutputSafety, AnInterrupt) {
    for (const int signal : {SIGINT, SIGTERM}) {
        EXPECT_EQ(exitCodeAfter(signal), 128 + signal);
        expectNothingLost();
    }
}

TEST_F(OutputSafety, AKill) {
    EXPECT_EQ(exitCodeAfter(SIGKILL), 128 + SIGKILL);
    EXPECT_EQ(folder.read("out/y.bin"), "old");
    const int unnamed = open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
    if (unnamed < 0) GTEST_SKIP() << "this file system has no unnamed files, so a draft is left";
    close(unnamed);
    expectNothingLost();
}

}  // namespace
}  // namespace layoutscope
