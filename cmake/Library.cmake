# The component `development`: the core as the CMake package `layoutscope`, with the target `layoutscope::core`.

include(CMakePackageConfigHelpers)

# Shared, so that its users need neither the headers of our dependencies nor the CUDA toolkit.
add_library(layoutscope_library SHARED $<TARGET_OBJECTS:layoutscope_core>)
target_link_libraries(layoutscope_library PRIVATE layoutscope::core)
# Hides our static CUDA runtime from a program that has its own.
target_link_options(layoutscope_library PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(layoutscope_library INTERFACE cxx_std_20)
target_include_directories(layoutscope_library INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(layoutscope_library PROPERTIES
    EXPORT_NAME core
    OUTPUT_NAME layoutscope
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(installable layoutscope_library)

# The public headers are core/core.h and whatever it leads to. They move from core/ to layoutscope/, because a user's
# project may well have a core/ of its own.
function(publish_header header)
    get_property(published GLOBAL PROPERTY LAYOUTSCOPE_PUBLIC_HEADERS)
    if(header IN_LIST published)
        return()
    endif()
    set_property(GLOBAL APPEND PROPERTY LAYOUTSCOPE_PUBLIC_HEADERS ${header})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS core/${header})

    file(READ core/${header} text)
    string(REPLACE "#include \"core/" "#include \"layoutscope/" text "${text}")
    file(CONFIGURE OUTPUT include/layoutscope/${header} CONTENT "@text@" @ONLY)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${PROJECT_BINARY_DIR}/include/layoutscope/${header}
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/layoutscope/${folder} COMPONENT development)

    string(REGEX MATCHALL "#include \"layoutscope/[^\"]+" includes "${text}")
    list(TRANSFORM includes REPLACE "^#include \"layoutscope/" "")
    foreach(included IN LISTS includes)
        publish_header(${included})
    endforeach()
endfunction()
publish_header(core.h)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/layoutscope)
install(TARGETS layoutscope_library EXPORT layoutscope COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT layoutscope NAMESPACE layoutscope:: FILE layoutscopeConfig.cmake DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(layoutscopeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/layoutscopeConfigVersion.cmake DESTINATION ${package_folder} COMPONENT development)
install(DIRECTORY examples TYPE DOC COMPONENT development)

# Never built: it gives the example's flags to the linter and to editors. A test builds it against an installed copy.
add_executable(layoutscope_example EXCLUDE_FROM_ALL examples/pack/pack.cpp)
target_link_libraries(layoutscope_example PRIVATE layoutscope_library)
