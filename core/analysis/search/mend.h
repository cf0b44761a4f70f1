#pragma once

// What was wrong with the parts of a quantised weight, and how to read them instead.

#include "core/analysis/explain/explain.h"
#include "core/values/values.h"

namespace layoutscope {

struct Quantisation;
namespace search {
struct WeightTerms;
}

/// Where the i-th of a run of fields lies. The examples are for eight nibbles.
enum class FieldPattern {
    Plain,            ///< 0 1 2 3 4 5 6 7
    HighFirst,        ///< 1 0 3 2 5 4 7 6
    Reversed,         ///< 7 6 5 4 3 2 1 0
    BytesSwapped,     ///< 6 7 4 5 2 3 0 1
    EvensFirst,       ///< 0 4 1 5 2 6 3 7, as in AWQ
    Halves,           ///< 0 2 4 6 1 3 5 7, as in ggml
    HalvesHighFirst,  ///< 1 3 5 7 0 2 4 6
    Other,
};

struct FieldOrder {
    FieldPattern pattern = FieldPattern::Plain;
    std::vector<int> places;  ///< As Fields::order.
};

struct Mend {
    /// What was found.
    enum class Kind {
        Repacked,
        TopBitFlipped,  ///< Two's complement for offset codes, or the reverse.
        Mislabelled,    ///< Signed for unsigned, or the reverse.
        ZerosOff,
        OtherGptqFormat,
        ZerosNegated,
        ZerosLost,  ///< All are alike, and should not be.
        ZerosWrong,
        BiasesLost,
        Transposed,
        AlongOtherAxis,
        Shifted,
        Reversed,
        MarlinOrder,
        Shuffled,
        Inverted,
        SecondInverted,
        BothInverted,
        GroupsSpare,
        GroupsLost,
        GroupsWrong,
        ColumnsSorted,
    };

    Fault fault = Fault::Packing;
    Kind kind = Kind::Repacked;
    bool codes = false;  ///< These three say which parts it concerns, where the kind leaves that open.
    bool scales = false;
    bool zeros = false;
    bool readAsSigned = false;  ///< By the scheme, under a fault of sign.
    int amount = 0;             ///< What must be added to the zero points; or the axis that the scales belong along.
    FieldOrder found;
    FieldOrder expected;

    /// One of these two is set. An edit needs a weight with a description, and comes before any change.
    std::function<void(Quantisation&)> edit;
    std::function<void(search::WeightTerms&)> change;
};

struct Mending {
    std::vector<Mend> mends;  ///< Each of another fault.
    Values values;            ///< The weight with all of them made.
};

}  // namespace layoutscope
