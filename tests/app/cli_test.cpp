#include "tests/app/cli_fixture.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;
using namespace std::string_literals;

class CommandLine : public CliTest {
protected:
    CommandLine() { folder.write("x.npy", npyFile("|u1", "(1, 3, 1, 2)", "\1\2\3\4\5\6")); }
};

bool has(const Json& list, const std::string& item) {
    return std::find(list.begin(), list.end(), item) != list.end();
}

TEST_F(CommandLine, EveryCommandHasHelpWithAnExample) {
    for (const std::string command :
         {"info", "convert", "map", "compare", "explain", "guess", "probe", "audit", "layouts", "dtypes", "backends"}) {
        const Outcome outcome = cli(command + " --help");
        EXPECT_EQ(outcome.code, 0);
        EXPECT_CONTAINS(outcome.out, "Example:\n  layoutscope-cli " + command);
        EXPECT_CONTAINS(outcome.out, "--json");
    }
    EXPECT_CONTAINS(trouble(""), "name a command");
    EXPECT_CONTAINS(trouble("covert x.npy"), "unknown command 'covert'; did you mean convert?");
    EXPECT_CONTAINS(trouble("x.npy"), "there are info, convert, map");
    EXPECT_CONTAINS(trouble("convert x.npy"), "--output is required");
}

TEST_F(CommandLine, InfoListsTensorsAndStatistics) {
    const Json tensor = json("info x.npy --stats")["tensors"].at(0);
    EXPECT_EQ(tensor.at("name"), nullptr);
    EXPECT_EQ(tensor.at("dtype"), "uint8");
    EXPECT_EQ(tensor.at("shape"), Json({1, 3, 1, 2}));
    EXPECT_EQ(tensor.at("layout"), nullptr);
    EXPECT_EQ(tensor.at("logical_shape"), nullptr);
    EXPECT_EQ(tensor.at("stats").at("mean"), 3.5);
    EXPECT_CONTAINS(cli("info x.npy").out, "uint8  [1, 3, 1, 2]");
}

TEST_F(CommandLine, InfoSaysWhichWeightsAreQuantised) {
    folder.write("awq/config.json", R"({"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 2}})");
    folder.write("awq/m.safetensors", safetensorsFile({{"up.qweight", "I32", {2, 1}, std::string(8, 0)},
                                                       {"up.qzeros", "I32", {1, 1}, std::string(4, 0)},
                                                       {"up.scales", "F16", {1, 8}, std::string(16, 0)}}));
    const std::string text = cli("info awq/m.safetensors").out;
    EXPECT_CONTAINS(text, "3 tensors, 1 quantised weight (AWQ 4-bit)");
    EXPECT_CONTAINS(text, "[2, 1]  AWQ 4-bit [8, 2]");
    folder.write("m.gguf", ggufFile({{"w", "Q4_0", {1, 32}, std::string(18, 0)}}));
    EXPECT_CONTAINS(cli("info m.gguf").out, "Q4_0   [1, 32]");
    EXPECT_EQ(json("info m.gguf")["tensors"][0]["dtype"], "float32");
}

TEST_F(CommandLine, NamesFromAFileCannotActOnTheTerminal) {
    folder.write("m.safetensors", safetensorsFile({{R"(a\u001b[2Jb)", "U8", {1}, "x"}, {"z", "C64", {1}, "12345678"}}));
    const Outcome outcome = cli("info m.safetensors");
    EXPECT_CONTAINS(outcome.out, R"(a\x1b[2Jb)");
    EXPECT_CONTAINS(outcome.out, "cannot be read: the type 'C64' is not supported");
    EXPECT_EQ(json("info m.safetensors")["tensors"][0]["name"], "a\x1b[2Jb");
}

TEST_F(CommandLine, ConvertPadsAndComesBack) {
    const Json report = json("convert x.npy --to nchw4 --fill 9 --backend cpu -o y.bin");
    EXPECT_EQ(report.at("device_shape"), Json({1, 1, 1, 2, 4}));
    EXPECT_EQ(report.at("backend"), "cpu");
    EXPECT_TRUE(report.at("seconds").is_number());
    EXPECT_EQ(folder.read("y.bin"), "\1\3\5\11\2\4\6\11");
    json("convert y.bin --dtype u8 --shape 'torch.Size([1, 3, 1, 2])' --from NCHW4 -o z.bin");
    EXPECT_EQ(folder.read("z.bin"), "\1\2\3\4\5\6");
}

