#include <pthread.h>
#include <unistd.h>

#include "harness.h"

enum { THREADS = 4, EACH = 20000 };

static const uint8_t KEY[] = "thirty-two bytes, give or take a few";
static fencepost_machine *shared;
static uint64_t made[THREADS][EACH];

static uint64_t big_endian(const uint8_t *bytes) {
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) value = value << 8 | bytes[i];
    return value;
}

/* Mixes single IDs, batches and 64-bit nonces, by a generator seeded with the thread's number. */
static void *make_ids(void *row) {
    uint64_t *ids = row;
    unsigned seed = (unsigned)((ids - made[0]) / EACH);
    for (size_t at = 0; at < EACH;) {
        size_t count = 1, choice = (size_t)rand_r(&seed) % 64;
        uint8_t nonce[8];
        if (choice == 0) {
            count = EACH - at < 100 ? EACH - at : 100;
            OK(fencepost_machine_next_ids(shared, NULL, count, ids + at, NULL));
        } else if (choice < 32) {
            OK(fencepost_machine_next_id(shared, ids + at, NULL));
        } else {
            OK(fencepost_machine_nonce(shared, (int32_t)(choice % 2), NULL, 8, nonce, NULL));
            ids[at] = big_endian(nonce);
        }
        at += count;
    }
    return NULL;
}

TEST(threads_and_kinds_never_repeat_a_value) {
    fencepost_client *client = connect_to(store_url);
    shared = any_machine(client);
    fencepost_client_free(client);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, make_ids, made[i]) == 0);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(all_distinct((uint64_t *)made, THREADS * EACH) && made[0][0] != 0);
    fencepost_machine_free(shared);
}

TEST(ids_increase_and_decode_in_every_layout_past_the_end_of_a_tick) {
    const char *presets[] = {"default", "twitter", "discord", "sonyflake", "javascript"};
    const uint64_t largest[] = {511, 1023, 1023, 65535, 63};
    fencepost_client *client = connect_to("memory:");
    for (int i = 0; i < 5; i++) {
        fencepost_layout layout = {.struct_size = sizeof layout};
        OK(fencepost_layout_preset(presets[i], &layout, E));
        fencepost_machine_options options = {
            .struct_size = sizeof options, .pool = presets[i], .layout = &layout};
        fencepost_machine *machine;
        OK(fencepost_machine_acquire(client, &options, &machine, E));
        uint64_t *ids = made[0], number;
        OK(fencepost_machine_next_ids(machine, NULL, 10000, ids, E));
        for (int at = 1; at < 10000; at++) CHECK(ids[at - 1] < ids[at]);
        fencepost_decoded decoded = {.struct_size = sizeof decoded};
        OK(fencepost_layout_decode(fencepost_machine_layout(machine), ids[9999], &decoded, E));
        CHECK(decoded.machine_id == machine_id_of(machine) &&
              same(fencepost_machine_pool(machine), presets[i]));
        OK(fencepost_layout_first_id_at(&layout, decoded.unix_ms, &number, E));
        CHECK(ids[0] < number && number <= ids[9999]);
        OK(fencepost_layout_max_machine_id(&layout, &number, E));
        CHECK(number == largest[i]);
        fencepost_machine_free(machine);
    }
    fencepost_client_free(client);
}

TEST(a_layout_can_start_in_1970) {
    fencepost_layout layout = {.struct_size = sizeof layout, .epoch_ms = FENCEPOST_ZERO_MS};
    uint64_t id;
    OK(fencepost_layout_first_id_at(&layout, 5, &id, E));
    CHECK(id == 5 << 22);
    FAILS(INVALID_ARGUMENT, "outside", fencepost_layout_first_id_at(NULL, 5, &id, E));
}

