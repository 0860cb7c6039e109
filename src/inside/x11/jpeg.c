/* JPEG, through libjpeg-turbo. With valid sizes it fails only for lack of memory, and then ends the process.
 */
#include "inside/x11/image.h"

#include <stdio.h>
/* After stdio.h, which it needs and does not include. */
#include <jpeglib.h>

void image_to_jpeg(const struct image *image, int quality, struct buf *out)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    AUTO_FREE unsigned char *data = NULL;
    unsigned long length = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &length);
    jpeg.image_width = image->width;
    jpeg.image_height = image->height;
    jpeg.input_components = sizeof(*image->pixels);
    jpeg.in_color_space = JCS_EXT_BGRX;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (size_t y = 0; y < jpeg.image_height; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){(JSAMPROW)(image->pixels + y * image->width)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    buf_append(out, data, length);
}
