#include "core/report/audit_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis/audit/model_names.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/quantisation.h"
#include "core/io/quoting.h"
#include "core/report/layout_words.h"

namespace layoutscope::auditing {
namespace {

using Indices = std::vector<std::size_t>;

constexpr std::size_t kNamesShown = 4;

std::string withoutNumbers(const std::string& name) {
    std::string family;
    for (const char c : name) {
        if (!isDigit(c)) family += c;
        if (isDigit(c) && !family.ends_with('#')) family += '#';
    }
    return family;
}

/// "k_proj" for model.layers.3.self_attn.k_proj.weight, and "conv bias" for conv2.bias. A name with
/// numbers all through it stays whole.
std::string labelOf(const std::string& name) {
    std::vector<std::string> scopes =
        nameScopes(withoutNumbers(name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0))));
    for (std::string& scope : scopes) scope.erase(scope.find_last_not_of("#_-") + 1);
    std::erase(scopes, "");
    if (scopes.size() > 1 && (scopes.back() == "weight" || scopes.back() == "kernel")) {
        scopes.pop_back();
    } else if (scopes.size() > 1) {
        scopes.back().insert(0, scopes[scopes.size() - 2] + " ");
    }
    // Mixtral's w1 and w3 differ in nothing else.
    if (!scopes.empty() && scopes.back().size() == 1 && leafOf(name) == "weight") return leafOf(layerOf(name));
    return scopes.empty() || scopes.back().find('#') != std::string::npos ? name : scopes.back();
}

std::string someOf(std::vector<std::string> names) {
    if (names.size() > kNamesShown) {
        names.resize(kNamesShown);
        names.back() = "…";
    }
    return join(names, ", ");
}

/// "22 k_proj tensors" and "", or "9 tensors" and " (v_proj, o_proj)".
std::pair<std::string, std::string> subjectOf(const std::vector<std::string>& names) {
    std::vector<std::string> labels;
    for (const std::string& name : names) {
        if (labels.size() > kNamesShown) break;
        if (std::string label = labelOf(name); std::ranges::count(labels, label) == 0)
            labels.push_back(std::move(label));
    }
    const std::string count = withThousands(std::ssize(names));
    if (labels.size() > 1) return {count + " tensors", fmt::format(" ({})", someOf(labels))};
    return {fmt::format("{} {}{}tensors", count, labels[0], labels[0].empty() ? "" : " "), ""};
}

/// What pairs that are ok share, whatever their types.
std::string fineWords(const AuditedPair& pair) {
    const std::string order = orderWords(*pair.result->layout());
    const std::string done = doneWords(pair);
    return done.empty() ? order : order == "unchanged" ? done : fmt::format("{} and {}", done, order);
}

Finding findingOf(Severity kind, const std::vector<AuditedPair>& pairs, const Indices& group, std::string words) {
    const AuditedPair& first = pairs[group[0]];
    const bool hasOwnName =
        first.how == PairedBy::Tie && !first.other.entry->use && first.other.title() != first.reference.title();
    if (group.size() == 1)
        return {kind,
                fmt::format("{}{}: {}", first.reference.title(),
                            hasOwnName && kind == Severity::Failure ? ", as " + first.other.title() : "",
                            kind == Severity::Notice ? words : summaryOf(first)),
                group};
    std::vector<std::string> names;
    std::set<std::string> types;
    for (const std::size_t index : group) {
        names.push_back(pairs[index].reference.entry->name);
        types.insert(pairs[index].other.storage());
    }
    // Pairs that are ok share an order, but perhaps not a type.
    const bool areAlike = types.size() == 1 && std::ranges::all_of(group, [&](std::size_t index) {
                              return (pairs[index].reference.storage() == *types.begin()) ==
                                     (first.reference.storage() == *types.begin());
                          });
    if (kind == Severity::Fine && areAlike) words = headlineOf(first);
    if (kind == Severity::Fine && !areAlike)
        words = fmt::format("{}, as {}", words == "unchanged" ? "in the same order" : words,
                            someOf({types.begin(), types.end()}));
    const auto [subject, labels] = subjectOf(names);
    return {kind, fmt::format("{} {}{}", subject, words, labels), group};
}