TEST(encrypted_values_decrypt_to_ordered_ones) {
    fencepost_client *client = connect_to("memory:");
    fencepost_machine *machine = any_machine(client);
    fencepost_cipher *cipher;
    OK(fencepost_cipher_new(KEY, sizeof KEY, FENCEPOST_CIPHER64_SPECK, &cipher, E));
    fencepost_decoded decoded = {.struct_size = sizeof decoded};
    for (size_t size = 8; size <= 16; size += 4) {
        uint8_t *nonces = malloc(size * 101), before[16];
        OK(fencepost_machine_nonces(machine, FENCEPOST_NONCE_SORTABLE, cipher, size, 100, nonces,
                                    E));
        OK(fencepost_machine_nonce(machine, FENCEPOST_NONCE_SORTABLE, cipher, size,
                                   nonces + size * 100, E));
        for (uint8_t *nonce = nonces; nonce < nonces + size * 101; nonce += size) {
            memcpy(before, nonce, size);
            OK(fencepost_cipher_decrypt(cipher, nonce, size, nonce, E));
            CHECK(memcmp(before, nonce, size) != 0 &&
                  (nonce == nonces || memcmp(nonce - size, nonce, size) < 0));
            OK(fencepost_layout_decode_nonce(NULL, nonce, size, &decoded, E));
            CHECK(decoded.machine_id == machine_id_of(machine));
        }
        free(nonces);
    }
    uint64_t plain, opaque, again;
    OK(fencepost_machine_next_ids(machine, cipher, 1, &opaque, E));
    OK(fencepost_cipher_decrypt_id(cipher, opaque, &plain, E));
    OK(fencepost_cipher_encrypt_id(cipher, plain, &again, E));
    OK(fencepost_layout_decode(NULL, plain, &decoded, E));
    CHECK(again == opaque && plain != opaque && decoded.machine_id == machine_id_of(machine));
    fencepost_cipher_free(cipher);
    fencepost_machine_free(machine);
    fencepost_client_free(client);
}

/* What follows "key": in a line of JSON, without its opening quote. */
static const char *field(const char *line, const char *key) {
    char pattern[32];
    snprintf(pattern, sizeof pattern, "\"%s\": ", key);
    const char *value = strstr(line, pattern);
    if (!value) return NULL;
    value += strlen(pattern);
    return value + (*value == '"');
}

static void unhex(const char *hex, uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) CHECK(sscanf(hex + 2 * i, "%2hhx", &bytes[i]) == 1);
}

TEST(the_nonce_vectors_match) {
    FILE *file = fopen("tests/fixtures/nonce-vectors.jsonl", "r");
    CHECK(file != NULL);
    int decoded_count = 0, encrypted_count = 0;
    for (char line[512]; fgets(line, sizeof line, file); decoded_count++) {
        size_t size = strtoul(field(line, "bits"), NULL, 10) / 8;
        uint8_t nonce[16], expected[16], encrypted[16];
        unhex(field(line, "nonce"), nonce, size);
        fencepost_decoded decoded = {.struct_size = sizeof decoded};
        OK(fencepost_layout_decode_nonce(NULL, nonce, size, &decoded, E));
        CHECK(decoded.unix_ms == strtoull(field(line, "unix_ms"), NULL, 10));
        CHECK(decoded.machine_id == strtoull(field(line, "machine_id"), NULL, 10));
        CHECK(decoded.sequence == strtoull(field(line, "sequence"), NULL, 10) &&
              !decoded.sequence_high);
        const char *key = field(line, "base_key_ascii");
        if (!key) continue;
        fencepost_cipher *cipher;
        OK(fencepost_cipher_new((const uint8_t *)key, strcspn(key, "\""),
                                FENCEPOST_CIPHER64_BLOWFISH, &cipher, E));
        unhex(field(line, "encrypted"), expected, size);
        OK(fencepost_cipher_encrypt(cipher, nonce, size, encrypted, E));
        CHECK(memcmp(encrypted, expected, size) == 0);
        fencepost_cipher_free(cipher);
        encrypted_count++;
    }
    CHECK(fclose(file) == 0 && decoded_count == 24 && encrypted_count == 16);
}

