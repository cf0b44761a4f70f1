// Tensors that inflate to more than is kept in memory.

#include "core/io/mapped_file.h"
#include "core/tensor/spill_buffer.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"
#include "tests/support/picture_samples.h"

namespace layoutscope::samples {
namespace {

class LargeCompressed : public ReadingTest {
protected:
    /// Zeros between a 1 and a 2.
    static std::string largeNpy() {
        std::string data(7000 * std::size_t{10'000}, '\0');
        data.front() = 1;
        data.back() = 2;
        return npyFile("|u1", "(7000, 10000)", data);
    }

    void expectInATemporaryFile(const std::string& name, std::string_view bytes) const {
        const Tensor tensor = readTensor(open(name, bytes).tensors.at(0), {}).tensor;
        EXPECT_NE(dynamic_cast<const SpillBuffer*>(GuardedMapping::ownerOf(tensor.stored().data())), nullptr);
        EXPECT_EQ(offsetInFile(tensor.stored().data()), std::nullopt);
        EXPECT_EQ(tensor.bitsAt({6999, 9999}), 2U);
        EXPECT_EQ(tensor.bitsAt({3500, 0}), 0U);
        EXPECT_EQ(tensor.bitsAt({0, 0}), 1U);
    }
};

TEST_F(LargeCompressed, AZipMemberLiesInATemporaryFileAndIsTested) {
    std::string archive = zipped({{"w.npy", largeNpy()}}, true);
    expectInATemporaryFile("a.npz", archive);
    constexpr std::size_t kCrcAt = 16;
    ++archive[archive.rfind("PK\1\2") + kCrcAt];
    EXPECT_CONTAINS(errorOf([&] { expectInATemporaryFile("b.npz", archive); }), "w.npy' is damaged: CRC error");
}

TEST_F(LargeCompressed, AGzipFileDoesAlsoWhenItsEndStatesOnlyTheLastMember) {
    const std::string npy = largeNpy();
    expectInATemporaryFile("a.npy.gz", gzipOf(npy));
    expectInATemporaryFile("b.npy.gz", gzipOf(npy.substr(0, npy.size() - 1)) + gzipOf("\2"));
}

}  // namespace
}  // namespace layoutscope::samples
