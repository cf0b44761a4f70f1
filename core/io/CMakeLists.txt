find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(PkgConfig REQUIRED)
# Debian's CMake package for libzip names programs that it does not install.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

target_include_directories(layoutscope_core SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(layoutscope_core PRIVATE
    nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::LIBZIP ${HDF5_C_HL_LIBRARIES} ${HDF5_C_LIBRARIES})

target_sources(layoutscope_core PRIVATE
    bytes.cpp folder.cpp input.cpp listing.cpp logical_shape.cpp mapped_file.cpp names.cpp open.cpp output_file.cpp quoting.cpp
    reader.cpp shape_fit.cpp tensor_writer.cpp
    formats/ascend_format.cpp formats/caffe2.cpp formats/cann_dump.cpp formats/gguf.cpp formats/gguf_blocks.cpp
    formats/hdf5.cpp formats/keras.cpp formats/megengine_dump.cpp formats/mindspore_checkpoint.cpp
    formats/mindspore_dump.cpp formats/mxnet.cpp formats/npy.cpp formats/npz.cpp formats/onnx.cpp formats/pickle.cpp
    formats/pickled_tensors.cpp formats/protobuf.cpp formats/pytorch.cpp formats/raw.cpp formats/safetensors.cpp
    formats/shard_index.cpp formats/text.cpp formats/text_brackets.cpp formats/text_rows.cpp formats/tvm.cpp
    formats/unpickler.cpp formats/zip_archive.cpp)
# Its loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(formats/gguf_blocks.cpp TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
