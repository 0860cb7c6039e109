/*
 * --record-video. ffmpeg runs inside, since pictures from a sandbox are hostile, and the keeper appends
 * what it writes to a file among the artifacts. So the file is on the host from the first second.
 */
#pragma once

#include "confined/keeper/services/service.h"

struct recorder;
/* The file has begun, or with `err` never will. */
typedef void recorder_begun_fn(void *context, const struct error *err);

/* Records the display if there is one, else the browser's active tab. Either must be up. */
struct recorder *recorder_start(struct service *service, recorder_begun_fn *begun, void *context);
/*
 * Lets ffmpeg write its last frames, tells the service if the video is not whole, then frees the recorder and
 * calls `done`. `begun` is not called any more.
 */
void recorder_finish(struct recorder *recorder, loop_fn *done);
/* Adds `video`, and `video_error` if the recording has broken off. */
void recorder_describe(const struct recorder *recorder, json_t *entry);
