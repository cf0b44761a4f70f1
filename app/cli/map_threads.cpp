#include "app/cli/map_threads.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/threads/access_words.h"
#include "core/threads/gluon_count.h"
#include "core/threads/spellings.h"

namespace layoutscope::cli {
namespace {

Json ownersJson(const ThreadLayout& threads, std::int64_t element) {
    Json owners = Json::array();
    for (const Owner owner : threads.ownersOf(element)) owners.push_back({owner.thread, owner.reg});
    return owners;
}

Json accessJson(const TileAccess& tile, const WarpAccess& access) {
    Json json;
    json["warp"] = access.warp;
    json["registers"] = tile.loads()[access.load];
    json["sectors"] = access.sectors;
    json["phases"] = access.phases;
    json["passes"] = access.passes;
    json["ways"] = access.ways;
    json["collisions"] = Json::array();
    for (const Collision& collision : access.collisions) {
        Json& added = json["collisions"].emplace_back();
        added["bank"] = collision.bank;
        added["words"] = collision.words;
        added["lanes"] = lanesIn(collision);
    }
    return json;
}

Json totalsJson(const TileAccess& access) {
    Json out;
    out["ldmatrix"] = access.options().ldmatrix;
    out["vector_elements"] = access.vectorElements();
    out["vector_bits"] = access.vectorBits();
    out["loads"] = access.loads().size();
    out["sectors"] = access.total(&WarpAccess::sectors);
    out["phases"] = access.total(&WarpAccess::phases);
    out["passes"] = access.total(&WarpAccess::passes);
    out["worst"] = accessJson(access, access.worst());
    return out;
}

}  // namespace

std::string ownersText(const ThreadLayout& threads, std::int64_t element) {
    std::vector<std::string> texts;
    for (const Owner owner : threads.ownersOf(element)) texts.push_back(fmt::format("T{}:{}", owner.thread, owner.reg));
    return texts.empty() ? "-" : join(texts, "|");
}

void addThreads(Json& json, const ThreadLayout& threads, const std::optional<Index>& element, bool all) {
    json["threads"] = threads.threadCount();
    json["registers"] = threads.registerCount();
    json["lanes_per_warp"] = threads.lanesPerWarp();
    json["threads_cute"] = orNull(cuteText(threads));
    json["threads_linear"] = orNull(linearText(threads));
    if (element) json["held_by"] = ownersJson(threads, flatten(threads.shape(), *element));
    if (!all) return;
    Json& owners = json["owners"];
    for (std::int64_t at = 0, count = elementCount(threads.shape()); at < count; ++at)
        owners.push_back(ownersJson(threads, at));
}

void addThreads(std::vector<Row>& rows, const ThreadLayout& threads, const std::optional<Index>& element) {
    rows.push_back({"threads", describeThreads(threads)});
    if (const std::string text = cuteText(threads); !text.empty()) rows.push_back({"  as CuTe", text});
    if (const std::string text = linearText(threads); !text.empty()) rows.push_back({"  as linear", text});
    if (element) rows.push_back({"held by", ownersText(threads, flatten(threads.shape(), *element))});
}

void addAccess(Json& json, const TileAccess& access, bool all) {
    Json& out = json["access"] = totalsJson(access);
    out["with_ldmatrix"] = nullptr;
    if (const std::optional<TileAccess> matrices = withLdmatrix(access)) out["with_ldmatrix"] = totalsJson(*matrices);
    const std::optional<GluonCount> gluon = gluonCountOf(access);
    out["gluon_bank_conflicts"] = gluon ? Json(gluon->conflicts) : Json();
    out["remedies"] = Json::array();
    for (const Remedy& remedy : findRemedies(access)) {
        Json& added = out["remedies"].emplace_back();
        added["kind"] = remedy.kind == Remedy::Kind::Swizzle ? "swizzle" : "padding";
        added["change"] = remedy.change;
        added["layout"] = remedy.layout;
        added["extra_bytes"] = remedy.extraBytes;
    }
    if (!all) return;
    for (const WarpAccess& each : access.accesses()) out["each"].push_back(accessJson(access, each));
}

void addAccess(std::vector<Row>& rows, const TileAccess& access) {
    constexpr std::size_t kMostCollisions = 4;
    rows.push_back({"loads", describeLoads(access)});
    rows.push_back({"sectors", describeSectors(access)});
    rows.push_back({"banks", describeBanks(access)});
    if (const std::string text = describeGluon(access); !text.empty()) rows.push_back({"", text});
    if (const std::string text = describeLdmatrix(access); !text.empty()) rows.push_back({"with ldmatrix", text});
    if (!access.hasConflicts()) return;

    const WarpAccess& worst = access.worst();
    rows.push_back({"worst access",
                    fmt::format("warp {}, register{} {}", worst.warp, access.loads()[worst.load].size() == 1 ? "" : "s",
                                numberRanges(access.loads()[worst.load]))});
    for (std::size_t at = 0; at < std::min(worst.collisions.size(), kMostCollisions); ++at)
        rows.push_back({"", describeCollision(worst.collisions[at])});
    if (worst.collisions.size() > kMostCollisions)
        rows.push_back({"", fmt::format("and {} more", worst.collisions.size() - kMostCollisions)});
    const std::vector<Remedy> remedies = findRemedies(access);
    for (const Remedy& remedy : remedies) {
        rows.push_back({&remedy == &remedies.front() ? "to remove them" : "or", describeRemedy(remedy)});
        rows.push_back({"", remedy.layout});
    }
    if (remedies.empty()) rows.push_back({"to remove them", "no single swizzle or padding was found that does"});
}

void printAccesses(const TileAccess& access) {
    std::vector<Row> rows;
    for (const WarpAccess& each : access.accesses()) {
        std::vector<std::string> lanes;
        lanes.reserve(each.collisions.size());
        for (const Collision& collision : each.collisions) lanes.push_back(numberRanges(lanesIn(collision)));
        rows.push_back({std::to_string(each.warp), numberRanges(access.loads()[each.load]),
                        std::to_string(each.sectors), std::to_string(each.phases), std::to_string(each.passes),
                        join(lanes, "; ")});
    }
    printTable({"warp", "registers", "sectors", "phases", "passes", "lanes that collide"}, rows);
}

}  // namespace layoutscope::cli
