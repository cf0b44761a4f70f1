#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/caller.h"
#include "app/cli/console.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/layout/user_layouts.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {
namespace {

std::optional<WeightPart> parsePart(std::string_view flag, const std::string& text) {
    if (text.empty()) return std::nullopt;
    return namingFile(std::string(flag), [&] { return parseWeightPart(trim(text)); });
}

}  // namespace

std::span<const CommandMaker> commandMakers() {
    static constexpr std::array kMakers{makeInfoCommand,    makeConvertCommand, makeMapCommand,    makeCompareCommand,
                                        makeExplainCommand, makeGuessCommand,   makeProbeCommand,  makeAuditCommand,
                                        makeTraceCommand,   makeLayoutsCommand, makeDTypesCommand, makeBackendsCommand};
    return kMakers;
}

Flags Command::flags() {
    Usage taken = usage();
    Flags all = std::move(taken.flags);
    const auto add = [&](Flags more) { std::ranges::move(more, std::back_inserter(all)); };
    if (taken.takesTolerance) {
        all.push_back({"--rtol", "R", "Relative tolerance, in place of the default", &shared.relative});
        all.push_back({"--atol", "A", "Absolute tolerance, likewise", &shared.absolute});
    }
    if (taken.takesPart) {
        const std::string parts = "values|codes|scales|zeros";
        all.push_back({"--part", parts, "Which part of a quantised weight", &shared.part});
        if (taken.describesReference)
            all.push_back({"--ref-part", parts, "Likewise, of the reference", &shared.referencePart});
    }
    all.push_back({"--json", "", "Print JSON, for scripts", &shared.json});
    if (taken.describesInput) add(inputFlags(shared.input));
    if (taken.describesReference) add(inputFlags(shared.reference, "ref-"));
    if (taken.describesTarget) add(targetFlags(shared.target));
    if (taken.choosesBackend) add(backendFlags(shared.backend));
    return all;
}

ExitCode Command::execute() {
    try {
        expandOperatorName(shared.input.from, shared.target.to);
        return run();
    } catch (const ReferenceError& error) {
        throw PrintableError(explainFieldError(error, shared.reference, {}, "ref-"));
    } catch (const FieldError& error) {
        std::string text = explainFieldError(error, shared.input, shared.target);
        // The layout that was not found may be one of the user's own, left out for a mistake.
        for (const std::string& problem : error.where() ? userLayouts().problems : std::vector<std::string>{}) {
            text += fmt::format("\nnote: {}", printable(problem));
        }
        throw PrintableError(text);
    }
}

Command::ValuesSource Command::openSource() const {
    Listing listing = caller().open(shared.file, shared.input);
    printNotes(listing.notes);
    const TensorEntry& entry =
        namingFile(shared.file, [&] { return std::cref(findTensor(listing, shared.input.tensor)); });
    const std::optional<WeightPart> part = partAskedOf(entry);
    const ValuesInput input = namingFile(shared.file, [&]() -> ValuesInput {
        if (part || entry.blocks) return readValues(entry, shared.input, part);
        const auto [tensor, notes] = readTensor(entry, shared.input);
        return {tensor, notes};
    });
    printNotes(input.notes);
    const bool renamed = part == WeightPart::Values && entry.quantised && !entry.quantised->name.empty();
    std::string name = renamed ? entry.quantised->name : entry.name;
    return {std::move(listing), std::move(name), input.values};
}

Command::ValuesSource Command::openValues(const std::string& file, InputDescription description,
                                          std::optional<WeightPart> part, const std::optional<Shape>& shape) {
    Listing listing = caller().open(file, description);
    printNotes(listing.notes);
    return namingFile(file, [&]() -> ValuesSource {
        const TensorEntry& entry = findTensor(listing, description.tensor);
        if (shape) description = withShapeIfNeeded(description, entry, *shape);
        const ValuesInput input = readValues(entry, description, part);
        printNotes(input.notes);
        std::string name = entry.name;
        return {std::move(listing), std::move(name), input.values};
    });
}

Command::ValuesSource Command::openReference() const {
    try {
        return openValues(shared.referenceFile, shared.reference, parsePart("--ref-part", shared.referencePart));
    } catch (const FieldError& error) {
        throw ReferenceError(error);
    }
}

std::optional<WeightPart> Command::statedPart() const {
    return parsePart("--part", shared.part);
}

std::optional<WeightPart> Command::partAskedOf(const TensorEntry& entry) const {
    if (const std::optional<WeightPart> part = statedPart()) return part;
    const bool namesWeight = entry.quantised && !entry.name.ends_with(shared.input.tensor);
    return namesWeight ? std::optional(WeightPart::Values) : std::nullopt;
}

std::optional<double> Command::parseTolerance(std::string_view flag, const std::string& text) {
    if (text.empty()) return std::nullopt;
    const std::optional<double> value = parseReal(trim(text));
    if (!value || !std::isfinite(*value) || *value < 0) fail("{}: '{}' is not a number from 0 up", flag, text);
    return value;
}

Shape Command::statedShape() const {
    return blaming(Field::Shape, [&] {
        Shape shape = parseShape(shared.input.shape);
        if (std::ranges::count(shape, -1) > 0) fail("there is no data to infer the -1 from");
        static_cast<void>(elementCount(shape));
        return shape;
    });
}

DType Command::statedDType() const {
    return blaming(Field::DType, [&] { return parseDType(shared.input.dtype); });
}

}  // namespace layoutscope::cli
