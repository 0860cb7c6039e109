/* Which names of our own pages' files may be served, and as what. No I/O. */
#pragma once

/*
 * The Content-Type of a relative path, or NULL if it is not served. `name` is hostile, and nothing in it is
 * unescaped. One that passes has no segment that begins with a dot, so it stays within its folder.
 */
const char *asset_type(const char *name);