TEST_F(CommandLine, ConvertScalesRoundsAndSaturates) {
    json("convert x.npy --cast int8 --scale 101/2 --bias -100 -o y.bin");
    EXPECT_EQ(folder.read("y.bin"), bytesOf<std::int8_t>({-50, 1, 52, 102, 127, 127}));
    folder.write("wide.bin", bytesOf<std::int16_t>({300, -1}));
    json("convert wide.bin --dtype int16 --shape -1 --cast uint8 -o y.bin");
    EXPECT_EQ(folder.read("y.bin"), "\x2C\xFF");
    json("convert wide.bin --dtype int16 --shape 2 --cast uint8 --saturate -o y.bin");
    EXPECT_EQ(folder.read("y.bin"), "\xFF\0"s);
}

TEST_F(CommandLine, SafetensorsOutputRemembersItsLayout) {
    json("convert x.npy --to NC1HWC0 --cast half -o y.safetensors");
    const Json tensor = json("info y.safetensors")["tensors"][0];
    EXPECT_EQ(tensor["layout"], "NC1HWC0");
    EXPECT_EQ(tensor["logical_shape"], Json({1, 3, 1, 2}));
    EXPECT_EQ(cli("convert y.safetensors --cast uint8 -o /dev/stdout | cat").out, "\1\2\3\4\5\6");
}

TEST_F(CommandLine, AnOperatorsNameSetsBothSides) {
    folder.write("d.bin", "abcdABCDefghEFGH");  // Eight channels of two pixels, in blocks of four.
    json("convert d.bin --dtype int8 --shape 1,8,1,2 --to NCHW4_NCHW32 -o y.bin");
    const std::string padding(24, '\0');
    EXPECT_EQ(folder.read("y.bin"), "abcdefgh" + padding + "ABCDEFGH" + padding);
}

TEST_F(CommandLine, MapAnswersBothWays) {
    const std::string layout = "map --shape 1x20x4x6 --dtype fp16 --to NC1HWC0";
    const Json found = json(layout + " --index 0,17,2,3");
    EXPECT_EQ(found.at("device_shape"), Json({1, 2, 4, 6, 16}));
    EXPECT_EQ(found.at("bytes"), 1536);
    EXPECT_EQ(found.at("padding_slots"), 288);
    EXPECT_EQ(found.at("pattern"), "n (c1 c0) h w -> n c1 h w c0, c0=16");
    EXPECT_EQ(found.at("slot"), 625);
    EXPECT_EQ(found.at("byte_offset"), 1250);
    EXPECT_EQ(found.at("device_index"), Json({0, 1, 2, 3, 1}));
    EXPECT_TRUE(has(found.at("same_bytes"), "CHW16"));
    EXPECT_FALSE(has(found.at("same_bytes"), "CHW32"));
    EXPECT_EQ(json(layout + " --slot 625").at("index"), Json({0, 17, 2, 3}));
    EXPECT_EQ(json(layout + " --slot 628").at("index"), nullptr);
    EXPECT_CONTAINS(trouble(layout + " --slot 768"), "not one of the 768 slots");
    EXPECT_CONTAINS(trouble(layout + " --index 0,20,0,0"), "not inside the shape");
}

TEST_F(CommandLine, LayoutsSaysWhichNamesGiveTheSameBytes) {
    const Json first = json("layouts NCHW4 --shape 2,7,3,5 --dtype int8")["layouts"][0];
    EXPECT_EQ(first["name"], "NCHW4");
    EXPECT_EQ(first["device_shape"], Json({2, 2, 3, 5, 4}));
    EXPECT_TRUE(has(first["same_bytes"], "CHW4"));
    EXPECT_CONTAINS(cli("layouts NCHW4 --shape 1,1,1,1,1,1").out, "does not fit");
    EXPECT_CONTAINS(trouble("layouts zebra"), "zebra");
}

