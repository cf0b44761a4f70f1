add_library(layoutscope_fuzz_targets STATIC)
compile_together(layoutscope_fuzz_targets fuzz_targets
    checkpoint_seeds.cpp notation_targets.cpp quantisation_target.cpp reader_targets.cpp stored_targets.cpp)
target_link_libraries(layoutscope_fuzz_targets PUBLIC layoutscope_format_samples)
target_compile_definitions(layoutscope_fuzz_targets PRIVATE LAYOUTSCOPE_RESOURCES="${PROJECT_SOURCE_DIR}/resources")
target_compile_options(layoutscope_fuzz_targets PRIVATE $<$<CONFIG:Release>:-O0>)

add_layoutscope_test(fuzz_tests SOURCES targets_test.cpp LIBRARIES layoutscope_fuzz_targets)

# Every build compiles the entry points, so that they cannot rot. Only clang has the library that calls them.
add_library(layoutscope_fuzz_main OBJECT main.cpp)
target_link_libraries(layoutscope_fuzz_main PUBLIC layoutscope_fuzz_targets)
if(LAYOUTSCOPE_SANITIZE MATCHES fuzzer)
    add_executable(layoutscope-fuzz)
    target_link_libraries(layoutscope-fuzz PRIVATE layoutscope_fuzz_main)
    target_link_options(layoutscope-fuzz PRIVATE -fsanitize=fuzzer)
    # Instrumented for every instruction set, this file alone takes clang more than five minutes.
    set_source_files_properties(${PROJECT_SOURCE_DIR}/core/convert/cpu/cast_kernels.cpp TARGET_DIRECTORY layoutscope_core
        PROPERTIES COMPILE_OPTIONS "-O0;-DHWY_COMPILE_ONLY_SCALAR")
endif()
