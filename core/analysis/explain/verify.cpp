// The passes over every element: the one that checks a proposal, and the one that restores the values.

#include "core/analysis/explain/verify.h"

#include <cstring>

#include "core/analysis/compare/clusters.h"
#include "core/analysis/compare/compare.h"
#include "core/io/bytes.h"
#include "core/layout/axis_names.h"

namespace layoutscope {
namespace {

using namespace search;
using Agreement = ValueModel::Agreement;

template <typename T>
std::vector<T> read(const Tensor& tensor, DType dtype, SlotRange range) {
    std::vector<T> values(bytesFor(dtype, range.size()) / sizeof(T));
    const Conversion toPlain{.source = tensor, .layout = Layout::plain(tensor.shape()), .dtype = dtype};
    Converter("cpu").convert(toPlain, range, std::as_writable_bytes(std::span(values)));
    return values;
}

/// `count` bytes that start with those of `head`, and go on with zeros.
std::shared_ptr<Buffer> extended(std::span<const std::byte> head, std::int64_t count) {
    auto buffer = std::make_shared<Buffer>(count);
    std::ranges::fill(std::ranges::copy(head, buffer->writable().begin()).out, buffer->writable().end(), std::byte{0});
    return buffer;
}

/// The suspect under one layout and reading, as tensors of the reference's shape.
struct Aligned {
    Aligned(const SearchInput& input, const Layout& layout, const ByteReading& reading)
        : values(valuesOf(input.slots(reading), layout)) {
        const std::int64_t held = input.slots(reading).count();
        if (held < layout.slotCount()) {
            const std::vector<std::byte> ones(held, std::byte{1});
            present.emplace(StoredArray{.storage = extended(ones, layout.slotCount()), .shape = layout.deviceShape()},
                            layout);
        }
    }

    static Tensor valuesOf(const SlotValues& slots, const Layout& layout) {
        StoredArray array = slots.array(layout.deviceShape());
        if (slots.count() < layout.slotCount()) {
            const std::span<const std::byte> head(slots.data(), bytesFor(array.dtype, slots.count()));
            array.storage = extended(head, bytesFor(array.dtype, layout.slotCount()));
            array.offsetBytes = 0;
        }
        return {array, layout};
    }

    Tensor values;
    std::optional<Tensor> present;  ///< Set if the suspect ends early.
};

/// A stretch of both tensors in logical order.
template <typename T>
struct Stretch {
    Stretch(const Tensor& reference, const Aligned& aligned, SlotRange range)
        : xs(read<T>(reference, kDType, range)), ys(read<T>(aligned.values, kDType, range)) {
        if (aligned.present) present = read<std::uint8_t>(*aligned.present, DType::UInt8, range);
    }

    [[nodiscard]] bool isPresent(std::size_t i) const { return present.empty() || present[i] != 0; }
    [[nodiscard]] Agreement judge(const ValueModel& model, std::size_t i) const {
        return isPresent(i) ? model.judge(xs[i], ys[i]) : Agreement::Differs;
    }
    [[nodiscard]] bool isBlank(std::size_t i, double blank) const {
        return !isPresent(i) || Tolerance{}.admits(blank, ys[i]);
    }

    static constexpr DType kDType = sizeof(T) == 4 ? DType::Float32 : DType::Float64;
    std::vector<T> xs;
    std::vector<T> ys;
    std::vector<std::uint8_t> present;
};

struct Tally {
    std::int64_t missing = 0;
    std::int64_t overflowed = 0;
    std::int64_t rare = 0;  ///< Elements other than the reference's most common value.
    std::int64_t rareMismatched = 0;
    double maxError = 0;
    double squaredError = 0;
};

class Verifier {
public:
    Verifier(const SearchInput& input, const Proposal& proposal)
        : m_input(input), m_fit(proposal.fit), m_aligned(input, proposal.layout, proposal.reading) {}