TEST_F(CommandLine, UsersLayoutsWorkAndTheirMistakesAreShown) {
    folder.write("layouts.json", R"({"version": 1, "layouts": [{"name": "MyBoard", "pattern": "n c h w -> w c h n"},
                                                              {"name": "Broken"}]})");
    json("convert x.npy --to myboard -o y.bin");
    EXPECT_EQ(folder.read("y.bin"), "\1\3\5\2\4\6");
    EXPECT_CONTAINS(cli("layouts").err, "layout 2 of layouts.json was left out");
    EXPECT_CONTAINS(trouble("convert x.npy --to Broken -o z.bin"), "layout 2 of layouts.json was left out");
}

TEST_F(CommandLine, DTypesGivesEachFrameworksCode) {
    const Json row = json("dtypes nnvm:12")["dtypes"].at(0);
    EXPECT_EQ(row["name"], "bfloat16");
    EXPECT_EQ(row["cudnn"], Json({{"name", "CUDNN_DATA_BFLOAT16"}, {"code", "9"}}));
    EXPECT_EQ(row.at("caffe2"), nullptr);
    EXPECT_EQ(json("dtypes")["dtypes"].size(), 21);
}

TEST_F(CommandLine, BackendsAreListedAndCompared) {
    Names available;
    const Json listed = json("backends");
    for (const Json& backend : listed["backends"]) {
        EXPECT_NE(backend["detail"], "");
        if (backend["available"] == true) available.push_back(backend["name"]);
    }
    EXPECT_TRUE(has(available, "cpu") && has(available, "reference"));
    EXPECT_EQ(json("backends x.npy --to NHWC --cast float16")["equal"], true);
    EXPECT_CONTAINS(trouble("convert x.npy --backend tpu -o y.bin"), "unknown backend 'tpu'");
}

TEST_F(CommandLine, AuditReportsSavesAndHoldsToAConvention) {
    folder.write("a.safetensors", safetensorsFile({{"<b>w", "U8", {2, 3}, "abcdef"}, {"v", "U8", {2}, "xy"}}));
    folder.write("b.safetensors", safetensorsFile({{"<b>w", "U8", {3, 2}, "adbecf"}, {"z", "U8", {1}, "z"}}));
    const Json found = json("audit a.safetensors b.safetensors --report r.html --save c.json", 1);
    const Json pair = found.at("pairs").at(0);
    EXPECT_EQ(pair.at("reference"), "<b>w");
    EXPECT_EQ(pair.at("other"), "<b>w");
    EXPECT_EQ(pair.at("verdict"), "explained");
    EXPECT_EQ(pair.at("layout"), "a b -> b a");
    EXPECT_EQ(pair.at("ok"), true);
    EXPECT_EQ(found.at("unpaired"), Json::parse(R"({"reference": ["v"], "other": ["z"]})"));
    EXPECT_CONTAINS(folder.read("r.html"), "&#60;b&#62;w");
    EXPECT_CONTAINS(folder.read("r.html"), "data:image/png;base64,iVBORw0KGgo");
    EXPECT_EQ(folder.read("r.html").find("<b>w"), std::string::npos);

    EXPECT_EQ(cli("audit a.safetensors b.safetensors --expect c.json --only '*w'").code, 0);
    EXPECT_CONTAINS(cli("audit a.safetensors a.safetensors --expect c.json").out,
                    "unchanged, but should have been transposed");
    EXPECT_CONTAINS(trouble("audit a.safetensors b.safetensors --only zz"), "whose name matches 'zz'");
    EXPECT_CONTAINS(trouble("audit a.safetensors b.safetensors --expect gguf"), "hf-gguf");
    EXPECT_CONTAINS(trouble("audit a.safetensors b.safetensors --report b.safetensors"), "never overwritten");
}

