#compdef hutch
# Completion for zsh. The candidates come from `hutch --complete`, and are never evaluated.

local line word result=1
local -a described sides

for line in ${(f)"$(${(Q)words[1]/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
    word=${line%%$'\t'*}
    case $line in
    :files) [[ $PREFIX != -*=* ]] || compset -P 1 '*='; _files && result=0 ;;
    *$'\t'*) described+=("${word//:/\\:}:${line#*$'\t'}") ;;
    *:) sides+=("$word") ;;
    *) described+=("${word//:/\\:}") ;;
    esac
done

_describe hutch described && result=0
compadd -S '' -a sides && result=0
return result
