#include <fencepost.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static fencepost_error *error;

static void must(fencepost_status status) {
    if (status != FENCEPOST_OK) {
        fprintf(stderr, "%s\n", fencepost_error_message(error));
        exit(1);
    }
}

static const char *refusal(const char *url) {
    fencepost_client *client = NULL;
    fencepost_lease *lease = NULL;
    fencepost_status status = fencepost_connect(url, NULL, &client, NULL);
    if (status == FENCEPOST_OK) status = fencepost_claim(client, "billing", NULL, &lease, NULL);
    fencepost_lease_free(lease);
    fencepost_client_free(client);
    if (status == FENCEPOST_BUSY) return "Busy";
    if (status == FENCEPOST_UNAVAILABLE) return "Unavailable";
    return status == FENCEPOST_UNSUPPORTED ? "Unsupported" : "other";
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) puts(refusal(argv[i]));
    if (argc > 1) return 0;

    fencepost_client *client;
    fencepost_machine *machine;
    must(fencepost_connect(NULL, NULL, &client, &error));
    must(fencepost_machine_acquire(client, NULL, &machine, &error));
    for (int i = 0; i < 2; i++) {
        uint64_t id;
        must(fencepost_machine_next_id(machine, &id, &error));
        printf("%" PRIu64 "\n", id);
    }
    for (int i = 0; i < 2; i++) {
        fencepost_lease *lease;
        must(fencepost_claim(client, "billing", NULL, &lease, &error));
        printf("%" PRIu64 "\n", fencepost_lease_token(lease));
        if (i == 0) puts(refusal(NULL));
        fencepost_lease_free(lease);
    }
    fencepost_machine_free(machine);
    fencepost_client_free(client);
    return 0;
}
