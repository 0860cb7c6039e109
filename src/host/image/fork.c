/* `hutch fork`: a new sandbox with another's configuration, and a copy of the files that it has of its own.
 */
#include "host/cmdline/output.h"
#include "host/cmdline/starting.h"
#include "host/image/duplicate.h"
#include "host/image/freeze.h"
#include "host/image/verbs.h"
#include "host/image/walk.h"
#include "host/sandbox/kits.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "model/arguments.h"

#include <unistd.h>

struct forking {
    struct site *source;
    const struct site *copy;
    struct ids ids;
};

static int copy_files(void *context, struct error *err)
{
    struct forking *forking = context;
    return duplicate_files(forking->source, forking->copy, &forking->ids, err);
}

static int copy_all(void *context, struct error *err)
{
    struct forking *forking = context;
    /* The kits first: a step that they count as done must have its files in the copy. */
    return kits_copy(forking->source->dir_fd, forking->copy->dir_fd, err)
               ?: ids_run(&forking->ids, copy_files, forking, err);
}

static void abandon(void *context)
{
    site_erase_but_secrets(((struct forking *)context)->copy, &(struct error){0});
}

static int fill(const struct site *copy, void *context, struct error *err)
{
    struct forking *forking = context;
    forking->copy = copy;
    if (freeze_during(forking->source, &(struct freeze_work){copy_all, abandon, forking}, err) < 0)
        return -1;
    /* The copy exists once its configuration is written, which comes next. The source need not wait for this.
     */
    return syncfs(copy->dir_fd) < 0 ? fail_errno(err, "cannot write the copy to the disk") : 0;
}

/* A persistent profile has one user at a time, and its logins were given to the source alone. */
static void forget_profiles(const struct computer_config *computer)
{
    FOR_EACH_ITEM(app, computer->apps) {
        json_object_del(app->arguments, "profile_id");
        json_object_del(app->arguments, "profile_mode");
    }
}

static int create_copy(const char *name, const char *new_name, int64_t lease_ms, struct sandbox *sandbox,
                       struct error *err)
{
    AUTO_SITE struct site source = SITE_INIT;
    struct forking forking = {&source};
    if (sandbox_check_absent(new_name, err) < 0 || freeze_open(&source, name, err) < 0 ||
        walk_ids(&source, &forking.ids, err) < 0)
        return -1;
    /* A sweep must not look for the layers' users while they pass from one sandbox to the other. */
    AUTO_FD int images = -1;
    if (source.settings->image && (images = catalog_hold(source.state_root, err)) < 0)
        return -1;
    if (source.settings->computer)
        forget_profiles(source.settings->computer);
    return sandbox_create_copy(
        sandbox, new_name,
        &(struct sandbox_copy){
            .settings = source.settings, .fill = fill, .context = &forking, .lease_ms = lease_ms},
        err);
}

int verb_fork(json_t *arguments)
{
    RECORD_FROM(args_fork, args, arguments);
    struct sandbox sandbox;
    struct error err;
    if (create_copy(args.name, args.new, args.lease_ms, &sandbox, &err) < 0)
        return output_failure(&err);
    return starting_finish(&sandbox, "start", NULL);
}
