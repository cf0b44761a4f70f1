#include "core/report/code/cast_code.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace layoutscope {
namespace {

bool isNativeToNumPy(DType dtype) {
    return bitsOf(dtype) >= (isFloat(dtype) ? 16 : 8) && dtype != DType::BFloat16;
}

double lowestOf(DType dtype) {
    return valueOf(lowestBits(dtype), dtype);
}

double highestOf(DType dtype) {
    return valueOf(highestBits(dtype), dtype);
}

class CastWriter {
public:
    CastWriter(const Conversion& conversion, ArrayLibrary library)
        : m_library(library), m_now(conversion.source.dtype()), m_to(conversion.dtype), m_options(conversion.cast) {}

    std::vector<std::string> write() {
        if (m_now == m_to && !m_options.rescale) return {};
        const bool inexactAsFloat32 = m_options.rescale || (bitsOf(m_now) >= 32 && m_now != DType::Float32);
        if (m_options.rescale) rescale(*m_options.rescale);
        if (m_library == ArrayLibrary::NumPy && !isNativeToNumPy(m_now))
            castTo(isFloat(m_now) ? DType::Float32 : DType::Int8);
        if (isFloat(m_to)) {
            limitFloat();
        } else if (m_to != DType::Bool && isFloat(m_now)) {
            floatToInteger();
        } else if (m_to != DType::Bool && m_options.saturate) {
            clampInteger();
        }
        castTo(m_to);
        const bool viaFloat32 = m_library == ArrayLibrary::NumPy ? !isNativeToNumPy(m_to) : bitsOf(m_to) < 32;
        if (inexactAsFloat32 && isFloat(m_to) && viaFloat32)
            m_lines.back() += "  # Rounds twice, so it may be one step off.";
        return m_lines;
    }

private:
    [[nodiscard]] const char* module() const { return m_library == ArrayLibrary::NumPy ? "np" : "torch"; }

    void assign(const std::string& value) { m_lines.push_back("x = " + value); }

    void castTo(DType dtype) {
        if (std::exchange(m_now, dtype) == dtype) return;
        assign(
            fmt::format("x.{}({})", m_library == ArrayLibrary::NumPy ? "astype" : "to", dtypeCode(dtype, m_library)));
    }

    void clip(const std::string& lowest, const std::string& highest) {
        assign(fmt::format("{}.clip(x, {}, {})", module(), lowest, highest));
    }

    void rescale(Rescale factors) {
        castTo(DType::Float64);
        assign(fmt::format("x * {} + {}", floatCode(factors.scale), floatCode(factors.bias)));
        if (!isFloat(m_to) && m_to != DType::Bool) assign(fmt::format("{}.round(x)", module()));
    }

    void limitFloat() {
        const Specials specials = formatOf(m_to).specials;
        const bool overflows = isFloat(m_now) || highestOf(m_now) > highestOf(m_to) || lowestOf(m_now) < lowestOf(m_to);
        if (m_options.saturate && overflows) {
            castTo(DType::Float64);
            clip(floatCode(lowestOf(m_to)), floatCode(highestOf(m_to)));
        } else if (overflows && m_to == DType::Float8E4M3Fn && m_library == ArrayLibrary::PyTorch) {
            if (m_now != DType::Float64) castTo(DType::Float32);
            assign("torch.where(x.abs() > 464, torch.nan, x)  # Some versions would clamp instead.");
        } else if (specials == Specials::ExponentOnly) {
            castTo(DType::Float64);
            assign(
                fmt::format("{0}.where(x > 0, {0}.clip(x, {1}, None), {0}.nan)", module(), floatCode(lowestOf(m_to))));
        }
        if (specials == Specials::None && isFloat(m_now)) assign(fmt::format("{}.nan_to_num(x)", module()));
    }

    void floatToInteger() {
        castTo(DType::Float64);
        assign(fmt::format("{}.nan_to_num(x)", module()));
        // No float64 is the largest 64-bit integer, so what lies beyond it is set afterwards.
        const double highest = bitsOf(m_to) == 64 ? std::nextafter(highestOf(m_to), 0) : highestOf(m_to);
        if (bitsOf(m_to) == 64) m_lines.push_back("beyond = x > " + floatCode(highest));
        clip(floatCode(lowestOf(m_to)), floatCode(highest));
        if (bitsOf(m_to) == 4) castTo(DType::Int8);
        if (bitsOf(m_to) != 64) return;
        castTo(m_to);
        if (m_library == ArrayLibrary::PyTorch && m_to == DType::UInt64) {
            assign("x.view(torch.int64).masked_fill(beyond, -1).view(torch.uint64)");
            return;
        }
        assign(fmt::format("{0}.where(beyond, {0}.asarray({1}, dtype={2}), x)", module(),
                           valueCode(highestBits(m_to), m_to), dtypeCode(m_to, m_library)));
    }

    void clampInteger() {
        if (lowestOf(m_now) >= lowestOf(m_to) && highestOf(m_now) <= highestOf(m_to)) return;
        // PyTorch cannot compare its wider unsigned types.
        if (m_library == ArrayLibrary::PyTorch && m_now == DType::UInt64) {
            assign("x.view(torch.int64)");
            assign("torch.where(x < 0, 2**63 - 1, x)");
            m_now = DType::Int64;
        } else if (m_library == ArrayLibrary::PyTorch && (m_now == DType::UInt16 || m_now == DType::UInt32)) {
            castTo(DType::Int64);
        }
        const DType below = lowestOf(m_now) > lowestOf(m_to) ? m_now : m_to;
        const DType above = highestOf(m_now) < highestOf(m_to) ? m_now : m_to;
        clip(valueCode(lowestBits(below), below), valueCode(highestBits(above), above));
    }

    ArrayLibrary m_library;
    DType m_now;
    DType m_to;
    CastOptions m_options;
    std::vector<std::string> m_lines;
};

}  // namespace

std::string dtypeCode(DType dtype, ArrayLibrary library) {
    if (library == ArrayLibrary::PyTorch) return bitsOf(dtype) == 4 ? "" : fmt::format("torch.{}", nameOf(dtype));
    if (dtype == DType::Bool) return "np.bool_";
    return fmt::format("{}.{}", isNativeToNumPy(dtype) ? "np" : "ml_dtypes", nameOf(dtype));
}

std::string floatCode(double value) {
    if (std::isnan(value)) return "float(\"nan\")";
    if (std::isinf(value)) return fmt::format("float(\"{}\")", value);
    const std::string text = fmt::format("{}", value);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string valueCode(std::uint64_t bits, DType dtype) {
    if (dtype == DType::Bool) return bits != 0 ? "True" : "False";
    return isFloat(dtype) ? floatCode(valueOf(bits, dtype)) : valueText(bits, dtype);
}

std::vector<std::string> castCode(const Conversion& conversion, ArrayLibrary library) {
    return CastWriter(conversion, library).write();
}

}  // namespace layoutscope
