# The component `development`: the core as the CMake package `layoutscope`, with the target `layoutscope::core`.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/DeclaredSymbols.cmake)

# The interface. These headers of core/ are installed, and the library exports what they declare.
set(public_headers
    core.h
    analysis/compare/compare.h
    analysis/element_stream.h
    analysis/explain/explain.h
    analysis/explain/suspect.h
    analysis/measure/locations.h
    analysis/measure/measurement.h
    analysis/measure/tolerance.h
    analysis/search/transform.h
    analysis/statistics.h
    base/error.h
    convert/backend.h
    convert/conversion.h
    convert/converter.h
    convert/target.h
    io/constant_use.h
    io/description.h
    io/input.h
    io/listing.h
    io/open.h
    io/output_file.h
    io/quantized_blocks.h
    io/tensor_writer.h
    layout/catalog.h
    layout/field_error.h
    layout/layout.h
    layout/layout_error.h
    layout/tensor.h
    tensor/cast.h
    tensor/dtype.h
    tensor/dtype_names.h
    tensor/number_format.h
    tensor/shape.h
    tensor/spill_vector.h
    tensor/storage.h
    tensor/stored_array.h
)

# Shared, so that its users need neither the headers of our dependencies nor the CUDA toolkit.
add_library(layoutscope_library SHARED $<TARGET_OBJECTS:layoutscope_core>)
target_link_libraries(layoutscope_library PRIVATE layoutscope::core)
target_compile_features(layoutscope_library INTERFACE cxx_std_20)
target_include_directories(layoutscope_library INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(layoutscope_library PROPERTIES
    EXPORT_NAME core
    OUTPUT_NAME layoutscope
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(installable layoutscope_library)

# The headers move from core/ to layoutscope/, because a user's project may well have a core/ of its own.
set(exported "")
foreach(header IN LISTS public_headers)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS core/${header})
    file(READ core/${header} text)
    string(REPLACE "#include \"core/" "#include \"layoutscope/" text "${text}")
    file(CONFIGURE OUTPUT include/layoutscope/${header} CONTENT "@text@" @ONLY)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${PROJECT_BINARY_DIR}/include/layoutscope/${header}
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/layoutscope/${folder} COMPONENT development)

    string(REGEX MATCHALL "#include \"layoutscope/[^\"]+" includes "${text}")
    list(TRANSFORM includes REPLACE "^#include \"layoutscope/" "")
    list(REMOVE_ITEM includes ${public_headers})
    if(includes)
        message(FATAL_ERROR "core/${header} is installed, but it includes ${includes}, which public_headers does not list")
    endif()
    append_declared_symbols(exported "${text}")
endforeach()

# Everything else stays local. That includes our static CUDA runtime, so a program may have its own.
list(JOIN exported ";\n    " exported)
set(version_script ${PROJECT_BINARY_DIR}/exported_symbols.map)
file(CONFIGURE OUTPUT ${version_script} CONTENT "{\n  global:\n    @exported@;\n  local: *;\n};\n" @ONLY)
target_link_options(layoutscope_library PRIVATE LINKER:--version-script=${version_script})
set_target_properties(layoutscope_library PROPERTIES LINK_DEPENDS ${version_script})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/layoutscope)
install(TARGETS layoutscope_library EXPORT layoutscope COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT layoutscope NAMESPACE layoutscope:: FILE layoutscopeConfig.cmake DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(layoutscopeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/layoutscopeConfigVersion.cmake DESTINATION ${package_folder} COMPONENT development)
install(DIRECTORY examples TYPE DOC COMPONENT development)

# Never built: it gives these programs' flags to the linter and to editors. Tests build them against an installed copy.
add_library(layoutscope_example OBJECT EXCLUDE_FROM_ALL examples/pack/pack.cpp tests/app/library_user.cpp)
target_link_libraries(layoutscope_example PRIVATE layoutscope_library)
