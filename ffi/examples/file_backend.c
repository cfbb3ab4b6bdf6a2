/* A backend on one file of fixed-size rows, under flock. It keeps a row for every name that was
 * ever claimed, which is how its tokens only grow. Its clock is the host's wall clock. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "plugins.h"

struct row {
    char namespace_name[256], name[256], claim_id[40];
    uint64_t token, expires_ms;
};

/* A name's row, with the file locked. */
struct cursor {
    int file;
    off_t offset;
    struct row row;
    uint64_t now_ms;
};

static bool open_row(struct cursor *at, const char *path, const char *space, const char *name) {
    at->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (at->file < 0 || flock(at->file, LOCK_EX) != 0) return false;
    for (at->offset = 0;; at->offset += (off_t)sizeof at->row) {
        ssize_t size = pread(at->file, &at->row, sizeof at->row, at->offset);
        if (size < 0) return false;
        if (size < (ssize_t)sizeof at->row) {
            memset(&at->row, 0, sizeof at->row);
            snprintf(at->row.namespace_name, sizeof at->row.namespace_name, "%s", space);
            snprintf(at->row.name, sizeof at->row.name, "%s", name);
        }
        if (strncmp(at->row.namespace_name, space, sizeof at->row.namespace_name) == 0 &&
            strncmp(at->row.name, name, sizeof at->row.name) == 0) {
            break;
        }
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    at->now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    return true;
}

static bool save_row(const struct cursor *at) {
    return pwrite(at->file, &at->row, sizeof at->row, at->offset) == (ssize_t)sizeof at->row &&
           fdatasync(at->file) == 0;
}

static fencepost_status close_row(const struct cursor *at, bool worked, fencepost_reply *reply) {
    fencepost_status status =
        worked ? FENCEPOST_OK : fencepost_reply_fail(reply, FENCEPOST_UNAVAILABLE, strerror(errno));
    if (at->file >= 0) {
        flock(at->file, LOCK_UN); /* A child that was forked meanwhile would keep the lock. */
        close(at->file);
    }
    return status;
}

static bool is_live(const struct cursor *at) { return at->row.expires_ms > at->now_ms; }

static bool is_current(const struct cursor *at, const fencepost_lease_ref *lease) {
    return is_live(at) && at->row.token == lease->token &&
           !strcmp(at->row.claim_id, lease->claim_id);
}

static bool extend(struct cursor *at, uint64_t ttl_ms) {
    if (at->row.expires_ms <= at->now_ms + ttl_ms) at->row.expires_ms = at->now_ms + ttl_ms + 1;
    return save_row(at);
}

static fencepost_status claim(void *path, const fencepost_claim_request *request,
                              fencepost_reply *reply) {
    struct cursor at;
    if (!open_row(&at, path, request->namespace_name, request->name))
        return close_row(&at, false, reply);
    bool is_retry = is_live(&at) && !strcmp(at.row.claim_id, request->claim_id);
    if (!is_retry && is_live(&at) && !request->supersede) {
        close_row(&at, true, reply);
        return FENCEPOST_BUSY;
    }
    if (!is_retry) {
        at.row.token = (at.row.token > request->min_token ? at.row.token : request->min_token) + 1;
        at.row.expires_ms = 0;
        snprintf(at.row.claim_id, sizeof at.row.claim_id, "%s", request->claim_id);
    }
    fencepost_reply_grant(reply, request->name, at.row.token, request->ttl_ms);
    return close_row(&at, extend(&at, request->ttl_ms), reply);
}

static fencepost_status validate(void *path, const fencepost_lease_ref *lease,
                                 fencepost_reply *reply) {
    struct cursor at;
    bool worked = open_row(&at, path, lease->namespace_name, lease->name);
    fencepost_reply_standing(reply, worked && is_current(&at, lease));
    return close_row(&at, worked, reply);
}

static fencepost_status renew(void *path, const fencepost_lease_ref *lease, uint64_t ttl_ms,
                              fencepost_reply *reply) {
    struct cursor at;
    bool worked = open_row(&at, path, lease->namespace_name, lease->name);
    bool current = worked && is_current(&at, lease);
    fencepost_reply_standing(reply, current);
    return close_row(&at, current ? extend(&at, ttl_ms) : worked, reply);
}

static fencepost_status release(void *path, const fencepost_lease_ref *lease, int32_t ending,
                                fencepost_reply *reply) {
    (void)ending;
    struct cursor at;
    bool worked = open_row(&at, path, lease->namespace_name, lease->name);
    bool current = worked && is_current(&at, lease);
    fencepost_reply_standing(reply, current);
    at.row.expires_ms = 0;
    return close_row(&at, current ? save_row(&at) : worked, reply);
}

fencepost_status file_backend_new(const char *path, fencepost_backend **out,
                                  fencepost_error **error) {
    fencepost_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .user_data = strdup(path),
        .destroy = free,
        .claim = claim,
        .validate = validate,
        .renew = renew,
        .release = release,
        .supports_supersede = true,
    };
    return fencepost_backend_new(&vtable, out, error);
}
