/* hutch-serve: `hutch serve`, which needs libraries that `hutch` itself does not link. */
#include "host/cmdline/cmdline.h"
#include "host/server/core/server.h"

int main(int argc, char **argv)
{
    static const struct verb verbs[] = {{"serve", serve_run, .many_descriptors = true}, {0}};
    return cmdline_main(argc, argv, verbs);
}
