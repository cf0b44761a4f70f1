#include "core/analysis/search/search_input.h"

#include "core/analysis/search/known_layouts.h"
#include "core/base/error.h"
#include "core/io/bytes.h"

namespace layoutscope::search {
namespace {

constexpr auto kUsualDTypes = std::to_array<DType>(
    {DType::Float32, DType::Float16, DType::BFloat16, DType::Int8, DType::UInt8, DType::Float64, DType::Int32,
     DType::Int16, DType::UInt16, DType::Int64, DType::UInt32, DType::Float8E4M3Fn, DType::Float8E5M2, DType::Int4,
     DType::UInt4, DType::Float8E4M3Fnuz, DType::Float8E5M2Fnuz, DType::Float4E2M1Fn, DType::Float8E8M0Fnu});

SlotValues denseValues(const Values& values) {
    return {densified(values.takenAs(Layout::plain(values.shape())).tensor()->stored()), {values.dtype()}};
}

Values slotsOfSuspect(const Suspect& suspect, const StoredArray& bytes) {
    if (!suspect.values) return Tensor(bytes);
    return suspect.values->scheme() ? *suspect.values : Values(Tensor(bytes), suspect.values->printed());
}

Layout claimedLayout(const Tensor& suspect, const Shape& shape) {
    if (suspect.shape() == shape) return suspect.layout();
    return tryLayout(suspect.layout().text(), shape, suspect.dtype()).value_or(Layout::plain(shape));
}

}  // namespace

SearchInput::SearchInput(const Values& original, const Suspect& suspect, const ExplainOptions& explainOptions,
                         const PassControl& passControl)
    : reference(original),
      referenceValues(denseValues(original)),
      bytes(densified(suspect.tensor.stored())),
      other(slotsOfSuspect(suspect, bytes)),
      labelled(suspect.labelled),
      claimed(claimedLayout(suspect.tensor, reference.shape())),
      options(explainOptions),
      control(passControl),
      sample(sampleOf(reference, kSearchSample)) {}

Values SearchInput::otherUnder(const ByteReading& reading) const {
    if (reading == ByteReading{bytes.dtype}) return other;
    const SlotValues values = slots(reading);
    return Tensor(values.array({values.count()}));
}

std::vector<ByteReading> SearchInput::readings() const {
    if (labelled && (options.trustLabel || other.scheme())) return {{bytes.dtype}};
    std::vector<DType> dtypes{labelled ? bytes.dtype : reference.dtype()};
    std::ranges::copy_if(kUsualDTypes, std::back_inserter(dtypes), [first = dtypes[0]](DType d) { return d != first; });
    std::vector<ByteReading> all;
    const std::int64_t bits = elementCount(bytes.shape) * bitsOf(bytes.dtype);
    for (const bool bigEndian : {false, true}) {
        for (const DType dtype : dtypes) {
            const bool holdsEnough = kMostShortfall * (bits / bitsOf(dtype)) >= referenceValues.count();
            if (holdsEnough && (!bigEndian || bitsOf(dtype) > 8)) all.push_back({dtype, bigEndian});
        }
    }
    return all;
}

std::vector<ByteReading> SearchInput::faultlessReadings() const {
    std::vector<ByteReading> all = readings();
    std::erase_if(all, [&](const ByteReading& each) { return each.bigEndian || contradictsLabel(each.dtype); });
    return all;
}

void SearchInput::throwIfStopped() const {
    if (control.stop.stop_requested()) throw Cancelled();
}

}  // namespace layoutscope::search
