# compile_together(TARGET GROUP FILE...) adds the files to the target as one translation unit. Files of one folder share
# most of their headers and templates, so that takes about a third of the time. Their private names must differ.
function(compile_together target group)
    target_sources(${target} PRIVATE ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})

    # Never built. It gives each file its entry in compile_commands.json, for the linter and for editors.
    add_library(${group}_files OBJECT EXCLUDE_FROM_ALL ${ARGN})
    target_include_directories(${group}_files PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    target_compile_definitions(${group}_files PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
    # Linking is what marks the libraries' headers as system headers, which the linter leaves alone.
    target_link_libraries(${group}_files PRIVATE $<TARGET_PROPERTY:${target},LINK_LIBRARIES>)
endfunction()
