# The shipped conventions are compiled in, so that a copied program still has them.
set(SHIPPED_CONVENTIONS "")
foreach(name hf-gguf pytorch-keras pytorch-mindspore)
    set(path ${PROJECT_SOURCE_DIR}/resources/conventions/${name}.json)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND SHIPPED_CONVENTIONS "parseConvention(\"${name}\", R\"json(${text})json\"),\n")
endforeach()
file(CONFIGURE OUTPUT shipped_conventions.inc CONTENT "@SHIPPED_CONVENTIONS@" @ONLY)

compile_together(layoutscope_core audit audit.cpp axis_orders.cpp content_pairing.cpp expectation.cpp
    graph_orders.cpp inference.cpp pair_check.cpp pairing.cpp piece.cpp siblings.cpp)
target_sources(layoutscope_core PRIVATE convention.cpp name_pattern.cpp)
set_source_files_properties(convention.cpp TARGET_DIRECTORY layoutscope_core
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
