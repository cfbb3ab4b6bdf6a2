/* A program built with the first release's header, v1/fencepost.h. It must run on every later
 * library, so never change either file. Its structs are on the heap, where ASan sees any overrun.
 */

#include <fencepost.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__))
#define OK(call) EXPECT((call) == FENCEPOST_OK)
#define NEW(type) ((type *)sized(sizeof(type)))

static void *structs[16];
static size_t struct_count;

static void fail(int line) {
    fprintf(stderr, "the frozen client failed at line %d\n", line);
    exit(1);
}

static void *sized(size_t size) {
    size_t *value = calloc(1, size);
    EXPECT(value != NULL);
    *value = size;
    return structs[struct_count++] = value;
}

/* A program's own SQLite neither clashes with the library's nor replaces it. */
int sqlite3_initialize(void);
int sqlite3_initialize(void) { abort(); }

static fencepost_status claim(void *data, const fencepost_claim_request *request,
                              fencepost_reply *reply) {
    (void)data;
    return fencepost_reply_grant(reply, request->name, request->min_token + 1, request->ttl_ms);
}

static fencepost_status validate(void *data, const fencepost_lease_ref *lease,
                                 fencepost_reply *reply) {
    (void)data;
    return fencepost_reply_standing(reply, lease->token == 42 && strcmp(lease->name, "own") == 0);
}

static fencepost_status acquire(void *data, uint64_t ttl_ms, fencepost_reply *reply) {
    (void)data;
    return fencepost_reply_machine_id(reply, 9, ttl_ms);
}

static void use_ids(fencepost_client *client) {
    fencepost_layout *layout = NEW(fencepost_layout);
    OK(fencepost_layout_preset("twitter", layout, NULL));
    fencepost_id_range ids = {700, 700};
    fencepost_machine_options *options = NEW(fencepost_machine_options);
    options->layout = layout;
    options->ids = &ids;
    fencepost_machine *machine;
    OK(fencepost_machine_acquire(client, options, &machine, NULL));
    uint64_t id;
    OK(fencepost_machine_next_id(machine, &id, NULL));
    fencepost_decoded *decoded = NEW(fencepost_decoded);
    OK(fencepost_layout_decode(layout, id, decoded, NULL));
    fencepost_window *window = NEW(fencepost_window);
    OK(fencepost_machine_window(machine, window, NULL));
    EXPECT(decoded->machine_id == 700 && window->id == 700 &&
           decoded->unix_ms <= window->not_after_ms);
    fencepost_machine_free(machine);
}

static void use_names(fencepost_client *client) {
    fencepost_pair note = {"zone", "a"};
    fencepost_claim_options *options = NEW(fencepost_claim_options);
    options->metadata = &note;
    options->metadata_count = 1;
    options->ttl_ms = 600000;
    fencepost_lease *first, *second;
    OK(fencepost_claim(client, "billing", options, &first, NULL));
    OK(fencepost_lease_check(first, NULL, NULL));
    fencepost_error *error;
    EXPECT(fencepost_claim(client, "billing", NULL, &second, &error) == FENCEPOST_BUSY);
    EXPECT(strcmp(fencepost_error_holder(error)->owner, "frozen") == 0);
    fencepost_error_free(error);
    fencepost_entries *entries;
    OK(fencepost_client_list(client, NULL, &entries, NULL));
    EXPECT(entries->count == 1 && entries->items[0]->token == fencepost_lease_token(first));
    EXPECT(strcmp(entries->items[0]->metadata[0].value, "a") == 0);
    fencepost_entries_free(entries);
    options->supersede = 1;
    OK(fencepost_claim(client, "billing", options, &second, NULL));
    EXPECT(fencepost_lease_assert_current(first, "write", NULL) == FENCEPOST_FENCE_LOST);
    fencepost_stats *stats = NEW(fencepost_stats);
    OK(fencepost_client_stats(client, stats, NULL));
    EXPECT(stats->leases == 1 && stats->events_dropped == 0);
    fencepost_lease_free(first);
    fencepost_lease_free(second);
}

static void use_plugins(void) {
    fencepost_backend_vtable *store = NEW(fencepost_backend_vtable);
    store->claim = claim;
    store->validate = validate;
    fencepost_backend *backend;
    OK(fencepost_backend_new(store, &backend, NULL));
    fencepost_client_options *client_options = NEW(fencepost_client_options);
    client_options->backend = backend;
    fencepost_client *client;
    OK(fencepost_connect(NULL, client_options, &client, NULL));
    fencepost_claim_options *claim_options = NEW(fencepost_claim_options);
    claim_options->min_token = 41;
    fencepost_lease *lease;
    OK(fencepost_claim(client, "own", claim_options, &lease, NULL));

    fencepost_strategy_vtable *source = NEW(fencepost_strategy_vtable);
    source->acquire = acquire;
    fencepost_strategy *strategy;
    OK(fencepost_strategy_new(source, &strategy, NULL));
    fencepost_machine_options *machine_options = NEW(fencepost_machine_options);
    machine_options->strategy = strategy;
    fencepost_machine *machine;
    OK(fencepost_machine_acquire(client, machine_options, &machine, NULL));
    uint64_t id;
    OK(fencepost_machine_id(machine, &id, NULL));
    EXPECT(id == 9 && fencepost_lease_token(lease) == 42);
    fencepost_machine_free(machine);
    fencepost_strategy_free(strategy);
    fencepost_lease_free(lease);
    fencepost_client_free(client);
    fencepost_backend_free(backend);
}

int main(void) {
    fencepost_client_options *options = NEW(fencepost_client_options);
    options->owner = "frozen";
    fencepost_client *client;
    OK(fencepost_connect(NULL, options, &client, NULL));
    use_ids(client);
    use_names(client);
    fencepost_client_free(client);
    use_plugins();
    while (struct_count > 0) free(structs[--struct_count]);
    return 0;
}
