#include "tests/bench/cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>

#include "core/convert/converter.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope::bench {
namespace {

constexpr DType kF32 = DType::Float32;
constexpr DType kF16 = DType::Float16;
constexpr DType kI8 = DType::Int8;
constexpr DType kU8 = DType::UInt8;

bool failed = false;

std::vector<Entry>& entryList() {
    static std::vector<Entry> list;
    return list;
}

/// Floats are normally distributed, as weights are; integers are uniform.
std::shared_ptr<Buffer> randomElements(DType dtype, std::int64_t count) {
    constexpr std::int64_t kPeriod = 2 * 100'003;  // Shares no large factor with a stride.
    std::mt19937_64 random(1);
    std::normal_distribution<double> normal;
    std::vector<std::byte> period(bytesFor(dtype, kPeriod));
    for (std::int64_t at = 0; at < kPeriod; ++at) {
        const std::uint64_t bits = isFloat(dtype) ? encode(fromDouble(normal(random)), formatOf(dtype), {})
                                                  : random() & lowBits(bitsOf(dtype));
        storeElement(period.data(), at, bitsOf(dtype), bits);
    }
    auto buffer = std::make_shared<Buffer>(bytesFor(dtype, count));
    const std::span<std::byte> bytes = buffer->writable();
    for (std::size_t at = 0; at < bytes.size(); at += period.size()) {
        std::memcpy(&bytes[at], period.data(), std::min(period.size(), bytes.size() - at));
    }
    return buffer;
}

/// Only the latest case is kept, so that memory holds one at a time.
const Workload& workloadFor(const Case& benchCase) {
    static const Case* latest = nullptr;
    static std::optional<Workload> work;
    if (latest != &benchCase) {
        work.reset();
        const Layout from = Layout::make(benchCase.from.layout, benchCase.shape, benchCase.from.dtype);
        const StoredArray stored{.storage = randomElements(benchCase.from.dtype, from.slotCount()),
                                 .dtype = benchCase.from.dtype,
                                 .shape = from.deviceShape()};
        const Conversion conversion{Tensor(stored, from),
                                    Layout::make(benchCase.to.layout, benchCase.shape, benchCase.to.dtype),
                                    benchCase.to.dtype};
        work = Workload{conversion, std::make_shared<Buffer>(conversion.resultBytes())};
        latest = &benchCase;
    }
    std::memset(work->result->writable().data(), 0xCD, work->result->bytes().size());
    return *work;
}

}  // namespace

