#include "core/convert/cuda/cuda_backend.h"

#include "core/convert/cuda/kernel_runner.h"

namespace layoutscope {
namespace gpu {
namespace {

class CudaBackend final : public CardBackend {
public:
    explicit CudaBackend(std::shared_ptr<Transfers> transfers) : m_transfers(std::move(transfers)) {}

    [[nodiscard]] std::string_view name() const override { return "cuda"; }
    [[nodiscard]] BackendStatus status() override { return m_transfers->status(); }
    [[nodiscard]] CardState stateFor(const StoredArray& source) override { return m_transfers->stateFor(source); }

    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out) override {
        KernelRunner runner(*m_transfers, conversion);
        m_transfers->run(conversion, range, out, runner);
    }

private:
    std::shared_ptr<Transfers> m_transfers;
};

}  // namespace
}  // namespace gpu

std::shared_ptr<Backend> makeCudaBackend() {
    return makeCudaBackend(gpu::runtimeTransfers());
}

std::shared_ptr<Backend> makeCudaBackend(std::shared_ptr<gpu::Transfers> transfers) {
    return std::make_shared<gpu::CudaBackend>(std::move(transfers));
}

}  // namespace layoutscope
