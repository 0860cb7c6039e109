/* hutch-image: the verbs that need libarchive and libcurl, which `hutch` itself must not load. */
#include "host/cmdline/cmdline.h"
#include "host/image/verbs.h"

// clang-format off
static const struct verb verbs[] = {
    {"snapshot", verb_snapshot},
    {"fork", verb_fork},
    {"image_pull", image_pull},
    {"image_build", image_build},
    {"image_import", image_import},
    {"image_export", image_export},
    {"image_ls", image_ls},
    {"image_rm", image_rm},
    {0},
};
// clang-format on

int main(int argc, char **argv)
{
    return cmdline_main(argc, argv, verbs);
}
