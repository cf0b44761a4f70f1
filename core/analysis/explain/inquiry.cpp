#include "core/analysis/explain/inquiry.h"

#include <numeric>

#include "core/base/fail.h"
#include "core/io/bytes.h"

namespace layoutscope {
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
    try {
        return Layout::make(suspect.layout().text(), shape, suspect.dtype());
    } catch (const Error&) {
        return Layout::plain(shape);
    }
}

void favourRareValues(std::vector<std::int64_t>& positions, const Slots& values, double mode) {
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

Sample sampleOf(const Slots& values, const Shape& shape) {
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
    std::vector<double> distances;
    for (const std::int64_t position : positions) {
        sample.indices.push_back(unflatten(shape, position));
        sample.values.push_back(values[position]);
        const double distance = std::abs(values[position] - sample.centre);

        if (std::isfinite(distance) && distance > 0) distances.push_back(distance);
    }

    if (distances.empty()) return sample;
    // Outliers, and masks of -1e9, must not make everything else look alike.
    std::ranges::sort(distances);
    const double most = 10 * distances[distances.size() / 4];
    for (const double distance : distances) sample.spread += std::min(distance, most);
    sample.spread /= static_cast<double>(distances.size());
    return sample;
}

}  // namespace

std::vector<std::int64_t> drawPositions(std::int64_t total, std::int64_t count) {
    std::mt19937_64 random(total);
    count = std::min(count, total);
    std::vector<std::int64_t> positions(count);
    const double stretch = static_cast<double>(total) / static_cast<double>(count);
    const auto start = [&](std::int64_t i) { return static_cast<std::int64_t>(static_cast<double>(i) * stretch); };
    for (std::int64_t i = 0; i < count; ++i) {
        positions[i] = std::min(total - 1, start(i) + static_cast<std::int64_t>(random() % (start(i + 1) - start(i))));
    }
    std::ranges::shuffle(positions, random);
    return positions;
}

std::vector<double> sortedSample(const Slots& slots, std::int64_t count) {
    std::vector<double> sorted;
    for (const std::int64_t slot : drawPositions(slots.count(), count)) {
        if (const double value = slots[slot]; std::isfinite(value)) sorted.push_back(value);
    }
    std::ranges::sort(sorted);
    return sorted;
}

std::pair<double, std::int64_t> modeOf(const std::vector<double>& sorted) {
    std::pair<double, std::int64_t> mode{0, 0};
    for (auto run = sorted.begin(); run != sorted.end();) {
        const auto end = std::find_if(run, sorted.end(), [&](double value) { return value != *run; });
        if (end - run > mode.second) mode = {*run, end - run};
        run = end;
    }
    return mode;
}

Inquiry::Inquiry(const Tensor& referenceTensor, const Suspect& suspect, const ExplainOptions& explainOptions,
                 const PassControl& passControl)
    : reference(densePlain(referenceTensor, passControl.stop)),
      referenceValues(reference.stored(), {reference.dtype()}),
      bytes(densified(suspect.tensor.stored())),
      labelled(suspect.labelled),
      claimed(claimedLayout(suspect.tensor, reference.shape())),
      options(explainOptions),
      control(passControl),
      sample(sampleOf(referenceValues, reference.shape())) {}

double Inquiry::allowanceAt(const Reading& reading, std::int64_t slot) const {
    const BlockAllowance& allowance = options.allowance;
    const std::int64_t block = slot / allowance.blockSlots;
    return reading == Reading{bytes.dtype} && block < std::ssize(allowance.limits) ? allowance.limits[block] : 0;
}

std::vector<Reading> Inquiry::readings() const {
    if (labelled && options.trustLabel) return {{bytes.dtype}};
    std::vector<DType> dtypes{labelled ? bytes.dtype : reference.dtype()};
    std::ranges::copy_if(kUsualDTypes, std::back_inserter(dtypes), [first = dtypes[0]](DType d) { return d != first; });
    std::vector<Reading> all;
    const std::int64_t bits = elementCount(bytes.shape) * bitsOf(bytes.dtype);
    for (const bool bigEndian : {false, true}) {
        for (const DType dtype : dtypes) {
            const bool holdsEnough = 4 * (bits / bitsOf(dtype)) >= referenceValues.count();
            if (holdsEnough && (!bigEndian || bitsOf(dtype) > 8)) all.push_back({dtype, bigEndian});
        }
    }
    return all;
}

void Inquiry::throwIfStopped() const {
    if (control.stop.stop_requested()) throw Cancelled();
}

}  // namespace layoutscope
