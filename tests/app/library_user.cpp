// A program written against version 0.1.0 of the installed library. It uses every name and header of docs/library.md.

#include <layoutscope/analysis/compare/compare.h>
#include <layoutscope/analysis/explain/explain.h>
#include <layoutscope/analysis/explain/suspect.h>
#include <layoutscope/analysis/statistics.h>
#include <layoutscope/convert/converter.h>
#include <layoutscope/convert/target.h>
#include <layoutscope/core.h>
#include <layoutscope/io/input.h>
#include <layoutscope/io/listing.h>
#include <layoutscope/io/open.h>
#include <layoutscope/io/tensor_writer.h>
#include <layoutscope/layout/catalog.h>
#include <layoutscope/layout/layout.h>
#include <layoutscope/layout/tensor.h>
#include <layoutscope/tensor/dtype_names.h>
#include <layoutscope/tensor/shape.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <source_location>

using namespace layoutscope;

namespace {

void expect(bool holds, std::source_location where = std::source_location::current()) {
    if (!holds) throw std::logic_error("line " + std::to_string(where.line()) + " is not as expected");
}

template <typename Exception>
bool throws(const std::function<void()>& work) {
    try {
        work();
    } catch (const Exception&) {
        return true;
    }
    return false;
}

/// Holds 1, 2, 3, ...
class OwnStorage final : public Storage {
public:
    OwnStorage() { std::iota(m_values.begin(), m_values.end(), 1.0F); }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return std::as_bytes(std::span(m_values)); }
    void checkIntact() const override {
        if (lost) throw Error("the memory was lost");
    }

    bool lost = false;

private:
    std::array<float, 570> m_values{};
};

void useNamesAndLayouts() {
    expect(!catalog().empty() && findCatalogEntry("channels_last")->name == "NHWC");
    expect(parseDType("half") == DType::Float16);
    expect(dtypeIn(Framework::Onnx, DType::Float16).value().code == "10");
    expect(parseShape("2x3") == Shape{2, 3});

    const std::vector<float> values{1, 2, 3, 4, 5, 6};
    const Tensor matrix(
        {.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Float32, .shape = {2, 3}});
    const Layout turned = Layout::make("r c -> c r", matrix.shape(), matrix.dtype());
    expect(turned.deviceShape() == Shape{3, 2} && turned.slotOf({1, 0}) == 1 && turned.indexAt(4) == Index{0, 2});
    expect(valueOf(matrix.bitsAt({1, 0}), matrix.dtype()) == 4);
    expect(dynamic_cast<const Buffer*>(matrix.stored().storage.get()) != nullptr);
    expect(throws<LayoutError>([] { static_cast<void>(Layout::make("a ->", {2}, DType::Int8)); }));
    expect(throws<FieldError>([&] { static_cast<void>(makeConversion(matrix, {.cast = "floot"})); }));
    expect(throws<Error>([] { static_cast<void>(openListing("absent.npy")); }));
}

void convertAndWrite(const Tensor& host) {
    const Conversion conversion = makeConversion(host, {.to = "NC1HWC0", .cast = "float16"});
    const Tensor device = Converter().convert(conversion).tensor;
    std::array<std::byte, 4> part{};
    Converter().convert(conversion, {2, 4}, part);
    expect(std::ranges::equal(part, device.stored().footprint().subspan(4, 4)));

    TensorWriter writer("x.bin", "", conversion.dtype, conversion.layout, {});
    Converter().stream(conversion, [&](std::span<const std::byte> piece) { writer.write(piece); });
    writer.commit();

    std::stop_source stop;  // NOLINT(misc-const-correctness): in the standard, request_stop() is not const.
    stop.request_stop();
    expect(throws<Cancelled>([&] { static_cast<void>(Converter().convert(conversion, stop.get_token())); }));
}

void readAndExplain(const Tensor& host) {
    const Listing listing = openListing("x.bin");
    const TensorEntry& entry = findTensor(listing, "");
    const InputDescription description{.dtype = "float16", .shape = "2,19,3,5", .from = "NC1HWC0"};
    const Tensor device = readTensor(entry, description).tensor;
    expect(computeStatistics(device).mean == 285.5);
    expect(compareTensors(host, device).equal());

    const Suspect suspect = readSuspect(entry, {}, host.shape()).suspect;
    const Explanation explanation = explain(host, suspect);
    expect(explanation.verdict == Verdict::Explained && nameOf(explanation.verdict) == "explained");
    const Candidate& best = explanation.candidates.at(0);
    expect(best.layout.text() == "NC1HWC0" && best.dtype == DType::Float16);
    expect(compareTensors(host, restore(host, suspect, best), {.relative = 0, .absolute = 0}).mismatched == 0);
}

}  // namespace

int main() {
    try {
        useNamesAndLayouts();
        const auto storage = std::make_shared<OwnStorage>();
        const Tensor host(StoredArray{.storage = storage, .dtype = DType::Float32, .shape = {2, 19, 3, 5}});
        convertAndWrite(host);
        readAndExplain(host);
        storage->lost = true;
        expect(throws<Error>([&] { static_cast<void>(Converter().convert(makeConversion(host, {}))); }));
        std::cout << "all as expected\n";
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
