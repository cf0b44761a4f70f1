add_executable(layoutscope main.cpp options.cpp)
target_link_libraries(layoutscope PRIVATE layoutscope::ui layoutscope::flags)
target_compile_options(layoutscope PRIVATE $<$<CONFIG:Release>:-O0>)
