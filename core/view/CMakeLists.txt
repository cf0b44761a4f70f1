compile_together(layoutscope_core view arrangement.cpp colour_scale.cpp framing.cpp
    grid.cpp locate.cpp mapping.cpp packed_view.cpp paint.cpp picture.cpp plot.cpp preview.cpp projection.cpp raster.cpp
    scene.cpp selection.cpp shading.cpp shown_buffer.cpp slot_buffer.cpp spot.cpp thread_view.cpp)
