#include "core/tensor/dtype_names.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

TEST(DTypeNames, EachFrameworksSpellingOfFloat16IsRead) {
    for (const char* name :
         {"float16",         "FP16",       "half",       "torch.half",  "np.float16",   "kNumberTypeFloat16",
          "cudnn_data_half", "CUDA_R_16F", "F16",        "'<f2'",       "nnvm:2",       "mxnet:2",
          "onnx:10",         "caffe2:12",  "torch:5",    "dlpack:2,16", "mindspore:42", "cann:2",
          "cudnn:2",         "cuda:2",     "megengine:9"}) {
        EXPECT_EQ(parseDType(name), DType::Float16) << name;
    }
}

TEST(DTypeNames, EveryNameAndCodeThatIsShownIsReadBack) {
    for (const DTypeInfo& info : kDTypes) {
        for (const FrameworkInfo& framework : kFrameworks) {
            const std::optional<FrameworkDType> shown = dtypeIn(framework.framework, info.dtype);
            if (!shown) continue;
            EXPECT_EQ(parseDType(shown->name), info.dtype) << shown->name;
            const std::string qualified =
                fmt::format("{}:{}", framework.key, shown->code.empty() ? shown->name : shown->code);
            EXPECT_EQ(parseDType(qualified), info.dtype) << qualified;
        }
    }
}

TEST(DTypeNames, WhatCouldMeanTwoThingsIsRefused) {
    const auto refusal = [](const char* name) { return errorOf([&] { static_cast<void>(parseDType(name)); }); };
    EXPECT_CONTAINS(refusal("fp8"), "float8_e4m3fn or float8_e5m2");
    EXPECT_CONTAINS(refusal("i4"), "int32 (NumPy) or int4");
    EXPECT_CONTAINS(refusal("12"), "needs its framework");
    EXPECT_CONTAINS(refusal("onnx:8"), "ONNX has no supported dtype");
}

TEST(DTypeNames, TheManualHasTheSameTable) {
    std::ostringstream manual;
    manual << std::ifstream(LAYOUTSCOPE_DOCS "/dtypes.md").rdbuf();
    std::string table = "| dtype |";
    for (const FrameworkInfo& framework : kFrameworks)
        table += fmt::format(" {} (`{}`) |", framework.title, framework.key);
    table += "\n|";
    for (std::size_t column = 0; column <= kFrameworks.size(); ++column) table += "---|";
    for (const DTypeInfo& info : kDTypes) {
        table += fmt::format("\n| {} |", info.name);
        for (const FrameworkInfo& framework : kFrameworks) {
            const std::optional<FrameworkDType> shown = dtypeIn(framework.framework, info.dtype);
            table += fmt::format(" {} |", shown ? shown->text() : "-");
        }
    }
    EXPECT_NE(manual.str().find(table), std::string::npos) << "docs/dtypes.md should have:\n" << table;
}

}  // namespace
}  // namespace layoutscope
