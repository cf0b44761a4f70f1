#!/usr/bin/env bash
# Installs the build into a scratch prefix and uses it from there. The argument names one of the test functions below.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
prefix="$scratch/préfixe 1"
export PATH="$prefix/bin:$PATH" HOME=$scratch LAYOUTSCOPE_LAYOUTS=$scratch/layouts.json LC_ALL=C.UTF-8

fail() { echo "$*" >&2 && exit 1; }
needs() { for tool; do command -v "$tool" >/dev/null || { echo "skipped: there is no $tool" && exit 77; }; done; }
expect_equal() { [[ $1 == "$2" ]] || fail "expected: $2"$'\n'"but found: $1"; }
expect_contains() { [[ $1 == *"$2"* ]] || fail "'$2' is not in: $1"; }
install_component() { DESTDIR='' "$CMAKE" --install "$BUILD" --prefix "$prefix" --component "$1" >/dev/null; }

# A .safetensors file with one byte under each name, which is given as JSON has it.
write_safetensors() {
    local file=$1 header='' count=0 name
    for name in "${@:2}"; do
        header+=",\"$name\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[$count,$((++count))]}"
    done
    LC_ALL=C printf '\0\4\0\0\0\0\0\0%-1024s%*s' "{${header#,}}" "$count" '' >"$file"
}

testFiles() {
    needs readelf
    install_component cli
    expect_equal "$(cd "$prefix" && find . -type f -not -path './share/doc/*' | sort)" "./bin/layoutscope-cli
./share/bash-completion/completions/layoutscope-cli
./share/fish/vendor_completions.d/layoutscope-cli.fish
./share/man/man1/layoutscope-cli.1
./share/zsh/site-functions/_layoutscope"
    [[ -s $prefix/share/doc/layoutscope/docs/command-line.md ]] || fail "the manual is missing"
    local dynamic
    dynamic=$(readelf --dynamic "$prefix/bin/layoutscope-cli")
    expect_contains "$dynamic" libc.so
    if grep -E 'Qt|libcud|RPATH|RUNPATH' <<<"$dynamic"; then fail "the command line needs more than it should"; fi

    printf '\1\2\3\4\5\6' >x.bin
    layoutscope-cli convert x.bin --dtype uint8 --shape 1,3,1,2 --to NCHW4 -o y.bin
    printf '\1\3\5\0\2\4\6\0' | cmp - y.bin
}

testExample() {
    install_component development
    mv "$prefix" moved
    CXXFLAGS=${SANITIZE:+-fsanitize=$SANITIZE} "$CMAKE" -S moved/share/doc/layoutscope/examples/pack -B pack \
        -DCMAKE_PREFIX_PATH="$scratch/moved"
    "$CMAKE" --build pack
    # float16 has only even numbers above 2048, and 2049 ties to 2048.
    echo '[[[[1, 2]], [[3, 4]], [[0.5, 2049]]]]' >x.txt
    expect_equal "$(pack/pack x.txt NCHW4 float16 x.bin)" "[1, 3, 1, 2] -> [1, 1, 1, 2, 4]
slot 0: 1, [0, 0, 0, 0]
slot 1: 3, [0, 1, 0, 0]
slot 2: 0.5, [0, 2, 0, 0]
slot 3: 0, padding
slot 4: 2, [0, 0, 0, 1]
slot 5: 4, [0, 1, 0, 1]
slot 6: 2048, [0, 2, 0, 1]
slot 7: 0, padding
values that the cast changed: 1"
    expect_equal "$(od -An -tx2 x.bin)" " 3c00 4200 3800 0000 4000 4400 6800 0000"
    expect_contains "$(pack/pack x.txt NCHW5x float16 x.bin 2>&1)" "pack: "
}

compile() { "$CXX" -std=c++20 -Wall -Wextra -Wno-missing-field-initializers -Werror -I"$prefix/include" "$@"; }
library() { find "$prefix" -name liblayoutscope.so; }

