# CPack runs this on the installed files, to meet the customs of Debian that other prefixes do not have.

file(GLOB pages ${CPACK_TEMPORARY_DIRECTORY}/*/usr/share/man/man1/*.1)
foreach(page IN LISTS pages)
    execute_process(COMMAND gzip -9n ${page} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

set(zsh ${CPACK_TEMPORARY_DIRECTORY}/cli/usr/share/zsh)
if(EXISTS ${zsh})
    file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()
