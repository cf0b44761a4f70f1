// The files of OpenVINO, ncnn and Polygraphy, and those of other runtimes, which are only named.

#include <gmock/gmock.h>
#include "core/io/quantisation.h"

#include "core/values/file_values.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"
#include "tests/support/picture_samples.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope {
namespace {

using namespace samples;
using testing::HasSubstr;

class RuntimeModels : public ReadingTest {
protected:
    [[nodiscard]] Listing openVino(const OpenVinoModel& model) {
        folder.write(fmt::format("{}.bin", ++m_files), model.weights);
        return open(fmt::format("{}.xml", m_files), model.xml());
    }

    [[nodiscard]] Listing ncnn(const std::vector<std::string>& layers, const std::string& weights) {
        folder.write(fmt::format("{}.bin", ++m_files), weights);
        return open(fmt::format("{}.param", m_files), ncnnParam(layers));
    }

    [[nodiscard]] std::string ncnnRefusal(const std::vector<std::string>& layers, const std::string& weights) {
        return errorOf([&] { static_cast<void>(ncnn(layers, weights)); });
    }

    /// "Convolution weight oihw: float32 [1, 1, 1, 1] 5".
    static std::string summary(const Listing& listing, std::string_view name) {
        const TensorEntry& entry = findTensor(listing, name);
        return fmt::format("{} {}{}{}: {}", entry.use->op, nameOf(entry.use->role), entry.use->axes.empty() ? "" : " ",
                           entry.use->axes, contentsOf(readValues(entry, {}).values.whole()));
    }

