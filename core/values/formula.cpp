#include "core/values/formula.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <atomic>
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

using Kind = Formula::Node::Kind;
using Floats = std::vector<float>;

/// Vectors and the factors of a product are held in memory, up to this size.
constexpr std::int64_t kMostHeldElems = 1 << 26;
/// So few values are read one by one sooner than a conversion is planned.
constexpr std::int64_t kFewestReadTogether = 8;
constexpr std::int64_t kPieceElems = 1 << 14;

struct Term {
    Shape shape;
    std::function<void(std::int64_t first, std::int64_t count, float* out)> read;
    std::size_t axis = 0;  ///< That it lies along, if it is a vector beside a larger tensor.

    [[nodiscard]] std::int64_t count() const { return elementCount(shape); }
    [[nodiscard]] std::int64_t rows() const { return shape.empty() ? 1 : shape[0]; }
    [[nodiscard]] std::int64_t columns() const { return count() / std::max<std::int64_t>(rows(), 1); }
};

std::shared_ptr<const Floats> held(const Term& term) {
    if (term.count() > kMostHeldElems)
        fail("a factor of the formula has more than the limit of {} values", withThousands(kMostHeldElems));
    auto values = std::make_shared<Floats>(term.count());
    if (!values->empty()) term.read(0, term.count(), values->data());
    return values;
}

Term termOf(const Shape& shape, std::shared_ptr<const Floats> values) {
    return {shape, [values = std::move(values)](std::int64_t first, std::int64_t count, float* out) {
                std::copy_n(values->begin() + first, count, out);
            }};
}

Term termOf(const Values& values) {
    return {values.shape(), [values](std::int64_t first, std::int64_t count, float* out) {
                if (count >= kFewestReadTogether) return values.read({first, first + count}, out);
                for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(values.at(first + i));
            }};
}

/// Each read plans a conversion. Once those have cost as much as all the values would, as they do under a
/// transposition, the values are worked out and held. No thread waits for that.
Term heldIfReadInPieces(const Term& term) {
    constexpr std::int64_t kMostElems = 1 << 23;
    constexpr std::int64_t kElemsPerRead = 1 << 11;
    struct State {
        std::atomic<std::int64_t> shortReads = 0;
        std::atomic<bool> isHeld = false;
        std::shared_ptr<const Floats> values;
    };
    if (term.count() > kMostElems) return term;
    return {term.shape, [term, state = std::make_shared<State>()](std::int64_t first, std::int64_t count, float* out) {
                const bool isShort = count >= kFewestReadTogether && count < kElemsPerRead;
                if (isShort && !state->isHeld && state->shortReads++ == term.count() / kElemsPerRead) {
                    auto values = std::make_shared<Floats>(term.count());
                    for (std::int64_t done = 0; done < term.count(); done += kPieceElems)
                        term.read(done, std::min(kPieceElems, term.count() - done), values->data() + done);
                    state->values = std::move(values);
                    state->isHeld = true;
                }
                state->isHeld ? void(std::copy_n(state->values->begin() + first, count, out))
                              : term.read(first, count, out);
            }};
}

Term spreadOver(const Term& term, const Shape& shape) {
    if (term.count() == elementCount(shape) && areRegroupings(term.shape, shape)) return term;
    const bool isVector = term.axis < shape.size() && shape[term.axis] == term.count() &&
                          std::ranges::count(term.shape, term.count()) == 1;
    if (!isVector && term.count() != 1)
        fail("in the formula, {} does not suit {}", shapeText(term.shape), shapeText(shape));
    const std::int64_t run = term.count() == 1 ? elementCount(shape) : denseStrides(shape)[term.axis];
    return {shape, [values = held(term), run](std::int64_t first, std::int64_t count, float* out) {
                for (std::int64_t done = 0; done < count;) {
                    const std::int64_t place = (first + done) / run % std::ssize(*values);
                    const std::int64_t length =
                        std::min(count - done, run == 1 ? std::ssize(*values) - place : run - (first + done) % run);
                    run == 1 ? std::copy_n(values->begin() + place, length, out + done)
                             : std::fill_n(out + done, length, (*values)[place]);
                    done += length;
                }
            }};
}

