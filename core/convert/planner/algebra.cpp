#include "core/convert/planner/algebra.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"

namespace layoutscope::planner {

Sum& Sum::add(const Sum& other, std::int64_t factor) {
    constant += other.constant * factor;
    for (const Term& term : other.terms) add(term.variable, term.coefficient * factor);
    return *this;
}

Sum& Sum::add(int variable, std::int64_t coefficient) {
    const auto found = std::ranges::find(terms, variable, &Term::variable);
    if (found == terms.end()) {
        if (coefficient != 0) terms.push_back({variable, coefficient});
        return *this;
    }
    found->coefficient += coefficient;
    if (found->coefficient == 0) terms.erase(found);
    return *this;
}

std::int64_t Sum::coefficientOf(int variable) const {
    const auto found = std::ranges::find(terms, variable, &Term::variable);
    return found == terms.end() ? 0 : found->coefficient;
}

std::int64_t Sum::evaluate(const std::vector<std::int64_t>& values) const {
    std::int64_t result = constant;
    for (const Term& term : terms) result += term.coefficient * values[term.variable];
    return result;
}

Algebra::Algebra(const Shape& loopExtents) {
    for (const std::int64_t extent : loopExtents) {
        m_variables.push_back({.range = {0, extent - 1}, .loops = LoopSet{1} << m_variables.size()});
    }
}

std::pair<Sum, Sum> Algebra::divide(const Sum& value, std::int64_t divisor) {
    if (m_reshape) return {};
    const Sum simple = simplify(value);
    Sum quotient;
    Sum rest{simple.constant};
    for (const auto [variable, coefficient] : simple.terms) {
        if (coefficient % divisor == 0) {
            quotient.add(variable, coefficient / divisor);
        } else {
            rest.add(variable, coefficient);
        }
    }
    quotient.constant = floorDiv(rangeOf(rest).least, divisor);
    rest.constant -= quotient.constant * divisor;
    const std::int64_t most = rangeOf(rest).most;
    if (most < divisor) return {quotient, rest};

    const Sum::Term top = std::ranges::max(rest.terms, {}, [](Sum::Term term) { return std::abs(term.coefficient); });
    if (reshapeToDivide(rest, top, divisor)) return {};

    // Blocks of 48 and of 32 share blocks of 16, which can stay linear while the rest goes into a table.
    const std::int64_t shared = std::gcd(divisor, top.coefficient);
    if (shared > 1) {
        const auto [blocks, within] = divide(rest, shared);
        const auto [high, low] = divide(blocks, divisor / shared);
        return {quotient.add(high), Sum(within).add(low, shared)};
    }
    quotient.add(define({Operation::Quotient, {0, most / divisor}, rest, {}, divisor}));
    return {quotient, define({Operation::Remainder, {0, divisor - 1}, rest, {}, divisor})};
}

/// Works if the top term is a loop whose steps tile the divisor, and the lower terms never carry into it.
bool Algebra::reshapeToDivide(const Sum& value, Sum::Term top, std::int64_t divisor) {
    const std::int64_t step = std::abs(top.coefficient);
    if (!isLoop(top.variable) || divisor % step != 0) return false;
    const Interval lower = rangeOf(Sum(value).add(top.variable, -top.coefficient));
    if (floorDiv(lower.least, step) != floorDiv(lower.most, step)) return false;

    const std::int64_t period = divisor / step;
    const std::int64_t phase = floorDiv(lower.least, step) % period;
    const std::int64_t firstBlock = top.coefficient > 0 ? period - phase : phase + 1;
    const std::int64_t extent = m_variables[top.variable].range.most + 1;
    if (firstBlock == period && extent % period == 0) {
        m_reshape = {Reshape::Kind::Refine, top.variable, period};
    } else if (m_mayCut) {
        m_reshape = {Reshape::Kind::Cut, top.variable, firstBlock == period ? extent / period * period : firstBlock};
    }
    return m_reshape.has_value();
}

Sum Algebra::lookUp(const std::vector<std::int64_t>& list, std::int64_t most, const Sum& position) {
    return define({Operation::LookUp, {0, most}, position, {}, 0, &list});
}

Sum Algebra::exclusiveOr(const Sum& value, const Sum& key, std::int64_t extent) {
    if (key.terms.empty() && key.constant == 0) return value;
    return define({Operation::ExclusiveOr, {0, extent - 1}, value, key});
}

Sum Algebra::repeat(Border::Mode mode, const Sum& position, std::int64_t extent) {
    if (m_reshape) return {};
    const Interval range = rangeOf(position);
    if (range.least >= 0 && range.most < extent) return position;
    if (range.most < 0 || range.least >= extent) {
        const std::int64_t edge = range.most < 0 ? 0 : extent - 1;
        return mode == Border::Mode::Replicate ? Sum{edge} : Sum{2 * edge}.add(position, -1);
    }
    if (m_mayCut && position.terms.size() == 1 && isLoop(position.terms[0].variable) &&
        position.terms[0].coefficient == 1 && (loopsOf(position) & m_keptBorders) == 0) {
        m_reshape = {Reshape::Kind::Cut, position.terms[0].variable, (range.least < 0 ? 0 : extent) - range.least};
        return {};
    }
    const Operation operation = mode == Border::Mode::Reflect ? Operation::Reflect : Operation::Replicate;
    return define({operation, {0, extent - 1}, position, {}, extent});
}

Sum Algebra::simplify(Sum value) const {
    for (int remainder = static_cast<int>(m_variables.size()) - 1; remainder > 0; --remainder) {
        const Variable& variable = m_variables[remainder];
        if (variable.operation != Operation::Remainder) continue;
        const int quotient = remainder - 1;
        const std::int64_t factor = value.coefficientOf(remainder);
        if (factor == 0 || value.coefficientOf(quotient) != factor * variable.parameter) continue;
        value.add(remainder, -factor).add(quotient, -factor * variable.parameter).add(variable.operand, factor);
    }
    return value;
}

Interval Algebra::rangeOf(const Sum& value) const {
    Interval range{value.constant, value.constant};
    for (const auto [variable, coefficient] : value.terms) {
        const Interval own = m_variables[variable].range;
        range.least += coefficient * (coefficient > 0 ? own.least : own.most);
        range.most += coefficient * (coefficient > 0 ? own.most : own.least);
    }
    return range;
}

LoopSet Algebra::loopsOf(const Sum& value) const {
    LoopSet loops = 0;
    for (const Sum::Term& term : value.terms) loops |= m_variables[term.variable].loops;
    return loops;
}

void Algebra::evaluate(LoopSet loops, std::vector<std::int64_t>& values) const {
    for (std::size_t at = 0; at < m_variables.size(); ++at) {
        const Variable& variable = m_variables[at];
        if (variable.operation != Operation::Counter && (variable.loops & ~loops) == 0)
            values[at] = compute(variable, values);
    }
}

std::int64_t Algebra::compute(const Variable& variable, const std::vector<std::int64_t>& values) {
    const std::int64_t operand = variable.operand.evaluate(values);
    switch (variable.operation) {
        case Operation::Quotient:
            return floorDiv(operand, variable.parameter);
        case Operation::Remainder:
            return operand - floorDiv(operand, variable.parameter) * variable.parameter;
        case Operation::LookUp:  // At a padding point the operand may be anything.
            return (*variable.list)[std::clamp<std::int64_t>(operand, 0, std::ssize(*variable.list) - 1)];
        case Operation::ExclusiveOr:
            return operand ^ variable.key.evaluate(values);
        case Operation::Reflect:
            return repeatedPosition(Border::Mode::Reflect, operand, variable.parameter);
        default:
            return repeatedPosition(Border::Mode::Replicate, operand, variable.parameter);
    }
}

Sum Algebra::define(Variable variable) {
    variable.loops = loopsOf(variable.operand) | loopsOf(variable.key);
    if (variable.loops == 0) return {compute(variable, {})};
    m_variables.push_back(std::move(variable));
    return Sum{}.add(static_cast<int>(m_variables.size()) - 1, 1);
}

}  // namespace layoutscope::planner
