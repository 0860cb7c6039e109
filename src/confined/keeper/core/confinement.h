#pragma once

/* Leaves the keeper of the sandbox in `folder` nothing to read but Hutch's own files, noVNC and its kits. */
void keeper_confine(const char *folder);
