#include "tests/support/runtime_samples.h"

#include <fmt/format.h>

#include "tests/support/format_samples.h"

namespace layoutscope::samples {

int OpenVinoModel::constant(const std::string& name, const std::string& type, const Shape& shape,
                            const std::string& bytes) {
    const std::string data = fmt::format(R"(element_type="{}" shape="{}" offset="{}" size="{}")", type,
                                         fmt::join(shape, ", "), weights.size(), bytes.size());
    weights += bytes;
    return layer("Const", {}, data, shape, "", name);
}

int OpenVinoModel::layer(const std::string& type, const std::vector<int>& inputs, const std::string& data,
                         const Shape& result, const std::string& body, const std::string& name) {
    std::string ports;
    for (std::size_t port = 0; port < inputs.size(); ++port) {
        ports += fmt::format(R"(<port id="{}"/>)", port);
        m_edges += fmt::format(R"(<edge from-layer="{}" from-port="9" to-layer="{}" to-port="{}"/>)", inputs[port],
                               m_count, port);
    }
    std::string extents;
    for (const std::int64_t extent : result) extents += fmt::format("<dim>{}</dim>", extent);
    m_layers +=
        fmt::format(R"(<layer id="{}" name="{}" type="{}"><data {}/>{}<output><port id="9">{}</port></output>)"
                    "{}</layer>\n",
                    m_count, name, type, data, ports.empty() ? "" : "<input>" + ports + "</input>", extents, body);
    return m_count++;
}

std::string OpenVinoModel::graph() const {
    return fmt::format("<layers>\n{}</layers><edges>{}</edges>", m_layers, m_edges);
}

std::string OpenVinoModel::xml(int version) const {
    return fmt::format("<?xml version=\"1.0\"?>\n<net name=\"m\" version=\"{}\">{}</net>\n", version, graph());
}

OpenVinoModel groupedOpenVinoModel() {
    OpenVinoModel model;
    const int codes = model.layer("Convert", {model.constant("w", "u4", {2, 2, 2}, "\x10\x32\x54\x76")});
    const int zeros = model.layer("Convert", {model.constant("zeros", "u4", {2, 2, 1}, "\x11\x22")});
    const int scales = model.constant("scales", "f32", {2, 2, 1}, floats({1, 2, 3, 4}));
    const int scaled = model.layer("Multiply", {scales, model.layer("Subtract", {codes, zeros})});
    const int shape = model.constant("shape", "i32", {2}, std::string("\2\0\0\0\4\0\0\0", 8));
    const int weight = model.layer("Reshape", {scaled, shape}, "", {2, 4});
    model.layer("MatMul", {model.input(), weight}, R"(transpose_b="true")");
    return model;
}

std::string ncnnParam(const std::vector<std::string>& layers) {
    return fmt::format("7767517\n{0} {0}\nInput in 0 1 x\n{1}\n", layers.size() + 1, fmt::join(layers, "\n"));
}

std::string base64(const std::string& bytes) {
    std::string text;
    for (std::size_t bit = 0; bit < bytes.size() * 8; bit += 6) {
        const unsigned pair =
            static_cast<unsigned char>(bytes[bit / 8]) * 256U + static_cast<unsigned char>(bytes[bit / 8 + 1]);
        text += "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[pair >> (10 - bit % 8) & 63];
    }
    return text.append((4 - text.size() % 4) % 4, '=');
}

std::string polygraphyArray(const std::string& npy) {
    return fmt::format(R"({{"array": "{}", "polygraphy_class": "ndarray"}})", base64(npy));
}

std::string polygraphyResults(const std::string& runner, const std::string& outputs) {
    return fmt::format(
        R"({{"lst": [["{}", [{{"outputs": {{{}}}, "runtime": 1, "polygraphy_class": "IterationResult"}}]]],)"
        R"( "polygraphy_class": "RunResults"}})",
        runner, outputs);
}

}  // namespace layoutscope::samples
