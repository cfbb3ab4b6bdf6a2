// Leases a machine ID, makes an ID, and does one piece of work as the owner of a name.

#include <fencepost.hpp>
#include <iostream>

using namespace std::chrono_literals;

int main() try {
    auto client = fencepost::connect();
    auto machine = client.machine();

    fencepost::ClaimOptions options;
    options.wait = 30s;
    auto lease = client.claim("billing", options);

    lease.check(fencepost::operation::state_commit);
    std::cout << "invoice " << machine.next_id() << " under token " << lease.token() << '\n';
} catch (const fencepost::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
