find_package(HDF5 REQUIRED COMPONENTS C HL)

add_layoutscope_test(io_tests
    SOURCES formats_test.cpp opening_test.cpp text_test.cpp ../tensor/dtype_names_test.cpp
    LIBRARIES layoutscope_test_support PkgConfig::LIBZIP ${HDF5_C_HL_LIBRARIES} ${HDF5_C_LIBRARIES})
target_include_directories(io_tests SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_compile_definitions(io_tests PRIVATE LAYOUTSCOPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
