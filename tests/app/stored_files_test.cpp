// Files that version 0.1.0 wrote or read, byte for byte. Users still have them, so add new samples and change none.

#include <fmt/core.h>

#include <map>

#include "tests/app/cli_fixture.h"
#include "tests/app/sample_checkpoints.h"

namespace layoutscope {
namespace {

using namespace std::string_literals;

class StoredFiles : public CliTest {
protected:
    /// Audits the sample checkpoints, and holds the result to what both conventions below say.
    void expectConventionApplies(const char* convention) {
        folder.write("toy.json", convention);
        const std::string audit = "audit model.safetensors converted.gguf --expect toy.json";
        writeSampleCheckpoints(folder);
        const nlohmann::json report = json(audit);
        EXPECT_EQ(report.at("ignored"), nlohmann::json::array({"rope.inv_freq"}));
        std::map<std::string, nlohmann::json> pairs;
        for (const nlohmann::json& pair : report.at("pairs")) {
            EXPECT_EQ(pair.at("ok"), true) << pair;
            EXPECT_EQ(pair.at("paired_by"), "convention") << pair;
            pairs[pair.at("reference")] = pair;
        }
        ASSERT_EQ(pairs.size(), 4U);
        EXPECT_EQ(pairs["head.weight"].at("expected"), "a b -> b a");
        EXPECT_EQ(pairs["layers.0.q.weight"].at("expected"), "(h two d) ... -> (h d two) ..., h==2, two==2");
        EXPECT_EQ(pairs["layers.0.up.weight"].at("other_part").at("axis"), 1);
        EXPECT_EQ(pairs["layers.0.up.weight"].at("other_part").at("begin"), 3);

        writeSampleCheckpoints(folder, true);
        EXPECT_EQ(json(audit, 1).at("ok"), false) << "exact_names was passed over";
    }
};

TEST_F(StoredFiles, AConventionWithEveryKey) {
    expectConventionApplies(kSampleConvention);
}

TEST_F(StoredFiles, AConventionThatAuditSaved) {
    expectConventionApplies(R"json({
  "version": 1,
  "summary": "From model.safetensors to converted.gguf.",
  "exact_names": true,
  "ignore": ["rope.inv_freq"],
  "rules": [
    {"reference":"head.weight","other":"output.weight","layout":"a b -> b a"},
    {"reference":["layers.0.gate.weight","layers.0.up.weight"],"other":"blk.0.gate_up.weight","axis":1},
    {"reference":"layers.0.q.weight","other":"blk.0.q.weight","layout":"(h two d) ... -> (h d two) ..., h==2, two==2"}
  ]
}
)json");
}

TEST_F(StoredFiles, TheUsersLayouts) {
    folder.write("layouts.json", R"({
  "version": 1,
  "layouts": [
    {"name": "MY_NPU", "pattern": "pad:h=1,w=1 | nChw8c", "aliases": ["npu8"], "vendor": "Us",
     "summary": "Blocks of 8 channels with a halo."},
    {"name": "Turned", "pattern": "a b -> b a"}
  ]
})");
    const nlohmann::json entry = json("layouts MY_NPU").at("layouts").at(0);
    EXPECT_EQ(entry.at("name"), "MY_NPU");
    EXPECT_EQ(entry.at("vendor"), "Us");
    EXPECT_EQ(entry.at("summary"), "Blocks of 8 channels with a halo.");
    EXPECT_EQ(json("map --shape 1,9,2,3 --dtype int8 --to npu8").at("device_shape"), nlohmann::json({1, 2, 4, 5, 8}));
    EXPECT_EQ(json("map --shape 2,3 --dtype int8 --to Turned").at("device_shape"), nlohmann::json({3, 2}));
}

TEST_F(StoredFiles, TheLayoutInASafetensorsFile) {
    folder.write("x.safetensors",
                 "\x98\0\0\0\0\0\0\0"s
                 R"({"__metadata__":{"layoutscope.layout":"NCHW4","layoutscope.logical_shape":"1,3,1,2"},)"
                 R"("tensor":{"data_offsets":[0,8],"dtype":"U8","shape":[1,1,1,2,4]}}  )"
                 "\1\3\5\0\2\4\6\0");
    EXPECT_EQ(json("info x.safetensors").at("tensors").at(0).at("layout"), "NCHW4");
    EXPECT_EQ(json("convert x.safetensors -o x.bin").at("device_shape"), nlohmann::json({1, 3, 1, 2}));
    EXPECT_EQ(folder.read("x.bin"), "\1\2\3\4\5\6");
}

TEST_F(StoredFiles, TheDTypeInAnNpyFile) {
    const std::string samples[][3] = {{"<V2", "bfloat16", "\x80\x3F\x00\x40\x40\x40\x80\x40\xA0\x40\xC0\x40"s},
                                      {"<V1", "float8_e4m3fn", {0x38, 0x40, 0x44, 0x48, 0x4A, 0x4C}},
                                      {"<V1", "int4", "\1\2\3\4\5\6"}};
    for (const auto& [descr, dtype, data] : samples) {
        const std::string header =
            fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (2, 3), }} # {}", descr, dtype);
        folder.write("x.npy", "\x93NUMPY\1\0\x76\0"s + fmt::format("{:117}\n{}", header, data));
        EXPECT_EQ(json("info x.npy").at("tensors").at(0).at("dtype"), dtype);
        EXPECT_EQ(json("convert x.npy --cast uint8 -o x.bin").at("device_shape"), nlohmann::json({2, 3}));
        EXPECT_EQ(folder.read("x.bin"), "\1\2\3\4\5\6") << dtype;
    }
}

}  // namespace
}  // namespace layoutscope