    const std::string floatTag = u32(0);
    const std::string halfTag = u32(0x01306B47);
    const std::string byteTag = u32(0x000D4B38);

private:
    int m_files = 0;
};

TEST_F(RuntimeModels, OpenVinoConstantsAreSeenThroughTheirCasts) {
    OpenVinoModel model;
    const int filter = model.constant("f", "f16", {2, 1, 1, 1}, bytesOf<std::uint16_t>({0x3C00, 0xC000}));
    int x = model.layer("Convolution", {model.input(), model.layer("Convert", {filter})});
    x = model.layer("Add", {x, model.constant("b", "f32", {1, 2, 1, 1}, floats({3, 4}))});
    x = model.layer("GroupConvolution", {x, model.constant("g", "f32", {2, 1, 1, 1, 1}, floats({5, 6}))});
    model.layer("MatMul", {x, model.constant("m", "f32", {1, 2}, floats({7, 8}))});
    const Listing listing = openVino(model);
    EXPECT_EQ(summary(listing, "f"), "Convolution weight oihw: float16 [2, 1, 1, 1] 1 -2");
    EXPECT_EQ(summary(listing, "b"), "Add bias: float32 [1, 2, 1, 1] 3 4");
    EXPECT_EQ(summary(listing, "g"), "GroupConvolution weight ooihw: float32 [2, 1, 1, 1, 1] 5 6");
    EXPECT_EQ(summary(listing, "m"), "MatMul weight io: float32 [1, 2] 7 8");
    EXPECT_LT(findTensor(listing, "f").use->order, findTensor(listing, "m").use->order);
}

TEST_F(RuntimeModels, OpenVinoGroupsAreJoinedAndScaled) {
    const Listing listing = openVino(groupedOpenVinoModel());
    EXPECT_EQ(summary(listing, "w"), "MatMul weight oi: float32 [2, 4] -1 0 2 4 6 9 16 20");
    EXPECT_EQ(summary(listing, "zeros"), "MatMul zero_point: uint4 [2, 2, 1] 1 1 2 2");
    EXPECT_EQ(findTensor(listing, "w").quantised->parts, (std::vector<std::string>{"scales", "zeros"}));
}

TEST_F(RuntimeModels, OpenVinoCodesOfEveryKindBecomeValues) {
    const auto valuesOf = [&](const std::string& type, const std::string& codes, const std::string& table = "") {
        OpenVinoModel model;
        int weight = model.layer("Convert", {model.constant("w", type, {2, 2}, codes)});
        if (!table.empty()) weight = model.layer("Gather", {model.constant("table", "f32", {3}, table), weight});
        weight = model.layer("Multiply", {weight, model.constant("s", "f32", {2}, floats({2, 10}))});
        model.layer("MatMul", {model.input(), weight});
        return summary(openVino(model), "w");
    };
    EXPECT_EQ(valuesOf("i8", "\1\2\3\xFF"), "MatMul weight io: float32 [2, 2] 2 20 6 -10");
    EXPECT_EQ(valuesOf("nf4", "\xF0\x07"), "MatMul weight io: float32 [2, 2] -2 10 0 -10");
    EXPECT_EQ(valuesOf("u2", "\xE4"), "MatMul weight io: float32 [2, 2] 0 10 4 30");
    EXPECT_EQ(valuesOf("u3", "\xD1\x0F"), "MatMul weight io: float32 [2, 2] 2 20 14 70");
    EXPECT_EQ(valuesOf("u4", "\x12\x20", floats({5, 6, 7})), "MatMul weight io: float32 [2, 2] 14 60 10 70");
}

TEST_F(RuntimeModels, CodesOfTwoBitsAreNotHeldToTheRangeOfAByte) {
    OpenVinoModel model;
    const int codes = model.layer("Convert", {model.constant("w", "u2", {2, 2}, "\xE4")});
    model.layer("Multiply", {codes, model.constant("s", "f32", {2}, floats({2, 10}))});
    const Quantisation described = findTensor(openVino(model), "w").quantised->describe();
    EXPECT_EQ(described.name, "scaled uint2");
    EXPECT_EQ(described.rangeBits, 2);
}

TEST_F(RuntimeModels, OpenVinoScalesMayHaveAFactorOfTheirOwn) {
    OpenVinoModel model;
    const int stored = model.layer("Convert", {model.constant("s", "f8e4m3", {2, 1}, "\x38\x40")});  // 1 and 2.
    const int scales = model.layer("Multiply", {stored, model.constant("factor", "f32", {}, floats({10}))});
    const int codes = model.layer("Convert", {model.constant("w", "f4e2m1", {2, 2}, "\x21\xA7")});  // 0.5, 1, 6, -1.
    model.layer("MatMul", {model.input(), model.layer("Multiply", {codes, scales})});
    const Listing listing = openVino(model);
    EXPECT_EQ(summary(listing, "w"), "MatMul weight io: float32 [2, 2] 5 10 120 -20");
    EXPECT_EQ(summary(listing, "s"), "MatMul scale: float8_e4m3fn [2, 1] 1 2");
}

TEST_F(RuntimeModels, OpenVinoLoopsHaveConstantsToo) {
    OpenVinoModel body;
    body.layer("Add", {body.input(), body.constant("inner", "f32", {2}, floats({1, 2}))});
    OpenVinoModel model;
    model.weights = body.weights;
    model.layer("Loop", {model.input()}, "", {}, "<body>" + body.graph() + "</body>");
    EXPECT_EQ(summary(openVino(model), "inner"), "Add bias: float32 [2] 1 2");
}

TEST_F(RuntimeModels, EitherFileOpensThePairAlsoUnderGzip) {
    const OpenVinoModel model = groupedOpenVinoModel();
    folder.write("a/m.xml", model.xml());
    folder.write("b/m.xml.gz", gzipOf(model.xml()));
    folder.write("b/m.bin.gz", gzipOf(model.weights));
    folder.write("a/m.bin", model.weights);
    folder.write("a/figure.png", pngFile({.rows = std::string(2, '\0')}));
    folder.write("a/notes.xml", "<?xml version=\"1.0\"?><notes/>");
    for (const char* name : {"a/m.xml", "a/m.bin", "a", "b/m.xml.gz", "b/m.bin.gz"}) {
        const Listing listing = openListing(folder.path() / name);
        EXPECT_EQ(listing.tensors.size(), 4) << name;
        EXPECT_EQ(summary(listing, "w"), "MatMul weight oi: float32 [2, 4] -1 0 2 4 6 9 16 20") << name;
    }
    const InputDescription asBytes{.dtype = "uint8", .shape = "2", .offset = "0"};
    EXPECT_EQ(contents(openListing(folder.path() / "a/m.bin", asBytes), "", asBytes), "uint8 [2] 16 50");
}

TEST_F(RuntimeModels, BrokenOpenVinoModelsSayWhatIsWrong) {
    const OpenVinoModel model = groupedOpenVinoModel();
    EXPECT_THAT(refusal("a.xml", model.xml()), HasSubstr("its weights are in a.bin, which is not beside it"));
    EXPECT_THAT(refusal("a.bin", model.weights.substr(0, 9)), HasSubstr("cut off"));
    EXPECT_THAT(refusal("a.xml", model.xml().substr(0, 300)), HasSubstr("cut off"));
    EXPECT_THAT(refusal("a.xml", model.xml(7)), HasSubstr("version 7"));
    std::string nested = model.graph();
    for (int depth = 0; depth < 70; ++depth)
        nested = fmt::format("<layers><layer><body>{}</body></layer></layers>", nested);
    EXPECT_THAT(refusal("a.xml", "<net version=\"11\">" + nested + "</net>"), HasSubstr("limit"));
    folder.write("a.bin", "version https://git-lfs.github.com/spec/v1\n");
    EXPECT_THAT(refusal("a.xml", model.xml()), HasSubstr("a.bin: it is a Git LFS pointer"));
}

TEST_F(RuntimeModels, NcnnWeightsGetTheirShapesFromTheirLayers) {
    const Listing listing = ncnn(
        {"Convolution c 1 1 x 1 0=1 1=3 11=1 5=1 6=3 -23310=2,0.5,1.0", "BatchNorm n 1 1 1 2 0=1",
         "MemoryData m 0 1 3 0=2", "Split s 1 2 3 4 5", "BinaryOp b 2 1 2 5 6 0=2", "Reshape r 1 1 6 7 6=\"1, 2\"",
         "Gemm g 1 1 7 8 3=1 5=1 6=1 8=1 9=2 10=4", "Embed e 1 1 8 9 0=1 1=2 3=2"},
        halfTag + bytesOf<std::uint16_t>({0x3C00, 0x4000, 0x4200, 0}) + floats({4, 5, 6, 7, 8, 9, 10}) + floatTag +
            floats({11, 12}) + floatTag + floats({13}) + u32(0x01348B83) + bytesOf<std::uint16_t>({0x3F80, 0x4000}));
    EXPECT_EQ(summary(listing, "c.weight"), "Convolution weight oihw: float16 [1, 1, 1, 3] 1 2 3");
    EXPECT_EQ(summary(listing, "c.bias"), "Convolution bias: float32 [1] 4");
    EXPECT_EQ(summary(listing, "n.variance"), "BatchNorm variance: float32 [1] 7");
    EXPECT_EQ(summary(listing, "m"), "BinaryOp weight: float32 [2] 9 10");
    EXPECT_EQ(summary(listing, "g.B"), "Gemm weight oi: float32 [1, 2] 11 12");
    EXPECT_EQ(summary(listing, "g.C"), "Gemm bias: float32 [1] 13");
    EXPECT_EQ(summary(listing, "e.weight"), "Embed weight ec: bfloat16 [2, 1] 1 2");
    EXPECT_TRUE(listing.notes.empty());
}

TEST_F(RuntimeModels, NcnnCodesAreDividedByTheirScalesOrLookedUp) {
    std::vector<float> table(256);
    table[200] = 0.5;
    const Listing listing =
        ncnn({"ConvolutionDepthWise d 1 1 x 1 0=4 1=1 6=4 7=2 8=101", "InnerProduct i 1 1 1 2 0=2 2=2 8=2",
              "InnerProduct t 1 1 2 3 0=1 2=2", "Gemm g 1 1 3 4 3=1 5=1 8=2 9=3 18=400"},
             byteTag + "\2\4\10\xF8" + floats({2, 4, 1, 1}) + byteTag + std::string("\6\6\0\0", 4) + floats({0, 2, 1}) +
                 u32(256) + floats(table) + std::string("\xC8\1\0\0", 4) + "\xF1\x02\x42\x08" + floats({1, 2}));
    EXPECT_EQ(summary(listing, "d.weight"), "ConvolutionDepthWise weight oihw: float32 [4, 1, 1, 1] 1 2 2 -2");
    EXPECT_EQ(summary(listing, "i.weight"), "InnerProduct weight oi: float32 [2, 1] 0 3");
    EXPECT_EQ(summary(listing, "t.weight"), "InnerProduct weight oi: float32 [1, 2] 0.5 0");
    EXPECT_EQ(summary(listing, "g.B"), "Gemm weight oi: float32 [2, 3] 1 -1 2 1 2 -4");
}

TEST_F(RuntimeModels, NcnnFilesThatDoNotAddUpAreRefused) {
    const std::string dense = "InnerProduct i 1 1 x y 0=1 2=2";
    EXPECT_THAT(ncnnRefusal({dense}, floatTag + floats({1})), HasSubstr("to hold its weight in 1.bin the file needs"));
    EXPECT_THAT(ncnnRefusal({"InnerProduct i 1 1 x y 0=3 2=2"}, ""), HasSubstr("no multiple"));
    EXPECT_THAT(ncnnRefusal({"Focus f 1 1 x x", dense}, floats({0, 0, 1, 2})), HasSubstr("custom layer 'Focus'"));
    EXPECT_EQ(ncnnRefusal({"Focus f 1 1 x x", dense}, floats({0, 1, 2})), "no error");
    EXPECT_THAT(refusal("1.param", "7767517\n3 3\nInput in 0 1 x\n"), HasSubstr("1 of its 3 layers"));
    EXPECT_THAT(refusal("1.param", "7767517\n3 3\nInput in 0 1 x\nReLU r 1"), HasSubstr("1 of its 3 layers"));
    EXPECT_THAT(refusal("1.param", "7767517\n2000000 3\nInput in 0 1 x\n"), HasSubstr("limit"));
}

TEST_F(RuntimeModels, PolygraphyArraysKeepTheirOrderAndGetTheirPaths) {
    const std::string array = polygraphyArray(npyFile("|i1", "(2,)", "\xFF\2"));
    EXPECT_EQ(read("in.json", "[{\"x\": " + array + "}]", {.tensor = "0.x"}), "int8 [2] -1 2");
    const std::string saved = base64(torchFile(pickle(torchTensor(1, {2}, {2}))));
    const Listing results =
        open("out.json",
             polygraphyResults("trt", R"("z": {"values": )" + array + R"(, "polygraphy_class": "LazyArray"},)" +
                                          R"("array": {"polygraphy_class": "Tensor", "tensor": ")" + saved + "\"}"));
    ASSERT_EQ(results.tensors.size(), 2);
    EXPECT_EQ(results.tensors[0].name, "trt.0.z");
    EXPECT_EQ(contents(results, "trt.0.array"), "float32 [2] 1 3");
    EXPECT_THAT(refusal("cut.json", "[{\"x\": " + array.substr(0, 40)), HasSubstr("cut off"));
    EXPECT_THAT(refusal("big.json", "[" + polygraphyArray(npyFile("|i1", "(9000000000,)", "")) + "]"),
                HasSubstr("too short for its shape"));
}

