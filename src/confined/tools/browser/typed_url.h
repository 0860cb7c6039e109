/* URLs as people type them. */
#pragma once

/*
 * `text` without surrounding space, and with a scheme if it has none: file for an absolute path, http for an
 * IP address, a local name or a port other than 443, and otherwise https. To be freed.
 */
char *typed_url_complete(const char *text);
