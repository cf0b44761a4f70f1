#include "ui/document/preparation.h"

#include "core/examples/examples.h"

namespace layoutscope {
namespace {

Input read(const Listing& listing, const Settings& settings) {
    const TensorEntry& entry = findTensor(listing, settings.input.tensor);
    return isAnyShape(settings) ? Input{blankTensor(entry, settings.input)} : readTensor(entry, settings.input);
}

Preparation attempt(const Settings& settings, const std::shared_ptr<const Listing>& listing,
                    const std::shared_ptr<const Shown>& last, const std::stop_token& stop) {
    try {
        // Keeping the same storage lets a GPU keep its copy while the user tries targets.
        const Input input = last && last->reads(listing, settings.input) ? last->input : read(*listing, settings);
        Scene scene = makeScene(makeConversion(input.tensor, settings.target), Converter(settings.backend),
                                settings.target.fill, stop);
        return {std::make_shared<Shown>(Shown{settings, listing, input, std::move(scene)})};
    } catch (const FieldError& error) {
        return {nullptr, Problem{error.what(), error.field(), error.where(), error.suggestion()}};
    } catch (const Error& error) {
        return {nullptr, Problem{error.what()}};
    }
}

}  // namespace

bool isAnyShape(const Settings& settings) {
    return settings.path.empty() && settings.input.tensor == kAnyShapeExample;
}

Preparation prepare(const Settings& settings, const std::shared_ptr<const Listing>& listing,
                    const std::shared_ptr<const Shown>& last, const std::stop_token& stop) {
    Preparation result = attempt(settings, listing, last, stop);
    if (result.shown || (last && last->listing == listing && last->settings.namesSameTensor(settings))) return result;

    const Settings unconverted{.path = settings.path, .input = settings.input};
    const Settings asStored{.path = settings.path, .input = {.tensor = settings.input.tensor, .from = "plain"}};
    Settings asBytes = asStored;
    asBytes.input.dtype = "uint8";
    for (const Settings& simpler : {unconverted, asStored, asBytes}) {
        result.shown = attempt(simpler, listing, last, stop).shown;
        if (result.shown) break;
    }
    return result;
}

}  // namespace layoutscope
