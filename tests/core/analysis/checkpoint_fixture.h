#pragma once

#include "core/io/open.h"
#include "core/values/file_values.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/packed_samples.h"

namespace layoutscope::auditing {

class Checkpoints : public testing::Test {
protected:
    /// Writes a new folder, and returns its model.safetensors. An empty config is left out.
    std::filesystem::path save(const Tensors& tensors, const std::string& config,
                               const std::string& configName = "config.json") {
        const std::string name = std::to_string(++m_saved) + "/";
        if (!config.empty()) folder.write(name + configName, config);
        return folder.write(name + "model.safetensors", safetensorsFile(tensors));
    }

    static std::vector<float> valuesIn(const std::filesystem::path& path, const std::string& name = "up.weight") {
        const Values values = readValues(findTensor(openListing(path), name), {}).values;
        std::vector<float> numbers(values.count());
        values.read({0, values.count()}, numbers.data());
        return numbers;
    }

    static std::string refusalIn(const std::filesystem::path& path, const std::string& name = "up.weight") {
        return errorOf([&] { valuesIn(path, name); });
    }

    Audit auditOf(const Tensors& reference, const std::filesystem::path& other) {
        return runAudit(openCheckpoint(save(reference, "")), openCheckpoint(other.parent_path()));
    }

    /// Nearly normal, and each row has a size of its own, so that a scale from the wrong block shows.
    static Weights unevenWeights(std::int64_t rows = 32, std::int64_t columns = 160) {
        Weights weights = Weights::random(rows, columns, 1);
        const Weights second = Weights::random(rows, columns, 2);
        for (std::int64_t i = 0; i < rows * columns; ++i)
            weights.values[i] =
                (weights.values[i] + second.values[i]) * (1 + static_cast<float>((i / columns) % 5) / 4);
        return weights;
    }

    ScratchFolder folder;

private:
    int m_saved = 0;
};

}  // namespace layoutscope::auditing
