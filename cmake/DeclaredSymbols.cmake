# append_declared_symbols(LIST TEXT) appends patterns for a linker's version script. They match the classes and functions
# that a header's TEXT declares directly in the namespace layoutscope, which are those whose line is not indented.
#
# The patterns are for mangled names. There a name follows its length, as in 6Layout, so that cannot match LayoutError.
function(append_declared_symbols list text)
    set(patterns ${${list}})

    string(REGEX MATCHALL "\n(class|struct) [A-Za-z0-9]+ " classes "${text}")
    list(TRANSFORM classes REPLACE "^\n[a-z]+ ([A-Za-z0-9]+) $" "\\1")
    foreach(name IN LISTS classes)
        string(LENGTH ${name} length)
        set(mangled 11layoutscope${length}${name})
        # Members and const members; then the vtable and the type's identity, for subclasses and for `catch`.
        list(APPEND patterns _ZN${mangled}* _ZNK${mangled}* _ZT[VIS]N${mangled}E)
    endforeach()

    # CMake's lists do not split between square brackets.
    string(REPLACE "[[nodiscard]] " "" text "${text}")
    string(REGEX MATCHALL "\n[A-Za-z][^\n(=;]* [a-z][A-Za-z0-9]*\\(" functions "${text}")
    list(TRANSFORM functions REPLACE "^.* ([A-Za-z0-9]+)\\($" "\\1")
    foreach(name IN LISTS functions)
        string(LENGTH ${name} length)
        list(APPEND patterns _ZN11layoutscope${length}${name}*)
    endforeach()

    set(${list} ${patterns} PARENT_SCOPE)
endfunction()
