#include "core/convert/cpu/run_cast.h"

#include <algorithm>
#include <cstring>

#include "core/convert/cpu/words.h"
#include "core/tensor/dtype.h"

namespace layoutscope::cpu {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are loaded in the machine's byte order");

std::int64_t bytesOf(NumberFormat format) {
    return (format.bits + 7) / 8;
}

template <typename Map>
void mapElements(const ScalarCast& cast, const std::byte* in, std::int64_t count, std::byte* out, Map map) {
    withWord(bytesOf(cast.from), [&](auto from) {
        withWord(bytesOf(cast.to), [=](auto to) mutable {
            for (std::int64_t at = 0; at < count; ++at) {
                std::memcpy(&from, in + at * sizeof from, sizeof from);
                to = static_cast<decltype(to)>(map(from));
                std::memcpy(out + at * sizeof to, &to, sizeof to);
            }
        });
    });
}

bool wrapsIntegers(const ScalarCast& cast) {
    return cast.rounding.wrap && cast.from.kind != NumberKind::Bool &&
           (cast.to.kind == NumberKind::Signed || cast.to.kind == NumberKind::Unsigned);
}

}  // namespace

RunCast::RunCast(const ScalarCast& cast) : m_cast(cast) {
    if (copies()) return;
    if (!wrapsIntegers(cast)) m_steps = vectorRoute(cast);
    if (m_steps.size() != 1 && cast.from.bits <= 8) {
        m_steps.clear();
        for (std::uint64_t byte = 0; byte < 256; ++byte)
            m_ofByte.push_back(castBits(byte & lowBits(cast.from.bits), cast));
    }
}

std::vector<RunCast::Step> RunCast::vectorRoute(const ScalarCast& cast) {
    if (const CastKernel direct = cast.rescales ? nullptr : float32Kernel(cast)) return {{direct, cast}};

    constexpr NumberFormat kFloat32 = formatOf(DType::Float32);
    std::vector<Step> steps;
    ScalarCast rest = cast;
    if (cast.from.bits <= 16) {
        const ScalarCast widen{.from = cast.from, .to = kFloat32};
        steps.push_back({float32Kernel(widen), widen});
        rest.from = kFloat32;
    }
    steps.push_back({float64Kernel(rest), rest});
    if (cast.to.bits <= 16) {
        rest.from = kFloat32;
        steps.push_back({float32Kernel(rest), rest});
    }
    const bool complete = std::ranges::all_of(steps, [](const Step& step) { return step.kernel != nullptr; });
    return complete ? steps : std::vector<Step>{};
}

void RunCast::run(const std::byte* in, std::int64_t count, std::byte* out, bool streaming, Prefetcher& ahead) const {
    if (m_steps.size() == 1) {
        m_steps[0].kernel(m_steps[0].cast, in, count, out, streaming, ahead);
    } else if (!m_steps.empty()) {
        runSteps(in, count, out, streaming, ahead);
    } else if (!m_ofByte.empty()) {
        mapElements(m_cast, in, count, out, [table = m_ofByte.data()](std::uint64_t byte) { return table[byte]; });
    } else if (copies()) {
        std::memcpy(out, in, count * bytesOf(m_cast.from));
    } else if (wrapsIntegers(m_cast)) {
        const std::uint64_t sign = m_cast.from.kind == NumberKind::Signed ? signBit(m_cast.from) : 0;
        mapElements(m_cast, in, count, out, [sign, mask = lowBits(m_cast.to.bits)](std::uint64_t bits) {
            return ((bits ^ sign) - sign) & mask;
        });
    } else {
        mapElements(m_cast, in, count, out, [this](std::uint64_t bits) { return castBits(bits, m_cast); });
    }
}

void RunCast::runSteps(const std::byte* in, std::int64_t count, std::byte* out, bool streaming,
                       Prefetcher& ahead) const {
    constexpr std::int64_t kChunk = 512;
    alignas(64) std::byte between[2][kChunk * sizeof(float)];
    for (std::int64_t begin = 0; begin < count; begin += kChunk) {
        const std::byte* from = in + begin * bytesOf(m_cast.from);
        for (std::size_t at = 0; at < m_steps.size(); ++at) {
            const bool last = at + 1 == m_steps.size();
            std::byte* to = last ? out + begin * bytesOf(m_cast.to) : between[at];
            m_steps[at].kernel(m_steps[at].cast, from, std::min(kChunk, count - begin), to, streaming && last, ahead);
            from = to;
        }
    }
}

}  // namespace layoutscope::cpu
