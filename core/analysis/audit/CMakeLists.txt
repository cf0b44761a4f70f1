# The shipped conventions are compiled in, so that a copied program still has them.
set(SHIPPED_CONVENTIONS "")
foreach(name hf-gguf pytorch-keras pytorch-mindspore)
    set(path ${PROJECT_SOURCE_DIR}/resources/conventions/${name}.json)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND SHIPPED_CONVENTIONS "parseConvention(\"${name}\", R\"json(${text})json\"),\n")
endforeach()
file(CONFIGURE OUTPUT shipped_conventions.inc CONTENT "@SHIPPED_CONVENTIONS@" @ONLY)

compile_together(layoutscope_core audit
    audit.cpp content_pairing.cpp expectation.cpp findings.cpp judge.cpp pairing.cpp rearrangements.cpp scales.cpp screen.cpp)
target_sources(layoutscope_core PRIVATE check.cpp convention.cpp name_pattern.cpp operand.cpp)
set_source_files_properties(convention.cpp TARGET_DIRECTORY layoutscope_core
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(check.cpp operand.cpp TARGET_DIRECTORY layoutscope_core
    PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
