# Completion of layoutscope and layoutscope-cli for bash. The program knows the choices; this only deals with quotes.

_layoutscope() {
    # COMP_WORDS keeps quotes and splits at = and :, so the line is read again, with nothing in it expanded.
    # Readline replaces only what follows an open quote, or else the last = or :.
    local line=${COMP_LINE:0:COMP_POINT} words=() word='' started='' quote='' atQuote=0 atBreak=0 char i
    for ((i = 0; i < ${#line}; i++)); do
        char=${line:i:1}
        if [[ $char == \\ && (-z $quote || ($quote == \" && ${line:i+1:1} == [\\\"\$\`])) ]]; then
            word+=${line:++i:1}
        elif [[ $char == "$quote" ]]; then
            quote=''
        elif [[ -z $quote && $char == [\'\"] ]]; then
            quote=$char atQuote=${#word} started=1
        elif [[ -z $quote && $char == [[:space:]] ]]; then
            [[ -z $word$started ]] || words+=("${word/#\~\//"$HOME/"}")
            word='' started='' atBreak=0
        else
            word+=$char
            [[ -z $quote && $char == [=:] && $COMP_WORDBREAKS == *"$char"* ]] && atBreak=${#word}
        fi
    done

    local answer choice
    mapfile -t answer < <("${words[0]}" --complete "${words[@]:1}" "$word" 2>/dev/null)
    [[ ${answer[0]-} == files || ${words[-1]} == *[\<\>] ]] && compopt -o default 2>/dev/null
    COMPREPLY=()
    [[ ${words[-1]} == *[\<\>] ]] && return
    for choice in "${answer[@]:1}"; do
        choice=${choice%%$'\t'*}
        if [[ -z $quote ]]; then
            printf -v choice %q "${choice:atBreak}"
        else
            choice=${choice:atQuote}
            if [[ $quote == \' ]]; then
                choice=${choice//\'/"'\\''"}
            else
                for char in \\ \" \$ \`; do choice=${choice//"$char"/"\\$char"}; done
                choice=${choice//!/'"\!"'}
            fi
        fi
        COMPREPLY+=("$choice")
    done
    # Readline closes the quote, unless the word's last character looks as if it did.
    if [[ -n $quote && ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *"$quote" ]]; then COMPREPLY[0]+=$quote; fi
}

complete -F _layoutscope layoutscope layoutscope-cli