    [[nodiscard]] const Tensor& suspect() const { return m_aligned.values; }

    Tally operator()(SlotRange range, std::vector<std::int64_t>& mismatches) const {
        const DType dtype = suspect().dtype();
        const Tensor& reference = m_input.reference;
        const bool words = isWideInteger(dtype) && isWideInteger(reference.dtype());
        if ((words || dtype == reference.dtype()) && m_fit.model.rescale == Rescale{} && !m_aligned.present) {
            const auto found = read<std::byte>(suspect(), dtype, range);
            const std::byte* wanted = m_input.referenceValues.data() + bytesFor(dtype, range.begin);
            if (words) return compareWords(wanted, found.data(), range, mismatches);
            if (m_input.sample.modeShare < 0.6 && std::memcmp(wanted, found.data(), found.size()) == 0) {
                return {.rare = range.size()};
            }
        }
        return fitsFloat32(dtype) && fitsFloat32(reference.dtype()) ? judgeAll<float>(range, mismatches)
                                                                    : judgeAll<double>(range, mismatches);
    }

private:
    /// A double would round 64-bit integers.
    Tally compareWords(const std::byte* wanted, const std::byte* found, SlotRange range,
                       std::vector<std::int64_t>& mismatches) const {
        const Tally tally = judgeAll<double>(range, mismatches);
        mismatches.clear();
        for (std::int64_t i = 0; i < range.size(); ++i) {
            if (std::memcmp(wanted + 8 * i, found + 8 * i, 8) != 0) mismatches.push_back(range.begin + i);
        }
        return tally;
    }

    template <typename T>
    Tally judgeAll(SlotRange range, std::vector<std::int64_t>& mismatches) const {
        const Stretch<T> stretch(m_input.reference, m_aligned, range);
        const ValueModel model = m_fit.model;
        const double mode = m_input.sample.mode;
        Tally tally;
        for (std::int64_t i = 0; i < range.size(); ++i) {
            const int rare = stretch.xs[i] != mode ? 1 : 0;
            tally.rare += rare;
            const Agreement agreement = stretch.judge(model, i);
            if (agreement == Agreement::Matches) {
                const double error = std::abs(stretch.ys[i] - model.expected(stretch.xs[i]));
                if (std::isnan(error)) continue;
                tally.maxError = std::max(tally.maxError, error);
                tally.squaredError += error * error;
            } else if (agreement == Agreement::Overflowed) {
                ++tally.overflowed;
            } else {
                mismatches.push_back(range.begin + i);
                tally.rareMismatched += rare;
                tally.missing += stretch.isBlank(i, m_fit.blank) ? 1 : 0;
            }
        }
        return tally;
    }

