target_sources(layoutscope_core PRIVATE
    arrangement.cpp
    colour_scale.cpp
    grid.cpp
    picture.cpp
    probe.cpp
    projection.cpp
    raster.cpp
    scene.cpp
    selection.cpp
    shown_buffer.cpp
    slot_buffer.cpp
    tensor_tree.cpp
)