template <typename Operation>
Term combined(const Term& a, const Term& b, Operation operation) {
    return {a.shape,
            [a, b, operation](std::int64_t first, std::int64_t count, float* out) {
                Floats second(count);
                a.read(first, count, out);
                b.read(first, count, second.data());
                std::transform(out, out + count, second.begin(), out, operation);
            },
            std::max(a.axis, b.axis)};
}

template <typename Function>
Term mapped(const Term& term, Function function) {
    return {term.shape,
            [term, function](std::int64_t first, std::int64_t count, float* out) {
                term.read(first, count, out);
                std::transform(out, out + count, out, function);
            },
            term.axis};
}

Term productOf(const Term& a, const Term& b) {
    if (a.columns() != b.rows() || b.shape.empty())
        fail("in the formula, {} @ {} has no product", shapeText(a.shape), shapeText(b.shape));
    Shape shape = b.shape;
    shape[0] = a.rows();
    return {shape, [left = held(a), right = held(b), depth = b.rows(), width = b.columns()](
                       std::int64_t first, std::int64_t count, float* out) {
                std::fill_n(out, count, 0.0F);
                for (std::int64_t done = 0; done < count;) {
                    const auto [row, column] = std::div(first + done, width);
                    const std::int64_t length = std::min(count - done, width - column);
                    for (std::int64_t k = 0; k < depth; ++k) {
                        const float factor = (*left)[row * depth + k];
                        const float* terms = right->data() + k * width + column;
                        for (std::int64_t i = 0; i < length; ++i) out[done + i] += factor * terms[i];
                    }
                    done += length;
                }
            }};
}

Term kroneckerOf(const Term& a, const Term& b) {
    const Shape shape{a.rows() * b.rows(), a.columns() * b.columns()};
    return {shape, [left = held(a), right = held(b), across = a.columns(), rows = b.rows(), columns = b.columns()](
                       std::int64_t first, std::int64_t count, float* out) {
                for (std::int64_t i = 0; i < count; ++i) {
                    const auto [row, column] = std::div(first + i, across * columns);
                    out[i] = (*left)[row / rows * across + column / columns] *
                             (*right)[row % rows * columns + column % columns];
                }
            }};
}

Term blockProductOf(const Term& a, const Term& blocks) {
    const std::int64_t side = blocks.columns();
    if (blocks.count() == 0 || blocks.rows() % side != 0 || a.columns() % blocks.rows() != 0)
        fail("in the formula, {} are no square blocks for {}", shapeText(blocks.shape), shapeText(a.shape));
    return {a.shape,
            [a, right = held(blocks), rows = blocks.rows(), side](std::int64_t first, std::int64_t count, float* out) {
                const std::int64_t begin = first / side * side;
                Floats left((first + count + side - 1) / side * side - begin);
                a.read(begin, std::ssize(left), left.data());
                std::fill_n(out, count, 0.0F);
                for (std::int64_t k = begin; k < begin + std::ssize(left); ++k) {
                    const std::int64_t start = k / side * side;
                    const float* terms = right->data() + k % rows * side;
                    for (std::int64_t i = std::max(start, first); i < std::min(start + side, first + count); ++i)
                        out[i - first] += left[k - begin] * terms[i - start];
                }
            }};
}

Term transposed(const Term& term) {
    const std::shared_ptr<const Floats> values = held(term);
    const std::int64_t rows = term.rows();
    const std::int64_t columns = term.columns();
    auto result = std::make_shared<Floats>(values->size());
    for (std::int64_t i = 0; i < std::ssize(*values); ++i) (*result)[i % columns * rows + i / columns] = (*values)[i];
    return termOf({columns, rows}, result);
}

