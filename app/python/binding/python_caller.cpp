#include "app/python/binding/python_caller.h"

#include "app/cli/json.h"
#include "app/python/binding/waiting.h"
#include "core/analysis/audit/audit.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/quoting.h"
#include "core/io/reader.h"
#include "core/io/schemes/schemes.h"
#include "core/report/notebook.h"

namespace layoutscope::python {
namespace {

/// Fewer elements take no time to convert, even one by one, and a thread would cost more than they do.
constexpr std::int64_t kMostQuickElements = std::int64_t{1} << 20;

/// Readers look beside a file for its config. An input in memory must not take the working folder's.
constexpr const char* kInNoFolder = "/dev/null/memory";

Listing listingOf(const BorrowedArray& array, const InputDescription& /*description*/) {
    return {.format = "array", .tensors = {array.entry}};
}

Listing listingOf(const FileBytes& file, const InputDescription& description) {
    const SharedStorage& storage = file.bytes.storage;
    Listing listing = listFile({kInNoFolder, storage, viewOf(storage->bytes())}, description);
    // Bare bytes are the rule here, so it is no news that they start like some format by chance.
    if (listing.format == "raw" && listing.tensors.front().load) listing.notes.clear();
    return listing;
}

/// As torch.save() would have written them.
Listing listingOf(const NamedArrays& arrays, const InputDescription& /*description*/) {
    Listing listing{.path = kInNoFolder, .format = "pytorch"};
    for (const auto& [name, held] : arrays) {
        const auto* array = std::get_if<BorrowedArray>(&held);
        addEntry(listing, array != nullptr ? array->entry : unsupportedEntry("", {}, std::get<std::string>(held)));
        listing.tensors.back().name = validUtf8(name);
    }
    findQuantisedWeights(listing);
    return listing;
}

class PythonCaller final : public cli::Caller {
public:
    PythonCaller(const Inputs& inputs, bool draws, std::stop_token stop)
        : m_inputs(inputs), m_draws(draws), m_stop(std::move(stop)) {}

    Listing open(const std::string& name, const InputDescription& description) override {
        const auto input = m_inputs.find(name);
        if (input == m_inputs.end()) return openListing(name, description, m_stop);
        Listing listing = cli::namingFile(name, [&] {
            return std::visit([&](const auto& held) { return listingOf(held, description); }, input->second);
        });
        listing.path = name;
        listing.files.clear();
        return listing;
    }

    std::shared_ptr<const Listing> openCheckpoint(const std::string& name) override {
        if (!m_inputs.contains(name)) return auditing::openCheckpoint(name, m_stop);
        auto listing = std::make_shared<const Listing>(open(name, {}));
        if (listing->tensors.empty()) fail("{} holds no tensors", name);
        return listing;
    }

    PassControl watch(const std::string& /*label*/) override { return {.stop = m_stop}; }

    cli::Taken take(const Conversion& conversion, const std::string& backend) override {
        const auto* array = m_inputs.empty() ? nullptr : std::get_if<BorrowedArray>(&m_inputs.begin()->second);
        const bool onCard = array != nullptr && array->card;
        const Work work = [&](const std::stop_token& stop) {
            outcome.array = onCard ? convertedOnCard(conversion, backend, *array, stop)
                                   : convertedOnHost(conversion, backend, stop);
        };
        // A border can make a huge result of a tiny source.
        const bool isQuick = conversion.layout.slotCount() <= kMostQuickElements;
        isQuick || m_stop.stop_possible() ? work(m_stop) : runInterruptibly(work);
        return onCard ? cli::Taken::OnCard : cli::Taken::OnHost;
    }

    void present(const cli::Report& report, bool /*asJson*/) override {
        outcome.json = cli::jsonText(report.json());
        report.print();
        outcome.text = validUtf8(cli::terminalText(m_printed));
        if (m_draws && !report.page) outcome.html = notebookHtml(m_printed, report.figure ? report.figure() : "");
        outcome.page = report.page;
        outcome.restore = report.restore;
    }

    void print(const TextReport& text) override { m_printed.insert(m_printed.end(), text.begin(), text.end()); }
    void note(std::string_view text) override { outcome.notes.push_back(validUtf8(printable(text))); }
    void warn(std::string_view text) override { outcome.warnings.emplace_back(text); }

    Outcome outcome;

private:
    MadeArray convertedOnHost(const Conversion& conversion, const std::string& backend, const std::stop_token& stop) {
        conversion.source.stored().storage->verifyChecksum();
        const Converted converted = Converter(backend).convert(conversion, stop);
        if (!converted.report.warning.empty()) note(converted.report.warning);
        return madeArrayOf(converted.tensor);
    }

    static MadeArray convertedOnCard(const Conversion& conversion, const std::string& backend,
                                     const BorrowedArray& source, const std::stop_token& stop) {
        if (!equalsIgnoringCase(backend, "auto") && !equalsIgnoringCase(backend, "cuda"))
            fail("a tensor on a card is converted by the cuda backend; for '{}', copy it to the host", backend);
        if (conversion.source.stored().storage != source.storage)
            fail("a tensor on a card takes no offset, strides or dtype of another width; pass such a view of it");
        const gpu::CardBytes result = convertOnCard(conversion, *source.card, stop);
        return {result.storage, result.bytes.data(), conversion.dtype, conversion.layout.deviceShape(),
                source.cardNumber};
    }

    const Inputs& m_inputs;
    bool m_draws;
    std::stop_token m_stop;
    TextReport m_printed;
};

bool isOneSmallArray(const Inputs& inputs) {
    const auto* array = inputs.size() == 1 ? std::get_if<BorrowedArray>(&inputs.begin()->second) : nullptr;
    return array != nullptr && elementCount(array->entry.shape) <= kMostQuickElements;
}

}  // namespace

Outcome runCommand(cli::Command& command, const Inputs& inputs, bool converts, bool draws) {
    Outcome outcome;
    const Work work = [&](const std::stop_token& stop) {
        PythonCaller caller(inputs, draws, stop);
        const cli::CallerScope scope(caller);
        command.execute();
        outcome = std::move(caller.outcome);
    };
    const bool isQuick = converts && isOneSmallArray(inputs);
    withoutGil([&] { isQuick ? runHere(work) : runInterruptibly(work); });
    return outcome;
}

}  // namespace layoutscope::python
