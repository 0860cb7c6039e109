/* Requests about files and folders as wholes. Each takes over the channel, and runs in a worker. */
#pragma once

#include "io/mux.h"

void filesystem_stat(struct channel *channel, json_t *request);
void filesystem_make_folder(struct channel *channel, json_t *request);
void filesystem_rename(struct channel *channel, json_t *request);
void filesystem_remove(struct channel *channel, json_t *request);
void filesystem_walk(struct channel *channel, json_t *request);
/* folder_watch.c */
void filesystem_watch(struct channel *channel, json_t *request);

/* A member of a request, made absolute and with no slash at its end. To be freed. */
char *filesystem_path(const json_t *request, const char *key);
