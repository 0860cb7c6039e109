/* Stands in for libFuzzer in the ordinary builds: gives a target each file named, or each in a folder, as one
 * test in TAP. */
#include "fuzz.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum {
    SEED_MAX = 1 << 20
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
extern struct expectation *__start_expectations[] __attribute__((weak)),
    *__stop_expectations[] __attribute__((weak));

#define FOR_EACH_EXPECTATION(each) \
    for (struct expectation **each = __start_expectations; each != __stop_expectations; each++)

static bool complain(const struct expectation *expectation, const char *problem)
{
    fprintf(stderr, "%s:%d: the seed \"%s\" %s: %s\n", expectation->file, expectation->line,
            expectation->seed, problem, expectation->condition);
    return false;
}

static bool replay(const char *path)
{
    struct error err;
    AUTO_BUF struct buf seed = {0};
    if (file_read(AT_FDCWD, path, SEED_MAX, &seed, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return false;
    }
    FOR_EACH_EXPECTATION(each)
        (*each)->met = false;
    AUTO_FREE char *data = exact_copy(bytes_of(&seed));
    LLVMFuzzerTestOneInput((const uint8_t *)data, seed.length);
    bool good = true;
    FOR_EACH_EXPECTATION(each)
        if (streq((*each)->seed, basename(path)) && !(*each)->met)
            good = complain(*each, "did not lead to");
    return good;
}

/* An expectation of a seed that is not there would never be checked. */
static bool expects_of(const char *folder)
{
    bool good = true, any = false;
    FOR_EACH_EXPECTATION(each) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, (*each)->seed);
        any = true;
        if (access(path, F_OK) < 0)
            good = complain(*each, "is missing, and should lead to");
    }
    if (!any)
        fprintf(stderr, "the target has no EXPECT()\n");
    return good && any;
}

static int report(bool good, const char *what)
{
    static int number;
    dprintf(STDOUT_FILENO, "%s %d - %s\n", good ? "ok" : "not ok", ++number, what);
    return !good;
}

static int replay_path(const char *path)
{
    AUTO_FREE char *pattern = xasprintf("%s/*", path);
    glob_t seeds = {0};
    bool is_corpus = glob(pattern, 0, NULL, &seeds) == 0;
    int failures = report(is_corpus ? expects_of(path) : replay(path), path);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        dprintf(STDOUT_FILENO, "# %s\n", seeds.gl_pathv[i]);
        failures += report(replay(seeds.gl_pathv[i]), seeds.gl_pathv[i]);
    }
    globfree(&seeds);
    return failures;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "%s: no seeds were given\n", argv[0]);
        return 1;
    }
    int failures = 0;
    for (int i = 1; i < argc; i++)
        failures += replay_path(argv[i]);
    return failures > 0;
}
