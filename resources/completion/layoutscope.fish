# Completion of layoutscope and layoutscope-cli for fish. The program knows the choices.

function __layoutscope_complete
    set -l words (commandline -opc | string replace -r '^~/' "$HOME/")
    set -l partial (commandline -ct | string unescape)
    set -l answer ($words[1] --complete $words[2..] "$partial" 2>/dev/null)
    string join \n -- $answer[2..]
    if test "$answer[1]" = files
        __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$partial")
    end
end

for program in layoutscope layoutscope-cli
    complete -c $program -e
    complete -c $program -f -a '(__layoutscope_complete)'
end
