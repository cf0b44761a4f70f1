// Scripts read these keys. Each was released with the type that is given here, so it must stay. More keys are fine.

#include "tests/app/cli_fixture.h"
#include "tests/app/sample_checkpoints.h"
#include "tests/support/graph_samples.h"

namespace layoutscope {
namespace {

/// A form is JSON with a type's name in place of each value: "text", "whole", "number", "boolean" or "null", or two
/// joined by `|`. A list of one form stands for a list that is not empty, and [] for any list.
void expectForm(const nlohmann::json& value, const nlohmann::json& form, const std::string& path) {
    if (form.is_object()) {
        for (const auto& item : form.items()) {
            ASSERT_TRUE(value.contains(item.key())) << path << " has no key " << item.key() << ": " << value;
            expectForm(value[item.key()], item.value(), path + "." + item.key());
        }
    } else if (form.is_array()) {
        ASSERT_TRUE(value.is_array()) << path << " is " << value;
        if (form.empty()) return;
        EXPECT_FALSE(value.empty()) << path;
        for (const nlohmann::json& item : value) expectForm(item, form[0], path + "[]");
    } else {
        const auto allows = [&](const char* type) { return form.get<std::string>().find(type) != std::string::npos; };
        EXPECT_TRUE((allows("text") && value.is_string()) || (allows("whole") && value.is_number_integer()) ||
                    (allows("number") && value.is_number()) || (allows("boolean") && value.is_boolean()) ||
                    (allows("null") && value.is_null()))
            << path << " is " << value << ", not " << form;
    }
}

void expectForm(const nlohmann::json& value, const char* form) {
    expectForm(value, nlohmann::json::parse(form), "");
}

/// `ref.npy` holds 1, 2, 3, ... as float32 [2, 19, 3, 5], and `nhwc.bin` the same with channels last.
class JsonKeys : public CliTest {
protected:
    void SetUp() override {
        json("probe --shape 2,19,3,5 --dtype float32 -o ref.npy");
        json("convert ref.npy --to NHWC -o nhwc.bin");
    }
};

TEST_F(JsonKeys, Info) {
    json("convert ref.npy --to NC1HWC0 -o out.safetensors");
    expectForm(json("info out.safetensors --stats"), R"({"format": "text", "notes": [], "tensors": [{
        "name": "text", "dtype": "text", "shape": ["whole"], "layout": "text", "logical_shape": ["whole"],
        "encoding": "null", "note": "null", "unsupported": "null",
        "stats": {"min": "number", "max": "number", "mean": "number", "nan": "whole", "infinite": "whole"}}]})");

    folder.write("blocks.gguf", ggufFile({{"w", "Q8_0", {32}, std::string(34, '\0')}}));
    expectForm(json("info blocks.gguf"),
               R"({"tensors": [{"encoding": "text", "layout": "null", "logical_shape": "null"}]})");
    folder.write("model.tflite", samples::tfliteModel());
    expectForm(json("info model.tflite --tensor filter"), R"({"tensors": [{
        "use": {"operator": "text", "node": "text", "order": "whole", "role": "text", "axes": "text"}}]})");
    folder.write("odd.safetensors",
                 safetensorsFile({{"w", "NO_SUCH_TYPE", {1}, "a"}, {"x", "U8", {1}, "b"}}) + "spare");
    const nlohmann::json odd = json("info odd.safetensors");
    expectForm(odd, R"({"notes": ["text"]})");
    expectForm(odd.at("tensors").at(0), R"({"dtype": "null", "unsupported": "text"})");
}

TEST_F(JsonKeys, Convert) {
    expectForm(json("convert ref.npy --to NC1HWC0 --cast float16 --backend cpu -o out.bin"), R"({
        "device_shape": ["whole"], "logical_shape": ["whole"], "dtype": "text", "layout": "text", "bytes": "whole",
        "padding_slots": "whole", "backend": "text", "seconds": "number", "warning": "null"})");
}

