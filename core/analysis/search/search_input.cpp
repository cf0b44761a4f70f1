#include "core/analysis/search/search_input.h"

#include <numeric>

#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/io/bytes.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kSampleSize = 2048;
/// How many more draws look for values other than a dominant one.
constexpr std::int64_t kSparseDraws = 1 << 18;

constexpr auto kUsualDTypes = std::to_array<DType>(
    {DType::Float32, DType::Float16, DType::BFloat16, DType::Int8, DType::UInt8, DType::Float64, DType::Int32,
     DType::Int16, DType::UInt16, DType::Int64, DType::UInt32, DType::Float8E4M3Fn, DType::Float8E5M2, DType::Int4,
     DType::UInt4, DType::Float8E4M3Fnuz, DType::Float8E5M2Fnuz, DType::Float4E2M1Fn, DType::Float8E8M0Fnu});

Tensor densePlain(const Tensor& tensor, const std::stop_token& stop) {
    if (tensor.layout().elementCount() == 0) fail("the reference has no elements");
    if (tensor.layout().text() == "plain" && tensor.stored().shape == tensor.shape()) {
        return Tensor(densified(tensor.stored()));
    }
    const Conversion toPlain{.source = tensor, .layout = Layout::plain(tensor.shape()), .dtype = tensor.dtype()};
    return Converter("cpu").convert(toPlain, stop).tensor;
}

Layout claimedLayout(const Tensor& suspect, const Shape& shape) {
    if (suspect.shape() == shape) return suspect.layout();
    return tryLayout(suspect.layout().text(), shape, suspect.dtype()).value_or(Layout::plain(shape));
}

void favourRareValues(std::vector<std::int64_t>& positions, const SlotValues& values, double mode) {
    std::vector<std::int64_t> common;
    std::vector<std::int64_t> rare;
    for (const std::int64_t position : drawPositions(values.count(), kSparseDraws)) {
        std::vector<std::int64_t>& kind = values[position] == mode ? common : rare;
        if (std::ssize(kind) < kSampleSize / 2) kind.push_back(position);
    }
    positions.clear();
    for (std::size_t i = 0; i < std::max(common.size(), rare.size()); ++i) {
        if (i < rare.size()) positions.push_back(rare[i]);
        if (i < common.size()) positions.push_back(common[i]);
    }
}

/// If `centre` is a mask such as -1e9, the values that it dwarfs, sorted. Otherwise none.
std::vector<double> unmaskedValues(const std::vector<double>& values, double centre) {
    constexpr std::size_t kFewest = 16;
    std::vector<double> small;
    for (const double value : values) {
        if (std::abs(value) < std::abs(centre) / 2) small.push_back(value);
    }
    std::ranges::sort(small);
    const bool vary = small.size() >= kFewest && small.front() != small.back();
    return vary && 32 * std::max(-small.front(), small.back()) < std::abs(centre) ? small : std::vector<double>{};
}

double spreadOf(const std::vector<double>& values, double centre) {
    std::vector<double> distances;
    for (const double value : values) {
        if (const double distance = std::abs(value - centre); std::isfinite(distance) && distance > 0)
            distances.push_back(distance);
    }
    if (distances.empty()) return 0;
    // Outliers must not make everything else look alike.
    std::ranges::sort(distances);
    const double most = 10 * distances[distances.size() / 4];
    double spread = 0;
    for (const double distance : distances) spread += std::min(distance, most) / static_cast<double>(distances.size());
    return spread;
}

Sample sampleOf(const SlotValues& values, const Shape& shape) {
    Sample sample;
    const std::vector<double> sorted = sortedSample(values, kSampleSize);
    if (!sorted.empty()) {
        const auto count = static_cast<double>(sorted.size());
        const auto [mode, occurrences] = modeOf(sorted);
        sample.mode = mode;
        sample.modeShare = static_cast<double>(occurrences) / count;
        sample.centre = sample.modeShare > 0.2 && std::abs(mode) <= std::abs(sorted[sorted.size() / 2])
                            ? mode
                            : sorted[sorted.size() / 2];
        sample.rms = std::sqrt(std::inner_product(sorted.begin(), sorted.end(), sorted.begin(), 0.0) / count);
    }
    std::vector<std::int64_t> positions = drawPositions(values.count(), kSampleSize);
    if (sample.modeShare > 0.6) favourRareValues(positions, values, sample.mode);
    for (const std::int64_t position : positions) {
        sample.indices.push_back(unflatten(shape, position));
        sample.values.push_back(values[position]);
    }
    const std::vector<double> unmasked = unmaskedValues(sample.values, sample.centre);
    if (!unmasked.empty()) sample.centre = unmasked[unmasked.size() / 2];
    sample.spread = spreadOf(unmasked.empty() ? sample.values : unmasked, sample.centre);
    return sample;
}

}  // namespace

SearchInput::SearchInput(const Tensor& referenceTensor, const Suspect& suspect, const ExplainOptions& explainOptions,
                         const PassControl& passControl)
    : reference(densePlain(referenceTensor, passControl.stop)),
      referenceValues(reference.stored(), {reference.dtype()}),
      bytes(densified(suspect.tensor.stored())),
      labelled(suspect.labelled),
      claimed(claimedLayout(suspect.tensor, reference.shape())),
      options(explainOptions),
      control(passControl),
      sample(sampleOf(referenceValues, reference.shape())) {}

std::vector<ByteReading> SearchInput::readings() const {
    if (labelled && options.trustLabel) return {{bytes.dtype}};
    std::vector<DType> dtypes{labelled ? bytes.dtype : reference.dtype()};
    std::ranges::copy_if(kUsualDTypes, std::back_inserter(dtypes), [first = dtypes[0]](DType d) { return d != first; });
    std::vector<ByteReading> all;
    const std::int64_t bits = elementCount(bytes.shape) * bitsOf(bytes.dtype);
    for (const bool bigEndian : {false, true}) {
        for (const DType dtype : dtypes) {
            const bool holdsEnough = 4 * (bits / bitsOf(dtype)) >= referenceValues.count();
            if (holdsEnough && (!bigEndian || bitsOf(dtype) > 8)) all.push_back({dtype, bigEndian});
        }
    }
    return all;
}

void SearchInput::throwIfStopped() const {
    if (control.stop.stop_requested()) throw Cancelled();
}

}  // namespace layoutscope::search