testHeaders() {
    install_component development
    local header count=0
    while read -r header; do
        compile -fsyntax-only -x c++ - <<<"#include <$header>" || fail "$header does not compile alone"
        ((++count))
    done < <(find "$prefix/include" -type f -printf '%P\n')
    ((count > 1)) || fail "no headers were installed"
    # Each header in the manual's table.
    for header in $(grep '^|' "$here/../../docs/library.md" | grep -oE '[a-z_/]+\.h'); do
        [[ -s $prefix/include/layoutscope/$header ]] || fail "$header is in the manual, but is not installed"
    done
}

testInterface() {
    install_component development
    compile ${SANITIZE:+-fsanitize=$SANITIZE} "$here/library_user.cpp" "$(library)" -o user
    expect_equal "$(LD_LIBRARY_PATH=$(dirname "$(library)") ./user)" "all as expected"
}

testInternals() {
    needs nm
    install_component development
    local header exported name
    for header in layout/stage.h tensor/scalar.h tensor/element.h base/portable.h base/text.h io/reader.h; do
        [[ ! -e $prefix/include/layoutscope/$header ]] || fail "$header is installed"
    done
    exported=$(nm --dynamic --defined-only --demangle --format=just-symbols "$(library)")
    expect_contains "$exported" "typeinfo for layoutscope::Error"
    expect_contains "$exported" "vtable for layoutscope::Buffer"
    if grep -vE '^((typeinfo|typeinfo name|vtable) for )?layoutscope::' <<<"$exported"; then
        fail "symbols of other libraries are exported"
    fi
    for name in $(sed -E 's/^[a-z ]*layoutscope::([A-Za-z0-9_]+).*/\1/' <<<"$exported" | sort -u); do
        grep -rqE "^(class|struct) $name |^[^/ ].* $name\(" "$prefix/include" || fail "$name is exported, but not declared"
    done
}

testManual() {
    needs man
    install_component cli
    local page flag
    show() { MANWIDTH=200 MANPATH=$prefix/share/man man --warnings=w "$1" 2>warnings; }
    page=$(show layoutscope-cli)
    expect_equal "$(<warnings)" ""
    expect_contains "$page" "layoutscope-cli convert FILE -o OUT [flags]"
    expect_contains "$page" "layoutscope-cli probe --shape 2,19,3,5 --dtype float16 --to NC1HWC0 --check packed.bin"
    expect_contains "$page" ".npy, .safetensors, or else raw"
    expect_contains "$page" "'n (c1 c0) h w -> n c1 h w c0, c0=16'"
    for flag in "--ref-byte-order little|big" "--check FILE..." FRACTAL_NZ float8_e4m3fn gguf; do
        expect_contains "$page" "$flag"
    done
    ((WINDOW)) || return 0
    install_component window
    page=$(show layoutscope)
    expect_equal "$(<warnings)" ""
    expect_contains "$page" "layoutscope [FILE] [OTHER] [flags]"
    expect_contains "$page" "--theme system|light|dark"
}

