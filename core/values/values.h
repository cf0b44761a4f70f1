#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/convert/conversion.h"
#include "core/io/listing.h"

namespace layoutscope {

class Quantised;

/// What a quantiser's gain depends on.
enum class GainRule : std::uint8_t {
    Fixed,         ///< Little. It is Scheme::gain.
    LeastSquares,  ///< Scales are fitted, so it is the squared cosine: 0.64 for one bit of normal data.
    FewLevels,     ///< Values are rounded so far that it lies between the squared cosine and the reciprocal of that.
};

/// What a quantiser does to values, as far as judging its result needs.
struct Scheme {
    std::string name;         ///< "Q4_K" or "scaled int8".
    Shape block;              ///< The extents of the box of values that share their outermost scale.
    int bits = 8;             ///< Of a code.
    double usualSteps = 1;    ///< The largest error that the quantiser leaves, in steps.
    double outlierSteps = 0;  ///< The same for values that it gives up to serve the others.
    bool keepsOrder = false;  ///< Those keep their rank among the values of one scale. Otherwise they are few.
    bool clipsMany = false;   ///< Only outliers that were not pulled toward zero need to be few.
    double relativeStep = 0;  ///< Where codes are floats, a step grows with the value by up to this share.
    double leastStep = 0;     ///< Values below this can vanish, because their scale underflows.
    double gain = 1;          ///< Of the decoded values over the originals. Few levels shrink them.
    double gainSpread = 0;    ///< How far the data may move that either way.
    GainRule gainRule = GainRule::Fixed;
    float sharedLargest = 0;     ///< Any step may suit this magnitude: in a slice, or if scales are rounded.
    bool carriesErrors = false;  ///< As GPTQ does. Errors that look like noise may then go beyond all of the above.
    bool evenLevels = false;     ///< Integers times a scale, so a wrong scale or zero point shows in its block's fit.
    bool takesNearestLevels = true;  ///< Of the scale that it stores, unless it has learnt to round either way.
    /// Empty unless an index says which values of a row share a scale. `block` then spans the row.
    std::vector<std::int64_t> groupOfColumn;
};

/// A tensor's real values in row-major order, read a range at a time: plain, quantised, a slice or a rearrangement.
/// Cheap to copy, and safe to share between threads.
class Values {
public:
    /// Writes a range of quantised values and, unless `steps` is null, the step that each was quantised with.
    using Decoder = std::function<void(SlotRange positions, float* values, float* steps)>;

    Values(const Tensor& tensor, PrintedRounding printed = {});
    Values(const Shape& shape, Scheme scheme, std::shared_ptr<const Quantised> weight,
           std::shared_ptr<const Storage> codes, Decoder decoder);
    /// Numbers that are worked out exactly, such as unpacked codes. `dtype` holds them all.
    Values(const Shape& shape, DType dtype, std::shared_ptr<const Storage> source, Decoder decoder);

    [[nodiscard]] const Shape& shape() const { return m_shape; }
    [[nodiscard]] std::int64_t count() const { return m_order.slotCount(); }
    /// float32 for quantised values.
    [[nodiscard]] DType dtype() const { return m_tensor ? m_tensor->dtype() : m_decodedDType; }
    /// At most one of these two is set.
    [[nodiscard]] const std::optional<Tensor>& tensor() const { return m_tensor; }
    [[nodiscard]] const std::optional<Scheme>& scheme() const { return m_scheme; }
    /// In which tensor() is read: plain, but for the result of laidOut().
    [[nodiscard]] const Layout& order() const { return m_order; }
    /// The weight that these are all the values of, in its own order; else null.
    [[nodiscard]] const std::shared_ptr<const Quantised>& weight() const { return m_weight; }
    [[nodiscard]] const PrintedRounding& printed() const { return m_printed; }
    [[nodiscard]] const Storage& storage() const { return *m_storage; }

    /// @pre These are not the result of laidOut().
    [[nodiscard]] double at(std::int64_t position) const;
    /// T is float, double, or long double, which holds 64-bit integers exactly. Only quantised values write `steps`.
    template <typename T>
    void read(SlotRange positions, T* values, float* steps = nullptr) const;

    /// For many short reads by a caller that will ask storage() itself whether the file has changed.
    void readUnchecked(SlotRange positions, float* values) const;

    /// It keeps the dtype, which decides how it is judged.
    [[nodiscard]] Values slice(std::size_t axis, std::int64_t begin, std::int64_t length) const;
    /// Row i of the first axis is the one that `sources` names. @pre These are quantised, and no block spans rows.
    [[nodiscard]] Values withRowsFrom(std::vector<std::int64_t> sources) const;
    /// The slots of `layout`, with zeros for padding, as an array of `shape`.
    [[nodiscard]] Values laidOut(const Layout& layout, const Shape& shape) const;
    /// The same values, taken to be the slots of `layout`. See rearranged() if they are not in row-major order.
    [[nodiscard]] Values takenAs(const Layout& layout) const;
    /// As a tensor. That of a large quantised weight is decoded as it is read: see ComputedStorage.
    [[nodiscard]] Tensor whole() const;
    /// The same, but whatever has to be decoded comes as float32, and none of it is decoded yet.
    [[nodiscard]] Tensor whenRead() const;

private:
    Shape m_shape;
    Layout m_order;
    std::optional<Tensor> m_tensor;
    PrintedRounding m_printed;
    std::optional<Scheme> m_scheme;
    std::shared_ptr<const Quantised> m_weight;
    Decoder m_decoder;
    DType m_decodedDType = DType::Float32;
    std::shared_ptr<const Storage> m_storage;
};

/// Reads them all, on one core. NaN is left out.
[[nodiscard]] float largestMagnitudeOf(const Values& values);

}  // namespace layoutscope
