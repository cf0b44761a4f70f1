#include "core/report/html.h"

#include <png.h>

#include <array>
#include <span>

#include "core/base/fail.h"
#include "core/io/names.h"

namespace layoutscope::html {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1d2330; background: #fff; max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 1.6em 0 .4em }
ul { list-style: none; padding-left: 3.6em } li b { float: left; margin-left: -3.6em } li, p { overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% } th { text-align: left; color: #667085; font-weight: normal }
td, th { padding: 5px 12px 5px 0; border-bottom: 1px solid #e4e7ec; vertical-align: top }
td > code { display: inline-block; width: max-content; max-width: min(25em, 24vw) }
code { font: 12.5px ui-monospace, monospace; overflow-wrap: anywhere } small, .muted { color: #667085 }
img { width: 56px; height: 56px; margin-right: 4px; image-rendering: pixelated; border: 1px solid #e4e7ec }
.pictures { white-space: nowrap } summary { cursor: pointer; color: #1f5fa8 } svg { max-width: 100% }
.fail { color: #b01c30 } .note { color: #946200 } .ok { color: #1f5fa8 }
</style>
)";

std::string base64(std::span<const std::uint8_t> bytes) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += 3) {
        unsigned bits = 0;
        for (std::size_t i = 0; i < 3; ++i) bits = bits << 8 | (at + i < bytes.size() ? bytes[at + i] : 0);
        for (std::size_t i = 0; i < 4; ++i) text += at + i <= bytes.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
    return text;
}

}  // namespace

std::string escaped(std::string_view text) {
    std::string html;
    for (const char c : validUtf8(text)) {
        const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
        html += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return html;
}

std::string pageStart(std::string_view kind, const Listing& reference, const Listing& other, bool ok,
                      std::string_view verdict) {
    const std::string subject = escaped(fmt::format("{} → {}", reference.path.string(), other.path.string()));
    return fmt::format("{}<title>{} of {}</title>\n<h1 class=\"{}\">{}</h1>\n<p class=\"muted\">{}</p>\n", kHead, kind,
                       subject, ok ? "ok" : "fail", escaped(verdict), subject);
}

std::string imageTag(const Picture& image, std::string_view title) {
    if (image.pixels.empty()) return "";
    png_image png{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(image.width),
                  .height = static_cast<png_uint_32>(image.height),
                  .format = PNG_FORMAT_BGRA};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    std::vector<std::uint8_t> bytes(size);
    if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0) {
        fail("a picture could not be encoded: {}", static_cast<const char*>(png.message));
    }
    return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/png;base64,{1}">)", title,
                       base64({bytes.data(), size}));
}

std::string svgOf(const Plot& plot, int width, int height) {
    constexpr int kLeft = 74;
    const int bottom = height - 36;
    const auto xOf = [&](double x) {
        return kLeft + (x - plot.x.low) / (plot.x.high - plot.x.low) * (width - kLeft - 12);
    };
    const auto yOf = [&](double y) { return bottom - (y - plot.y.low) / (plot.y.high - plot.y.low) * (bottom - 4); };
    std::string svg =
        fmt::format(R"(<svg width="{0}" viewBox="0 0 {0} {1}" font-size="11" fill="#667085">)", width, height);
    std::string grid;
    for (const auto& [x, label] : plot.x.ticks) {
        svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", xOf(x), bottom + 14, label);
    }
    for (const auto& [y, label] : plot.y.ticks) {
        svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 5, yOf(y) + 4, label);
        grid += fmt::format("M{} {:.1f}H{}", kLeft, yOf(y), width - 12);
    }
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (kLeft + width) / 2, height - 5,
                       plot.x.title);
    svg += fmt::format(R"svg(<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
                       bottom / 2, plot.y.title);
    constexpr std::array<std::string_view, 3> kShapes{"h.01", "m-3-3l6 6m0-6l-6 6", "m-3 0a3 3 0 1 0 0-.1"};
    std::array<std::string, 3> marks;
    for (const Plot::Point& point : plot.points) {
        const auto mark = static_cast<std::size_t>(point.mark);
        marks[mark] += fmt::format("M{:.1f} {:.1f}{}", xOf(point.x), yOf(point.y), kShapes[mark]);
    }
    return svg +
           fmt::format(
               R"(<g fill="none" stroke-linecap="round"><path stroke="#e4e7ec" d="{}"/><path stroke="#667085" d="{}"/>)"
               R"(<path stroke="#1f5fa8" stroke-width="5" d="{}"/><path stroke="#b01c30" stroke-width="1.5" d="{}"/></g></svg>)",
               grid, marks[2], marks[0], marks[1]);
}

std::string restOf(std::size_t count) {
    return count == 0 ? "" : fmt::format("<p class=\"muted\">And {} more, which --json lists.</p>\n", count);
}

}  // namespace layoutscope::html
