/* Runs one case through the shared library, and prints its samples as a JSON object of lists. */

#define _POSIX_C_SOURCE 200809L

#include <fencepost.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TURNS = 200, BURST = 2000, BATCH = 65536, MOST_THREADS = 2 };
static const double TICK_NS = 1e6, SUSTAINED_NS = 5e8;

static fencepost_client *client;
static fencepost_machine *machine;
static fencepost_lease *lease;
static fencepost_cipher *cipher;
static _Thread_local fencepost_error *error;
static _Alignas(64) uint8_t nonces[BATCH * 16];

static void must(fencepost_status status) {
    if (status == FENCEPOST_OK) return;
    fprintf(stderr, "%s\n", error ? fencepost_error_message(error) : fencepost_status_name(status));
    exit(1);
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

struct contestant {
    const char *name;
    void (*work)(void);
    double ns[TURNS];
};

/* Times two in turns, for each of `count` values. A turn lasts a tick, to stay under the caps. */
static void race(struct contestant pair[2], int count) {
    for (int turn = 0; turn < TURNS * 2; turn++) {
        double started = now_ns();
        pair[turn % 2].work();
        pair[turn % 2].ns[turn / 2] = (now_ns() - started) / count;
        while (now_ns() - started < TICK_NS) continue;
    }
    for (int side = 0; side < 2; side++) {
        printf("%s\"%s\": [", side ? "], " : "{", pair[side].name);
        for (int turn = 0; turn < TURNS; turn++) printf("%s%f", turn ? "," : "", pair[side].ns[turn]);
    }
    puts("]}");
}

static void check_burst(void) {
    fencepost_error **failure = &error;
    for (int call = 0; call < BURST; call++) must(fencepost_lease_check(lease, NULL, failure));
}

static void clock_burst(void) {
    struct timespec time;
    for (int call = 0; call < BURST; call++) clock_gettime(CLOCK_MONOTONIC, &time);
}

static void batch_with(const fencepost_cipher *chosen) {
    must(fencepost_machine_nonces(machine, FENCEPOST_NONCE_SORTABLE, chosen, 16, BATCH, nonces, &error));
}

static void plain_batch(void) { batch_with(NULL); }

static void encrypted_batch(void) { batch_with(cipher); }

struct worker {
    pthread_t thread;
    double end_ns, made;
};

static void *make_ids(void *argument) {
    struct worker *worker = argument;
    for (uint64_t id; now_ns() < worker->end_ns; worker->made += BURST) {
        for (int call = 0; call < BURST; call++) must(fencepost_machine_next_id(machine, &id, &error));
    }
    return NULL;
}

static double ids_a_second(int threads) {
    struct worker workers[MOST_THREADS];
    double started = now_ns(), made = 0;
    for (int index = 0; index < threads; index++) {
        workers[index] = (struct worker){.end_ns = started + SUSTAINED_NS};
        if (pthread_create(&workers[index].thread, NULL, make_ids, &workers[index]) != 0) abort();
    }
    for (int index = 0; index < threads; index++) {
        pthread_join(workers[index].thread, NULL);
        made += workers[index].made;
    }
    return made / (now_ns() - started) * 1e9;
}

int main(int count, char **arguments) {
    const char *chosen = count > 1 ? arguments[1] : "";
    must(fencepost_connect(count > 2 ? arguments[2] : "memory:", NULL, &client, &error));
    must(fencepost_machine_acquire(client, NULL, &machine, &error));
    if (strcmp(chosen, "first-id") == 0) {
        uint64_t id;
        must(fencepost_machine_next_id(machine, &id, &error));
        printf("%" PRIu64 "\n", id);
        fflush(stdout);
    } else if (strcmp(chosen, "check") == 0) {
        must(fencepost_claim(client, "bench", NULL, &lease, &error));
        race((struct contestant[]){{"check", check_burst, {0}}, {"clock_gettime", clock_burst, {0}}}, BURST);
    } else if (strcmp(chosen, "batch") == 0) {
        const uint8_t key[32] = {7};
        must(fencepost_cipher_new(key, sizeof key, FENCEPOST_CIPHER64_SPECK, &cipher, &error));
        race((struct contestant[]){{"plain", plain_batch, {0}}, {"encrypted", encrypted_batch, {0}}}, BATCH);
    } else if (strcmp(chosen, "sustained") == 0) {
        printf("{\"1\": [%f], ", ids_a_second(1));
        printf("\"2\": [%f]}\n", ids_a_second(2));
    } else {
        fprintf(stderr, "no such case: %s\n", chosen);
        return 2;
    }
    fencepost_client_close(client);
    return 0;
}
