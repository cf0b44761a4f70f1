#include "core/values/quantised.h"

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/mapped_file.h"

namespace layoutscope {

WeightPart parseWeightPart(std::string_view text) {
    if (equalsIgnoringCase(text, "values")) return WeightPart::Values;
    if (equalsIgnoringCase(text, "codes")) return WeightPart::Codes;
    if (equalsIgnoringCase(text, "scales")) return WeightPart::Scales;
    if (equalsIgnoringCase(text, "zeros")) return WeightPart::Zeros;
    fail("unknown part '{}'; there are values, codes, scales and zeros", text);
}

CodeBits CodeBits::at(const std::byte* start, std::int64_t byte, int firstBit, int count) {
    return {.byte = byte,
            .fileByte = offsetInFile(start + byte),
            .firstBit = firstBit,
            .count = count,
            .wholeByte = static_cast<std::uint8_t>(start[byte])};
}

}  // namespace layoutscope
