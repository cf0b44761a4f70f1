#pragma once

#include "core/convert/cuda/program.h"
#include "core/convert/cuda/transfers.h"

namespace layoutscope::gpu {

/// Collects nests into a program, so that they share launches and one upload of tables.
class KernelRunner final : public NestRunner {
public:
    KernelRunner(Transfers& transfers, const Conversion& conversion)
        : m_transfers(transfers), m_conversion(conversion), m_program(conversion, &transfers.tileCache()) {}

    [[nodiscard]] bool needsZeroedTarget() const override { return bitsOf(m_conversion.dtype) == 4; }

    void add(const Nest& nest, const std::byte* source, std::byte* target) override {
        m_buffers = {.source = source, .target = target};
        m_program.add(nest);
        if (m_program.tables().size() > kFullTablesBytes || m_program.launches().size() > kFullLaunchCount) flush();
    }

    void flush() override {
        if (m_program.launches().empty()) return;
        m_buffers.tables = m_transfers.sendTables(m_program.tables());
        m_program.enqueue(m_transfers.device(), m_buffers);
        m_program = Program(m_conversion, &m_transfers.tileCache());
    }

private:
    static constexpr std::size_t kFullTablesBytes = std::size_t{4} << 20;
    static constexpr std::size_t kFullLaunchCount = 1024;

    Transfers& m_transfers;
    const Conversion& m_conversion;
    Program m_program;
    Buffers m_buffers;
};

}  // namespace layoutscope::gpu
