add_executable(layoutscope main.cpp options.cpp)
target_link_libraries(layoutscope PRIVATE layoutscope::ui layoutscope::flags)
set_target_properties(layoutscope PROPERTIES STATIC_HDF5 ON)
target_compile_options(layoutscope PRIVATE $<$<CONFIG:Release>:-O0>)