TEST_F(JsonKeys, Map) {
    const std::string map = "map --shape 1,20,4,6 --dtype fp16 --to NC1HWC0";
    expectForm(json(map), R"({
        "device_shape": ["whole"], "bytes": "whole", "padding_slots": "whole", "pattern": "text",
        "same_bytes": ["text"]})");
    expectForm(json(map + " --index 0,17,2,3"), R"({
        "slot": "whole", "byte_offset": "whole", "device_index": ["whole"], "index": ["whole"], "copy": "boolean"})");
    expectForm(json(map + " --slot 767"), R"({"slot": "whole", "index": "null", "copy": "boolean"})");
}

TEST_F(JsonKeys, Layouts) {
    expectForm(json("layouts"), R"({"layouts": [{
        "name": "text", "vendor": "text", "aliases": [], "summary": "text", "pattern": "text", "parameters": [],
        "source_layout": "text|null"}]})");
    expectForm(json("layouts NC1HWC0 --shape 1,20,4,6").at("layouts").at(0), R"({
        "aliases": ["text"], "parameters": ["text"], "unfit": "null", "device_shape": ["whole"],
        "same_bytes": ["text"]})");
}

TEST_F(JsonKeys, DTypes) {
    const nlohmann::json report = json("dtypes fp16");
    expectForm(report, R"({"dtypes": [{
        "name": "text", "bits": "whole", "safetensors": {"name": "text", "code": "null"}}]})");
    for (const char* framework :
         {"torch", "onnx", "caffe2", "nnvm", "dlpack", "mindspore", "cann", "cudnn", "cuda", "megengine"}) {
        expectForm(report.at("dtypes").at(0).at(framework), R"({"name": "text", "code": "text"})");
    }
}

TEST_F(JsonKeys, Backends) {
    expectForm(json("backends"), R"({"backends": [{"name": "text", "available": "boolean", "detail": "text"}]})");
    expectForm(json("backends ref.npy --to NHWC"), R"({"equal": "boolean", "backends": [{
        "name": "text", "failure": "text|null", "seconds": "number|null", "differing_slots": "whole|null"}],
        "auto": {"backend": "text", "reason": "text"}})");
}

TEST_F(JsonKeys, Compare) {
    expectForm(json("compare ref.npy nhwc.bin --dtype float32", 1), R"({
        "equal": "boolean", "elements": "whole", "mismatched": "whole", "rtol": "number", "atol": "number",
        "max_abs_error": "number", "max_rel_error": "number", "max_ulp_error": "number", "rmse": "number",
        "cosine": "number", "nan": {"reference": "whole", "other": "whole"},
        "infinite": {"reference": "whole", "other": "whole"}, "where": "text",
        "worst": [{"index": ["whole"], "reference": "number", "other": "number"}],
        "padding_slots": "whole", "dirty_padding": "whole"})");
    expectForm(json("compare ref.npy ref.npy"), R"({"equal": "boolean", "where": "text", "worst": []})");
}

TEST_F(JsonKeys, Explain) {
    json("convert ref.npy --to NC1HWC0 --fill -7 -o dirty.bin");
    const nlohmann::json report = json("explain ref.npy dirty.bin", 1);
    expectForm(report, R"({"verdict": "text", "summary": "text", "candidates": [{
        "summary": "text", "layout": "text", "pattern": "text", "dtype": "text", "byte_offset": "whole",
        "scale": "number", "bias": "number", "matched": "number", "faults": [], "mismatched": "whole",
        "where": "text", "spare_bytes": "whole", "max_abs_error": "number", "rmse": "number", "code": "text"}]})");
    EXPECT_EQ(report.at("candidates").at(0).at("faults"), nlohmann::json::array({"dirty_padding"}));
}

TEST_F(JsonKeys, Guess) {
    expectForm(json("guess nhwc.bin --shape 2,19,3,5"), R"({"candidates": [{
        "dtype": "text", "shape": ["whole"], "layout": "text", "score": "number", "byte_offset": "whole", "byte_order": "text",
        "reason": "text"}]})");
}

