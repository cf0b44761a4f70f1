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

Values slotsOfSuspect(const Suspect& suspect) {
    const Tensor slots(suspect.tensor.stored());
    if (!suspect.values) return slots;
    return suspect.values->scheme() ? *suspect.values : Values(slots, suspect.values->printed());
}

Layout claimedLayout(const Tensor& suspect, const Shape& shape) {
    if (suspect.shape() == shape) return suspect.layout();
    return tryLayout(suspect.layout().text(), shape, suspect.dtype()).value_or(Layout::plain(shape));
}

/// Whether the values that are exactly equal, beyond those that would be by chance, are nearly all.
bool holdsMostExactly(const SearchInput& input) {
    constexpr double kMostShareOfChanceMisses = 0.15;
    constexpr int kFewestChanceMisses = 12;
    const ByteReading reading{input.bytes.dtype};
    if (!input.labelled || input.other.scheme() || input.spareBytes(input.claimed, reading) != 0) return false;
    const SlotValues slots = input.slots(reading);
    const std::vector<double>& wanted = input.sample.values;
    int misses = 0;
    int chanceMisses = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
        const double found = slots[input.claimed.slotOf(input.sample.indices[i])];
        misses += Tolerance{}.admits(wanted[i], found) ? 0 : 1;
        chanceMisses += Tolerance{}.admits(wanted[(i + wanted.size() / 2) % wanted.size()], found) ? 0 : 1;
    }
    return chanceMisses >= kFewestChanceMisses && misses <= kMostShareOfChanceMisses * chanceMisses;
}

}  // namespace

bool differOnlyInSign(DType a, DType b) {
    return a != b && !isFloat(a) && !isFloat(b) && bitsOf(a) == bitsOf(b);
}

SearchInput::SearchInput(const Values& values, const Suspect& suspect, const ExplainOptions& explainOptions,
                         const PassControl& passControl)
    : original(values),
      reference(values),
      referenceValues(denseValues(values)),
      bytes(densified(suspect.tensor.stored())),
      other(slotsOfSuspect(suspect)),
      labelled(suspect.labelled),
      claimed(claimedLayout(suspect.tensor, reference.shape())),
      options(explainOptions),
      control(passControl),
      sample(sampleOf(reference, kSearchSample)) {
    changed = ChangedValues::of(Tensor(referenceValues.array(shape())));
    isMostlyExact = holdsMostExactly(*this);
    if (isMostlyExact) options.admitsRescale = false;
}

SearchInput SearchInput::after(const Changes& more) const {
    SearchInput result = *this;
    result.control.progress = nullptr;
    if (more.empty()) return result;
    Changes all = changes ? *changes : Changes{};
    all.insert(all.end(), more.begin(), more.end());
    result.changes = std::make_shared<const Changes>(std::move(all));
    result.changed = changed.after(more);
    result.reference = result.changed.usual().whole();
    result.referenceValues = denseValues(result.reference);
    if (result.shape() != shape()) result.claimed = Layout::plain(result.shape());
    result.sample = sampleOf(result.reference, kSearchSample);
    result.spans.clear();
    for (const Index& index : result.sample.indices)
        result.spans.push_back(result.changed.at(flatten(result.shape(), index)));
    if (std::ranges::none_of(result.spans, &Span::isOpen)) result.spans.clear();
    // These have been fitted to the suspect's own values.
    const Change& last = more.back();
    if (std::holds_alternative<GroupScales>(last) || std::holds_alternative<Curve>(last))
        result.options.admitsRescale = false;
    return result;
}

bool SearchInput::isUsual(DType dtype) const {
    if (labelled && dtype == bytes.dtype) return true;
    if (labelled && (bitsOf(dtype) != bitsOf(bytes.dtype) || isFloat(dtype) != isFloat(bytes.dtype))) return false;
    return isFloat(dtype) ? bitsOf(dtype) >= 16 : bitsOf(dtype) == 8;
}

int SearchInput::flawsOf(const Layout& layout, const ByteReading& reading) const {
    const std::array flaws{spareBytes(layout, reading) != 0, reading.bigEndian, reading.byteOffset != 0,
                           contradictsLabel(reading.dtype)};
    return static_cast<int>(std::ranges::count(flaws, true));
}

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
            const bool readsMostAlike = !bigEndian && (dtype == bytes.dtype || differOnlyInSign(dtype, bytes.dtype));
            if (holdsEnough && (!bigEndian || bitsOf(dtype) > 8) && (!isMostlyExact || readsMostAlike))
                all.push_back({dtype, bigEndian});
        }
    }
    return all;
}

std::vector<ByteReading> SearchInput::faultlessReadings() const {
    std::vector<ByteReading> all = readings();
    std::erase_if(all, [&](const ByteReading& each) { return each.bigEndian || contradictsLabel(each.dtype); });
    return all;
}

std::vector<Transform> SearchInput::placementsLike(const Transform& found) const {
    std::vector<Transform> placements;
    for (const ByteReading& reading : readings()) {
        if (isUsual(reading.dtype) && bitsOf(reading.dtype) == bitsOf(found.dtype) &&
            reading.bigEndian == found.bigEndian)
            placements.push_back({found.layout, reading.dtype, found.bigEndian, found.byteOffset});
    }
    return placements;
}

bool SearchInput::picksFromWider(const ByteReading& reading, std::int64_t spacing) const {
    return spacing > 1 && std::ranges::any_of(readings(), [&](const ByteReading& wider) {
               return isFloat(wider.dtype) && isUsual(wider.dtype) &&
                      bitsOf(wider.dtype) == spacing * bitsOf(reading.dtype);
           });
}

void SearchInput::throwIfStopped() const {
    if (control.stop.stop_requested()) throw Cancelled();
}

}  // namespace layoutscope::search
