#include <fencepost.hpp>
#include <iostream>

static const char* refusal(const char* url) try {
    auto lease = (url ? fencepost::connect(url) : fencepost::connect()).claim("billing");
    return "granted";
} catch (const fencepost::Busy&) {
    return "Busy";
} catch (const fencepost::Unavailable&) {
    return "Unavailable";
} catch (const fencepost::Unsupported&) {
    return "Unsupported";
}

int main(int argc, char** argv) {
    for (int i = 1; i < argc; i++) std::cout << refusal(argv[i]) << '\n';
    if (argc > 1) return 0;

    auto client = fencepost::connect();
    auto machine = client.machine();
    std::cout << machine.next_id() << ' ' << machine.next_id() << '\n';
    auto lease = client.claim("billing");
    std::cout << lease.token() << ' ' << refusal(nullptr) << '\n';
    lease.release();
    std::cout << client.claim("billing").token() << '\n';
}
