find_package(ZLIB REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(JPEG REQUIRED GLOBAL)
find_package(PNG REQUIRED GLOBAL)
find_package(pugixml REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
# Debian's CMake package for libzip names programs that it does not install.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

target_include_directories(layoutscope_core SYSTEM PRIVATE
    ${HDF5_C_INCLUDE_DIRS} ${PROTOZERO_INCLUDE_DIR} ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(layoutscope_core PRIVATE
    ZLIB::ZLIB JPEG::JPEG PNG::PNG pugixml::pugixml PkgConfig::LIBZIP PkgConfig::LIBDEFLATE
    ${HDF5_C_HL_LIBRARIES} ${HDF5_C_LIBRARIES})

compile_together(layoutscope_core io
    bytes.cpp checksum.cpp child_process.cpp companion.cpp compression.cpp folder.cpp foreign_formats.cpp input.cpp
    listing.cpp logical_shape.cpp mapped_file.cpp names.cpp open.cpp quantisation.cpp quoting.cpp reader.cpp shape_fit.cpp
    tensor_writer.cpp video_frames.cpp)
compile_together(layoutscope_core schemes
    schemes/awq.cpp schemes/bits_and_bytes.cpp schemes/block_fp8.cpp schemes/compressed_tensors.cpp schemes/gpt_oss.cpp
    schemes/gptq.cpp schemes/lacked_schemes.cpp schemes/layer.cpp schemes/mlx.cpp schemes/model_opt.cpp
    schemes/named_scales.cpp schemes/other_shards.cpp schemes/schemes.cpp)
file(GLOB formats CONFIGURE_DEPENDS formats/*.cpp)
target_sources(layoutscope_core PRIVATE graph.cpp graph_branches.cpp graph_scales.cpp output_file.cpp schemes/config.cpp ${formats})
# Its loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(formats/gguf_blocks.cpp TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