TEST(a_full_pool_is_exhausted_until_an_id_comes_back) {
    fencepost_client *client = connect_to(store_url);
    fencepost_machine_options options = {.struct_size = sizeof options,
                                         .pool = "small",
                                         .ids = &(fencepost_id_range){0, 0},
                                         .identity = "web",
                                         .ttl_ms = 30000,
                                         .wait_ms = FENCEPOST_ZERO_MS};
    fencepost_machine *first, *second;
    OK(fencepost_machine_acquire(client, &options, &first, E));
    FAILS(EXHAUSTED, "small", fencepost_machine_acquire(client, &options, &second, E));
    fencepost_machine_entries *machines;
    fencepost_pool_entries *pools;
    OK(fencepost_client_machines(client, "small", &machines, E));
    OK(fencepost_client_pools(client, &pools, E));
    CHECK(machines->count == 1 && machines->items[0]->id == 0 &&
          same(machines->items[0]->identity, "web"));
    CHECK(pools->count == 1 && pools->items[0]->held == 1 &&
          pools->items[0]->layout->machine_bits == 9);
    bool revoked = false;
    OK(fencepost_client_revoke_machine(client, "small", 0, &revoked, E));
    OK(fencepost_machine_acquire(client, &options, &second, E));
    fencepost_window window = {.struct_size = sizeof window};
    OK(fencepost_machine_window(second, &window, E));
    CHECK(revoked && window.id == 0 && window.not_before_ms > machines->items[0]->ceiling_ms);
    fencepost_machine_entries_free(machines);
    fencepost_pool_entries_free(pools);
    fencepost_machine_free(first);
    fencepost_machine_free(second);
    fencepost_client_free(client);
}

TEST(a_lazy_machine_starts_when_asked_and_a_lost_one_stops) {
    fencepost_client *client = connect_to("memory:");
    fencepost_machine_options options = {
        .struct_size = sizeof options, .lazy = true, .no_reacquire = true};
    fencepost_machine *machine;
    OK(fencepost_machine_acquire(client, &options, &machine, E));
    CHECK(!fencepost_machine_held(machine) && fencepost_machine_remaining_ms(machine) == 0);
    OK(fencepost_machine_ready(machine, FENCEPOST_FOREVER, NULL, E));
    CHECK(fencepost_machine_held(machine) && fencepost_machine_remaining_ms(machine) > 0);
    OK(fencepost_testing_lose_machine(machine, "conflict", E));
    uint64_t untouched = 7;
    FAILS(DISABLED, "no lease", fencepost_machine_next_id(machine, &untouched, E));
    CHECK(same(fencepost_error_reason(last_error), "conflict"));
    FAILS(DISABLED, "", fencepost_machine_next_id(machine, &untouched, NULL));
    FAILS(DISABLED, "no lease", fencepost_machine_next_ids(machine, NULL, 1, &untouched, E));
    CHECK(untouched == 7);
    fencepost_machine_free(machine);
    fencepost_client_free(client);
}

static fencepost_status acquire_by(fencepost_client *client, fencepost_strategy *strategy,
                                   fencepost_machine **out) {
    fencepost_machine_options options = {
        .struct_size = sizeof options, .strategy = strategy, .wait_ms = 1};
    fencepost_status status = fencepost_machine_acquire(client, &options, out, E);
    fencepost_strategy_free(strategy);
    return status;
}

TEST(built_in_strategies_pin_their_ids) {
    char host[256];
    CHECK(setenv("POD", "web-12", 1) == 0 && gethostname(host, sizeof host) == 0);
    fencepost_client *client = connect_to("memory:");
    fencepost_strategy *strategy;
    fencepost_machine *machines[4];
    OK(fencepost_strategy_env("POD", true, &strategy, E));
    OK(acquire_by(client, strategy, &machines[0]));
    OK(fencepost_strategy_fixed(12, true, &strategy, E));
    FAILS(BUSY, "12", acquire_by(client, strategy, &machines[1]));
    OK(fencepost_strategy_fixed(12, false, &strategy, E));
    OK(acquire_by(client, strategy, &machines[1]));
    OK(fencepost_strategy_hosts((const char *[]){host, "!first"}, 2, true, &strategy, E));
    OK(acquire_by(client, strategy, &machines[2]));
    OK(fencepost_strategy_leased(&strategy, E));
    OK(acquire_by(client, strategy, &machines[3]));
    CHECK(machine_id_of(machines[0]) == 12 && machine_id_of(machines[1]) == 12);
    CHECK(machine_id_of(machines[2]) == 1 && machine_id_of(machines[3]) != 1);
    for (int i = 0; i < 4; i++) fencepost_machine_free(machines[i]);
    fencepost_client_free(client);
}
