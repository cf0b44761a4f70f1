# What `cmake --install` puts where for the components `cli` and `window`. The target `installable` builds all of it.

include(GNUInstallDirs)
add_custom_target(installable ALL)

set(resources ${PROJECT_SOURCE_DIR}/resources)
set(share ${CMAKE_INSTALL_DATADIR})

# A program with its man page, which the program writes itself, and its completion for bash and fish.
function(install_program name component)
    install(TARGETS ${name} COMPONENT ${component})
    add_dependencies(installable ${name})
    install(FILES ${resources}/completion/layoutscope.bash
        DESTINATION ${share}/bash-completion/completions RENAME ${name} COMPONENT ${component})
    install(FILES ${resources}/completion/layoutscope.fish
        DESTINATION ${share}/fish/vendor_completions.d RENAME ${name}.fish COMPONENT ${component})
    if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
        return()
    endif()
    add_custom_command(OUTPUT ${name}.1 COMMAND ${name} --man-page > ${name}.1 DEPENDS ${name})
    add_custom_target(${name}-man DEPENDS ${name}.1)
    add_dependencies(installable ${name}-man)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${component})
endfunction()

install_program(layoutscope-cli cli)
install(FILES ${resources}/completion/layoutscope.zsh DESTINATION ${share}/zsh/site-functions RENAME _layoutscope COMPONENT cli)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT cli)
install(DIRECTORY docs TYPE DOC COMPONENT cli)

if(LAYOUTSCOPE_WINDOW)
    install_program(layoutscope window)
    install(FILES ${resources}/layoutscope.desktop DESTINATION ${share}/applications COMPONENT window)
    install(FILES ${resources}/layoutscope.svg DESTINATION ${share}/icons/hicolor/scalable/apps COMPONENT window)
    install(FILES ${resources}/layoutscope.mime.xml DESTINATION ${share}/mime/packages RENAME layoutscope.xml COMPONENT window)
endif()
