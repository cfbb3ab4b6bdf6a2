#include "plugins.hpp"

#include "full_backend.hpp"

static std::size_t count_passed(const fp::conformance::Report& report) {
    if (!report.passed) puts(report.text.c_str());
    std::size_t count = 0;
    for (const auto& property : report.properties)
        count += property.outcome == fp::conformance::Outcome::passed;
    return count;
}

static fp::Client connect_with(std::shared_ptr<fp::Backend> backend) {
    fp::ClientOptions options;
    options.backend = std::move(backend);
    return fp::connect(options);
}

TEST(the_examples_pass_the_kit) {
    CHECK(count_passed(fp::conformance::check_backend(
              std::make_shared<LogBackend>(std::string(folder) + "/log"))) > 10);
    CHECK(count_passed(
              fp::conformance::check_strategy(std::make_shared<LockFileStrategy>(folder))) > 3);
}

TEST(a_backend_with_every_part_passes_every_property) {
    const auto report = fp::conformance::check_backend(std::make_shared<FullBackend>());
    CHECK(count_passed(report) == report.properties.size() && report.properties.size() > 20);
}

TEST(a_backend_serves_leases_and_pools_and_is_then_destroyed) {
    const auto backend = std::make_shared<FullBackend>();
    {
        const auto client = connect_with(backend);
        const auto machine = client.machine();
        const auto lease = client.claim("a");
        CHECK(client.machines().at(0).id == machine.id() &&
              client.holder("a")->owner == client.owner());
        CHECK(client.revoke("a") && lease.wait_lost() == "revoked");
    }
    EVENTUALLY(backend.use_count() == 1);
}

struct Custom : std::runtime_error {
    using runtime_error::runtime_error;
};

struct Thrower : fp::Backend {
    fp::Claimed claim(const fp::ClaimRequest& request) override {
        if (request.name == "custom") throw Custom("the disk is full");
        if (request.name == "down") throw fp::Unavailable("try later");
        if (request.name == "busy") throw fp::Busy("taken");
        if (request.name == "low") return fp::Grant{request.min_token};
        throw 7;
    }
    fp::Standing validate(const fp::LeaseRef&) override { return fp::Standing::current; }
};

TEST(a_backends_exception_is_the_cause) {
    const auto client = connect_with(std::make_shared<Thrower>());
    const auto error =
        THROWS(BackendError, "backend.claim failed: the disk is full", client.claim("custom"));
    thrown<Custom>(__FILE__, __LINE__, "the disk is full",
                   [&] { std::rethrow_exception(error.cause()); });
    thrown<Custom>(__FILE__, __LINE__, "the disk is full", [&] {
        try {
            static_cast<void>(client.claim("custom"));
        } catch (const std::exception& outer) {
            std::rethrow_if_nested(outer);
        }
    });
    CHECK(THROWS(Unavailable, "try later", client.claim("down")).cause());
    CHECK(THROWS(BackendError, "not a std::exception", client.claim("int")).cause());
    THROWS(Busy, "busy", client.claim("busy"));
    fp::ClaimOptions options;
    options.min_token = 9;
    THROWS(BackendError, "backend.claim", client.claim("low", options));
    THROWS(Unsupported, "maintenance", client.claim_maintenance("a", "migrate"));
    THROWS(Unsupported, "pools", client.machine());
}

struct Flaky : fp::Strategy {
    std::atomic<int> renewals{0};

    fp::StrategyGrant acquire(std::chrono::milliseconds ttl) override {
        return {5, std::string("x"), ttl};
    }

    fp::StrategyRenewal renew(const std::any& lease, std::chrono::milliseconds ttl) override {
        if (++renewals == 1) throw Custom("a blip");
        const auto text = std::any_cast<std::string>(lease);
        if (text == "xxx") throw fp::FenceLost("someone else has it", "conflict");
        return {text + "x", ttl};
    }
};

TEST(a_strategy_is_retried_until_it_confirms_a_loss) {
    const auto strategy = std::make_shared<Flaky>();
    {
        const auto client = fp::connect("memory:");
        const auto retried = std::make_shared<std::atomic<bool>>(false);
        const auto events = client.on_event([retried](const fp::Event& event) {
            if (event.kind == fp::EventKind::retrying && event.attempt == 1u &&
                event.cause->cause())
                *retried = true;
        });
        fp::MachineOptions options;
        options.strategy = strategy;
        options.renew_every = 200ms;
        options.lazy = true;
        const auto machine = client.machine(options);
        try {
            machine.ready(fp::forever);
        } catch (const fp::Disabled&) {
            // A slow test can miss the whole tenure.
        }
        EVENTUALLY(client.stats().lost == 1 && *retried);
        const auto error = THROWS(Disabled, "someone else has it", machine.next_id());
        CHECK(error.reason() == "conflict" && error.cause() && strategy->renewals == 4);
    }
    EVENTUALLY(strategy.use_count() == 1);
}
