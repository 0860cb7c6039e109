/* Stands in for libFuzzer in the ordinary builds: gives a target each file named, as one test in TAP. */
#include "fuzz.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    SEED_MAX = 1 << 20
};

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "%s: no seeds were given\n", argv[0]);
        return 1;
    }
    for (int i = 1; i < argc; i++) {
        struct error err;
        AUTO_BUF struct buf seed = {0};
        if (file_read(AT_FDCWD, argv[i], SEED_MAX, &seed, &err) < 0) {
            fprintf(stderr, "%s: %s\n", argv[0], err.message);
            return 1;
        }
        dprintf(STDOUT_FILENO, "# %s\n", argv[i]);
        AUTO_FREE char *data = exact_copy(bytes_of(&seed));
        LLVMFuzzerTestOneInput((const uint8_t *)data, seed.length);
        dprintf(STDOUT_FILENO, "ok %d\n", i);
    }
    return 0;
}