TEST_F(JsonKeys, Probe) {
    expectForm(json("probe --shape 1,16,3,3 --dtype float32 --to NC1HWC0 -o probe.npy"),
               R"({"warnings": ["text"], "better_shape": ["whole"], "files": ["text"]})");
    const std::string check = "probe --shape 2,19,3,5 --dtype float32 --check nhwc.bin --to ";
    expectForm(json(check + "NCHW", 1), R"({
        "warnings": [], "better_shape": "null", "ok": "boolean", "summary": "text", "layout": "text",
        "lost_elements": "whole", "departing_slots": "whole",
        "first_departure": {"slot": "whole", "intended": ["whole"], "found": ["whole"], "summary": "text"}})");
    expectForm(json(check + "NHWC"), R"({"ok": "boolean", "first_departure": "null"})");
}

TEST_F(JsonKeys, Audit) {
    writeSampleCheckpoints(folder);
    folder.write("toy.json", kSampleConvention);
    const nlohmann::json report = json("audit model.safetensors converted.gguf --expect toy.json");
    expectForm(report, R"({
        "ok": "boolean", "findings": [{"kind": "text", "text": "text", "pairs": []}],
        "unpaired": {"reference": [], "other": []}, "ignored": ["text"],
        "pairs": [{
            "reference": "text", "other": "text", "reference_part": "null", "verdict": "text", "ok": "boolean",
            "layout": "text", "expected": "text", "summary": "text", "oddity": "text|null", "paired_by": "text",
            "checked": "whole", "mismatched": "whole", "max_abs_error": "number", "relative_error": "number"}]})");
    expectForm(report.at("findings").at(0), R"({"pairs": ["whole"]})");
    for (const nlohmann::json& pair : report.at("pairs")) {
        expectForm(pair, pair.at("other") == "blk.0.gate_up.weight"
                             ? R"({"other_part": {"axis": "whole", "begin": "whole", "end": "whole"}})"
                             : R"({"other_part": "null"})");
    }
}

TEST_F(JsonKeys, Trace) {
    const auto layer = [](float last) { return npyFile("<f4", "(1, 4)", bytesOf<float>({1.5, -2.25, 0.3, last})); };
    for (const std::string run : {"a/", "b/"}) {
        folder.write(run + "0_conv.npy", layer(4));
        folder.write(run + "1_fc.npy", layer(run == "a/" ? 5 : -50));
    }
    const nlohmann::json report = json("trace a b --report page.html", 1);
    EXPECT_EQ(report.at("first_bad"), "1_fc.npy");
    EXPECT_CONTAINS(folder.read("page.html"), "First bad layer: 1_fc");
    expectForm(report, R"({
        "ok": "boolean", "summary": "text", "order": {"reference": "text", "other": "text"},
        "unpaired": {"reference": [], "other": []}, "unchecked": [], "unreadable": [],
        "pairs": [{
            "reference": "text", "other": "text", "paired_by": "text", "state": "text", "ok": "boolean",
            "summary": "text", "relative_error": "number", "cosine": "number", "not_finite": "whole", "faults": [],
            "fused": [], "dtype": "text", "layout": "text", "scale": "number", "bias": "number"}]})");
    expectForm(json("trace a a"), R"({"first_bad": "null"})");
    EXPECT_CONTAINS(trouble("trace a b --report b/1_fc.npy"), "1_fc.npy");
}

TEST_F(JsonKeys, AuditOfASplitTensorAndOfStrays) {
    writeSampleCheckpoints(folder);
    folder.write("split.json", R"({"rules": [
        {"reference": "blk.0.gate_up.weight", "other": ["layers.0.gate.weight", "layers.0.up.weight"], "axis": 1}]})");
    expectForm(json("audit converted.gguf model.safetensors --expect split.json --only '*gate_up*'"),
               R"({"pairs": [{"reference_part": {"axis": "whole", "begin": "whole", "end": "whole"}}]})");

    folder.write("a.safetensors", safetensorsFile({{"w", "U8", {3}, "adz"}, {"lost", "U8", {2}, "\x11\x73"}}));
    folder.write("b.safetensors", safetensorsFile({{"w", "U8", {3}, "adz"}, {"extra", "U8", {5}, "QWERT"}}));
    expectForm(json("audit a.safetensors b.safetensors", 1), R"({
        "unpaired": {"reference": ["text"], "other": ["text"]}, "pairs": [{"expected": "text|null"}]})");
}

}  // namespace
}  // namespace layoutscope
