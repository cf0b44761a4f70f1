#include <gmock/gmock.h>

#include <cstring>

#include "core/convert/converter.h"
#include "core/convert/cudnn/cudnn_backend.h"
#include "core/convert/cudnn/library.h"
#include "core/convert/cudnn/type_choice.h"
#include "core/tensor/dtype_names.h"
#include "core/tensor/scalar_cast.h"
#include "tests/core/gpu/rig.h"

#ifdef LAYOUTSCOPE_CUDNN_HEADERS
#include "core/convert/cudnn/dtype_codes.h"
#endif

namespace layoutscope::gpu {
namespace {

using enum DType;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<int> stridesOf(const TensorDescription& tensor) {
    if (tensor.format == TensorFormat::Strided) return tensor.strides;
    const int c = tensor.extents[1];
    const int h = tensor.extents[2];
    const int w = tensor.extents[3];
    if (tensor.format == TensorFormat::Nchw) return {c * h * w, h * w, w, 1};
    return {c * h * w, 1, w * c, c};
}

std::int64_t offsetIn(const TensorDescription& tensor, std::int64_t position) {
    const std::vector<int> strides = stridesOf(tensor);
    std::int64_t offset = 0;
    for (std::size_t axis = strides.size(); axis-- > 0; position /= tensor.extents[axis]) {
        offset += position % tensor.extents[axis] * strides[axis];
    }
    return offset;
}

std::int64_t countOf(const TensorDescription& tensor) {
    return elementCount({tensor.extents.begin(), tensor.extents.end()});
}

/// cudnnTransformTensor as documented, y = 1·x + 0, which loses -0 and the payload of a NaN.
class HostCudnn final : public CudnnLibrary {
public:
    explicit HostCudnn(HostDevice& device) : m_device(device) {}

    BackendStatus status() override { return {true, "a stand-in"}; }
    std::int64_t spanBytes(const TensorDescription& tensor) override {
        return bytesFor(tensor.dtype, offsetIn(tensor, countOf(tensor) - 1) + 1);
    }
    void transform(const Transform& transform, const std::byte* source, std::byte* target) override {
        const TensorDescription from = transform.source;
        const TensorDescription to = transform.target;
        ASSERT_EQ(from.extents, to.extents);
        source += from.offsetBytes;
        target += to.offsetBytes;
        std::ignore = m_device.onCard(source, spanBytes(from));
        std::ignore = m_device.onCard(target, spanBytes(to));
        m_device.enqueue([=] {
            const ScalarCast cast = makeScalarCast(from.dtype, to.dtype, {.rescale = Rescale{}});
            for (std::int64_t at = 0, count = countOf(from); at < count; ++at) {
                const std::uint64_t bits = loadElement(source, offsetIn(from, at), {cast.from.bits, cast.from.bits});
                storeElement(target, offsetIn(to, at), cast.to.bits, castBits(bits, cast));
            }
        });
    }

private:
    HostDevice& m_device;
};

/// With whole numbers, which arithmetic leaves alone, in place of random bits.
Conversion ordinaryConversionOf(const Case& spec) {
    Conversion conversion = conversionOf(spec);
    const Layout layout = conversion.source.layout();
    const Conversion numbers = conversionOf({layout.deviceShape(), Int8, "plain", spec.from, "plain"});
    conversion.source = {Converter("reference").convert(numbers).tensor.stored(), layout};
    return conversion;
}

std::vector<Transform> transformsOf(const Conversion& conversion) {
    const TransformTypes types = TypeChooser().choose(conversion);
    std::vector<Transform> all;
    forEachNest(conversion, conversion.allSlots(), [&](const Nest& nest) {
        for (const Transform& transform : planTransforms(nest, types)) all.push_back(transform);
    });
    return all;
}

const std::vector<Case> kExpressibleCases = {
    {{2, 20, 6, 7}, Float32, "NCHW", Float32, "NHWC"},    {{2, 20, 6, 7}, Float16, "NHWC", Float16, "NCHW"},
    {{2, 20, 6, 7}, Float64, "NCHW", Float64, "HWCN"},    {{2, 20, 6, 7}, Float16, "NCHW", Float16, "NC1HWC0"},
    {{2, 20, 6, 7}, Float16, "NC1HWC0", Float32, "NCHW"}, {{2, 8, 6, 7}, Int8, "NCHW", Int8, "NCHW4"},
    {{2, 8, 6, 7}, Int8, "NCHW4", Int8, "NCHW"},          {{2, 64, 6, 7}, Int8, "NCHW", Int8, "NCHW32"},
    {{2, 5, 6, 7}, Int64, "NCHW", Int64, "NHWC"},         {{2, 64, 6, 7}, Int8, "NCHW32", Int8, "NCHW"},
};

class Cudnn : public OnDevice {
protected:
    void SetUp() override {
        OnDevice::SetUp();
        if (IsSkipped() || HasFailure()) return;
        library = host ? std::make_shared<HostCudnn>(*host) : makeRuntimeCudnn();
        backend = makeCudnnBackend(makeTransfers(), library);
        require(backend->status());
    }

