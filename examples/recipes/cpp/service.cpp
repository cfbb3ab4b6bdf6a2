// A service that keeps its own generator, and leases the machine ID for it. It prints IDs until SIGTERM.

#include <csignal>
#include <iostream>
#include <thread>

#include "generator.hpp"

using namespace std::chrono_literals;

static volatile std::sig_atomic_t stopping = 0;

int main() try {
    std::signal(SIGTERM, [](int) { stopping = 1; });

    fencepost::MachineOptions options;
    options.pool = "orders";
    options.layout = fencepost::Layout::twitter();  // The generator's, so that the ID fits its 10 bits.
    const auto machine = fencepost::connect().machine(options);  // Leaving main gives it back.
    Generator generator(machine);

    while (!stopping) {
        try {
            for (int i = 0; i < 10; ++i) std::cout << generator.next() << std::endl;
        } catch (const fencepost::Disabled& error) {
            std::cerr << "paused: " << error.what() << '\n';
        }
        std::this_thread::sleep_for(100ms);
    }
} catch (const fencepost::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
