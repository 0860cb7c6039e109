/*
 * The other end of a remote placement: `hutch-guest far isolate|adopt ID OPERATION`. It carries the operation
 * out with a placement of its own, there. The request is a line of JSON on stdin, and the answer one on
 * stdout: the result, or {"error"}.
 *
 *   launch {config}           once the sandbox is built
 *   probe                     {exists, running}
 *   kill, remove, close_profile
 *   open_profile {profile}    {path}
 *   list_profiles             {profiles}
 *   remove_profile {profile}
 *   attach                    no JSON: after REMOTE_END_MARK, stdin and stdout become the stream to the guest
 */
#pragma once

#include "lib/base/record.h"

RECORD(remote_request, (JSON, config), (TEXT, profile));
/* share/remote/run.sh answers with `missing`, its machine's architecture, where the guest is not there yet.
 */
RECORD(remote_answer, (JSON, error), (TEXT, missing), (BOOL, exists, .omit_default = true),
       (BOOL, running, .omit_default = true), (BYTES, path), (JSON, profiles));

/* Sets the stream apart from what a login shell printed. Its first byte does not recur in it. */
#define REMOTE_END_MARK "\001hutch stream:"

enum {
    REMOTE_END_ABANDONED_MS = 60 * 60 * 1000 /* how long a throwaway sandbox waits for its keeper */
};
