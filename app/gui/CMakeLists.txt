add_executable(layoutscope main.cpp options.cpp)
target_link_libraries(layoutscope PRIVATE layoutscope::ui layoutscope::flags)
target_compile_options(layoutscope PRIVATE $<$<CONFIG:Release>:-O0>)

include(GNUInstallDirs)
install(TARGETS layoutscope)
install(FILES ${PROJECT_SOURCE_DIR}/resources/layoutscope.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
install(FILES ${PROJECT_SOURCE_DIR}/resources/layoutscope.svg
    DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
