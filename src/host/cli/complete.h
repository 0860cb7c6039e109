/* Completion for shells, from the operation table. The scripts in packaging/completions call it. */
#pragma once

#define COMPLETE_OPTION "--complete"

/*
 * `words` follow the program's name, and the last is the one being typed. Prints each word that may take
 * its place on a line, with a tab and a description if it has one, and the line ":files" if a path may.
 */
int cli_complete(char *const *words);
