#include "core/session/pair_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <numeric>

#include "core/base/text.h"
#include "core/report/audit_page.h"
#include "core/report/audit_pictures.h"
#include "core/report/trace_words.h"

namespace layoutscope {
namespace {

using auditing::Audit;
using auditing::AuditedPair;

std::shared_ptr<const PairRow> rowOf(const std::shared_ptr<const Audit>& listings, const AuditedPair& pair,
                                     std::optional<Severity> severity, std::string account) {
    const auditing::Piece& named = pair.reference.entry != nullptr ? pair.reference : pair.other;
    return std::make_shared<const PairRow>(
        PairRow{pair,
                {severity, std::string(severity ? nameOf(*severity) : ""), std::move(account)},
                named.title(),
                pair.result ? errorText(*pair.result) : "",
                listings,
                pair.result ? pair.result->error().value_or(0) : 0});
}

PairList::Rows uncheckedRowsOf(const Audit& audit, const std::shared_ptr<const Audit>& listings) {
    PairList::Rows rows;
    for (const AuditedPair& pair : audit.pairs) rows.push_back(rowOf(listings, pair, std::nullopt, "not checked yet"));
    for (const TensorEntry* entry : audit.unpairedReferences)
        rows.push_back(rowOf(listings, {{.reference = {entry}}}, Severity::Failure, "only in the reference"));
    for (const TensorEntry* entry : audit.unpairedOthers) {
        rows.push_back(rowOf(listings, {{.other = {entry}}},
                             audit.failsOn(*entry) ? Severity::Failure : Severity::Notice,
                             audit.intruders.contains(entry) ? "not in the reference, and would change the model"
                                                             : "not in the reference"));
    }
    return rows;
}

/// The longest run of leading scopes that most of a sample of the rows have.
std::string usualPrefixOf(const PairList::Rows& rows) {
    constexpr std::size_t kSampledRows = 100;
    const std::size_t step = rows.size() / kSampledRows + 1;
    const std::string& middle = rows[rows.size() / 2]->title;
    std::string prefix;
    for (std::size_t end = middle.find_first_of("./"); end != std::string::npos;
         end = middle.find_first_of("./", end + 1)) {
        std::size_t sharing = 0;
        for (std::size_t row = 0; row < rows.size(); row += step)
            sharing += rows[row]->title.starts_with(middle.substr(0, end + 1)) ? step : 0;
        if (rows.size() == 1 || 4 * sharing < 3 * rows.size()) break;
        prefix = middle.substr(0, end + 1);
    }
    return prefix;
}

/// Like find(), but it tests both ends of `wanted` at 16 places at once. Here that is what keeps typing within a frame:
/// memmem() prepares a table at each call, and find() stops at every first letter.
/// @pre `wanted` is not empty.
std::size_t findQuickly(std::string_view text, std::string_view wanted, std::size_t from) {
    using Letters = char __attribute__((vector_size(16)));
    for (; from + wanted.size() + sizeof(Letters) <= text.size(); from += sizeof(Letters)) {
        Letters firsts;
        Letters lasts;
        std::memcpy(&firsts, &text[from], sizeof firsts);
        std::memcpy(&lasts, &text[from + wanted.size() - 1], sizeof lasts);
        const auto hits =
            std::bit_cast<std::array<std::uint64_t, 2>>((firsts == wanted.front()) & (lasts == wanted.back()));
        for (std::size_t half = 0; (hits[0] | hits[1]) != 0 && half < 2; ++half) {
            for (std::uint64_t rest = hits[half] & 0x0101010101010101; rest != 0; rest &= rest - 1) {
                const std::size_t at = from + 8 * half + std::countr_zero(rest) / 8;
                if (text.substr(at).starts_with(wanted)) return at;
            }
        }
    }
    return text.find(wanted, from);
}

auditing::AuditOptions auditOptionsOf(const ComparisonSettings& settings) {
    using auditing::NamePattern;
    auditing::AuditOptions options;
    if (!settings.expected.empty()) options.expected = auditing::loadConvention(settings.expected);
    options.pairs.emplace();
    for (const HandPair& pair : settings.handPairs) {
        auditing::Rule& rule = options.pairs->rules.emplace_back(
            auditing::Rule{.reference = {NamePattern::exactly(pair.reference)}, .layouts = {"plain"}});
        if (pair.other) rule.other.push_back(NamePattern::exactly(*pair.other));
    }
    return options;
}

}  // namespace

std::string PairRow::referenceName() const {
    return pair.reference.entry != nullptr ? pair.reference.entry->name : "";
}

std::string PairRow::otherName() const {
    return pair.other.entry != nullptr ? pair.other.entry->name : "";
}

std::string titleOf(const PairRow& row) {
    const bool hasTwoNames = row.pair.other.entry != nullptr && row.pair.other.title() != row.title;
    return row.title + (hasTwoNames ? " → " + row.pair.other.title() : "");
}

PairList::PairList(Rows rows, Plot errors, std::shared_ptr<const Audit> audit, bool finished)
    : m_rows(std::move(rows)), m_errors(std::move(errors)), m_audit(std::move(audit)), m_finished(finished) {
    index();
    if (!finished) {
        const auto done =
            std::ranges::count_if(m_rows, [](const auto& row) { return row->outcome.severity.has_value(); });
        m_outcome.account = fmt::format("{} of {} tensors checked; {} failed so far.", withThousands(done),
                                        withThousands(std::ssize(m_rows)),
                                        withThousands(std::count(m_failed.begin(), m_failed.end(), true)));
        return;
    }
    m_findings = findingsOf(*m_audit);
    for (const std::string& line : expectationsOf(*m_audit))
        m_findings.push_back({Severity::Background, "expected " + line});
    const bool ok = m_audit->ok();
    m_outcome = {ok ? Severity::Fine : Severity::Failure, ok ? "Passes" : "Fails", summaryOf(*m_audit)};
    if (!ok) m_outcome.account += " — " + m_findings.front().text;
    const auto further = std::ranges::count(m_findings, Severity::Failure, &auditing::Finding::kind) - 1;
    m_outcome.account += further > 0 ? fmt::format("; and {} more finding{}.", further, further == 1 ? "" : "s") : ".";
}

void PairList::index() {
    m_usualPrefix = usualPrefixOf(m_rows);
    std::vector<int> severities;
    std::vector<double> sizes;
    for (const auto& row : m_rows) {
        const Outcome& outcome = row->outcome;
        m_searched.append(row->title).append("\n");
        if (const std::string other = row->otherName(); other != row->title) m_searched.append(other).append("\n");
        m_searched.append(outcome.word).append(" ").append(outcome.account).append("\n");
        m_ends.push_back(m_searched.size());
        m_failed.push_back(outcome.severity == Severity::Failure);
        severities.push_back(static_cast<int>(outcome.severity.value_or(Severity::Fine)));
        // A failure that has no figure is as bad as any that has.
        sizes.push_back(!row->error.empty() ? row->relativeError : m_failed.back() ? HUGE_VAL : -1);
    }
    m_searched = toLower(m_searched);
    m_failuresFirst.resize(m_rows.size());
    std::iota(m_failuresFirst.begin(), m_failuresFirst.end(), 0);
    m_largestFirst = m_failuresFirst;
    std::ranges::stable_sort(m_failuresFirst, {}, [&](int row) { return severities[row]; });
    std::ranges::stable_sort(m_largestFirst, std::greater{}, [&](int row) { return sizes[row]; });
}

std::string PairList::labelOf(int row) const {
    constexpr std::size_t kLongestWholeTitle = 26;
    const std::string& title = m_rows[row]->title;
    const bool shortens =
        title.size() > kLongestWholeTitle && !m_usualPrefix.empty() && title.starts_with(m_usualPrefix);
    return shortens ? "…" + title.substr(m_usualPrefix.size()) : title;
}

std::vector<int> PairList::select(std::string_view filter, PairOrder order) const {
    const std::string wanted = toLower(trim(filter));
    std::vector<bool> matches(m_rows.size(), wanted.empty());
    // One search runs on over all the rows that do not match.
    for (std::size_t row = 0; !wanted.empty() && row < m_rows.size(); ++row) {
        const std::size_t found = findQuickly(m_searched, wanted, row == 0 ? 0 : m_ends[row - 1]);
        if (found == std::string::npos) break;
        while (m_ends[row] <= found) ++row;
        matches[row] = true;
    }
    std::vector<int> kept;
    kept.reserve(m_rows.size());
    for (int place = 0; place < std::ssize(m_rows); ++place) {
        const int row = order == PairOrder::AsInTheReference ? place
                        : order == PairOrder::FailuresFirst  ? m_failuresFirst[place]
                                                             : m_largestFirst[place];
        if (matches[row]) kept.push_back(row);
    }
    return kept;
}

std::optional<int> PairList::find(const std::string& reference, const std::string& other, int likely) const {
    const auto isIt = [&](const auto& row) { return row->referenceName() == reference && row->otherName() == other; };
    if (likely >= 0 && likely < std::ssize(m_rows) && isIt(m_rows[likely])) return likely;
    const auto found = std::ranges::find_if(m_rows, isIt);
    return found == m_rows.end() ? std::nullopt : std::optional(static_cast<int>(found - m_rows.begin()));
}

std::optional<int> PairList::nextFailure(int after) const {
    const auto count = static_cast<int>(m_rows.size());
    for (int step = 1; step <= count; ++step) {
        if (m_failed[(after + step) % count]) return (after + step) % count;
    }
    return std::nullopt;
}

int PairList::mostUrgent() const {
    // One tensor against a checkpoint asks which it is, and not why the rest are missing.
    if (m_audit && m_audit->other->tensors.size() == 1) return 0;
    const bool namesPairs =
        !m_findings.empty() && m_findings[0].kind == Severity::Failure && !m_findings[0].pairs.empty();
    return namesPairs ? static_cast<int>(m_findings[0].pairs[0]) : nextFailure(-1).value_or(0);
}

std::string pageOf(const PairList& list) {
    return list.trace() ? tracePage(*list.trace()) : auditPage(*list.finished());
}

std::shared_ptr<const PairList> listPairs(const std::shared_ptr<const Listing>& reference,
                                          const std::shared_ptr<const Listing>& other,
                                          const ComparisonSettings& settings, const PassControl& control,
                                          const std::function<void(std::shared_ptr<const PairList>)>& arrived) {
    if (settings.kind == ComparisonKind::Runs) {
        const tracing::TraceOptions options{settings.rawDumps.reference, settings.rawDumps.other, settings.graph};
        return std::make_shared<const PairList>(
            std::make_shared<const tracing::Trace>(runTrace(reference, other, options, control)));
    }
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kShortestPause(100);
    /// A long list is sent less often, so that making it takes a small share of the time.
    constexpr int kPausePerCost = 10;
    std::shared_ptr<const Audit> listings;
    PairList::Rows rows;
    std::optional<auditing::ErrorByLayer> errors;
    Clock::time_point due;
    // Freeing a long list takes most of a frame, so this thread keeps each until nobody else does.
    std::vector<std::shared_ptr<const PairList>> sent;
    const auto sendIfDue = [&] {
        const Clock::time_point start = Clock::now();
        if (!arrived || start < due) return;
        std::erase_if(sent, [](const auto& list) { return list.use_count() == 1; });
        arrived(sent.emplace_back(std::make_shared<const PairList>(rows, errors->plot(), listings, false)));
        due = Clock::now() + kShortestPause + kPausePerCost * (Clock::now() - start);
    };
    const auditing::AuditWatcher watcher{
        .paired =
            [&](const Audit& audit) {
                listings = std::make_shared<const Audit>(
                    Audit{.reference = audit.reference, .other = audit.other, .parts = audit.parts});
                rows = uncheckedRowsOf(audit, listings);
                errors.emplace(audit);
                sendIfDue();
            },
        .checked =
            [&](std::size_t index, const AuditedPair& pair) {
                const Severity severity = severityOf(pair);
                rows[index] =
                    rowOf(listings, pair, severity, severity == Severity::Notice ? oddityOf(pair) : summaryOf(pair));
                errors->add(index, *pair.result);
                sendIfDue();
            }};
    const auto audit =
        std::make_shared<const Audit>(runAudit(reference, other, auditOptionsOf(settings), control, watcher));
    return std::make_shared<const PairList>(std::move(rows), errors->plot(), audit, true);
}

}  // namespace layoutscope
