# The component `python`: the extension module, and layoutscope-cli inside the package. pyproject.toml adds the rest.

# CMake knows the stable ABI from 3.26 on. scikit-build-core brings that knowledge along for older ones.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(layoutscope_python STABLE_ABI NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN layoutscope)
# nanobind's own sources are not held to our warnings.
get_target_property(nanobind_library layoutscope_python LINK_LIBRARIES)
target_compile_options(${nanobind_library} PRIVATE -w)
compile_together(layoutscope_python binding binding/arrays.cpp binding/guest.cpp binding/keywords.cpp
    binding/module.cpp binding/python_caller.cpp binding/waiting.cpp)
target_link_libraries(layoutscope_python PRIVATE layoutscope_commands)
target_compile_definitions(layoutscope_python PRIVATE LAYOUTSCOPE_VERSION="${PROJECT_VERSION}")
target_link_options(layoutscope_python PRIVATE
    LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exported_symbols.map)
add_dependencies(layoutscope_python layoutscope-cli)

# With links to the rest, build/python is a package that the tests import.
set(package ${PROJECT_BINARY_DIR}/python/layoutscope)
set_target_properties(layoutscope_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/layoutscope-cli ${package}/bin/layoutscope-cli SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/layoutscope layoutscope/*.py*)
foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/layoutscope/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
    install(TARGETS layoutscope_python DESTINATION layoutscope COMPONENT python)
    install(TARGETS layoutscope-cli DESTINATION layoutscope/bin COMPONENT python)
    install(PROGRAMS layoutscope-cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
