#include "core/convert/cudnn/cudnn_backend.h"

#include "core/convert/cuda/transfers.h"
#include "core/convert/cudnn/library.h"
#include "core/convert/cudnn/type_choice.h"

namespace layoutscope {
namespace gpu {
namespace {

class TransformRunner final : public NestRunner {
public:
    TransformRunner(CudnnLibrary& library, TransformTypes types, bool pads)
        : m_library(library), m_types(types), m_pads(pads) {}

    [[nodiscard]] bool needsZeroedTarget() const override { return m_pads; }

    void add(const Nest& nest, const std::byte* source, std::byte* target) override {
        for (const Transform& transform : planTransforms(nest, m_types)) m_library.transform(transform, source, target);
    }

    void flush() override {}

private:
    CudnnLibrary& m_library;
    TransformTypes m_types;
    bool m_pads;
};

class CudnnBackend final : public Backend {
public:
    CudnnBackend(std::shared_ptr<Transfers> transfers, std::shared_ptr<CudnnLibrary> library)
        : m_transfers(std::move(transfers)), m_library(std::move(library)) {}

    [[nodiscard]] std::string_view name() const override { return "cudnn"; }
    [[nodiscard]] bool usesGpu() const override { return true; }

    /// The library is large, so it is not loaded unless there is a card.
    [[nodiscard]] BackendStatus status() override {
        BackendStatus card = m_transfers->status();
        if (!card.available) return card;
        if (!m_library) return {false, "this build was made without cuDNN's headers"};
        BackendStatus library = m_library->status();
        if (library.available) library.detail += " on " + card.detail;
        return library;
    }

    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) override {
        TransformRunner runner(*m_library, m_types.choose(conversion), conversion.layout.paddingCount() > 0);
        m_transfers->run(conversion, range, out, runner);
    }

private:
    std::shared_ptr<Transfers> m_transfers;
    std::shared_ptr<CudnnLibrary> m_library;
    TypeChooser m_types;
};

}  // namespace
}  // namespace gpu

std::shared_ptr<Backend> makeCudnnBackend() {
    return makeCudnnBackend(gpu::runtimeTransfers(), gpu::makeRuntimeCudnn());
}

std::shared_ptr<Backend> makeCudnnBackend(std::shared_ptr<gpu::Transfers> transfers,
                                          std::shared_ptr<gpu::CudnnLibrary> library) {
    return std::make_shared<gpu::CudnnBackend>(std::move(transfers), std::move(library));
}

}  // namespace layoutscope
