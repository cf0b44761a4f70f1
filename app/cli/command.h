#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "app/flags/flags.h"
#include "core/convert/target.h"
#include "core/values/file_values.h"

namespace layoutscope::cli {

/// With this, layoutscope-cli reads HDF5 for a process that must not fork: see runInChildProgram().
inline constexpr std::string_view kHdf5ChildFlag = "--hdf5-child";

/// As diff has them.
enum class ExitCode { Success = 0, Different = 1, Trouble = 2 };

/// What a command takes. Only main.cpp includes the parser, which is slow to compile.
struct Usage {
    std::string name;
    std::string summary;
    std::vector<std::string> examples;  ///< What follows the command's name.
    Flags flags;
    bool describesInput = false;
    bool describesTarget = false;
    bool choosesBackend = false;
    bool describesReference = false;
    bool takesTolerance = false;
    bool takesPart = false;
};

/// The flags that several commands have.
struct SharedFlags {
    std::string file;
    InputDescription input;
    std::string referenceFile;
    InputDescription reference;
    std::string part;
    std::string referencePart;
    TargetDescription target;
    std::string backend = "auto";
    std::string relative;
    std::string absolute;
    bool json = false;
};

class Command {
public:
    Command() = default;
    Command(const Command&) = delete;
    Command& operator=(const Command&) = delete;
    virtual ~Command() = default;

    /// The flags point into this object.
    [[nodiscard]] virtual Usage usage() = 0;
    /// Its own, and the shared ones that it takes.
    [[nodiscard]] Flags flags();
    /// Runs it once the flags are set. Throws an Error on trouble: a PrintableError if that names a flag.
    ExitCode execute();

    SharedFlags shared;

protected:
    virtual ExitCode run() = 0;

    struct ValuesSource {
        Listing listing;
        std::string name;
        Values values;
    };

    /// The tensor that the shared flags describe, as stored unless a part is asked for. Its notes go to stderr.
    [[nodiscard]] ValuesSource openSource() const;
    /// With their scales. Bare bytes and device layouts take `shape`, if one is given and they need it.
    [[nodiscard]] static ValuesSource openValues(const std::string& file, InputDescription description,
                                                 std::optional<WeightPart> part,
                                                 const std::optional<Shape>& shape = {});
    /// What --part says, if it is given.
    [[nodiscard]] std::optional<WeightPart> statedPart() const;
    /// For commands that show a tensor as it is stored: --part, or the values if --tensor names a weight that is stored
    /// under another name. Empty for what is stored.
    [[nodiscard]] std::optional<WeightPart> partAskedOf(const TensorEntry& entry) const;
    /// Its errors name the --ref- flags.
    [[nodiscard]] ValuesSource openReference() const;
    /// `options` with --rtol and --atol.
    template <typename Options>
    [[nodiscard]] Options withTolerance(Options options) const {
        options.relative = parseTolerance("--rtol", shared.relative);
        options.absolute = parseTolerance("--atol", shared.absolute);
        return options;
    }
    [[nodiscard]] static std::optional<double> parseTolerance(std::string_view flag, const std::string& text);
    /// --shape and --dtype, for a command that has no data.
    [[nodiscard]] Shape statedShape() const;
    [[nodiscard]] DType statedDType() const;
};

/// A FieldError in the description of the reference.
class ReferenceError : public FieldError {
public:
    explicit ReferenceError(const FieldError& cause) : FieldError(cause) {}
};

/// An error whose message is ready for a terminal, and may have several lines.
class PrintableError : public Error {
public:
    using Error::Error;
};

/// Returns `work()`, putting the file's name before the message of its errors.
template <typename Work>
auto namingFile(const std::string& file, const Work& work) {
    try {
        return work();
    } catch (const FieldError& error) {
        if (error.where()) throw;
        throw FieldError(error.field(), file + ": " + error.what(), error.suggestion());
    } catch (const LocatedError&) {
        throw;
    } catch (const Error& error) {
        throw Error(file + ": " + error.what());
    }
}

using CommandMaker = std::unique_ptr<Command> (*)();

/// In the order of the help.
[[nodiscard]] std::span<const CommandMaker> commandMakers();

[[nodiscard]] std::unique_ptr<Command> makeAuditCommand();
[[nodiscard]] std::unique_ptr<Command> makeBackendsCommand();
[[nodiscard]] std::unique_ptr<Command> makeCompareCommand();
[[nodiscard]] std::unique_ptr<Command> makeConvertCommand();
[[nodiscard]] std::unique_ptr<Command> makeDTypesCommand();
[[nodiscard]] std::unique_ptr<Command> makeExplainCommand();
[[nodiscard]] std::unique_ptr<Command> makeGuessCommand();
[[nodiscard]] std::unique_ptr<Command> makeInfoCommand();
[[nodiscard]] std::unique_ptr<Command> makeLayoutsCommand();
[[nodiscard]] std::unique_ptr<Command> makeMapCommand();
[[nodiscard]] std::unique_ptr<Command> makeProbeCommand();
[[nodiscard]] std::unique_ptr<Command> makeTraceCommand();

}  // namespace layoutscope::cli
