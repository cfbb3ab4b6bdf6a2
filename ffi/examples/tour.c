/* Leases a machine ID, makes an ID, and does one piece of work as the owner of a name. */

#include <fencepost.h>
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    fencepost_error *error = NULL;
    fencepost_client *client = NULL;
    fencepost_machine *machine = NULL;
    fencepost_lease *lease = NULL;
    fencepost_claim_options options = {.struct_size = sizeof options, .wait_ms = 30000};
    uint64_t id;

    /* FENCEPOST_OK is 0, so this stops at the first failure. */
    int failed = fencepost_connect(NULL, NULL, &client, &error) ||
                 fencepost_machine_acquire(client, NULL, &machine, &error) ||
                 fencepost_machine_next_id(machine, &id, &error) ||
                 fencepost_claim(client, "billing", &options, &lease, &error) ||
                 fencepost_lease_check(lease, FENCEPOST_OPERATION_STATE_COMMIT, &error);
    if (failed) {
        fprintf(stderr, "%s\n", fencepost_error_message(error));
    } else {
        printf("invoice %" PRIu64 " under token %" PRIu64 "\n", id, fencepost_lease_token(lease));
    }

    fencepost_error_free(error);
    fencepost_lease_free(lease);
    fencepost_machine_free(machine);
    fencepost_client_free(client);
    return failed;
}
