#include "confined/tools/core/screen_area.h"

#include "lib/base/text.h"

#include <math.h>
#include <sys/param.h>

struct screen_area screen_area_whole(struct size screen)
{
    return (struct screen_area){.extent = screen, .size = screen};
}

json_t *screen_area_id(const struct screen_area *area)
{
    return json_sprintf("%d,%d,%d,%d@%dx%d", area->origin.x, area->origin.y,
                        area->origin.x + area->extent.width, area->origin.y + area->extent.height,
                        area->size.width, area->size.height);
}

static bool read_id(const char *id, struct screen_area *area)
{
    static const char ends[] = ",,,@x";
    int numbers[sizeof(ends)];
    for (size_t i = 0; i < sizeof(ends); i++) {
        size_t digits = strspn(id, "0123456789");
        if (digits == 0 || digits > 6 || id[digits] != ends[i])
            return false;
        numbers[i] = (int)strtol(id, NULL, 10);
        id += digits + 1;
    }
    *area = (struct screen_area){{numbers[0], numbers[1]},
                                 {numbers[2] - numbers[0], numbers[3] - numbers[1]},
                                 {numbers[4], numbers[5]}};
    return true;
}

static bool fits(int origin, int extent, int size, int screen)
{
    return size > 0 && size <= extent && origin + extent <= screen;
}

int screen_area_parse(const char *id, struct size screen, struct screen_area *area, struct error *err)
{
    struct screen_area read = screen_area_whole(screen);
    if ((id && !read_id(id, &read)) ||
        !fits(read.origin.x, read.extent.width, read.size.width, screen.width) ||
        !fits(read.origin.y, read.extent.height, read.size.height, screen.height)) {
        fail(err, ERR_INVALID_ARGUMENT, "frame_id: \"%.100s\" is not a frame of this screen", id ?: "");
        return error_hint(err, "pass a screenshot's frame_id unchanged");
    }
    *area = read;
    return 0;
}

static int rescale(double length, int from, int to)
{
    return (int)lround(length * to / from);
}

int screen_area_to_screen(const struct screen_area *area, const json_t *x, const json_t *y,
                          struct point *point, struct error *err)
{
    if (!json_is_number(x) || !json_is_number(y))
        return fail(err, ERR_INVALID_ARGUMENT, "a point needs a number for both x and y");
    double across = json_number_value(x), down = json_number_value(y);
    struct size extent = area->extent, size = area->size;
    if (across < 0 || down < 0 || across >= size.width || down >= size.height)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the point x=%g, y=%g is off the screen, which is seen as %dx%d", across, down,
                    size.width, size.height);
    point->x = area->origin.x + MIN(rescale(across, size.width, extent.width), extent.width - 1);
    point->y = area->origin.y + MIN(rescale(down, size.height, extent.height), extent.height - 1);
    return 0;
}

struct point screen_area_from_screen(const struct screen_area *area, struct point point)
{
    return (struct point){rescale(point.x - area->origin.x, area->extent.width, area->size.width),
                          rescale(point.y - area->origin.y, area->extent.height, area->size.height)};
}

struct point screen_area_distance_on_screen(const struct screen_area *area, struct point distance)
{
    return (struct point){rescale(distance.x, area->size.width, area->extent.width),
                          rescale(distance.y, area->size.height, area->extent.height)};
}

int screen_area_crop(const struct screen_area *within, const json_t *region, struct screen_area *area,
                     struct error *err)
{
    int edges[4];
    for (size_t i = 0; i < COUNT(edges); i++) {
        const json_t *edge = json_array_get(region, i);
        int size = i % 2 ? within->size.height : within->size.width;
        if (json_array_size(region) != COUNT(edges) || !json_is_number(edge))
            return fail(err, ERR_INVALID_ARGUMENT, "region: expected [x0, y0, x1, y1]");
        if (json_number_value(edge) < 0 || json_number_value(edge) > size)
            return fail(err, ERR_INVALID_ARGUMENT, "region: %g is off the screen, which is seen as %dx%d",
                        json_number_value(edge), within->size.width, within->size.height);
        edges[i] =
            rescale(json_number_value(edge), size, i % 2 ? within->extent.height : within->extent.width);
    }
    struct size extent = {edges[2] - edges[0], edges[3] - edges[1]};
    if (extent.width <= 0 || extent.height <= 0)
        return fail(err, ERR_INVALID_ARGUMENT, "region: x1 must be past x0, and y1 past y0");
    *area = (struct screen_area){{within->origin.x + edges[0], within->origin.y + edges[1]}, extent, extent};
    return 0;
}

int screen_area_select(struct size screen, const struct screen_area *within, const json_t *region,
                       int max_width, struct screen_area *area, struct error *err)
{
    struct screen_area chosen = screen_area_whole(screen);
    if (region && screen_area_crop(within, region, &chosen, err) < 0)
        return -1;
    if (max_width > 0 && max_width < chosen.extent.width) {
        if ((int64_t)chosen.extent.height * max_width < chosen.extent.width)
            return fail(err, ERR_INVALID_ARGUMENT, "max_width: the picture would be less than a pixel high");
        chosen.size = (struct size){max_width, rescale(chosen.extent.height, chosen.extent.width, max_width)};
    }
    *area = chosen;
    return 0;
}

json_t *capture_result(const struct capture_request *request, json_t *data, struct size size)
{
    struct screen_area area = {request->area.origin, request->area.extent, size};
    return json_pack("{s{so ss+ si si so so* ss*}}", "image", "data", data, "mime_type", "image/",
                     picture_format_name(request->format), "width", size.width, "height", size.height,
                     "frame_id", screen_area_id(&area), "painted", request->unpainted ? json_false() : NULL,
                     "detail", request->unpainted);
}
