#!/bin/sh
# A function for work.sh.

# judge_reflog: reads "COMMIT TREE ACTION: TEXT" for each entry of one reflog, the oldest first. Prints, for
# `git rev-list`, each commit that was made here, and ^COMMIT for each that a newer version has replaced.
judge_reflog() {
    previous='' previous_tree='' branch='' before_rebase='' undone=''
    while read -r commit tree message; do
        action=${message%%: *}
        case $action in
        checkout | *'(start)') end_detached_rebase ;;
        esac
        case $action in
        checkout) branch=${message##* } ;;
        reset) undone="$undone $previous_tree:$previous" ;;
        *'(start)') before_rebase=$previous ;;
        *'(abort)')
            replace "$previous" "$commit"
            before_rebase=''
            ;;
        *'(finish)')
            replace "$previous" "$commit"
            # Told to rebase another branch, git first leaves the commit that it was on.
            [ "${message##* refs/heads/}" != "$branch" ] || replace "$before_rebase" "$commit"
            branch=${message##* refs/heads/} before_rebase=''
            ;;
        *'(amend)' | *'(fixup)' | *'(squash)' | *'(reword)')
            replace "$previous" "$commit"
            echo "$commit"
            ;;
        commit* | merge* | pull* | rebase* | cherry-pick | revert | am)
            echo "$commit"
            # A reset, and then a commit of the same files, is a squash.
            for pair in $undone; do
                [ "${pair%:*}" != "$tree" ] || replace "${pair#*:}" "$commit"
            done
            ;;
        esac
        previous=$commit previous_tree=$tree
    done
    end_detached_rebase
}

# replace OLD NEW
replace() {
    [ -z "$1" ] || [ "$1" = "$2" ] || echo "^$1"
}

# On a detached HEAD, no entry marks the end of a rebase.
end_detached_rebase() {
    replace "$before_rebase" "$previous"
    before_rebase=''
}
