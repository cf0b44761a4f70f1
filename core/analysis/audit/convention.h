#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/audit/name_pattern.h"

namespace layoutscope::auditing {

/// Which tensor becomes which, and how. With several names on one side, the other side's one tensor is those, joined.
struct Rule {
    std::vector<NamePattern> reference;
    std::vector<NamePattern> other;    ///< Empty for a tensor that is to stay unpaired.
    std::vector<std::string> layouts;  ///< One for each of count(). `{x}` stands for a size or a part of the name.
    std::size_t axis = 0;              ///< Of the joined tensor.

    [[nodiscard]] std::size_t count() const { return std::max(reference.size(), other.size()); }
    [[nodiscard]] const NamePattern& referenceAt(std::size_t i) const {
        return reference[reference.size() > 1 ? i : 0];
    }
    [[nodiscard]] const NamePattern& otherAt(std::size_t i) const { return other[other.size() > 1 ? i : 0]; }
};

/// A number that layouts use: that of the first metadata key that a file has, or else the fixed one.
struct Size {
    std::vector<NamePattern> keys;
    std::optional<std::int64_t> fixed;
};

/// What a converter is meant to do to a checkpoint.
struct Convention {
    std::string name;
    std::string summary;
    bool exactNames = false;  ///< A tensor under another name than its rule's is wrong, even with the right values.
    /// The GGUF architectures whose converters follow the rules, and those that follow their names but move no values.
    std::vector<std::string> architectures;
    std::vector<std::string> plainArchitectures;
    std::map<std::string, Size> sizes;
    std::vector<NamePattern> ignored;  ///< Tensors of the reference that need no partner.
    std::vector<Rule> rules;
};

[[nodiscard]] const std::vector<Convention>& shippedConventions();
/// A shipped one by its name, or else a file. Throws an Error that names the file and the rule at fault.
[[nodiscard]] Convention loadConvention(const std::string& nameOrPath);
[[nodiscard]] Convention parseConvention(std::string name, std::string_view json);
/// JSON with a rule on each line. Sizes are left out, so the layouts must not use any.
[[nodiscard]] std::string conventionText(const Convention& convention);

/// Finds the rules that could be about a name, without trying each of the thousands that a saved audit has.
class RuleIndex {
public:
    /// `convention` must outlive the index.
    explicit RuleIndex(const Convention& convention);

    /// In the convention's order.
    [[nodiscard]] std::vector<const Rule*> rulesFor(const std::string& referenceName) const;

private:
    std::multimap<std::string, const Rule*> m_byName;
    std::vector<const Rule*> m_withBlanks;
};

}  // namespace layoutscope::auditing
