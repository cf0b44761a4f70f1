#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/layout/layout_error.h"

namespace layoutscope {

// GCC 12 takes the scoped Field::Shape to shadow the alias Shape.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
/// Something that the user fills in: a flag of the command line, or a box in the window.
enum class Field { Tensor, Format, DType, Shape, From, Offset, Strides, ByteOrder, To, Cast, Scale, Bias, Fill };
#pragma GCC diagnostic pop

/// An error that changing one field would mend. The message names no flag, so that it suits the window too.
class FieldError : public Error {
public:
    FieldError(Field field, const std::string& message, std::string suggestion = {})
        : Error(message), m_field(field), m_suggestion(std::move(suggestion)) {}
    FieldError(Field field, const LayoutError& cause) : Error(cause.what()), m_field(field), m_where(cause.where()) {}

    [[nodiscard]] Field field() const { return m_field; }
    /// The part of a layout's text that is at fault.
    [[nodiscard]] std::optional<TextSpan> where() const { return m_where; }
    /// Text for the field that would fit, such as the largest logical shape; empty if there is none.
    [[nodiscard]] const std::string& suggestion() const { return m_suggestion; }

private:
    Field m_field;
    std::optional<TextSpan> m_where;
    std::string m_suggestion;
};

/// Returns `work()`, and lays any error that does not yet name a field at this one.
template <typename Work>
auto blaming(Field field, const Work& work) {
    try {
        return work();
    } catch (const FieldError&) {
        throw;
    } catch (const LayoutError& error) {
        throw FieldError(field, error);
    } catch (const Error& error) {
        throw FieldError(field, error.what());
    }
}

}  // namespace layoutscope
