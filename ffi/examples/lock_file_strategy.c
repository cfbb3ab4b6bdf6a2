/* A strategy that takes the first ID whose lock file is free. The kernel keeps the lock for as long
 * as the process lives, so there is nothing to renew. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "plugins.h"

static void close_file(void *lease) { close((int)(intptr_t)lease); }

static fencepost_status acquire(void *directory, uint64_t ttl_ms, fencepost_reply *reply) {
    for (unsigned id = 0; id < 512; id++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%u.lock", (const char *)directory, id);
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (file < 0) return fencepost_reply_fail(reply, FENCEPOST_BACKEND_ERROR, strerror(errno));
        if (flock(file, LOCK_EX | LOCK_NB) == 0) {
            fencepost_reply_lease(reply, (void *)(intptr_t)file, close_file);
            return fencepost_reply_machine_id(reply, id, ttl_ms);
        }
        close(file);
    }
    return fencepost_reply_fail(reply, FENCEPOST_EXHAUSTED, "all 512 lock files are taken");
}

static fencepost_status release(void *directory, uint64_t id, void *lease, fencepost_reply *reply) {
    (void)directory, (void)id, (void)reply;
    flock((int)(intptr_t)lease, LOCK_UN);
    return FENCEPOST_OK;
}

fencepost_status lock_file_strategy_new(const char *directory, fencepost_strategy **out,
                                        fencepost_error **error) {
    fencepost_strategy_vtable vtable = {
        .struct_size = sizeof vtable,
        .user_data = strdup(directory),
        .destroy = free,
        .acquire = acquire,
        .release = release,
        .nondeterministic = true,
    };
    return fencepost_strategy_new(&vtable, out, error);
}
