#pragma once

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

namespace layoutscope {

/// Both buffers as strips, first slot to last, with ribbons that join the selection's places in them.
class MemoryOrder : public Card {
public:
    explicit MemoryOrder(Document& document);
};

}  // namespace layoutscope