    std::shared_ptr<CudnnLibrary> library;
    std::shared_ptr<Backend> backend;
};

TEST_P(Cudnn, StridedAndNamedFormatsMatchTheReference) {
    for (const Case& spec : kExpressibleCases) {
        const Conversion conversion = ordinaryConversionOf(spec);
        EXPECT_NO_THROW(EXPECT_TRUE(matchesReference(*backend, conversion))) << describe(conversion);
    }
}

TEST_P(Cudnn, NanPayloadsAndNegativeZeroSurviveAMove) {
    Conversion conversion = ordinaryConversionOf({{2, 3}, Float32, "plain", Float32, "a b -> b a"});
    EXPECT_TRUE(matchesReference(*backend, conversion));
    const std::array<std::uint32_t, 6> bits{0x80000000, 0x7FA00001, 0xFFC12345, 1, 0x7F800000, 0x3F800000};
    conversion.source =
        Tensor({.storage = Buffer::copyOf(std::as_bytes(std::span(bits))), .dtype = Float32, .shape = {2, 3}});
    EXPECT_TRUE(matchesReference(*backend, conversion));
}

TEST_P(Cudnn, ARandomConversionIsExactOrDeclined) {
    const auto inPieces = makeCudnnBackend(makeTransfers(kTinyCard), library);
    int accepted = 0;
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, 600);
        try {
            ASSERT_TRUE(
                matchesReference(seed % 3 == 0 ? *inPieces : *backend, conversion, randomRange(random, conversion)))
                << "seed " << seed;
            ++accepted;
        } catch (const Declined& declined) {
            EXPECT_THAT(declined.what(), testing::StartsWith("cuDNN "));
        }
    }
    EXPECT_GT(accepted, 50);
}

INSTANTIATE_TEST_SUITE_P(Gpu, Cudnn, testing::Values(Place::Host, Place::Card), placeName);

TEST(CudnnPlan, DenseTransposesUseTheNamedFormats) {
    const auto formatsOf = [](const Case& spec) {
        const std::vector<Transform> transforms = transformsOf(ordinaryConversionOf(spec));
        EXPECT_EQ(transforms.size(), 1U);
        return std::pair(transforms.at(0).source.format, transforms.at(0).target.format);
    };
    using enum TensorFormat;
    EXPECT_EQ(formatsOf({{2, 20, 6, 7}, Float32, "NCHW", Float32, "NHWC"}), std::pair(Nchw, Nhwc));
    EXPECT_EQ(formatsOf({{2, 20, 6, 7}, Float32, "NHWC", Float32, "NCHW"}), std::pair(Nhwc, Nchw));
    EXPECT_EQ(formatsOf({{2, 8, 6, 7}, Int8, "NCHW", Int8, "NCHW4"}), std::pair(Nchw, NchwVectC));
    EXPECT_EQ(formatsOf({{2, 64, 6, 7}, Int8, "NCHW", Int8, "NCHW32"}), std::pair(Nchw, Nhwc));
    EXPECT_EQ(formatsOf({{2, 64, 6, 7}, Int8, "NCHW32", Int8, "NCHW"}), std::pair(Nhwc, Nchw));
    EXPECT_EQ(formatsOf({{2, 8, 6, 7}, Int8, "NCHW4", Int8, "NCHW"}), std::pair(NchwVectC, Nchw));
}