/// Empty if its values can be read, as far as its description tells.
std::string whyUnreadable(const TensorEntry& entry) {
    try {
        if (entry.unsupported.empty() && entry.quantised && !entry.quantised->lacked) entry.quantised->describe();
    } catch (const Error& error) {
        return error.what();
    }
    return entry.unsupported;
}

/// LiteRT spells out the package and the class of each module in a name, and ends it with a semicolon. Where nothing is
/// wrong, the last class will do.
std::string endOfLongName(const std::string& name) {
    constexpr std::size_t kLongest = 60;
    const std::size_t last = name.find_last_of("./");
    const bool isLong =
        name.size() > kLongest && last != std::string::npos && name.find(';', last) != std::string::npos;
    return isLong ? "…" + name.substr(last + 1) : name;
}

void addUnpaired(const Audit& audit, const Entries& entries, Severity kind, std::string_view words,
                 std::vector<Finding>& findings) {
    std::vector<std::string> names;
    for (const TensorEntry* entry : entries) {
        if (const std::string reason = whyUnreadable(*entry); reason.empty()) {
            // An exporter may name a constant with a bare word, such as "where".
            const bool isBareWord = entries.size() == 1 && entry->use && wordsOf(entry->name) == Words{entry->name} &&
                                    entry->name.size() > 1;
            const std::string name = (isBareWord ? "the constant " : "") + Piece{entry}.title();
            names.push_back(kind == Severity::Fine ? endOfLongName(name) : name);
        } else {
            findings.push_back({kind == Severity::Notice && audit.failsOn(*entry) ? Severity::Failure : kind,
                                fmt::format("{}: {}, and unreadable ({})", Piece{entry}.title(), words, reason)});
        }
    }
    if (names.size() == 1) findings.push_back({kind, fmt::format("{}: {}", names[0], words)});
    if (names.size() > 1)
        findings.push_back(
            {kind, fmt::format("{} tensors {} ({})", withThousands(std::ssize(names)), words, someOf(names))});
}

/// The outermost modules of which nothing arrived. Empty unless a few of them hold all that was lost.
std::vector<std::string> modulesLostWhole(const Audit& audit, const Entries& lost) {
    std::set<std::string> arrived;
    for (const AuditedPair& pair : audit.pairs) {
        for (std::string scope = scopeOf(pair.reference.entry->name); !scope.empty() && arrived.insert(scope).second;)
            scope = scopeOf(scope.substr(0, scope.size() - 1));
    }
    std::set<std::string> modules;
    for (const TensorEntry* entry : lost) {
        // The rest of a graph's module may have no names.
        if (entry->use) return {};
        std::size_t end = entry->name.find('.');
        while (end != std::string::npos && arrived.contains(entry->name.substr(0, end + 1)))
            end = entry->name.find('.', end + 1);
        modules.insert(entry->name.substr(0, end));
    }
    const bool areFew =
        !arrived.empty() && modules.size() <= kNamesShown && lost.size() > std::max(kNamesShown, 2 * modules.size());
    return areFew ? std::vector(modules.begin(), modules.end()) : std::vector<std::string>{};
}

void addLost(const Audit& audit, std::vector<Finding>& findings) {
    std::map<std::string, Entries> byFile;
    Entries ofConfig;
    for (const TensorEntry* entry : audit.unpairedReferences) {
        const std::string file = audit.missedBy.contains(entry) ? audit.missedBy.at(entry) : "";
        (audit.calledForByConfig.contains(entry) ? ofConfig : byFile[file]).push_back(entry);
    }
    addUnpaired(audit, ofConfig, Severity::Failure, "missing, though the reference's config calls for it", findings);
    for (const auto& [file, lost] : byFile)
        addUnpaired(audit, lost, Severity::Failure, file.empty() ? "only in the reference" : "missing from " + file,
                    findings);
    const std::vector<std::string> modules = modulesLostWhole(audit, byFile[""]);
    if (modules.empty()) return;
    std::string words = fmt::format("nothing of {} arrived", join(modules, ", "));
    const auto isNumbered = [](const std::string& module) { return !blockOf(module + ".").empty(); };
    // Weights that match nothing may be those modules in another form.
    if (std::ranges::none_of(modules, isNumbered) && audit.intruders.empty()) {
        words += ". If other files hold that, audit their folder, or add";
        for (const std::string& module : modules) words += " --ignore " + shellWord(module + "*");
    }
    findings.push_back({Severity::Notice, words});
}

