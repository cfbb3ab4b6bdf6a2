/* The C worker: makes a million IDs, then takes its turn as the leader. */

#include <fencepost.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static fencepost_error *error;

static void must(fencepost_status status) {
    if (status == FENCEPOST_OK) return;
    fprintf(stderr, "%s\n", fencepost_error_message(error));
    exit(EXIT_FAILURE);
}

/* Sends a line to demo.py, which also serves the table, and waits for its answer. */
static void tell(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
    fflush(stdout);
    if (getchar() == EOF) exit(EXIT_FAILURE);
}

static void make_ids(fencepost_client *client, const char *path) {
    enum { COUNT = 1000000 };
    static uint64_t ids[COUNT];
    uint64_t machine_id;
    fencepost_machine *machine; /* A machine ID that no other live process has. */
    must(fencepost_machine_acquire(client, NULL, &machine, &error));
    must(fencepost_machine_id(machine, &machine_id, &error));
    must(fencepost_machine_next_ids(machine, NULL, COUNT, ids, &error));

    FILE *file = fopen(path, "wb");
    if (!file || fwrite(ids, sizeof ids, 1, file) != 1 || fclose(file) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    tell("made %" PRIu64, machine_id);
    fencepost_machine_free(machine); /* Freeing a handle releases it. */
}

/* Returns whether the lease lasted until the work was done. */
static bool lead(const fencepost_lease *lease) {
    uint64_t token = fencepost_lease_token(lease);
    tell("leading %" PRIu64, token);
    for (int row = 0; row < 3; row++) {
        /* Local and quick. It gives FENCEPOST_FENCE_LOST once the lease is gone. */
        if (fencepost_lease_check(lease, "write", NULL) != FENCEPOST_OK) {
            tell("lost %s", fencepost_lease_reason(lease));
            return false;
        }
        tell("checked");               /* A pause here gets past any check, */
        tell("write %" PRIu64, token); /* so the token goes with the write, for the table to judge. */
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: worker FILE_FOR_IDS\n", stderr);
        return EXIT_FAILURE;
    }
    fencepost_client_options names = {.struct_size = sizeof names, .namespace_name = "fencepost-demo"};
    fencepost_client *client; /* With no URL: $FENCEPOST_URL, or the embedded store. */
    must(fencepost_connect(NULL, &names, &client, &error));

    make_ids(client, argv[1]);

    fencepost_claim_options patiently = {
        .struct_size = sizeof patiently, .ttl_ms = 3000, .wait_ms = FENCEPOST_FOREVER};
    for (bool done = false; !done;) {
        fencepost_lease *lease; /* It renews itself until it is freed. */
        must(fencepost_claim(client, "leader", &patiently, &lease, &error));
        done = lead(lease);
        fencepost_lease_free(lease);
    }

    fencepost_client_close(client);
    fencepost_client_free(client);
    tell("done");
    return EXIT_SUCCESS;
}
