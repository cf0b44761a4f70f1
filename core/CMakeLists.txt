find_package(fmt REQUIRED)
find_package(TBB REQUIRED)

add_library(layoutscope_core STATIC)
add_library(layoutscope::core ALIAS layoutscope_core)
target_include_directories(layoutscope_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(layoutscope_core PUBLIC fmt::fmt PRIVATE TBB::tbb)

add_subdirectory(base)
add_subdirectory(tensor)
add_subdirectory(analysis)
add_subdirectory(view)
add_subdirectory(examples)