/// How the user settles an epsilon that no file records.
std::string epsilonAdvice(const std::string& value) {
    return fmt::format(
        R"(. If {0} is the model's own, put "batch_norm_eps": {0} in its config.json, or in a convention )"
        "for --pairs or --expect",
        value);
}

std::string settingWords(const CheckedSetting& setting) {
    const auto& [before, after, ok, layers, isNoted, isWithinOther] = setting;
    const std::string others =
        layers > 1 ? fmt::format(" (as in {} more layer{})", withThousands(layers - 1), layers > 2 ? "s" : "") : "";
    return fmt::format("{} is {}{}{}, but {} {} is {}{}{}", after.key,
                       after.assumed ? "missing, so a runtime takes " : "", after.value, others,
                       isWithinOther ? "its own" : "the reference's", before.key,
                       before.assumed ? "missing, which means " : "", before.value,
                       before.assumed && before.key == "batch_norm_eps" ? epsilonAdvice(after.value) : "");
}

std::string epsilonWords(const Epsilon& epsilon) {
    constexpr std::array kOrigins{"as recorded", "as the convention states", "as that architecture has",
                                  "the framework's default"};
    return fmt::format("an epsilon of {:.6g}, {}", epsilon.value,
                       kOrigins.at(static_cast<std::size_t>(epsilon.origin)));
}

void addEpsilonFinding(const Audit& audit, std::vector<Finding>& findings) {
    if (!audit.foldedEpsilon || !audit.foldedEpsilon->fitting) return;
    Indices failed;
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        const auto& computation = audit.pairs[i].expectation.computation;
        if (!audit.pairs[i].result->ok && computation && computation->has(Computation::Kind::Folded))
            failed.push_back(i);
    }
    if (failed.empty()) return;
    const Epsilon& expected = audit.foldedEpsilon->expected;
    const std::string fitting = fmt::format("{:.6g}", *audit.foldedEpsilon->fitting);
    findings.insert(findings.begin(),
                    {Severity::Failure,
                     fmt::format("the folded BatchNorms fit an epsilon of {} best, but should have {}{}", fitting,
                                 epsilonWords(expected),
                                 expected.origin >= Epsilon::Origin::Architecture ? epsilonAdvice(fitting) : ""),
                     failed});
}

/// Rows of a vocabulary that only one side has.
void addRowNotices(const Audit& audit, std::vector<Finding>& findings) {
    std::map<const TensorEntry*, int> uses;
    for (const AuditedPair& pair : audit.pairs) {
        ++uses[pair.reference.entry];
        ++uses[pair.other.entry];
    }
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        const AuditedPair& pair = audit.pairs[i];
        const Piece& cut = pair.other.part ? pair.other : pair.reference;
        if (!cut.part || uses[cut.entry] > 1 || !namesVocabulary(pair.reference.entry->name)) continue;
        findings.push_back(
            {Severity::Notice,
             fmt::format("{}: {} {}", pair.reference.entry->name, withThousands(cut.entry->shape[0] - cut.part->count),
                         pair.other.part ? "rows were added, which nothing can check" : "spare rows were left out"),
             {i}});
    }
}

/// "the order from hf-gguf (architecture llama) for 60, the shapes for 92".
std::string basisText(const std::vector<AuditedPair>& pairs) {
    std::map<std::pair<Basis, std::string>, std::int64_t> counts;
    for (const AuditedPair& pair : pairs) {
        const Expectation& expected = pair.expectation;
        std::string name = expected.basis == Basis::Description ? "the file's own description"
                                                                : fmt::format("the {}", nameOf(expected.basis));
        if (!expected.convention.empty()) name = expected.convention;
        if (!expected.layouts.empty()) ++counts[{expected.basis, name}];
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [source, count] : counts)
        parts.push_back(fmt::format("{} for {}", source.second, withThousands(count)));
    return parts.empty() ? "" : "the order from " + join(parts, ", ");
}

}  // namespace

