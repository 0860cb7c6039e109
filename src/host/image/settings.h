/* Finding and reading the settings of Docker and of the containers tools. */
#pragma once

#include "lib/base/json.h"

enum {
    SETTINGS_FILE_MAX = 4 << 20
};

/*
 * `relative` in the folder that `variable` names or, without that, in `in_home` under $HOME if that is not
 * NULL. To be freed; NULL if there is no such folder.
 */
char *settings_path(const char *variable, const char *in_home, const char *relative);
/* Gives NULL, and no error, if `path` is NULL, or the file is missing or blank. */
int settings_read_json(const char *path, json_t **object, struct error *err);

/* Parses TOML into an object, or gives NULL with an error that names the line. */
json_t *toml_parse(const char *text, struct error *err);
