#compdef layoutscope layoutscope-cli
# The program knows the choices.

local -a typed answer choices
local line result=1
typed=("${(@Q)words[1,CURRENT-1]}")
typed=("${(@)typed/#\~\//$HOME/}")
answer=("${(@f)$("${typed[1]}" --complete "${(@)typed[2,-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
for line in "${(@)answer[2,-1]}"; do
    choices+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
done
_describe choice choices -M 'm:{a-zA-Z}={A-Za-z}' && result=0
if [[ $answer[1] == files ]]; then
    compset -P '--*='
    _files && result=0
fi
return result