    const SearchInput& m_input;
    Fit m_fit;
    Aligned m_aligned;
};

std::vector<Fault> faultsOf(const Candidate& candidate, const SearchInput& input, bool truncates) {
    const std::pair<Fault, bool> checks[] = {
        {Fault::WrongDType, input.labelled && candidate.dtype != input.bytes.dtype},
        {Fault::ByteOrder, candidate.bigEndian},
        {Fault::Header, candidate.byteOffset != 0},
        {Fault::Scale, candidate.rescale != Rescale{}},
        {Fault::Rounding, truncates},
        {Fault::Overflow, candidate.overflowed > 0},
        {Fault::DirtyPadding, candidate.dirtyPadding > 0},
        {Fault::MissingValues, candidate.missing > 0},
    };
    std::vector<Fault> faults;
    for (const auto& [fault, found] : checks) {
        if (found) faults.push_back(fault);
    }
    return faults;
}

}  // namespace

std::optional<Candidate> search::verify(const SearchInput& input, const Proposal& proposal,
                                        const PassControl& control) {
    const ValueModel& model = proposal.fit.model;
    Candidate candidate{.layout = proposal.layout,
                        .dtype = proposal.reading.dtype,
                        .bigEndian = proposal.reading.bigEndian,
                        .byteOffset = proposal.reading.byteOffset,
                        .rescale = model.rescale,
                        .spareBytes = proposal.spareBytes,
                        .referenceRms = input.sample.rms,
                        .noise = model.noise,
                        .blank = proposal.fit.blank};
    const Verifier verifier(input, proposal);
    Clusters clusters(input.shape(), defaultAxisNames(input.shape().size()));
    Tally all;
    const auto check = [&](SlotRange range) -> std::function<void()> {
        std::vector<std::int64_t> found;
        const Tally part = verifier(range, found);
        return [&, part, mismatches = std::move(found)] {
            clusters.add(mismatches);
            candidate.mismatched += std::ssize(mismatches);
            all = {all.missing + part.missing,
                   all.overflowed + part.overflowed,
                   all.rare + part.rare,
                   all.rareMismatched + part.rareMismatched,
                   std::max(all.maxError, part.maxError),
                   all.squaredError + part.squaredError};
        };
    };
    const std::int64_t count = input.referenceValues.count();
    reduceChunks(count, check, control);
    input.reference.stored().storage->checkIntact();
    input.bytes.storage->checkIntact();
    if (5 * all.rareMismatched > 4 * all.rare || 5 * candidate.mismatched > 4 * count) return std::nullopt;

    const double scale = std::abs(model.rescale.scale);
    const auto agreeing = static_cast<double>(count - candidate.mismatched);
    candidate.matched = agreeing / static_cast<double>(count);
    candidate.missing = 2 * all.missing >= candidate.mismatched || proposal.spareBytes < 0 ? all.missing : 0;
    candidate.overflowed = all.overflowed;
    candidate.maxAbsError = all.maxError / scale;
    candidate.rmse =
        std::sqrt(all.squaredError / std::max(1.0, agreeing - static_cast<double>(all.overflowed))) / scale;
    candidate.where = clusters.text();
    candidate.dirtyPadding = checkPadding(verifier.suspect(), 0, {.stop = control.stop}).dirty;
    candidate.faults = faultsOf(candidate, input, model.truncates);
    return candidate;
}

Tensor tensorUnder(const Suspect& suspect, const Candidate& candidate) {
    const ByteReading reading{candidate.dtype, candidate.bigEndian, candidate.byteOffset};
    return Aligned::valuesOf({densified(suspect.tensor.stored()), reading}, candidate.layout);
}

Tensor restore(const Tensor& reference, const Suspect& suspect, const Candidate& candidate,
               const PassControl& control) {
    const SearchInput input(reference, suspect, {}, control);
    const Aligned aligned(input, candidate.layout, {candidate.dtype, candidate.bigEndian, candidate.byteOffset});
    ValueModel model(candidate.dtype);
    model.rescale = candidate.rescale;
    model.noise = candidate.noise;
    model.truncates = candidate.has(Fault::Rounding);

    const std::int64_t count = input.referenceValues.count();
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, count));
    const auto restorePart = [&](SlotRange range) -> std::function<void()> {
        const Stretch<double> stretch(input.reference, aligned, range);
        std::vector<float> values(range.size());
        for (std::size_t i = 0; i < values.size(); ++i) {
            const bool missing =
                !stretch.isPresent(i) || (candidate.missing > 0 && stretch.isBlank(i, candidate.blank) &&
                                          stretch.judge(model, i) == Agreement::Differs);
            values[i] = missing ? std::numeric_limits<float>::quiet_NaN()
                                : static_cast<float>((stretch.ys[i] - model.rescale.bias) / model.rescale.scale);
        }
        std::ranges::copy(std::as_bytes(std::span(values)),
                          buffer->writable().begin() + bytesFor(DType::Float32, range.begin));
        return [] {};
    };
    reduceChunks(count, restorePart, control);
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = input.shape()});
}

}  // namespace layoutscope
