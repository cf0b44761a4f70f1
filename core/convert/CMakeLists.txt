compile_together(layoutscope_core convert
    backends.cpp card_costs.cpp comparison.cpp computed_source.cpp when_read.cpp conversion.cpp converter.cpp equivalence.cpp
    plan.cpp reference.cpp target.cpp planner/algebra.cpp planner/planner.cpp planner/trace.cpp)
add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(cudnn)
