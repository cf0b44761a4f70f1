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
    ZLIB::ZLIB JPEG::JPEG PNG::PNG pugixml::pugixml PkgConfig::LIBZIP PkgConfig::LIBDEFLATE)

# Debian's shared libhdf5 loads thirty libraries for the network, which takes as long as reading 300 MB. A program with
# the property STATIC_HDF5 therefore takes the archives, if they lie beside it. They do not suit a shared library.
set(shared_hdf5 ${HDF5_C_HL_LIBRARIES} ${HDF5_C_LIBRARIES})
list(TRANSFORM shared_hdf5 REPLACE "(libhdf5[a-z_]*)\\.so$" "\\1.a" OUTPUT_VARIABLE static_hdf5)
foreach(library IN LISTS static_hdf5)
    if(library MATCHES "libhdf5" AND NOT EXISTS ${library})
        set(static_hdf5 ${shared_hdf5})
    endif()
endforeach()
foreach(shared static IN ZIP_LISTS shared_hdf5 static_hdf5)
    target_link_libraries(layoutscope_core INTERFACE $<LINK_ONLY:$<IF:$<BOOL:$<TARGET_PROPERTY:STATIC_HDF5>>,${static},${shared}>>)
endforeach()

compile_together(layoutscope_core io
    bytes.cpp checksum.cpp child_process.cpp companion.cpp compression.cpp folder.cpp foreign_formats.cpp input.cpp
    listing.cpp logical_shape.cpp mapped_file.cpp names.cpp open.cpp quantisation.cpp quoting.cpp reader.cpp shape_fit.cpp
    tensor_writer.cpp video_frames.cpp)
compile_together(layoutscope_core schemes
    schemes/awq.cpp schemes/bits_and_bytes.cpp schemes/block_fp8.cpp schemes/compressed_tensors.cpp schemes/gpt_oss.cpp
    schemes/gptq.cpp schemes/lacked_schemes.cpp schemes/layer.cpp schemes/mlx.cpp schemes/model_opt.cpp
    schemes/named_scales.cpp schemes/other_shards.cpp schemes/quanto.cpp schemes/schemes.cpp schemes/torchao.cpp)
file(GLOB formats CONFIGURE_DEPENDS formats/*.cpp)
target_sources(layoutscope_core PRIVATE elementwise.cpp graph.cpp graph_branches.cpp graph_scales.cpp output_file.cpp
    schemes/config.cpp ${formats})
# Its loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(formats/gguf_blocks.cpp TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
