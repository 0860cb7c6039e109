#pragma once

/* A folder's names but "." and "..", sorted, for strv_free(). On failure, -1 with errno and an empty list. */
int list_names(int dir_fd, const char *path, char ***names);
