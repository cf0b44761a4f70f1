compile_together(layoutscope_core view arrangement.cpp colour_scale.cpp framing.cpp
    grid.cpp locate.cpp mapping.cpp packed_view.cpp paint.cpp picture.cpp plot.cpp preview.cpp projection.cpp raster.cpp
    scene.cpp selection.cpp shading.cpp shown_buffer.cpp slot_buffer.cpp spot.cpp sweep.cpp thread_view.cpp)

set(vector_passes patch.cpp pool_kernels.cpp pooling.cpp)
target_sources(layoutscope_core PRIVATE ${vector_passes})
# They need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(${vector_passes} TARGET_DIRECTORY layoutscope_core
    PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
