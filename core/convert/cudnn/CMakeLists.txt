compile_together(layoutscope_core cudnn cudnn_backend.cpp transform.cpp type_choice.cpp)

if(LAYOUTSCOPE_HAS_CUDNN)
    target_sources(layoutscope_gpu_runtime PRIVATE runtime_library.cpp)
else()
    target_sources(layoutscope_core PRIVATE no_runtime_library.cpp)
endif()
