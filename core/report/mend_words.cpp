#include "core/report/mend_words.h"

#include <fmt/format.h>

#include <algorithm>

namespace layoutscope {
namespace {

/// AWQ's order, and its inverse, are of so many fields.
constexpr std::size_t kAwqFields = 8;
constexpr std::size_t kMostListedPlaces = 16;

std::string partWords(const Mend& mend) {
    const std::string first = mend.codes ? "codes" : mend.scales ? "scales" : "";
    return !mend.zeros ? first : first.empty() ? "zero points" : first + " and zero points";
}

std::string packingWords(const FieldOrder& order) {
    const std::size_t run = order.places.size();
    switch (order.pattern) {
        case FieldPattern::Plain:
            return "in plain order";
        case FieldPattern::HighFirst:
            return run == 2 ? "high nibble first" : "from the top of each byte";
        case FieldPattern::Reversed:
            return "from the top of each word";
        case FieldPattern::BytesSwapped:
            return "in big-endian words";
        case FieldPattern::EvensFirst:
            return run == kAwqFields ? "in AWQ's order" : fmt::format("with the even ones of each {} first", run);
        case FieldPattern::Halves:
            return run == kAwqFields ? "in the inverse of AWQ's order"
                                     : fmt::format("with the first of each {} in the low bits of their bytes", run);
        case FieldPattern::HalvesHighFirst:
            return fmt::format("with the first of each {} in the high bits of their bytes", run);
        case FieldPattern::Other:
            break;
    }
    if (run > kMostListedPlaces) return fmt::format("in a special order within each {}", run);
    std::vector<std::size_t> held(run);
    for (std::size_t i = 0; i < run; ++i) held[order.places[i]] = i;
    return fmt::format("in the order {}", fmt::join(held, " "));
}

struct FaultAndFix {
    std::string fault;
    std::string fix;
};

FaultAndFix faultAndFixOf(const Mend& mend) {
    using enum Mend::Kind;
    const std::string parts = partWords(mend);
    const std::string zerosOff =
        fmt::format("zero points that are {} too {}", std::abs(mend.amount), mend.amount > 0 ? "low" : "high");
    const std::string shift =
        fmt::format(fmt::runtime(mend.amount > 0 ? "add {} to each" : "subtract {} from each"), std::abs(mend.amount));
    switch (mend.kind) {
        case Repacked:
            return {fmt::format("{} packed {}", parts, packingWords(mend.found)),
                    "pack them " + packingWords(mend.expected)};
        case TopBitFlipped:
            return {parts + (mend.readAsSigned ? " stored with an offset, not in two's complement"
                                               : " stored in two's complement, not with an offset"),
                    "flip the top bit of each"};
        case Mislabelled:
            return {fmt::format(fmt::runtime(mend.readAsSigned ? "unsigned {} labelled as signed"
                                                               : "signed {} labelled as unsigned"),
                                parts),
                    mend.readAsSigned ? "label them unsigned" : "label them signed"};
        case ZerosOff:
            return {zerosOff, shift};
        case OtherGptqFormat:
            return {zerosOff + (mend.amount > 0 ? ", as GPTQ's first format stores them"
                                                : ", as when gptq_v2 is labelled gptq"),
                    mend.amount > 0 ? shift : shift + ", or set checkpoint_format to gptq_v2"};
        case ZerosNegated:
            return {"zero points or biases of the wrong sign", "negate them"};
        case ZerosLost:
            return {"one zero point for codes that were made with one for each block", "store the quantiser's own"};
        case ZerosWrong:
            return {"zero points that the codes were not made with", "store the quantiser's own"};
        case BiasesLost:
            return {"biases of zero for codes that were made with biases", "store the quantiser's own"};
        case Transposed:
            return {parts + " stored transposed", "transpose them, and keep their shape"};
        case AlongOtherAxis:
            return {"scales along the wrong axis", fmt::format("apply them along axis {}", mend.amount)};
        case Shifted:
            return {parts + " shifted by one block", "shift them back"};
        case Reversed:
            return {parts + " in reverse order", "reverse them"};
        case MarlinOrder:
            return {parts + " in Marlin's order", "store them as they were before that kernel's permutation"};
        case Shuffled:
            return {"scales that belong to other blocks", "move them as the codes were moved"};
        case Inverted:
            return {"reciprocals for scales", "store 1 / scale"};
        case SecondInverted:
            return {"a reciprocal for the second scale", "store 1 / that scale"};
        case BothInverted:
            return {"reciprocals for the scales and the second scale", "store 1 / scale for both"};
        case GroupsSpare:
            return {"a group index though the columns were grouped in order", "drop the index"};
        case GroupsLost:
            return {"no group index though the columns were grouped out of order", "store the quantiser's g_idx"};
        case GroupsWrong:
            return {"a group index that puts columns in the wrong groups",
                    "store each column's group, from the inverse of the activation order"};
        case ColumnsSorted:
            break;
    }
    return {"columns sorted by group beside an index for unsorted ones", "put the columns back"};
}

}  // namespace

std::string mendWords(const Mend& mend) {
    const auto [fault, fix] = faultAndFixOf(mend);
    return fmt::format("{} (fix: {})", fault, fix);
}

}  // namespace layoutscope
