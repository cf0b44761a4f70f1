// Nothing in a folder is skipped silently, and a compressed file is read or named.

#include <sys/stat.h>

#include "core/io/compression.h"
#include "tests/core/io/reading_fixture.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class Folders : public ReadingTest {
protected:
    /// The names in the folder "run", with a "!" after each that cannot be read.
    [[nodiscard]] std::string names() const {
        std::string text;
        for (const TensorEntry& entry : run().tensors) text += entry.name + (entry.load ? " " : "! ");
        return text;
    }

    [[nodiscard]] Listing run() const { return openListing(folder.path() / "run"); }
    void link(const std::string& name, const std::string& target) const {
        fs::create_symlink(target, folder.path() / name);
    }

    const std::string array = npyFile("|u1", "(1,)", "\7");
};

TEST_F(Folders, LinkedFoldersAreFollowedAndLoopsAreNot) {
    folder.write("run/a.npy", array);
    folder.write("store/b.npy", array);
    link("run/step1", "../store");
    link("run/step2", "../store");
    link("run/self", ".");
    link("store/back", "../run");
    EXPECT_EQ(names(), "a.npy step1/b.npy step2/b.npy ");
    EXPECT_EQ(contents(run(), "step2/b.npy"), "uint8 [1] 7");
}

TEST_F(Folders, WhatMayHoldTensorsButCannotBeReadIsAnEntry) {
    folder.write("run/a.npy", array);
    link("run/b.npy", "../gone.npy");
    link("run/c", "../gone");
    link("run/d", "d");
    folder.write("run/e.npy.zst", "\x28\xB5\x2F\xFD....");
    folder.write("run/f.txt", "1 2\n3\n");
    folder.write("run/g.out", "1 2\n3\n");
    folder.write("run/h.csv", "");
    folder.write("run/i.csv", "version https://git-lfs.github.com/spec/v1\n");
    ASSERT_EQ(mkfifo((folder.path() / "run/j.npy").c_str(), 0600), 0);
    EXPECT_EQ(names(), "a.npy b.npy! c! d! e.npy.zst! f.txt! g.out! h.csv! i.csv! j.npy! ");
    EXPECT_EQ(findTensor(run(), "b.npy").unsupported, "it is a broken link to ../gone.npy");
    EXPECT_CONTAINS(findTensor(run(), "e.npy.zst").unsupported, "zstd");
}

TEST_F(Folders, OtherFilesArePassedOverAndNamedInANote) {
    folder.write("run/a.npy", array);
    folder.write("run/DONE", "");
    folder.write("run/README.txt", "Dumps of run 3, made with version 1.2\n");
    folder.write("run/config.json", R"({"size": [224, 224], "layers": 3})");
    folder.write("run/report.html", "<html>");
    folder.write("run/train.log.xz", "\xFD\x37zXZ\0"s);
    link("run/notes.md", "gone.md");
    EXPECT_EQ(names(), "a.npy ");
    EXPECT_CONTAINS(run().notes.at(0), "no tensors in a known format: 6 (DONE, README.txt, config.json");
}

/// What Python's gzip.compress(b"1 2\n" * 9, mtime=0) gives.
const std::string kNineRows =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x33\x54\x30\xE2\x32\x24\x80\x01\xFA\x73\xA3\x6C\x24\x00\x00\x00"s;
using Compression = ReadingTest;

TEST_F(Compression, AGzipFileReadsAsWhatIsInsideIt) {
    const Listing listing = open("a.txt.gz", kNineRows);
    EXPECT_EQ(contents(listing), "float64 [9, 2] 1 2 1 2 1 2 1 2 1 2 1 2 1 2 1 2 1 2");
    EXPECT_EQ(listing.tensors.at(0).encoding, "gzip");
    EXPECT_EQ(listing.files, std::vector{folder.path() / "a.txt.gz"});
    EXPECT_EQ(contents(openListing(folder.path()), "a.txt.gz"), contents(listing));
    EXPECT_EQ(open("two.gz", kNineRows + kNineRows + "\0\0"s).tensors.at(0).shape, (Shape{18, 2}));
    EXPECT_EQ(read("a.bin.gz", kNineRows, {.dtype = "uint8", .shape = "3", .offset = "32"}), "uint8 [3] 49 32 50");
    EXPECT_EQ(open("raw.gz", kNineRows, {.format = "raw"}).tensors.at(0).shape, Shape{std::ssize(kNineRows)});
}

TEST_F(Compression, ADamagedOrOversizedGzipFileIsRefused) {
    std::string wrongCrc = kNineRows;
    ++wrongCrc[wrongCrc.size() - 8];
    EXPECT_CONTAINS(refusal("a.gz", wrongCrc), "gzip stream is damaged");
    EXPECT_CONTAINS(refusal("b.gz", kNineRows.substr(0, 14)), "cut off");
    EXPECT_CONTAINS(refusal("c.gz", kNineRows + "more"), "gzip stream is damaged");
    const SourceFile file = SourceFile::open(folder.write("d.gz", kNineRows));
    EXPECT_EQ(inflated(file, 36).bytes.size(), 36);
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(inflated(file, 35)); }), "limit of 35 bytes");
}

TEST_F(Compression, OtherCompressorsAreNamedAndNeverTakenForRawBytes) {
    const InputDescription raw{.dtype = "uint8", .shape = "-1"};
    EXPECT_CONTAINS(refusal("a", "\x28\xB5\x2F\xFD", raw), "zstd");
    EXPECT_CONTAINS(refusal("b.npy", "\xFD\x37zXZ\0"s, raw), "xz");
    EXPECT_CONTAINS(refusal("c.bin", "BZh91AY&SY", raw), "bzip2");
    EXPECT_CONTAINS(refusal("d.npy.br", "\1\2", raw), "Brotli");
    EXPECT_CONTAINS(refusal("e", std::string(257, '\0') + "ustar", raw), "tar");
}

TEST_F(Compression, ASafetensorsFileWhoseLengthStartsLikeGzipIsNot) {
    std::string header = R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
    header.resize(0x088B1F, ' ');
    EXPECT_EQ(read("a", counted(header) + "\7"), "uint8 [1] 7");
}

}  // namespace
}  // namespace layoutscope
