find_package(PNG REQUIRED GLOBAL)
target_link_libraries(layoutscope_core PRIVATE PNG::PNG)
target_sources(layoutscope_core PRIVATE audit_page.cpp audit_pictures.cpp)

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