std::vector<std::string> expectationsOf(const Audit& audit) {
    std::vector<std::string> lines{audit.convention.empty() ? basisText(audit.pairs)
                                                            : "what " + audit.convention + " says"};
    std::map<std::string, std::int64_t> counts;
    for (const AuditedPair& pair : audit.pairs) ++counts[computedWords(pair)];
    for (const auto& [words, count] : counts) {
        if (words.empty()) continue;
        lines.push_back(fmt::format("{} tensor{} to be {}", withThousands(count), count == 1 ? "" : "s", words));
        if (audit.foldedEpsilon && words.find("BatchNorm") != std::string::npos)
            lines.back() += ", as one side lacks its statistics, with " + epsilonWords(audit.foldedEpsilon->expected);
    }
    if (!audit.settings.empty())
        lines.push_back(fmt::format("{} setting{} as in the reference", audit.settings.size(),
                                    audit.settings.size() == 1 ? "" : "s"));
    std::erase(lines, "");
    return lines;
}

std::vector<Finding> findingsOf(const Audit& audit) {
    std::map<std::pair<Severity, std::string>, Indices> groups;
    bool mayBeIntended = false;
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        const AuditedPair& pair = audit.pairs[i];
        const PairResult& result = *pair.result;
        groups[result.ok ? std::pair(Severity::Fine, fineWords(pair)) : std::pair(Severity::Failure, headlineOf(pair))]
            .push_back(i);
        if (!pair.siblingStorage.empty()) groups[{Severity::Notice, oddityOf(pair)}].push_back(i);
        // An order that the file itself contradicts is not one to offer.
        const bool contradicted = pair.expectation.basis == Basis::Description && !pair.expectation.layouts.empty();
        mayBeIntended = mayBeIntended ||
                        (!result.ok && !contradicted && !result.computedShare &&
                         pair.expectation.objection < Objection::Unread && result.reading && result.reading->equal());
    }
    std::vector<Finding> findings;
    findings.reserve(groups.size());
    for (const auto& [key, group] : groups) findings.push_back(findingOf(key.first, audit.pairs, group, key.second));
    addLost(audit, findings);
    Entries intruders;
    Entries extra;
    Entries constants;
    for (const TensorEntry* entry : audit.unpairedOthers)
        (audit.intruders.contains(entry) ? intruders : isGraphSetting(*entry) ? constants : extra).push_back(entry);
    addUnpaired(audit, intruders, Severity::Failure, "not in the reference, and would change the model", findings);
    for (const CheckedSetting& setting : audit.settings) {
        if (!setting.ok || setting.isNoted)
            findings.push_back({setting.ok ? Severity::Notice : Severity::Failure, settingWords(setting)});
    }
    addEpsilonFinding(audit, findings);
    addRowNotices(audit, findings);
    Entries inputs;
    for (const auto& [entry, pair] : audit.inputsOfComputed) {
        if (audit.pairs[pair].result->ok) inputs.push_back(entry);
    }
    addUnpaired(audit, inputs, Severity::Fine, "checked in the tensors computed from them", findings);
    addUnpaired(audit, extra, Severity::Notice, "not in the reference", findings);
    addUnpaired(audit, constants, Severity::Fine, "only in the graph, as a shape, a limit or the like", findings);
    addUnpaired(audit, audit.ignored, Severity::Fine, "left out, as is allowed", findings);
    if (mayBeIntended && audit.convention.empty())
        findings.push_back(
            {Severity::Notice, "if that order is intended, accept it: --save FILE, and from then on --expect FILE"});
    std::ranges::stable_sort(
        findings, {}, [](const Finding& finding) { return std::pair(finding.kind, -std::ssize(finding.pairs)); });
    return findings;
}

}  // namespace layoutscope::auditing
