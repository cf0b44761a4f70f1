#include "core/io/formats/pickled_tensors.h"

#include <ranges>
#include <unordered_set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/npy.h"
#include "core/io/names.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

using Kind = PickleValue::Kind;

bool isNumPyCall(const PickleValue& value, std::string_view function) {
    return value.kind == Kind::Call && value.text.starts_with("numpy.") && value.text.ends_with(function);
}

bool isNumPyArray(const PickleValue& value) {
    return isNumPyCall(value, "._reconstruct") || isNumPyCall(value, "._frombuffer");
}

NumPyType numPyTypeOf(const PickleValue& dtype) {
    const PickleValue& code = dtype.argument(0);
    // An ml_dtypes type is pickled as its class.
    const auto* named = std::ranges::find(kDTypes, code.text.substr(code.text.rfind('.') + 1), &DTypeInfo::name);
    if (code.kind == Kind::Global && named != kDTypes.end()) return {.dtype = named->dtype};
    if (dtype.state == nullptr) return parseNumPyType(code.text);
    if (dtype.state->items.size() > 3 && dtype.state->at(3).kind == Kind::Sequence) {
        return {.unsupported = "it is a structured array, with named fields"};
    }
    return parseNumPyType(fmt::format("{}{}", dtype.state->at(1).text, code.text));
}

/// Protocol 2 has no bytes, so it writes each as the UTF-8 of the code point with its value.
SharedStorage bytesFromCodePoints(const Storage& utf8) {
    const std::string_view text = viewOf(utf8.bytes());
    const auto buffer = std::make_shared<SpillBuffer>(std::ssize(text));
    std::size_t count = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool pair = (text[at] & 0x80) != 0 && at + 1 < text.size();
        buffer->writable()[count++] =
            static_cast<std::byte>(pair ? (text[at] & 3) << 6 | (text[at + 1] & 0x3F) : text[at]);
        at += pair ? 1 : 0;
    }
    utf8.checkIntact();
    utf8.verifyChecksum();
    return sliceOf(buffer, viewOf(buffer->bytes().first(count)));
}

/// With bytes to spare, it is the shape or the type that is damaged.
SharedStorage exactly(const NumPyArray& array, SharedStorage data) {
    if (std::ssize(data->bytes()) == array.dataBytes()) return data;
    fail("{} {} takes {} bytes, but it has {}", nameOf(array.type.dtype), shapeText(array.shape),
         withThousands(array.dataBytes()), withThousands(std::ssize(data->bytes())));
}

TensorEntry numPyEntry(const PickleValue& call, const SharedStorage& owner) {
    const bool fromBuffer = isNumPyCall(call, "._frombuffer");
    if (!fromBuffer && call.state == nullptr) fail("the pickle is malformed: an array has no contents");
    const PickleValue& data = fromBuffer ? call.argument(0) : call.state->at(4);
    const NumPyArray array{.type = numPyTypeOf(fromBuffer ? call.argument(1) : call.state->at(2)),
                           .shape = (fromBuffer ? call.argument(2) : call.state->at(1)).asIntegers(),
                           .fortranOrder = fromBuffer ? call.argument(3).text == "F" : call.state->at(3).integer != 0};
    const auto inPlace = [&] { return exactly(array, sliceOf(owner, data.kind == Kind::Bytes ? data.text : "")); };
    if (fromBuffer && call.argument(3).text == "K") {
        // The shape is then in memory order, and the last argument says where each axis lies in it.
        if (!array.type.unsupported.empty() || array.type.unnamed) {
            return unsupportedEntry("", array.shape, "its NumPy type is not supported");
        }
        StoredArray stored = array.over(inPlace());
        const std::vector<std::int64_t> strides = denseStrides(array.shape);
        const std::vector<std::int64_t> order = call.argument(4).asIntegers();
        if (!std::ranges::is_permutation(order, std::views::iota(std::int64_t{0}, std::ssize(strides)))) {
            fail("an array has a wrong order of axes");
        }
        for (std::size_t axis = 0; axis < order.size(); ++axis) {
            stored.shape[axis] = array.shape[order[axis]];
            stored.strideElems.push_back(strides[order[axis]]);
        }
        return viewEntry("", stored);
    }
    if (data.isCallOf("_codecs.encode") && data.argument(0).kind == Kind::Text) {
        return array.entry("", "latin-1", [array, text = sliceOf(owner, data.argument(0).text)] {
            return exactly(array, bytesFromCodePoints(*text));
        });
    }
    return array.entry("", "", inPlace);
}

/// The array inside a MegEngine Tensor or Parameter; null for any other value.
const PickleValue* megEngineArray(const PickleValue& value) {
    if (value.kind != Kind::Call || !value.text.starts_with("megengine.")) return nullptr;
    if (!value.text.ends_with("Tensor") && !value.text.ends_with("Parameter") && !value.text.ends_with("Buffer")) {
        return nullptr;
    }
    if (value.arguments != nullptr && !value.arguments->items.empty()) return &value.argument(0);
    if (value.state == nullptr) return nullptr;
    const PickleValue* data = value.state->find("data");
    return data != nullptr ? data : value.state->find("numpy");
}

bool isScriptModule(const PickleValue& value) {
    return value.text.starts_with("__torch__.");
}

class Walk {
public:
    Walk(const Pickle& pickle, const SharedStorage& owner, const TensorRecogniser& recognise, Listing& listing)
        : m_owner(owner),
          m_recognise(recognise),
          m_listing(listing),
          m_stepsLeft(std::min(kMaxHeaderBytes, kFreeSteps + kStepsForAnOpcode * pickle.opcodeCount())) {}

