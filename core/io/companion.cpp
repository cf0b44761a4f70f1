#include "core/io/companion.h"

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/compression.h"
#include "core/io/foreign_formats.h"

namespace layoutscope {
namespace {

constexpr std::string_view kWeightsExtension = ".bin";

bool isNamedAsWeights(const SourceFile& file) {
    return equalsIgnoringCase(file.path.extension().native(), kWeightsExtension);
}

/// Empty if there is none.
std::filesystem::path findCompanion(const SourceFile& file, std::string_view extension) {
    for (const std::string_view packing : {"", ".gz"}) {
        std::filesystem::path path = std::filesystem::path(file.path).replace_extension(extension) += packing;
        std::error_code absent;
        if (std::filesystem::is_regular_file(path, absent)) return path;
    }
    return {};
}

SourceFile openCompanion(const std::filesystem::path& path) {
    return concerning(path.filename().string(), [&] {
        const SourceFile stored = SourceFile::open(path);
        SourceFile file = path.extension() == ".gz" && isGzip(stored.bytes) ? inflated(stored) : stored;
        rejectFailedDownload(file.bytes);
        return file;
    });
}

}  // namespace

Match matchGraphOrWeights(const SourceFile& file, const GraphFormat& format) {
    if (format.isGraph(file.bytes)) return Match::Certain;
    const auto graph = isNamedAsWeights(file) ? findCompanion(file, format.extension) : std::filesystem::path();
    return !graph.empty() && format.isGraph(openCompanion(graph).bytes) ? Match::Maybe : Match::No;
}

GraphAndWeights openGraphAndWeights(const SourceFile& file, const GraphFormat& format, Listing& listing) {
    const bool isWeights = isNamedAsWeights(file) && !format.isGraph(file.bytes);
    const std::string_view extension = isWeights ? format.extension : kWeightsExtension;
    const std::filesystem::path path = findCompanion(file, extension);
    if (path.empty() || path == file.path) {
        fail("its {} in {}, which is not beside it", isWeights ? "graph is" : "weights are",
             file.path.filename().replace_extension(extension).string());
    }
    const SourceFile other = openCompanion(path);
    listing.files.push_back(path);
    const SourceFile& graph = isWeights ? other : file;
    checkHeaderSize(graph.bytes.size());
    return {graph, isWeights ? file : other};
}

}  // namespace layoutscope
