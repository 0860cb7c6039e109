/* Frames: what part of the screen a picture shows, and at what size. Points are read off them. */
#pragma once

#include "lib/base/json.h"
#include "confined/tools/input/events.h"
#include "confined/tools/core/picture.h"

struct frame {
    struct point origin;
    struct size area; /* in pixels of the screen */
    struct size size; /* in pixels of the picture */
};

struct frame frame_whole(struct size screen);
/* A frame's id spells it out, so nothing need be stored. */
json_t *frame_id(const struct frame *frame);
/* A NULL id is the whole screen. */
int frame_parse(const char *id, struct size screen, struct frame *frame, struct error *err);

/* From two JSON numbers in the picture to the screen. A point outside the picture is an error. */
int frame_to_screen(const struct frame *frame, const json_t *x, const json_t *y, struct point *point,
                    struct error *err);
struct point frame_from_screen(const struct frame *frame, struct point point);
struct point frame_distance_on_screen(const struct frame *frame, struct point distance);

/* The frame of `region`, [x0, y0, x1, y1] in the picture of `within`, at the screen's own scale. */
int frame_crop(const struct frame *within, const json_t *region, struct frame *frame, struct error *err);

/* The frame of a new picture: `region` of `within`, or the whole screen, no wider than `max_width` if not 0.
 */
int frame_select(struct size screen, const struct frame *within, const json_t *region, int max_width,
                 struct frame *frame, struct error *err);