    void run(const PickleValue& root) {
        visit(root, "");
        if (!m_firstCycle) return;
        const std::string cycle = fmt::format("it refers to itself at {}", excerpt(*m_firstCycle));
        if (m_listing.tensors.empty()) fail("{}, and holds no tensors", cycle);
        m_listing.notes.push_back(cycle + "; what is there is listed once");
    }

private:
    static constexpr std::uint64_t kFreeSteps = 1 << 18;
    static constexpr std::uint64_t kStepsForAnOpcode = 64;

    /// Shared containers can make a tiny pickle unfold without end.
    void spend(std::uint64_t steps) {
        if (steps > m_stepsLeft)
            fail("its shared containers unfold past the limit of {} times its size", kStepsForAnOpcode);
        m_stepsLeft -= steps;
    }

    void visit(const PickleValue& value, const std::string& name) {
        if (value.kind != Kind::Call && value.items.empty()) return;
        spend(1 + value.items.size() + name.size() / 8);
        if (std::ranges::find(m_ancestors, &value) != m_ancestors.end()) {
            if (!m_firstCycle) m_firstCycle = name;
            return;
        }
        checkNesting(m_ancestors.size());
        m_ancestors.push_back(&value);
        if (value.kind == Kind::Call) {
            visitCall(value, name);
        } else {
            visitItems(value, name);
        }
        m_ancestors.pop_back();
    }

    void visitItems(const PickleValue& container, const std::string& name) {
        for (std::size_t i = container.keyed ? 1 : 0; i < container.items.size(); i += container.keyed ? 2 : 1) {
            if (container.keyed) {
                visitKeyed(*container.items[i - 1], *container.items[i], i / 2, name);
            } else {
                visitKeyed({}, *container.items[i], i, name);
            }
        }
    }

    /// A key that is neither text nor an integer gives way to its position.
    void visitKeyed(const PickleValue& key, const PickleValue& value, std::size_t position, const std::string& name) {
        if (value.kind != Kind::Call && value.items.empty()) return;
        // A scripted RNN keeps this second list of its parameters, which its state_dict() leaves out.
        if (key.text == "_flat_weights" && isScriptModule(*m_ancestors.front())) return;
        const std::string part = key.kind == Kind::Text || key.kind == Kind::Bytes ? std::string(key.text)
                                 : key.kind == Kind::Integer                       ? std::to_string(key.integer)
                                                                                   : std::to_string(position);
        visit(value, name.empty() ? part : fmt::format("{}.{}", name, part));
    }

    void visitCall(const PickleValue& call, const std::string& name) {
        const PickleValue* wrapped = megEngineArray(call);
        const PickleValue& inner = wrapped != nullptr ? *wrapped : call;
        std::optional<TensorEntry> entry = concerning(name.empty() ? "the tensor" : excerpt(name), [&] {
            return isNumPyArray(inner) ? numPyEntry(inner, m_owner) : m_recognise(call);
        });
        if (entry) {
            entry->name = name;
            addEntry(m_listing, *std::move(entry));
        } else if (!call.items.empty()) {
            visitItems(call, name);  // OrderedDict, and any other subclass of dict or list.
        } else if (call.isCallOf("collections.OrderedDict")) {
            if (call.arguments == nullptr || call.arguments->items.empty()) return;
            spend(call.argument(0).items.size());
            // Python 2 passes the entries as a list of pairs.
            for (const PickleValue* pair : call.argument(0).items) visitKeyed(pair->at(0), pair->at(1), 0, name);
        } else if (const PickleValue* contents = contentsOf(call)) {
            visit(*contents, name);
        } else if (holdsTensors(call)) {
            addEntry(m_listing, unsupportedEntry(name, {},
                                                 fmt::format("it is a whole pickled object of the class {}, and a "
                                                             "pickle's code is never run; save its state_dict() or its "
                                                             "arrays instead",
                                                             call.text)));
        }
    }

    /// What is inside an object that only holds other values; null for any other object.
    const PickleValue* contentsOf(const PickleValue& call) {
        // A TorchScript module's state is its attributes, or whatever its __getstate__ gave.
        if (isScriptModule(call)) return call.state;
        if (call.arguments == nullptr || call.arguments->items.empty()) return nullptr;
        // TorchScript's typed lists and dicts, and results such as that of topk.
        if (call.text.starts_with("torch.jit._pickle.") || call.text.starts_with("torch.return_types.")) {
            return &call.argument(0);
        }
        // A named tuple. The pickle does not have the names of its fields.
        return call.viaNew && (call.state == nullptr || !holdsTensors(*call.state)) ? call.arguments : nullptr;
    }

    bool holdsTensors(const PickleValue& object) {
        std::unordered_set<const PickleValue*> seen;
        std::vector<const PickleValue*> pending{&object};
        while (!pending.empty()) {
            const PickleValue* value = pending.back();
            pending.pop_back();
            if (value == nullptr || !seen.insert(value).second) continue;
            spend(1 + value->items.size());
            if (value->kind == Kind::PersistentId || isNumPyArray(*value)) return true;
            pending.insert(pending.end(), value->items.begin(), value->items.end());
            pending.insert(pending.end(), {value->arguments, value->state});
        }
        return false;
    }

    const SharedStorage& m_owner;
    const TensorRecogniser& m_recognise;
    Listing& m_listing;
    std::vector<const PickleValue*> m_ancestors;
    std::uint64_t m_stepsLeft;
    std::optional<std::string> m_firstCycle;
};

}  // namespace

void listPickledTensors(const Pickle& pickle, const SharedStorage& owner, const TensorRecogniser& recognise,
                        Listing& listing) {
    Walk(pickle, owner, recognise, listing).run(pickle.root());
}

}  // namespace layoutscope