const std::vector<Case>& cases() {
    // clang-format off
    static const std::vector<Case> list = {
        {"nchw_to_nhwc_f32",     {32, 256, 56, 56},  {kF32, "NCHW", "abcd"},       {kF32, "NHWC", "acdb"}},
        {"nhwc_to_nchw_f32",     {32, 256, 56, 56},  {kF32, "NHWC", "acdb"},       {kF32, "NCHW", "abcd"}},
        {"image_u8_to_nchw_f32", {8, 3, 1080, 1920}, {kU8, "NHWC", "acdb"},        {kF32, "NCHW", "abcd"}},
        {"nchw_to_5hd_f16",      {64, 250, 56, 56},  {kF16, "NCHW", "abcd"},       {kF16, "NC1HWC0", "aBcd16b"}},
        {"nchw_f32_to_5hd_f16",  {32, 250, 56, 56},  {kF32, "NCHW", "abcd"},       {kF16, "NC1HWC0", "aBcd16b"}},
        {"5hd_f16_to_nchw_f32",  {32, 250, 56, 56},  {kF16, "NC1HWC0", "aBcd16b"}, {kF32, "NCHW", "abcd"}},
        {"oihw_to_hwio_f32",     {2048, 1024, 3, 3}, {kF32, "oihw", "abcd"},       {kF32, "hwio", "cdba"}},
        {"oihw_to_blocked_f16",  {2048, 2048, 3, 3}, {kF16, "oihw", "abcd"},       {kF16, "OIhw16i16o", "ABcd16b16a"}},
        {"matrix_to_nz_f16",     {11008, 4096},      {kF16, "plain", "ab"},        {kF16, "FRACTAL_NZ", "BA16a16b"}},
        {"nchw_to_nchw32_i8",    {128, 256, 56, 56}, {kI8, "NCHW", "abcd"},        {kI8, "NCHW32", "aBcd32b"}},
        {"transpose_f16",        {8192, 8192},       {kF16, "plain", "ab"},        {kF16, "a b -> b a", "ba"}},
        {"cast_f32_to_bf16",     {8192, 4096},       {kF32, "plain", "ab"},        {DType::BFloat16, "plain", "ab"}},
        {"cast_f32_to_e4m3",     {8192, 4096},       {kF32, "plain", "ab"},        {DType::Float8E4M3Fn, "plain"}},

        {"other_odd_nhwc_f32",       {31, 251, 57, 55},   {kF32, "NCHW"},       {kF32, "NHWC"}},
        {"other_odd_nchw_u8",        {251, 37, 101, 99},  {kU8, "NHWC"},        {kU8, "NCHW"}},
        {"other_odd_transpose_f16",  {7001, 8191},        {kF16, "plain"},      {kF16, "a b -> b a"}},
        {"other_small_maps_f16",     {2048, 510, 7, 7},   {kF16, "NCHW"},       {kF16, "NC1HWC0"}},
        {"other_five_channels_f32",  {16, 5, 511, 513},   {kF32, "NCHW"},       {kF32, "NHWC"}},
        {"other_rgb_to_bgr_u8",      {16, 3, 1080, 1920}, {kU8, "NHWC"},        {kU8, "n c h w -> n h w c[::-1]"}},
        {"other_fractal_z_f16",      {2040, 2040, 3, 3},  {kF16, "NCHW"},       {kF16, "FRACTAL_Z"}},
        {"other_from_fractal_z_f32", {2040, 1020, 3, 3},  {kF16, "FRACTAL_Z"},  {kF32, "NCHW"}},
        {"other_5hd_c04_f16",        {256, 3, 224, 224},  {kF16, "NCHW"},       {kF16, "NC1HWC0_C04"}},
        {"other_fractal_z_c04_f16",  {200000, 3, 7, 7},   {kF16, "NCHW"},       {kF16, "FRACTAL_Z_C04"}},
        {"other_groups_f16",         {65536, 24, 3, 3},   {kF16, "NCHW"},       {kF16, "FRACTAL_Z:groups=2048"}},
        {"other_small_groups_f16",   {262144, 4, 3, 3},   {kF16, "NCHW"},       {kF16, "FRACTAL_Z:groups=65536"}},
        {"other_diagonal_f16",       {1, 200000, 5, 5},   {kF16, "NCHW"},       {kF16, "C1HWNCoC0"}},
        {"other_swizzle_f16",        {800000, 64},        {kF16, "plain"},
                                     {kF16, "(r k) (c e) -> (r k) (c^k e), k=8, c=8, e=8"}},
        {"other_col32_2r_4r4_i8",    {11008, 8192},       {kI8, "plain"},       {kI8, "COL32_2R_4R4"}},
        {"other_5hd_to_nchw4_i8",    {128, 250, 56, 56},  {kI8, "NC1HWC0"},     {kI8, "NCHW4"}},
        {"other_nz_to_zz_f16",       {11000, 4090},       {kF16, "FRACTAL_NZ"}, {kF16, "FRACTAL_ZZ"}},

        {"extra_pad_f32",            {32, 256, 56, 56},   {kF32, "NCHW"},       {kF32, "pad:h=1+1,w=1+1"}},
        {"extra_reflect_f32",        {32, 256, 56, 56},   {kF32, "NCHW"},       {kF32, "pad:h=1+1,w=1+1,mode=reflect"}},
        {"extra_nchw64_i4",          {256, 256, 56, 56},  {DType::Int4, "NCHW"}, {DType::Int4, "NCHW64"}},

        {"size_3x_nhwc_f32",       {96, 256, 56, 56},  {kF32, "NCHW"},  {kF32, "NHWC"}},
        {"size_10x_nhwc_f32",      {320, 256, 56, 56}, {kF32, "NCHW"},  {kF32, "NHWC"}},
        {"size_10x_5hd_f16",       {320, 250, 56, 56}, {kF32, "NCHW"},  {kF16, "NC1HWC0"}},
        {"size_10x_transpose_f16", {32768, 20480},     {kF16, "plain"}, {kF16, "a b -> b a"}},
    };
    // clang-format on
    return list;
}

void checkResult(benchmark::State& state, const Conversion& conversion, std::span<const std::byte> result) {
    constexpr std::int64_t kStretches = 200;
    constexpr std::int64_t kSlots = 256;
    const Converter reference("reference");
    std::vector<std::byte> expected(bytesFor(conversion.dtype, kSlots));
    std::mt19937_64 random(2);
    const std::int64_t last = conversion.layout.slotCount() - kSlots;
    for (std::int64_t stretch = 0; stretch < kStretches; ++stretch) {
        const std::int64_t begin = (stretch < 2 ? stretch * last : static_cast<std::int64_t>(random() % last)) / 2 * 2;
        reference.convert(conversion, {begin, begin + kSlots}, expected);
        if (!std::ranges::equal(expected, result.subspan(bytesFor(conversion.dtype, begin), expected.size()))) {
            failEntry(state, fmt::format("wrong result in slots {} to {}", begin, begin + kSlots));
            return;
        }
    }
}

void failEntry(benchmark::State& state, const std::string& why) {
    failed = true;
    state.SkipWithError(why.c_str());
}

bool anyEntryFailed() {
    return failed;
}

bool addEntries(const std::vector<Entry>& added) {
    entryList().insert(entryList().end(), added.begin(), added.end());
    std::ranges::stable_sort(entryList(), {}, &Entry::rank);
    return true;
}

const std::vector<Entry>& entries() {
    return entryList();
}

void registerCases() {
    for (const Case& benchCase : cases()) {
        for (const Entry& entry : entries()) {
            if (entry.applies && !entry.applies(benchCase)) continue;
            const auto run = [&benchCase, &entry](benchmark::State& state) {
                const Workload& work = workloadFor(benchCase);
                entry.run(state, benchCase, work);
                if (!state.counters.contains("bytes_per_second")) {
                    state.SetBytesProcessed(state.iterations() * work.trafficBytes());
                }
            };
            auto* added = benchmark::RegisterBenchmark((benchCase.name + "/" + entry.name).c_str(), run);
            (entry.manualTime ? added->UseManualTime() : added->UseRealTime())->Unit(benchmark::kMillisecond);
        }
    }
}

}  // namespace layoutscope::bench
