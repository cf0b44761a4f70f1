// layoutscope._core runs the command line's own commands. _core.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "app/python/binding/guest.h"
#include "app/python/binding/keywords.h"
#include "app/python/binding/python_caller.h"
#include "app/python/binding/waiting.h"
#include "core/io/names.h"
#include "core/io/quoting.h"

namespace layoutscope::python {
namespace {

using namespace nanobind::literals;

std::unique_ptr<cli::Command> commandCalled(const std::string& name) {
    static const auto makers = [] {
        std::map<std::string, cli::CommandMaker> byName;
        for (const cli::CommandMaker make : cli::commandMakers()) byName[make()->usage().name] = make;
        return byName;
    }();
    return makers.at(name)();
}

Inputs::mapped_type inputOf(nanobind::handle held) {
    if (nanobind::isinstance<BorrowedArray>(held)) return nanobind::cast<const BorrowedArray&>(held);
    if (!nanobind::isinstance<nanobind::dict>(held)) return FileBytes{{held, "uint8", false}};
    NamedArrays arrays;
    for (const auto [name, array] : nanobind::borrow<nanobind::dict>(held)) {
        if (nanobind::isinstance<BorrowedArray>(array)) {
            arrays.emplace_back(textOf(name), nanobind::cast<const BorrowedArray&>(array));
        } else {
            arrays.emplace_back(textOf(name), textOf(array));
        }
    }
    return arrays;
}

Outcome run(const std::string& name, const nanobind::dict& keywords, const nanobind::dict& held, bool draws) {
    const std::unique_ptr<cli::Command> command = commandCalled(name);
    setFlags(command->flags(), keywords);
    Inputs inputs;
    for (const auto [key, input] : held) inputs.emplace(textOf(key), inputOf(input));
    return runCommand(*command, inputs, name == "convert" && !keywords.contains("output"), draws);
}

nanobind::dict helpOnKeywords(const std::string& name) {
    const std::unique_ptr<cli::Command> command = commandCalled(name);
    nanobind::dict help;
    for (const Flag& flag : command->flags()) {
        const std::string keyword = keywordOf(flag);
        if (flag.names.starts_with('-') && !keyword.empty()) help[keyword.c_str()] = flag.help;
    }
    return help;
}

std::optional<std::string> pageOf(const Outcome& outcome) {
    std::optional<std::string> page;
    const Work draw = [&](const std::stop_token&) { page = outcome.page(); };
    if (outcome.page) withoutGil([&] { runInterruptibly(draw); });
    return page;
}

std::optional<MadeArray> restoredBy(const Outcome& outcome) {
    std::optional<MadeArray> array;
    const Work restore = [&](const std::stop_token& stop) { array = madeArrayOf(outcome.restore({stop})); };
    if (outcome.restore) withoutGil([&] { runInterruptibly(restore); });
    return array;
}

void raiseError(const std::exception_ptr& thrown, void* type) {
    try {
        std::rethrow_exception(thrown);
    } catch (const cli::PrintableError& error) {
        PyErr_SetString(static_cast<PyObject*>(type), validUtf8(error.what()).c_str());
    } catch (const Error& error) {
        PyErr_SetString(static_cast<PyObject*>(type), validUtf8(printable(error.what())).c_str());
    }
}

void define(nanobind::module_& module) {
    PyObject* error = PyErr_NewExceptionWithDoc("layoutscope.Error",
                                                "Bad input. The message says what was found and what was expected.",
                                                PyExc_ValueError, nullptr);
    module.attr("Error") = nanobind::handle(error);
    nanobind::register_exception_translator(raiseError, error);
    // A result that the program still holds when it exits is no leak.
    nanobind::set_leak_warnings(false);
    module.attr("version") = LAYOUTSCOPE_VERSION;

    nanobind::class_<BorrowedArray>(module, "Borrowed")
        .def(nanobind::init<nanobind::handle, const std::string&, bool>(), "source"_a, "type"_a = "",
             "packed"_a = false);
    nanobind::class_<MadeArray>(module, "Made")
        .def_prop_ro("dtype", [](const MadeArray& array) { return nameOf(array.dtype); })
        .def_prop_ro("bits", [](const MadeArray& array) { return bitsOf(array.dtype); })
        .def_prop_ro("on_card", [](const MadeArray& array) { return array.cardNumber.has_value(); })
        .def_ro("shape", &MadeArray::shape)
        .def("exported", &MadeArray::exported, "typed"_a);
    nanobind::class_<Outcome>(module, "Outcome")
        .def_ro("json", &Outcome::json)
        .def_ro("text", &Outcome::text)
        .def_ro("html", &Outcome::html)
        .def_ro("notes", &Outcome::notes)
        .def_ro("warnings", &Outcome::warnings)
        .def_prop_ro("array", [](const Outcome& outcome) { return outcome.array; })
        .def("page", pageOf)
        .def("restore", restoredBy);
    module.def("end_other_threads_calls", endOtherThreadsCalls);
    module.def("run", run, "command"_a, "keywords"_a, "inputs"_a, "draws"_a);
    module.def("keywords", helpOnKeywords, "command"_a);
    module.def("become_guest", [](nanobind::handle program) { becomeGuest(textOf(program)); }, "program"_a);
}

}  // namespace
}  // namespace layoutscope::python

NB_MODULE(_core, module) {
    layoutscope::python::define(module);
}