TEST_F(RuntimeModels, FormatsThatAreNotReadAreNamed) {
    const std::string bytes("\1\0\2\0\3\0\4\0", 8);
    for (const auto& [name, content, said] : std::vector<std::array<std::string, 3>>{
             {"saved/saved_model.pb", bytes, "a TensorFlow SavedModel"},
             {"frozen.pb", nested(1, nested(1, "x") + nested(2, "Placeholder")), "a TensorFlow frozen graph"},
             {"m.ckpt.data-00000-of-00001", bytes, "a TensorFlow checkpoint"},
             {"m.mlmodel", bytes, "a Core ML model"},
             {"m.mnn", bytes, "an MNN model"},
             {"m.mnn.gz", gzipOf(bytes), "an MNN model"},
             {"rk.bin", "RKNN" + bytes, "an RKNN model"},
             {"et", u32(8) + "ET12", "an ExecuTorch file"},
             {"m.caffemodel", bytes, "a Caffe model"},
             {"m.mat", "MATLAB 5.0 MAT-file" + bytes, "a MATLAB or Octave file"},
             {"m.engine", bytes, "a TensorRT engine"},
             {"m.pnnx.param", "7767517\n1 1\npnnx.Input in 0 1 0\n", "a pnnx graph"},
             {"m.xml", "<?xml version=\"1.0\"?><annotation/>", "XML other than an OpenVINO model"}}) {
        EXPECT_THAT(refusal(name, content), HasSubstr("it is " + said + ", which is not read; ")) << name;
    }
    EXPECT_THAT(errorOf([&] { static_cast<void>(openListing(folder.path() / "saved")); }), HasSubstr("SavedModel"));
    EXPECT_THAT(refusal("e.xml", "<?xml version=\"1.0\"?><Error><Code>"), HasSubstr("server's error"));
    EXPECT_EQ(read("m.mnn", bytes, {.dtype = "int16", .shape = "4"}), "int16 [4] 1 2 3 4");
}

}  // namespace
}  // namespace layoutscope
