# shellcheck shell=bash
# Completion for bash. The candidates come from `hutch --complete`, and are never evaluated.

_hutch() {
    local words=() line=${COMP_LINE:0:COMP_POINT} piece candidate files=()
    # bash also splits at = and :, so join again the pieces that no space separates.
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ ${#words[@]} != 0 && $line != [[:space:]]* ]] || words+=("")
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#piece}}
        line=${line:${#piece}}
    done
    # It replaces only $2, the end of the last word.
    local kept=${words[-1]%"$2"}

    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        if [ "$candidate" = :files ]; then
            mapfile -t files < <(compgen -f -- "$2")
        else
            COMPREPLY+=("${candidate#"$kept"}")
        fi
    done < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)

    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace
    [ ${#files[@]} = 0 ] || compopt -o filenames
    COMPREPLY+=("${files[@]}")
}

complete -F _hutch hutch
