/* Folders that the host mounts in a running sandbox. */
#pragma once

/* Mounts what arrives on this listening socket, for as long as the loop runs. */
void live_mounts_listen(int listen_fd);
