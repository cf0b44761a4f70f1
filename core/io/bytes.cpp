#include "core/io/bytes.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/when_read.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

class Slice final : public Storage {
public:
    Slice(SharedStorage owner, std::string_view part) : m_owner(std::move(owner)), m_part(part) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return std::as_bytes(std::span(m_part)); }
    void checkIntact() const override { m_owner->checkIntact(); }
    void verifyChecksum() const override { m_owner->verifyChecksum(); }

private:
    SharedStorage m_owner;
    std::string_view m_part;
};

std::string sizeText(std::uint64_t bytes) {
    return bytes > kMaxSize ? "more than 2^56" : withThousands(static_cast<std::int64_t>(bytes));
}

}  // namespace

SharedStorage sliceOf(SharedStorage owner, std::string_view part) {
    return std::make_shared<Slice>(std::move(owner), part);
}

StoredArray densified(const StoredArray& array) {
    const ElementCoding coding = array.coding();
    if (array.strideElems.empty() && !coding.bigEndian && coding.pitchBits == coding.valueBits) return array;
    array.storage->verifyChecksum();
    const Tensor tensor(array);
    return rearranged(tensor, tensor.layout());
}

CutOff::CutOff(std::string_view what, std::uint64_t neededBytes, std::uint64_t fileBytes)
    : CutOff(fmt::format("{} needs {} bytes, but there are {}: {} are missing", what, sizeText(neededBytes),
                         sizeText(fileBytes), sizeText(neededBytes - fileBytes))) {}

CutOff::CutOff(std::string_view detail)
    : Error(fmt::format("it is cut off (truncated), as by an unfinished download or write: {}", detail)) {}

void checkRank(std::uint64_t rank) {
    if (rank > kMaxDeviceRank) fail("a shape has more axes than the limit of {}", kMaxDeviceRank);
}

std::string_view ByteReader::take(std::uint64_t count, std::string_view what) {
    if (count > m_bytes.size() - m_position) {
        throw CutOff(fmt::format("to hold {} the file", what), m_position + std::min(count, std::uint64_t{1} << 62),
                     m_bytes.size());
    }
    m_position += count;
    return m_bytes.substr(m_position - count, count);
}

}  // namespace layoutscope
