find_package(hwy REQUIRED)

target_sources(layoutscope_core PRIVATE
    block_kernels.cpp cast_kernels.cpp cpu_backend.cpp move_kernels.cpp nibble_pairs.cpp pipeline.cpp row_finder.cpp
    row_loader.cpp run_cast.cpp run_writer.cpp shuffle.cpp tile.cpp tile_route.cpp)
target_link_libraries(layoutscope_core PRIVATE hwy::hwy)
