#include <algorithm>

#include "core/analysis/audit/audit.h"
#include "core/io/reader.h"
#include "core/layout/user_layouts.h"
#include "core/session/workspace.h"
#include "tests/fuzz/targets.h"
#include "tests/support/format_samples.h"

namespace layoutscope::fuzz {
namespace {

std::vector<std::string> resourcesIn(const char* folder) {
    std::vector<std::string> texts;
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(LAYOUTSCOPE_RESOURCES) / folder)) {
        texts.emplace_back(SourceFile::open(file.path()).bytes);
    }
    return texts;
}

const Shape kShownShape{2, 3, 4};

/// Draws a pane as the window would.
void drawPane(const Workspace& workspace, Side side) {
    static const Scene scene = [] {
        const Tensor source({.storage = Buffer::copyOf(std::array<std::byte, 24>{std::byte{9}}), .shape = kShownShape});
        return makeScene(makeConversion(source, {.cast = "float16"}), Converter("cpu"));
    }();
    const Framing& framing = workspace.framing;
    if (!suits(framing.arrangements[side], kShownShape)) return;
    const std::vector<Grid> planes = planesOf(kShownShape, framing.arrangements[side], 1);
    const Projection view(planes.front(), framing.cameras[side], {40, 30});
    const Colouring& colouring = workspace.settings.colouring;
    const bool selected = framing.selection && suits(*framing.selection, kShownShape);
    const Raster raster =
        poolCells(rasterSourceOf(scene, side, planes, colouring, selected ? framing.selection : std::nullopt),
                  Bins::inView(view.y(), 30, 1), Bins::inView(view.x(), 40, 1));
    const Argb colour = colourScaleOf(scene, side, colouring, {}, false).colourOf(raster.at(0, 0).high);
    require(colour >> 24 == 0xFF, "a cell's colour is opaque");
}

void checkWorkspace(std::string_view input) {
    const Workspace workspace = parseWorkspace(input, "/views");
    const std::string saved = workspaceJson(workspace, "/views");
    require(parseWorkspace(saved, "/views").framing == workspace.framing, "the framing opens as it was saved");
    for (const Side side : kSides) drawPane(workspace, side);
}

std::vector<std::string> workspaceSeeds() {
    std::vector<std::string> seeds = resourcesIn("lessons");
    seeds.emplace_back(R"({"layoutscope": 1, "folder": "../dumps", "pitch": 8, "saturate": true,
        "colour": {"by": "index", "axis": 1, "map": "log", "low": -1.5, "high": 2e3},
        "source": {"axes": ["slider", "colour", "columns"], "at": [1, 0, 0], "bgr": true, "cell": 30.5, "x": 4, "y": 1},
        "result": {"axes": ["tiles", "rows", "columns"]},
        "selection": {"side": "result", "slot": 5, "first": [0, 1, 1], "last": [1, 2, 3]}})");
    seeds.emplace_back(R"({"layoutscope": 2, "compare": "checkpoints", "reference": {"folder": "a", "tensor": "w"},
        "file": "b.gguf", "as-stored": true, "expect": "rules.json", "pairs": [{"reference": "w", "other": "v"}],
        "later-outputs": ["c.bin"]})");
    return seeds;
}

std::shared_ptr<const Listing> checkpointOf(const std::vector<std::string>& names) {
    std::vector<SampleTensor> tensors;
    tensors.reserve(names.size());
    for (const std::string& name : names)
        tensors.push_back({name, "F32", {4, 2}, samples::floats({1, 2, 3, 4, 5, 6, 7, 8})});
    const std::string file = ggufFile(tensors, {{"llama.attention.head_count", 2}});
    const SharedStorage bytes = Buffer::copyOf(std::as_bytes(std::span(file)));
    return std::make_shared<Listing>(listFile({"model", bytes, viewOf(bytes->bytes())}));
}

void checkConvention(std::string_view input) {
    using namespace auditing;
    static const auto reference = checkpointOf({"model.layers.0.self_attn.q_proj.weight", "fc.weight", "q", "k"});
    static const auto other = checkpointOf({"blk.0.attn_q.weight", "fc/kernel:0", "qk"});
    const Convention convention = parseConvention("fuzz", input);
    const std::string saved = conventionText(convention);
    require(conventionText(parseConvention("fuzz", saved)) == saved, "a convention opens as it was saved");
    static_cast<void>(runAudit(reference, other, {.expected = convention}));
}

std::vector<std::string> conventionSeeds() {
    std::vector<std::string> seeds = resourcesIn("conventions");
    seeds.emplace_back(R"({"version": 1, "exact_names": true, "sizes": {"n": 2, "h": "*.head_count"}, "ignore": "*/x",
        "rules": [{"reference": ["q", "k"], "other": "qk", "axis": 1, "layout": "(a b) c -> (b a) c, a=={n}"}, // joined
                  {"reference": "{layer}.weight", "other": "*/{layer}/kernel:0", "layout": "o i -> i o"}]})");
    seeds.emplace_back(R"json({"sizes": {"n": 2}, "values": [{"reference": "q", "shape": "{n},-1",
        "becomes": "-exp(x) * along(1, norm(k)) / sqrt(n) + 1e-3 * (transpose(k) @ o)",
        "with": {"k": "k"}, "with_other": {"o": "fc/kernel:0"}}]})json");
    return seeds;
}

void checkLayouts(std::string_view input) {
    static const ScratchFolder folder;
    const UserLayouts layouts = readUserLayouts(folder.write("layouts.json", input));
    for (const CatalogEntry& entry : layouts.entries) {
        const auto clashes = [&](const CatalogEntry& builtIn) { return isCalled(builtIn, entry.name); };
        require(std::ranges::none_of(builtInCatalog(), clashes), "no built-in name is taken");
    }
    if (!layouts.problems.empty()) throw Error(layouts.problems.front());
}

std::vector<std::string> layoutsSeeds() {
    return {R"({"version": 1, "layouts": [{"name": "Board_8", "pattern": "n (c1 c0) h w -> n c1 h w c0, c0=8",
        "aliases": ["B-8"], "vendor": "Ours", "summary": "Eight at a time."}, /* short */ {"name": "B.2", "pattern": "Board_8"}]})"};
}

}  // namespace

std::vector<Target> storedTargets() {
    return {{"workspace", checkWorkspace, workspaceSeeds},
            {"convention", checkConvention, conventionSeeds},
            {"layouts", checkLayouts, layoutsSeeds}};
}

}  // namespace layoutscope::fuzz
