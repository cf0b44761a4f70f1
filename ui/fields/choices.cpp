#include "ui/fields/choices.h"

#include <algorithm>

#include "core/convert/converter.h"
#include "core/io/video_frames.h"
#include "core/layout/catalog.h"
#include "core/threads/thread_layout.h"
#include "ui/widgets/text.h"

namespace layoutscope {

std::vector<Choice> dtypeChoices(const QString& query) {
    std::vector<Choice> choices;
    for (const DTypeInfo& info : kDTypes) {
        const QString name = qText(info.name);
        if (name.contains(query, Qt::CaseInsensitive)) choices.push_back({name, countText(info.format.bits, "bit")});
    }
    return choices;
}

std::vector<Choice> layoutChoices(const QString& query, const Conversion* conversion) {
    std::vector<Choice> choices;
    for (const CatalogEntry* entry : searchCatalog(query.toStdString())) {
        const bool checked = conversion != nullptr && entry->sourceLayout.empty();
        const std::string unfit = checked ? whyUnfit(*entry, conversion->source.shape(), conversion->dtype) : "";
        // An entry that was found by another vendor's name shows that name too.
        const auto alias = std::ranges::find_if(entry->aliases, [&](const std::string& name) {
            return !query.isEmpty() && qText(name).contains(query, Qt::CaseInsensitive);
        });
        const QString reason = qText(unfit).remove(qText(entry->name) + " does not fit: ");
        choices.push_back(
            {qText(entry->name),
             (alias == entry->aliases.end() ? "" : "also " + qText(*alias) + " · ") + qText(entry->vendor),
             unfit.empty() ? qText(entry->summary) : "Does not fit: " + reason, !unfit.empty()});
    }
    std::ranges::stable_partition(choices, [](const Choice& choice) { return !choice.unfit; });
    return choices;
}

std::vector<Choice> storedLayoutChoices(const QString& query) {
    std::vector<Choice> choices = layoutChoices(query, nullptr);
    for (const FrameFormat& format : kFrameFormats) {
        if (qText(format.name).contains(query, Qt::CaseInsensitive))
            choices.push_back({qText(format.name), "Video", qText(format.summary)});
    }
    return choices;
}

std::vector<Choice> fragmentChoices(const QString& query) {
    std::vector<Choice> choices;
    for (const CatalogEntry* entry : fragmentCatalog()) {
        if (qText(entry->name).contains(query, Qt::CaseInsensitive))
            choices.push_back({qText(entry->name), {}, qText(entry->summary)});
    }
    return choices;
}

std::vector<Choice> fillChoices(const QString& query) {
    std::vector<Choice> choices{{"0", {}, "For convolution and average pooling."},
                                {"lowest", {}, "The dtype's lowest value, for max pooling."},
                                {"nan", {}, "Poisons the padding, so that a kernel that reads it shows."}};
    std::erase_if(choices, [&](const Choice& choice) { return !choice.text.startsWith(query, Qt::CaseInsensitive); });
    return choices;
}

std::vector<Choice> backendChoices(const QString& /*query*/) {
    std::vector<Choice> choices{{"auto", {}, "The GPU if there is one, else the CPU."}};
    for (const auto& backend : allBackends()) {
        const BackendStatus status = backend->status();
        choices.push_back(
            {qText(backend->name()), status.available ? "" : "not available", qText(status.detail), !status.available});
    }
    return choices;
}

}  // namespace layoutscope
