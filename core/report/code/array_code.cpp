#include <fmt/core.h>

#include "core/report/code/array_function.h"
#include "core/report/code/cast_code.h"
#include "core/teach/other_names.h"

namespace layoutscope {

std::string arrayCode(const Conversion& conversion, ArrayLibrary library) {
    const Tensor& source = conversion.source;
    for (const DType dtype : {source.dtype(), conversion.dtype}) {
        if (dtypeCode(dtype, library).empty()) return fmt::format("# PyTorch cannot compute with {}.\n", nameOf(dtype));
    }
    // The cast comes between leaving one layout and entering the other, so it sees no padding.
    ArrayFunction function(library);
    function.leave(source.layout(), source.dtype(), conversion.layout);
    for (const std::string& statement : castCode(conversion, library)) function.add(statement);
    function.enter(conversion.layout, conversion.dtype, conversion.fillBits);

    std::vector<std::string> comments{fmt::format("{} {} as {}, to {} {}.", nameOf(source.dtype()),
                                                  shapeText(source.shape()), briefTextOf(source.layout()),
                                                  nameOf(conversion.dtype), briefTextOf(conversion.layout))};
    if (bitsOf(source.dtype()) == 4 || bitsOf(conversion.dtype) == 4) {
        comments.emplace_back(
            "Here a 4-bit element takes a whole byte. A raw file packs two, the earlier in the low half.");
    }
    return function.text(comments, "convert(x)");
}

}  // namespace layoutscope