TEST_F(CommandLine, BadInputNamesTheCauseAndLeavesNoOutput) {
    folder.write("short.npy", npyFile("<f4", "(2, 3)", "12345678"));
    folder.write("raw.bin", std::string(24, '\0'));
    EXPECT_CONTAINS(trouble("convert short.npy -o y.bin"), "short.npy: it is cut off");
    EXPECT_CONTAINS(trouble("convert short.npy -o y.bin"), "16 are missing");
    EXPECT_CONTAINS(trouble("convert absent.npy -o y.bin"), "absent.npy: cannot open it: No such file");
    const std::string misfit = trouble("convert raw.bin --dtype float32 --shape 2,4 -o y.bin");
    EXPECT_CONTAINS(misfit, "raw.bin: float32 [2, 4] takes 32 bytes, but there are 24");
    EXPECT_CONTAINS(misfit, "try: --shape 2,3");
    EXPECT_CONTAINS(trouble("convert x.npy --to NC1HWCO -o y.bin"), "NC1HWC0");
    EXPECT_CONTAINS(trouble("convert x.npy --to 'n c h w -> n c h q' -o y.bin"), "-> n c h q\n                     ^");
    EXPECT_CONTAINS(trouble("convert x.npy --cast flaot16 -o y.bin"), "did you mean float16?");
    EXPECT_CONTAINS(trouble("convert x.npy --fill nan -o y.bin"), "--fill");
    EXPECT_CONTAINS(trouble("convert x.npy --cast int4 -o y.safetensors"), "safetensors has no int4");
    EXPECT_CONTAINS(trouble("convert x.npy -o x.npy"), "inputs are never overwritten");
    EXPECT_EQ(folder.fileNames(), (Names{"raw.bin", "short.npy", "x.npy"}));
}

TEST_F(CommandLine, OutputThatIsLostIsTroubleWhateverTheResult) {
    for (const std::string arguments :
         {"info x.npy", "layouts", "layouts --json", "compare x.npy x.npy", "--help", "--version", "--man-page"}) {
        EXPECT_CONTAINS(trouble(arguments + " >/dev/full"), "cannot print the result: No space left");
        EXPECT_CONTAINS(trouble(arguments + " >&-"), "cannot print the result: Bad file descriptor");
    }
}

TEST_F(CommandLine, AClosedPipeEndsItAsItEndsOtherTools) {
    const auto intoClosedPipe = [&](const std::string& disposition, const std::string& arguments) {
        return shell("exec 4> >(true); wait $!; env --" + disposition + "-signal=PIPE \"$CLI\" " + arguments + " >&4");
    };
    for (const std::string arguments : {"layouts", "convert x.npy -o /dev/stdout"}) {
        const Outcome ignoring = intoClosedPipe("ignore", arguments);
        EXPECT_EQ(ignoring.code, 2);
        EXPECT_CONTAINS(ignoring.err, "Broken pipe");
        const Outcome usual = intoClosedPipe("default", arguments);
        EXPECT_EQ(usual.code, 128 + SIGPIPE);
        EXPECT_EQ(usual.err, "");
    }
}

TEST_F(CommandLine, TheLocaleAndOddPathsChangeNothing) {
    if (shell("localedef -i de_DE -f ISO-8859-1 ./de_DE").code != 0) GTEST_SKIP() << "localedef cannot make de_DE";
    const auto under = [&](const std::string& locale, const std::string& script) {
        return shell("export LOCPATH=$PWD LC_ALL=" + locale + "; in='été 1/données à.csv'; " + script).out;
    };
    ASSERT_EQ(under("de_DE", "locale decimal_point"), ",\n");
    folder.write("été 1/données à.csv", "0.5,1.5\n2500.25,-4\n");
    for (const std::string locale : {"C", "C.UTF-8", "de_DE"}) {
        SCOPED_TRACE(locale);
        under(locale, R"(cli convert "$in" --cast f32 --scale 0.5 --bias 0.25 --to 'a b -> b a' -o "été 1/ç $LC_ALL")");
        EXPECT_EQ(folder.read("été 1/ç " + locale), bytesOf<float>({0.5F, 1250.375F, 1.0F, -1.75F}));
        const std::string table = under(locale, R"(cli info "$in" --stats)");
        EXPECT_CONTAINS(table, "été 1/données à.csv: text, 1 tensor");
        EXPECT_CONTAINS(table, "2500.25  624.562");
        EXPECT_CONTAINS(under(locale, R"(cli info "$in" --stats --json)"), R"("max":2500.25,"mean":624.5625)");
        EXPECT_CONTAINS(under(locale, R"(cli compare "$in" "$in" --rtol 0.125)"), "rtol 0.125");
        EXPECT_CONTAINS(under(locale, R"(cli convert "$in" --scale 0,5 -o y.bin 2>&1)"), "--scale: ");
    }
}

}  // namespace
}  // namespace layoutscope
