#include "tests/support/onednn_reorder.h"

#include <oneapi/dnnl/dnnl_debug.h>

#include <map>
#include <oneapi/dnnl/dnnl.hpp>

namespace layoutscope {
namespace {

using Memory = dnnl::memory;

const std::map<std::string, Memory::format_tag>& tagsByName() {
    static const auto tags = [] {
        std::map<std::string, Memory::format_tag> found;
        for (int tag = dnnl_a; tag < dnnl_format_tag_last; ++tag) {
            found[dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(tag))] = static_cast<Memory::format_tag>(tag);
        }
        return found;
    }();
    return tags;
}

/// A zero descriptor if oneDNN has no such thing.
Memory::desc describe(const Shape& shape, const OnednnReorder::Side& side) {
    static const std::map<DType, Memory::data_type> types = {
        {DType::Float32, Memory::data_type::f32},   {DType::Float16, Memory::data_type::f16},
        {DType::BFloat16, Memory::data_type::bf16}, {DType::Int32, Memory::data_type::s32},
        {DType::Int8, Memory::data_type::s8},       {DType::UInt8, Memory::data_type::u8}};
    if (!types.contains(side.dtype) || !tagsByName().contains(side.tag)) return {};
    return {shape, types.at(side.dtype), tagsByName().at(side.tag), true};
}

}  // namespace

struct OnednnReorder::Parts {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    Memory::desc from;
    Memory::desc to;
    dnnl::reorder reorder;
};

std::vector<std::string> OnednnReorder::tags() {
    std::vector<std::string> names;
    for (const auto& [name, tag] : tagsByName()) names.push_back(name);
    return names;
}

std::optional<OnednnReorder> OnednnReorder::make(const Shape& shape, const Side& from, const Side& to) {
    auto parts = std::make_shared<Parts>();
    parts->from = describe(shape, from);
    parts->to = describe(shape, to);
    if (parts->from.is_zero() || parts->to.is_zero()) return std::nullopt;
    const dnnl::reorder::primitive_desc plan(parts->engine, parts->from, parts->engine, parts->to, {}, true);
    if (!plan) return std::nullopt;
    parts->reorder = dnnl::reorder(plan);
    return OnednnReorder(parts);
}

std::size_t OnednnReorder::resultBytes() const {
    return m_parts->to.get_size();
}

void OnednnReorder::run(std::span<const std::byte> source, std::span<std::byte> result) const {
    Memory from(m_parts->from, m_parts->engine, const_cast<std::byte*>(source.data()));
    Memory to(m_parts->to, m_parts->engine, result.data());
    m_parts->reorder.execute(m_parts->stream, from, to);
    m_parts->stream.wait();
}

}  // namespace layoutscope
