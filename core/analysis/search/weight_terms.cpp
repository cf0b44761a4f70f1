#include "core/analysis/search/weight_terms.h"

#include <cmath>

#include "core/analysis/measure/sampling.h"
#include "core/values/field_reader.h"

namespace layoutscope::search {
namespace {

/// Enough elements to tell whether a block type has a table of levels, and whether it has minima.
constexpr std::int64_t kInspectedElems = 64;

std::shared_ptr<const Storage> storageOf(const Values& values) {
    return {std::make_shared<const Values>(values), &values.storage()};
}

/// Each read() asks the system whether the values' file has changed. The terms leave that to whoever reads the whole.
const std::shared_ptr<const Storage>& noFile() {
    static const std::shared_ptr<const Storage> empty = std::make_shared<Buffer>(1);
    return empty;
}

/// For numbers whose gaps are 1, if they have any.
Values quickToSample(const Values& numbers) {
    return derivedFrom(numbers, [numbers](SlotRange range, float* out, float* gaps) {
        if (gaps != nullptr) std::fill_n(gaps, range.size(), 1.0F);
        numbers.readUnchecked(range, out);
    });
}

/// The result has no scheme, so slicing it reads nothing.
Values reshapedTo(const Values& numbers, const Shape& shape) {
    return {shape, DType::Float32, noFile(),
            [numbers](SlotRange range, float* out, float* steps) { numbers.read(range, out, steps); }};
}

StoredArray arrayOfOne() {
    const auto buffer = std::make_shared<Buffer>(1);
    buffer->writable()[0] = std::byte{1};
    return {.storage = buffer, .shape = {1}};
}

Values levelsOf(const Quantisation& description) {
    const Quantisation unscaled{.shape = description.shape,
                                .codes = description.codes,
                                .block = description.shape,
                                .scales = Fields::of(arrayOfOne()),
                                .codeBook = description.codeBook};
    return quantisedOf(unscaled)->part(WeightPart::Values);
}

/// All but the group index, which is slow to read and which no edit touches.
WeightTerms ungroupedTermsOf(Quantisation description) {
    description.groupIndex.reset();
    const std::shared_ptr<const Quantised> weight = quantisedOf(description);

    const DType dtype = description.codes.dtype;
    const bool whole = description.codeBook.empty() && !isFloat(dtype) && description.codes.bits <= 16;
    return {.levels = whole ? quickToSample(weight->part(WeightPart::Codes)) : levelsOf(description),
            .block = description.block,
            .scales = quickToSample(weight->part(WeightPart::Scales)),
            .offsets = quickToSample(weight->part(WeightPart::Zeros)),
            .scheme = *weight->part(WeightPart::Values).scheme(),
            .storage = description.codes.words.storage,
            .addsOffsets = description.biases.has_value(),
            .wholeBits = whole ? description.codes.bits : 0,
            .isSigned = formatOf(dtype).kind == NumberKind::Signed};
}

/// Calls `visit(i, value, step, scale, zero, bias)` for a range of a weight as it is stored.
template <typename Visit>
void forEachStored(const Values& values, const WeightTerms& terms, SlotRange range, const Visit& visit) {
    std::vector<float> decoded(range.size());
    std::vector<float> steps(range.size());
    values.read(range, decoded.data(), steps.data());
    const WeightTerms::Blocks blocks = terms.readBlocks(terms.blocksOf(range));
    terms.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
        const std::int64_t at = number - blocks.first;
        for (std::int64_t i = begin; i < end; ++i)
            visit(i, decoded[i], steps[i], blocks.scales[at], blocks.zeros[at], blocks.biases[at]);
    });
}

/// ggml's types do not show their tables, so the levels of those that have one are worked back from the values.
WeightTerms termsOfBlocks(const Quantised& weight) {
    const Values values = weight.part(WeightPart::Values);
    const Values codes = quickToSample(weight.part(WeightPart::Codes));
    WeightTerms terms{.levels = codes,
                      .block = Shape(values.shape().size(), 1),
                      .scales = quickToSample(weight.part(WeightPart::Scales)),
                      .offsets = quickToSample(weight.part(WeightPart::Zeros)),
                      .scheme = *values.scheme(),
                      .storage = storageOf(values)};
    terms.block.back() = values.count() / terms.scales.count();
    bool even = true;
    for (const std::int64_t position : drawPositions(values.count(), kInspectedElems)) {
        const QuantisedElement element = weight.elementAt(position);
        even = even && element.level == element.code;
        terms.addsOffsets = terms.addsOffsets || element.bias != 0;
    }
    terms.wholeBits = even ? terms.scheme.bits : 0;
    terms.isSigned = terms.wholeBits == 8;
    const auto stored = std::make_shared<const WeightTerms>(terms);
    terms.levels = derivedFrom(values, [=](SlotRange range, float* levels, float* gaps) {
        codes.read(range, levels, gaps);
        if (even) return;
        forEachStored(values, *stored, range,
                      [&](std::int64_t i, float value, float step, float scale, float zero, float bias) {
                          if (scale != 0) levels[i] = (value - bias) / scale + zero;
                          if (scale != 0 && gaps != nullptr) gaps[i] = step / std::abs(scale);
                      });
    });
    terms.slack = derivedFrom(values, [=](SlotRange range, float* slack, float*) {
        forEachStored(values, *stored, range, [&](std::int64_t i, float, float step, float scale, float, float) {
            slack[i] = even || scale == 0 ? std::max(step - std::abs(scale), 0.0F) : 0;
        });
    });
    return terms;
}

}  // namespace

