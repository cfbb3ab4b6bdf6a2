/* Clocks that step, jump and fail. The library's calls reach this file's clock_gettime. */

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

static time_t wall_shift_s, boot_shift_s;
static __thread bool clock_fails;
static __thread unsigned clock_reads;

int clock_gettime(clockid_t clock, struct timespec *time) {
    clock_reads++;
    if (clock_fails) return errno = EINVAL, -1;
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += LOAD(wall_shift_s);
    if (clock == CLOCK_BOOTTIME) time->tv_sec += LOAD(boot_shift_s);
    return result;
}

TEST(ids_keep_increasing_when_the_wall_clock_steps_back) {
    fencepost_machine *machine = any_machine(connect_to(store_url));
    uint64_t last = 0, id;
    for (int i = 0; i < 100000; i++, last = id) {
        if (i == 20000) ADD(wall_shift_s, -3600);
        OK(fencepost_machine_next_id(machine, &id, E));
        CHECK(id > last);
    }
}

TEST(a_killed_holders_successor_starts_above_it_with_a_clock_that_is_behind) {
    fencepost_client *client = connect_to(store_url);
    fencepost_machine_options options = {
        .struct_size = sizeof options, .ids = &(fencepost_id_range){3, 3}, .ttl_ms = 30000};
    fencepost_machine *machine;
    uint64_t id,
        *theirs = mmap(NULL, sizeof id, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        OK(fencepost_machine_acquire(client, &options, &machine, E));
        OK(fencepost_machine_next_id(machine, theirs, E));
        raise(SIGKILL);
    }
    CHECK(child > 0 && waitpid(child, NULL, 0) == child && *theirs != 0);
    ADD(wall_shift_s, -20);
    OK(fencepost_machine_acquire(client, &options, &machine, E));
    OK(fencepost_machine_next_id(machine, &id, E));
    CHECK(id > *theirs);
}

TEST(a_check_reads_one_clock_which_counts_suspend) {
    fencepost_lease *lease = claim_for(connect_to("memory:"), "a", 600000, 0);
    clock_reads = 0;
    OK(fencepost_lease_check(lease, "write", E));
    CHECK(clock_reads == 1);
    ADD(boot_shift_s, 600);
    FAILS(FENCE_LOST, "deadline", fencepost_lease_check(lease, "write", E));
}

/* Rust's standard library panics when the system will not tell the time. */
TEST(a_panic_is_an_internal_error_and_prints_nothing) {
    fencepost_layout layout = {.struct_size = sizeof layout};
    uint64_t largest = 7;
    clock_fails = true;
    FAILS(INTERNAL, "a bug in fencepost", fencepost_layout_max_machine_id(&layout, &largest, E));
    clock_fails = false;
    CHECK(largest == 7);
    OK(fencepost_layout_max_machine_id(&layout, &largest, E));
}
