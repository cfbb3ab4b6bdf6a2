// Unit tests of your own lease-lost path, with no server and no waiting. Run them with ctest.

#undef NDEBUG
#include <cassert>
#include <functional>
#include <string>
#include <vector>

#include "generator.hpp"

using Invoices = std::vector<std::string>;

/// The code under test.
static void send_all(const fencepost::Lease& lease, const Invoices& invoices,
                     const std::function<void(const std::string&)>& send) {
    for (const auto& invoice : invoices) {
        lease.assert_current(fencepost::operation::effect_dispatch);
        send(invoice);
    }
}

/// The reason of the `Refusal` that `call` throws, if it throws.
template <typename Refusal>
static std::optional<std::string> refusal(const std::function<void()>& call) {
    try {
        call();
        return std::nullopt;
    } catch (const Refusal& error) {
        return error.reason();
    }
}

static void it_stops_when_the_lease_is_lost() {
    const auto lease = fencepost::connect("memory:").claim("billing");
    Invoices sent;
    const auto send = [&](const std::string& invoice) {
        sent.push_back(invoice);
        fencepost::testing::lose_lease(lease, "expired");
    };

    assert(refusal<fencepost::FenceLost>([&] { send_all(lease, {"first", "second"}, send); }) == "expired");
    assert(sent == Invoices{"first"});
}

static void it_sends_nothing_until_the_backend_is_back() {
    const auto client = fencepost::connect("memory:");
    const auto lease = client.claim("billing");
    Invoices sent;
    const auto send = [&](const std::string& invoice) { sent.push_back(invoice); };

    fencepost::testing::set_unavailable(client, true);
    assert(refusal<fencepost::FenceLost>([&] { send_all(lease, {"first"}, send); }) == "unverifiable");
    assert(sent.empty());

    fencepost::testing::set_unavailable(client, false);
    send_all(lease, {"first"}, send);
    assert(sent == Invoices{"first"});
}

static void a_lost_machine_makes_no_ids_and_its_successor_repeats_none() {
    const auto client = fencepost::connect("memory:");
    fencepost::MachineOptions options;
    options.ids = fencepost::IdRange{7, 7};
    options.reacquire = false;  // Or it would have an ID again in a moment.

    const auto machine = client.machine(options);
    Generator generator(machine);
    const auto window = machine.window();
    fencepost::testing::lose_machine(machine);
    assert(refusal<fencepost::Disabled>([&] { generator.next(); }) == "revoked");

    const auto successor = client.machine(options);
    const auto first = fencepost::Layout::twitter().decode(Generator(successor).next());
    assert(first.machine_id == window.id && first.unix_ms > window.not_after_ms);
}

int main() {
    it_stops_when_the_lease_is_lost();
    it_sends_nothing_until_the_backend_is_back();
    a_lost_machine_makes_no_ids_and_its_successor_repeats_none();
}