std::optional<WeightTerms> WeightTerms::of(const Quantised& weight) {
    const Quantisation* description = weight.description();
    if (description == nullptr) return termsOfBlocks(weight);
    if (description->biases && (description->zeros || description->zeroPoint != 0)) return std::nullopt;
    WeightTerms terms = ungroupedTermsOf(*description);
    if (description->groupIndex) {
        std::vector<float> index(description->shape.back());
        FieldReader(*description->groupIndex, {std::ssize(index)}, "group indices")
            .read({0, std::ssize(index)}, index.data());
        terms.setGroups({index.begin(), index.end()});
    }
    return terms;
}

WeightTerms WeightTerms::mended(const Quantised& weight, std::span<const Mend> mends) const {
    WeightTerms terms = *this;
    std::optional<Quantisation> edited;
    for (const Mend& mend : mends) {
        if (mend.edit && !edited) edited = *weight.description();
        if (mend.edit) mend.edit(*edited);
    }
    if (edited) {
        terms = ungroupedTermsOf(*edited);
        terms.groups = groups;
        terms.scheme.block = scheme.block;
    }
    for (const Mend& mend : mends) {
        if (mend.change) mend.change(terms);
    }
    return terms;
}

std::optional<WeightTerms> WeightTerms::sliced(std::size_t axis, std::int64_t begin, std::int64_t length) const {
    const bool flat = block.size() != shape().size();
    if ((flat && axis > 0) || (groups && axis + 1 == shape().size())) return std::nullopt;
    WeightTerms terms = *this;
    terms.levels = reshapedTo(levels, shape()).slice(axis, begin, length);
    if (slack) terms.slack = slack->slice(axis, begin, length);
    if (scales.shape()[axis] == 1) return terms;
    const std::int64_t inner = flat ? levels.count() / shape()[0] : 1;
    const std::int64_t extent = block[axis];
    if (begin * inner % extent != 0 || (length * inner % extent != 0 && begin + length != shape()[axis]))
        return std::nullopt;
    for (Values* numbers : {&terms.scales, &terms.offsets})
        *numbers = numbers->slice(axis, begin * inner / extent, ceilDiv(length * inner, extent));
    return terms;
}

Values WeightTerms::values() const {
    return {shape(), scheme, nullptr, storage,
            [terms = std::make_shared<const WeightTerms>(*this)](SlotRange range, float* out, float* steps) {
                terms->decode(range, out, steps);
            }};
}

void WeightTerms::decode(SlotRange positions, float* out, float* steps) const {
    if (positions.size() == 0) return;
    levels.read(positions, out, steps);
    const Blocks blocks = readBlocks(blocksOf(positions));
    forEachRun(positions, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
        const float size = std::abs(blocks.scales[number - blocks.first]);
        for (std::int64_t i = begin; steps != nullptr && i < end; ++i) steps[i] *= size;
        for (std::int64_t i = begin; i < end; ++i) out[i] = blocks.valueOf(out[i], number);
    });
    if (steps == nullptr || !slack) return;
    std::vector<float> more(positions.size());
    slack->read(positions, more.data());
    for (std::int64_t i = 0; i < positions.size(); ++i) steps[i] += more[i];
}

WeightTerms::Blocks WeightTerms::readBlocks(SlotRange numbers) const {
    const std::vector<float> none(numbers.size());
    Blocks blocks{numbers.begin, none, none, none};
    scales.read(numbers, blocks.scales.data());
    offsets.read(numbers, addsOffsets ? blocks.biases.data() : blocks.zeros.data());
    return blocks;
}

SlotRange WeightTerms::blocksOf(SlotRange positions) const {
    SlotRange numbers{scales.count(), 0};
    forEachRun(positions, [&](std::int64_t, std::int64_t, std::int64_t number) {
        numbers = {std::min(numbers.begin, number), std::max(numbers.end, number + 1)};
    });
    return numbers;
}

bool WeightTerms::hasGroups() const {
    return block.size() == shape().size() && !block.empty() && elementCount(block) == block.back() &&
           block.back() < shape().back();
}

void WeightTerms::setGroups(std::vector<std::int64_t> ofColumns) {
    bool inOrder = true;
    for (std::int64_t column = 0; column < std::ssize(ofColumns); ++column)
        inOrder = inOrder && ofColumns[column] == column / block.back();
    groups = inOrder ? nullptr : std::make_shared<const std::vector<std::int64_t>>(std::move(ofColumns));
    scheme.block.back() = inOrder ? std::min(block.back(), shape().back()) : shape().back();
}

void WeightTerms::setBlock(const Shape& extents) {
    scheme.block = block = extents;
    const Shape counts = Quantisation{.shape = shape(), .block = block}.blockCounts();
    scales = reshapedTo(scales, counts);
    offsets = reshapedTo(offsets, counts);
}

BlockGrid WeightTerms::grid() const {
    const Shape whole = block.size() == shape().size() ? shape() : Shape{levels.count()};
    Shape box = block;
    for (std::size_t axis = 0; axis < box.size(); ++axis) box[axis] = std::min(box[axis], whole[axis]);
    return {whole, box};
}

Values derivedFrom(const Values& source, Values::Decoder decoder) {
    return {source.shape(), DType::Float32, noFile(), std::move(decoder)};
}

}  // namespace layoutscope::search