testCompletion() {
    needs setsid
    install_component cli
    write_safetensors 'à b.safetensors' 'a b$(touch ran)' "b'\\\"!x'" 'conv/kernel:0' 'esc\u001b[2J'
    write_safetensors other.safetensors only
    echo '{"version": 1, "layouts": [{"name": "MyBoard", "pattern": "a b -> b a"}]}' >layouts.json
    cat >rc <<'END'
source "$prefix/share/bash-completion/completions/layoutscope-cli"
show() { if [[ $1 == --complete ]]; then command "${FUNCNAME[1]}" "$@"; else printf '<%s>' "${@: -1}"; fi; }
layoutscope-cli() { show "$@"; }
layoutscope() { show "$@"; }
END
    # Types the line and a tab into a real shell, and checks the last argument that the program then gets.
    expect_tab() {
        expect_equal "$(printf '%s\t\n' "$1" | prefix=$prefix INPUTRC=/dev/null setsid -w bash --rcfile rc -i 2>/dev/null)" "<$2>"
    }
    expect_tab 'layoutscope-cli conv' convert
    expect_tab 'layoutscope-cli convert x --sat' --saturate
    expect_tab 'layoutscope-cli convert x --to fractal_z_c0' FRACTAL_Z_C04
    expect_tab 'layoutscope-cli convert x --to=MyB' --to=MyBoard
    expect_tab 'layoutscope-cli convert x --cast bf' bfloat16
    expect_tab 'layoutscope-cli convert x --format gg' gguf
    expect_tab 'layoutscope-cli convert x --backend r' reference
    expect_tab 'layoutscope-cli convert x --byte-order l' little
    expect_tab 'layoutscope-cli convert x --shape oth' oth
    expect_tab 'layoutscope-cli convert --json à' 'à b.safetensors'
    expect_tab 'layoutscope-cli audit x y --expect hf' hf-gguf
    expect_tab 'layoutscope-cli compare ~/other.safetensors à\ b.safetensors --ref-tensor ' only
    local start="layoutscope-cli compare other.safetensors 'à b.safetensors' --tensor" quote
    for quote in '' \' \"; do
        expect_tab "$start ${quote}a" 'a b$(touch ran)'
        expect_tab "$start ${quote}b" "b'\"!x'"
        expect_tab "$start ${quote}conv/kernel:" conv/kernel:0
    done
    expect_tab "$start es" es
    [[ ! -e ran ]] || fail "a tensor's name was run as a command"
    ((WINDOW)) || return 0
    install_component window
    expect_tab 'layoutscope --theme d' dark
    expect_tab 'layoutscope other.safetensors --tensor ' only
}

testDesktop() {
    needs desktop-file-validate update-desktop-database update-mime-database gio
    install_component cli
    install_component window
    expect_equal "$(desktop-file-validate "$prefix/share/applications/layoutscope.desktop")" ""
    [[ -s $prefix/share/icons/hicolor/scalable/apps/layoutscope.svg ]] || fail "the icon is missing"
    export XDG_DATA_HOME=$prefix/share
    update-mime-database "$XDG_DATA_HOME/mime"
    update-desktop-database "$XDG_DATA_HOME/applications"

    type_of() { gio info -a standard::content-type "$1" | sed -n 's/.*content-type: //p'; }
    expect_opens() {
        expect_equal "$(type_of "$1")" "application/$2"
        expect_contains "$(gio mime "application/$2")" layoutscope.desktop
    }
    printf '\1\2' >raw.bin
    layoutscope-cli convert raw.bin --dtype uint8 --shape 2 -o x.npy
    mv x.npy unnamed && expect_opens unnamed x-numpy-data
    write_safetensors unnamed w && expect_opens unnamed x-safetensors
    printf 'GGUF\3\0\0\0\1' >unnamed && expect_opens unnamed x-gguf
    printf '\34\0\0\0TFL3' >unnamed && expect_opens unnamed x-tflite
    printf '7767517\n1 1\n' >x.param && expect_opens x.param x-ncnn-param
    echo 3c00 >x.memh && expect_opens x.memh x-verilog-memory
    printf 'PK\3\4%026darchive/data.pkl\0' 0 >x.pth && expect_opens x.pth x-pytorch
    printf '\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7\0' >x.params && expect_opens x.params x-tvm-params
    echo '{"layoutscope": 1}' | tee x.json >x.layoutscope && expect_opens x.layoutscope x-layoutscope-workspace
    echo /opt/python/modules | tee x.txt >x.pth
    local file
    for file in raw.bin x.json x.txt x.pth; do
        if grep -F "$(type_of "$file")" "$XDG_DATA_HOME/applications/mimeinfo.cache"; then fail "$file is claimed"; fi
    done
}

"test$1"
