// The conformance kit: tells whether a backend or a strategy keeps its contract.

#ifndef FENCEPOST_CONFORMANCE_HPP
#define FENCEPOST_CONFORMANCE_HPP

#include "client.hpp"

namespace fencepost::conformance {

enum class Outcome : std::int32_t {
    failed = FENCEPOST_OUTCOME_FAILED,
    passed = FENCEPOST_OUTCOME_PASSED,
    not_offered = FENCEPOST_OUTCOME_NOT_OFFERED,
};

struct Property {
    std::string name;
    Outcome outcome{};
    /// Why it failed.
    std::optional<std::string> reason;
};

struct [[nodiscard]] Report {
    /// No property failed.
    bool passed = false;
    std::vector<Property> properties;
    /// All of it as a table for people.
    std::string text;
};

}  // namespace fencepost::conformance

namespace fencepost::detail {

template <typename Function, typename... Arguments>
conformance::Report report(Function function, Arguments... arguments) {
    const auto raw = make<fencepost_report, fencepost_report_free>(function, arguments...);
    const auto property = [](const fencepost_property& from) {
        return conformance::Property{from.name, static_cast<conformance::Outcome>(from.outcome),
                                     optional_string(from.reason)};
    };
    return {raw->passed != 0, items(*raw, property), raw->text};
}

}  // namespace fencepost::detail

namespace fencepost::conformance {

/// Checks the client's backend, in new namespaces. It takes some seconds.
inline Report check_backend(const Client& client, const Cancel* cancel = nullptr) {
    return detail::report(fencepost_conformance_check_backend, client.native(),
                          detail::native_or_null(cancel));
}

inline Report check_backend(std::shared_ptr<Backend> backend, const Cancel* cancel = nullptr) {
    // A null one would mean the default store.
    if (!backend) throw InvalidArgument("the backend is null");
    ClientOptions options;
    options.backend = std::move(backend);
    return check_backend(connect(options), cancel);
}

/// Checks a source of machine IDs. A built-in one takes them from `client`, or else from memory.
inline Report check_strategy(const IdSource& strategy, const Client* client = nullptr,
                             const Cancel* cancel = nullptr) {
    return detail::report(fencepost_conformance_check_strategy, strategy.native(),
                          detail::native_or_null(client), detail::native_or_null(cancel));
}

}  // namespace fencepost::conformance

#endif
