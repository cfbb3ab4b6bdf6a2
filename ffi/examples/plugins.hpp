// Two example plug-ins, for the processes of one host.

#ifndef PLUGINS_HPP
#define PLUGINS_HPP

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fencepost.hpp>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <system_error>

/// An open file, which keeps its lock until it is destroyed.
class File {
public:
    explicit File(const std::string& path)
        : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
        if (file_ < 0) throw std::system_error(errno, std::generic_category(), path);
    }
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() { close(file_); }

    bool lock(int how) { return flock(file_, how) == 0; }

    bool append(const std::string& text) {
        return lseek(file_, 0, SEEK_END) >= 0 &&
               write(file_, text.data(), text.size()) == static_cast<ssize_t>(text.size()) &&
               fdatasync(file_) == 0;
    }

private:
    int file_;
};

/// A backend on an append-only log under flock: a name's last line is its state. It never compacts
/// the log, and its clock is the host's wall clock.
class LogBackend : public fencepost::Backend {
public:
    explicit LogBackend(std::string path) : path_(std::move(path)) {}

    fencepost::Capabilities capabilities() const override {
        fencepost::Capabilities offered;
        offered.renew = offered.release = offered.supersede = true;
        return offered;
    }

    fencepost::Claimed claim(const fencepost::ClaimRequest& request) override {
        Row row(path_, request.namespace_name, request.name);
        if (!row.live() || row.claim_id != request.claim_id) {
            if (row.live() && !request.supersede) return fencepost::Taken{};
            row.token = std::max(row.token, request.min_token) + 1;
            row.claim_id = request.claim_id;
            row.expires_ms = 0;
        }
        row.extend(request.ttl);
        return fencepost::Grant{row.token, request.ttl};
    }

    fencepost::Standing validate(const fencepost::LeaseRef& lease) override {
        return Row(path_, lease.namespace_name, lease.name).standing(lease);
    }

    fencepost::Standing renew(const fencepost::LeaseRef& lease,
                              std::chrono::milliseconds ttl) override {
        Row row(path_, lease.namespace_name, lease.name);
        const auto standing = row.standing(lease);
        if (standing == fencepost::Standing::current) row.extend(ttl);
        return standing;
    }

    bool release(const fencepost::LeaseRef& lease, fencepost::Ending) override {
        Row row(path_, lease.namespace_name, lease.name);
        if (row.standing(lease) != fencepost::Standing::current) return false;
        row.expires_ms = 0;
        row.save();
        return true;
    }

private:
    /// A name's state, with the log locked.
    struct Row {
        Row(const std::string& path, const std::string& space, const std::string& name)
            : file(path), key(std::to_string(space.size()) + ':' + space + name) {
            if (!file.lock(LOCK_EX)) throw fencepost::Unavailable("cannot lock " + path);
            std::ifstream log(path);
            std::string line_key, rest;
            while (log >> std::quoted(line_key) && std::getline(log, rest)) {
                if (line_key == key) std::istringstream(rest) >> token >> claim_id >> expires_ms;
            }
            if (!log.eof()) throw fencepost::Unavailable("cannot read " + path);
            using namespace std::chrono;
            now_ms = duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
        }

        bool live() const { return expires_ms > now_ms; }

        fencepost::Standing standing(const fencepost::LeaseRef& lease) const {
            if (!live()) return fencepost::Standing::gone;
            const bool same = token == lease.token && claim_id == lease.claim_id;
            return same ? fencepost::Standing::current : fencepost::Standing::superseded;
        }

        void extend(std::chrono::milliseconds ttl) {
            expires_ms = std::max<std::int64_t>(expires_ms, now_ms + ttl.count() + 1);
            save();
        }

        void save() {
            std::ostringstream line;
            line << std::quoted(key) << ' ' << token << ' ' << claim_id << ' ' << expires_ms
                 << '\n';
            if (!file.append(line.str())) throw fencepost::Unavailable("cannot write the log");
        }

        File file;
        std::string key, claim_id;
        std::uint64_t token = 0;
        std::int64_t expires_ms = 0, now_ms = 0;
    };

    std::string path_;
};

/// Takes the first ID whose lock file is free. The kernel keeps the lock, so nothing is renewed.
class LockFileStrategy : public fencepost::Strategy {
public:
    explicit LockFileStrategy(std::string directory) : directory_(std::move(directory)) {}

    fencepost::StrategyGrant acquire(std::chrono::milliseconds ttl) override {
        for (std::uint64_t id = 0; id < 512; ++id) {
            auto file = std::make_shared<File>(directory_ + '/' + std::to_string(id) + ".lock");
            if (file->lock(LOCK_EX | LOCK_NB)) return {id, file, ttl};
        }
        throw fencepost::Exhausted("all 512 lock files are taken");
    }

    void release(const std::any& lease) override {
        std::any_cast<std::shared_ptr<File>>(lease)->lock(LOCK_UN);
    }

    bool deterministic() const override { return false; }

private:
    std::string directory_;
};

#endif
