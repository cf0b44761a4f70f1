# A Debian package for each component. scripts/package builds them.

# Debian's tools demand a maintainer, and the project has named none.
set(CPACK_PACKAGE_CONTACT "layoutscope <nobody@layoutscope.invalid>" CACHE STRING "The packages' maintainer: NAME <ADDRESS>")
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tool to convert and show tensor memory layouts")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_CLI_PACKAGE_NAME layoutscope-cli)
set(CPACK_DEBIAN_CLI_PACKAGE_SUGGESTS "bash-completion, layoutscope")
set(CPACK_DEBIAN_CLI_DESCRIPTION [[
The command line, which needs no Qt and no display. It lists, converts and
compares tensor dumps, explains how two differ, and audits converted
checkpoints.]])

set(CPACK_DEBIAN_WINDOW_PACKAGE_NAME layoutscope)
# Qt loads its platform plugins and the font at run time. The plugin for SVG icons comes with a library that we link.
set(CPACK_DEBIAN_WINDOW_PACKAGE_DEPENDS "layoutscope-cli (= ${PROJECT_VERSION}), qt6-qpa-plugins, fonts-dejavu-core")
set(CPACK_DEBIAN_WINDOW_PACKAGE_RECOMMENDS "desktop-file-utils, hicolor-icon-theme, qt6-wayland, shared-mime-info")
set(CPACK_DEBIAN_WINDOW_DESCRIPTION [[
The window, which shows a host tensor beside its padded device form, element
by element. It links QCustomPlot, so its binary falls under GPL-3.0.]])

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME liblayoutscope-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION [[
The core as a C++20 library, with its headers, an example and the CMake
package that gives layoutscope::core.]])

include(CPack)
