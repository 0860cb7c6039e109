# Completion for fish. The candidates come from `hutch --complete`, and are never evaluated.

function __hutch_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    for line in (command $program --complete $words "$typed" 2>/dev/null)
        if test "$line" = :files
            # A command without completions of its own gets paths.
            complete --do-complete "__hutch_no_such_command $typed"
        else
            printf '%s\n' $line
        end
    end
end

complete --command hutch --no-files --arguments '(__hutch_complete)'
