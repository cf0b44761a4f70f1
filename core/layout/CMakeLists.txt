compile_together(layoutscope_core layout
    axis_names.cpp border.cpp catalog.cpp chain.cpp description.cpp layout.cpp named_layout.cpp pattern_parser.cpp
    rearrangement.cpp stage.cpp stage_options.cpp tag.cpp tensor.cpp tiling.cpp user_layouts.cpp
    vendors/ascend.cpp vendors/common.cpp vendors/megengine.cpp vendors/nvidia.cpp vendors/others.cpp)