TEST(CudnnPlan, WhatCannotBeExactIsDeclinedWithTheReason) {
    const auto expectDeclined = [](const Conversion& conversion, const char* reason) {
        EXPECT_THAT([&] { transformsOf(conversion); }, ThrowsMessage<Declined>(HasSubstr(reason)));
    };
    expectDeclined(conversionOf({{8, 8}, Float32, "plain", Float16, "plain"}), "no exact cast from float32 to float16");
    expectDeclined(conversionOf({{64, 64}, Float16, "plain", Float32, "plain"}), "may alter NaN");
    expectDeclined(conversionOf({{8, 8}, Int4, "plain", Int4, "plain"}), "4-bit");
    expectDeclined(conversionOf({{8, 8}, Int8, "plain", Int8, "a b -> a b[::-1]"}), "cannot flip");
    expectDeclined(conversionOf({{8, 8}, Int8, "plain", Int8, "a b -> a b^a"}), "no strides describe");
    expectDeclined(conversionOf({Shape(9, 2), Int8, "plain", Int8, "a b c d e f g h i -> i h g f e d c b a"}),
                   "up to 8 axes");
    Conversion padded = conversionOf({{1, 3, 2, 2}, Int8, "NCHW", Int8, "NCHW4"});
    padded.fillBits = 1;
    expectDeclined(padded, "zero bytes only");
}

TEST(CudnnLibrary, TheRealOneReadsOurDescriptorsAsWeMeanThem) {
    const auto library = makeRuntimeCudnn();
    if (!library) GTEST_SKIP() << "built without cuDNN's headers";
    if (const BackendStatus status = library->status(); !status.available) GTEST_SKIP() << status.detail;
    HostDevice device;
    for (const Case& spec : kExpressibleCases) {
        for (const Transform& transform : transformsOf(ordinaryConversionOf(spec))) {
            EXPECT_EQ(library->spanBytes(transform.source), HostCudnn(device).spanBytes(transform.source));
            EXPECT_EQ(library->spanBytes(transform.target), HostCudnn(device).spanBytes(transform.target));
        }
    }
}

TEST(CudnnLibrary, TheRealOneNeedsItsKernelsAndBlamesUsForABadParameter) {
    const auto library = makeRuntimeCudnn();
    if (!library) GTEST_SKIP() << "built without cuDNN's headers";
    if (const BackendStatus status = library->status(); !status.available) GTEST_SKIP() << status.detail;
    const BackendStatus withoutKernels = makeRuntimeCudnn({}, "libabsent.so.9")->status();
    EXPECT_FALSE(withoutKernels.available);
    EXPECT_THAT(withoutKernels.detail, HasSubstr("libabsent.so.9"));

    TensorDescription tensor = transformsOf(ordinaryConversionOf(kExpressibleCases[0])).front().source;
    tensor.extents.front() = -1;
    const auto measure = [&] { std::ignore = library->spanBytes(tensor); };
    EXPECT_THAT(measure, ThrowsMessage<Error>(HasSubstr("BAD_PARAM")));
    EXPECT_THAT(measure, testing::Not(testing::Throws<Declined>()));
}

TEST(CudnnLibrary, TheCodesThatWeShowAndReadAreThoseOfTheHeaders) {
#ifdef LAYOUTSCOPE_CUDNN_HEADERS
    for (const DTypeCodes& codes : kDTypeCodes) {
        SCOPED_TRACE(nameOf(codes.dtype));
        EXPECT_TRUE(!codes.cudnn || dtypeFromCode(Framework::Cudnn, *codes.cudnn) == codes.dtype);
        EXPECT_TRUE(!codes.cuda || dtypeFromCode(Framework::Cuda, *codes.cuda) == codes.dtype);
    }
#else
    GTEST_SKIP() << "built without cuDNN's headers";
#endif
}

}  // namespace
}  // namespace layoutscope::gpu
