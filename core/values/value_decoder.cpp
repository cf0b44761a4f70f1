#include "core/values/value_decoder.h"

#include <array>
#include <mutex>
#include <vector>

namespace layoutscope {

ValueDecoder::ValueDecoder(DType dtype) : m_format(formatOf(dtype)) {
    if (m_format.bits > 16) return;
    static std::array<std::once_flag, kDTypes.size()> built;
    static std::array<std::vector<double>, kDTypes.size()> tables;
    std::vector<double>& table = tables[static_cast<std::size_t>(dtype)];
    std::call_once(built[static_cast<std::size_t>(dtype)], [&] {
        table.resize(std::size_t{1} << m_format.bits);
        for (std::size_t bits = 0; bits < table.size(); ++bits) table[bits] = valueOf(bits, dtype);
    });
    m_table = table.data();
}

}  // namespace layoutscope
