/* What the library asks of its host: no thread before first use, and no allocation on hot paths. */

#include <dirent.h>

#include "harness.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *pointer, size_t size);

static __thread unsigned allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *pointer, size_t size) { return allocations++, __libc_realloc(pointer, size); }

TEST(hot_paths_allocate_nothing_even_to_refuse) {
    fencepost_client *client = connect_to("memory:");
    fencepost_machine_options options = {.struct_size = sizeof options, .no_reacquire = true};
    fencepost_machine *machine;
    OK(fencepost_machine_acquire(client, &options, &machine, E));
    fencepost_lease *lease = claim_for(client, "a", 600000, 0);
    uint64_t id;
    uint8_t nonce[16];
    allocations = 0;
    for (int i = 0; i < 20000; i++) {
        OK(fencepost_lease_check(lease, "write", E));
        OK(fencepost_machine_next_id(machine, &id, E));
        OK(fencepost_machine_nonce(machine, i % 2, NULL, sizeof nonce, nonce, E));
    }
    CHECK(allocations == 0);

    OK(fencepost_testing_lose_lease(lease, NULL, E));
    OK(fencepost_testing_lose_machine(machine, NULL, E));
    allocations = 0;
    FAILS(FENCE_LOST, "", fencepost_lease_check(lease, "write", NULL));
    FAILS(DISABLED, "", fencepost_machine_next_id(machine, &id, NULL));
    CHECK(allocations == 0);
    FAILS(FENCE_LOST, "write", fencepost_lease_check(lease, "write", E));
    CHECK(allocations > 0);
}

static int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

TEST(no_thread_starts_before_first_use) {
    fencepost_client *client = connect_to(store_url);
    CHECK(thread_count() == 1);
    claim_for(client, "a", 0, 0);
    CHECK(thread_count() > 1);
}
