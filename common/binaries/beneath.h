/* Opening files in a tree that others can write to, without being led out of it. */
#pragma once

/* An O_PATH descriptor, or -1 with errno set. A link or ".." on the way is ELOOP or ENOTDIR. */
int beneath_find(int dir_fd, const char *path);
/*
 * An O_PATH descriptor of what `path` means to a process with that root: links are followed, and
 * neither they nor ".." lead out of it. -1 with errno set.
 */
int beneath_resolve(int root_fd, const char *path);
/* Opens what an O_PATH descriptor stands for, unless it is anything but a regular file. */
int beneath_reopen(int path_fd, int flags);
/* Both of them. */
int beneath_open(int dir_fd, const char *path, int flags);
