/* File names for downloads, from the hostile names that pages suggest. */
#pragma once

/*
 * One visible path component of valid UTF-8, with no control characters. A `copy` above 0 goes before the
 * extension, as in "report (2).pdf". To be freed.
 */
char *download_name(const char *suggested, int copy);
