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
 *   attach                    no JSON: stdin and stdout become the stream to the guest
 */
#pragma once

int far_main(const char *mode, const char *id, const char *operation);
