/* What part of the screen a picture shows, and at what size. Points are read off such an area. */
#pragma once

#include "confined/tools/core/picture.h"
#include "confined/tools/input/events.h"
#include "lib/base/json.h"

struct screen_area {
    struct point origin;
    struct size extent; /* in pixels of the screen */
    struct size size;   /* in pixels of the picture */
};

struct screen_area screen_area_whole(struct size screen);
/* The tools' frame_id. It spells the area out, so nothing need be stored. */
json_t *screen_area_id(const struct screen_area *area);
/* A NULL id is the whole screen. */
int screen_area_parse(const char *id, struct size screen, struct screen_area *area, struct error *err);

/* From two JSON numbers in the picture to the screen. A point outside the picture is an error. */
int screen_area_to_screen(const struct screen_area *area, const json_t *x, const json_t *y,
                          struct point *point, struct error *err);
struct point screen_area_from_screen(const struct screen_area *area, struct point point);
struct point screen_area_distance_on_screen(const struct screen_area *area, struct point distance);

/* The area of `region`, [x0, y0, x1, y1] in the picture of `within`, at the screen's own scale. */
int screen_area_crop(const struct screen_area *within, const json_t *region, struct screen_area *area,
                     struct error *err);

/* The area of a new picture: `region` of `within`, or the whole screen, no wider than `max_width` if not 0.
 */
int screen_area_select(struct size screen, const struct screen_area *within, const json_t *region,
                       int max_width, struct screen_area *area, struct error *err);

struct capture_request {
    struct screen_area area; /* within the screen */
    enum picture_format format;
    int quality;           /* of a JPEG */
    bool after_input;      /* first give what the last input set off a moment to show */
    const char *unpainted; /* why the picture will not show the page, or NULL */
};

/* A tool's {"image"}, for a picture in base64 of this true size. `data` is stolen. */
json_t *capture_result(const struct capture_request *request, json_t *data, struct size size);
