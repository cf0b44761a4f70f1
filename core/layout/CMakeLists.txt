compile_together(layoutscope_core layout
    axis_names.cpp border.cpp catalog.cpp chain.cpp description.cpp layout.cpp named_layout.cpp pattern_parser.cpp
    rearrangement.cpp stage.cpp stage_options.cpp strides.cpp tag.cpp tensor.cpp text_scanner.cpp user_layouts.cpp
    vendors/ascend.cpp vendors/common.cpp vendors/kernels.cpp vendors/megengine.cpp vendors/nvidia.cpp
    vendors/others.cpp)
compile_together(layoutscope_core pasted
    pasted.cpp pasted/cute_layout.cpp pasted/cute_text.cpp pasted/gluon_text.cpp pasted/linear_bases.cpp
    pasted/surroundings.cpp pasted/triton_shared.cpp pasted/triton_text.cpp pasted/vocabulary.cpp pasted/xla_text.cpp)