Term rowNormsOf(const Term& term) {
    const auto read = [term](std::int64_t first, std::int64_t count, float* out) {
        Floats piece;
        for (std::int64_t row = first; row < first + count; ++row) {
            double sum = 0;
            for (std::int64_t column = 0; column < term.columns(); column += kPieceElems) {
                piece.resize(std::min(kPieceElems, term.columns() - column));
                term.read(row * term.columns() + column, std::ssize(piece), piece.data());
                for (const double value : piece) sum += value * value;
            }
            out[row - first] = static_cast<float>(std::sqrt(sum));
        }
    };
    return {{term.rows()}, read};
}

/// Turns nodes into terms, and keeps both sides of each sum.
struct Binder {
    const Formula::Operands& operands;
    std::vector<std::pair<Term, Term>> sums;

    Term bind(const Formula::Node& node) {
        if (node.kind == Kind::Number) return termOf({}, std::make_shared<Floats>(1, static_cast<float>(node.number)));
        if (node.kind == Kind::Name) return termOf(operands.at(node.name));
        Term a = bind(node.arguments[0]);
        if (node.arguments.size() == 2) return bind(node.kind, a, bind(node.arguments[1]));
        if (node.kind == Kind::Negate) return mapped(a, std::negate{});
        if (node.kind == Kind::Exp) return mapped(a, [](float value) { return std::exp(value); });
        if (node.kind == Kind::Log) return mapped(a, [](float value) { return std::log(value); });
        if (node.kind == Kind::Sqrt) return mapped(a, [](float value) { return std::sqrt(value); });
        if (node.kind == Kind::Transpose) return transposed(a);
        if (node.kind == Kind::Norm) return rowNormsOf(a);
        a.axis = static_cast<std::size_t>(node.number);
        return a;
    }

    Term bind(Kind kind, const Term& first, const Term& second) {
        if (kind == Kind::Product) {
            // A sum that ends near zero was on its way about as large as the others end.
            Term product = productOf(first, second);
            sums.emplace_back(product, product);
            return product;
        }
        if (kind == Kind::Kron) return kroneckerOf(first, second);
        if (kind == Kind::Blocks) {
            // Its sums have terms as large as the first's values.
            sums.emplace_back(first, first);
            return blockProductOf(first, second);
        }
        const Shape& shape = (second.count() > first.count() ? second : first).shape;
        const Term a = spreadOver(first, shape);
        const Term b = spreadOver(second, shape);
        if (kind == Kind::Multiply) return combined(a, b, std::multiplies{});
        if (kind == Kind::Divide) return combined(a, b, std::divides{});
        sums.emplace_back(a, b);
        return kind == Kind::Add ? combined(a, b, std::plus{}) : combined(a, b, std::minus{});
    }
};

}  // namespace

StoredArray Formula::evaluate(const Operands& operands, const Shape& shape) const {
    const Term result = Binder{operands}.bind(*m_root);
    if (result.count() != elementCount(shape))
        fail("the formula '{}' gives {}, and not {}", m_text, shapeText(result.shape), shapeText(shape));
    for (const auto& [name, values] : operands) values.storage().verifyChecksum();
    const Term kept = result.count() <= kPieceElems ? termOf(shape, held(result)) : heldIfReadInPieces(result);
    return computedArray(DType::Float32, shape, [kept](std::int64_t first, std::int64_t count, std::byte* out) {
        for (std::int64_t done = 0; done < count; done += kPieceElems)
            kept.read(first + done, std::min(kPieceElems, count - done), reinterpret_cast<float*>(out) + done);
    });
}

double Formula::largestCancelled(const Operands& operands) const {
    constexpr std::int64_t kRuns = 16;
    constexpr std::int64_t kRunElems = 512;
    Binder binder{operands};
    binder.bind(*m_root);
    float largest = 0;
    for (const auto& [a, b] : binder.sums) {
        const Term smaller = combined(a, b, [](float x, float y) { return std::min(std::abs(x), std::abs(y)); });
        for (std::int64_t first = 0; first < a.count(); first += std::max(kRunElems, a.count() / kRuns)) {
            Floats run(std::min(kRunElems, a.count() - first));
            smaller.read(first, std::ssize(run), run.data());
            for (const float value : run) largest = std::isfinite(value) ? std::max(largest, value) : largest;
        }
    }
    return largest;
}

}  // namespace layoutscope
