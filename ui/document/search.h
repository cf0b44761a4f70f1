#pragma once

// Each of these moves the selection to the next element of a kind, going round the end, or says that there is none.

#include "ui/document/document.h"

namespace layoutscope {

/// A null `loss` stands for NaN and infinity, as in findNextLoss().
void selectNextLoss(Document& document, Loss CastReport::* loss);
void selectNextDirtyPadding(Document& document);
/// Of a comparison; a `step` of -1 goes back.
void selectNextWorst(Document& document, int step);
/// The same among the pairs of an audit.
void selectNextFailedPair(Document& document);

}  // namespace layoutscope
