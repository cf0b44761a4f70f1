#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>

#include "core/io/input.h"
#include "core/io/open.h"
#include "tests/support/sample_files.h"

namespace layoutscope {

/// "int8 [2, 2] 1 2 3 4", in logical order.
inline std::string contentsOf(const Tensor& tensor) {
    std::string text = fmt::format("{} {}", nameOf(tensor.dtype()), shapeText(tensor.shape()));
    for (std::int64_t at = 0; at < elementCount(tensor.shape()); ++at) {
        text += fmt::format(" {}", valueOf(tensor.bitsAt(unflatten(tensor.shape(), at)), tensor.dtype()));
    }
    return text;
}

class ReadingTest : public testing::Test {
protected:
    [[nodiscard]] Listing open(const std::string& name, std::string_view bytes,
                               const InputDescription& description = {}) const {
        return openListing(folder.write(name, bytes), description);
    }

    static std::string contents(const Listing& listing, std::string_view name = "",
                                const InputDescription& description = {}) {
        return contentsOf(readTensor(findTensor(listing, name), description).tensor);
    }

    /// Of a file's one tensor.
    [[nodiscard]] std::string read(const std::string& name, std::string_view bytes,
                                   const InputDescription& description = {}) const {
        return contents(open(name, bytes, description), description.tensor, description);
    }

    [[nodiscard]] std::string refusal(const std::string& name, std::string_view bytes,
                                      const InputDescription& description = {}) const {
        return errorOf([&] { static_cast<void>(read(name, bytes, description)); });
    }

    ScratchFolder folder;
};

}  // namespace layoutscope
