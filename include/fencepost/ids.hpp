// Layouts, nonces and ciphers. Nothing here needs a client.

#ifndef FENCEPOST_IDS_HPP
#define FENCEPOST_IDS_HPP

#include <array>

#include "detail.hpp"

namespace fencepost {

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

enum class NonceKind : std::int32_t {
    sortable = FENCEPOST_NONCE_SORTABLE,
    counter = FENCEPOST_NONCE_COUNTER,
};

/// 8, 12 or 16 big-endian bytes.
class Nonce {
public:
    Nonce(const std::uint8_t* bytes, std::size_t size) : size_(size) {
        if (!bytes || (size != 8 && size != 12 && size != 16)) {
            throw InvalidArgument("a nonce has 8, 12 or 16 bytes");
        }
        std::copy_n(bytes, size, bytes_.begin());
    }

    const std::uint8_t* data() const noexcept { return bytes_.data(); }
    std::size_t size() const noexcept { return size_; }
    const std::uint8_t* begin() const noexcept { return data(); }
    const std::uint8_t* end() const noexcept { return data() + size_; }

    friend bool operator==(const Nonce& a, const Nonce& b) noexcept {
        return a.size_ == b.size_ && a.bytes_ == b.bytes_;
    }
    friend bool operator!=(const Nonce& a, const Nonce& b) noexcept { return !(a == b); }
    friend bool operator<(const Nonce& a, const Nonce& b) noexcept {
        return a.size_ != b.size_ ? a.size_ < b.size_ : a.bytes_ < b.bytes_;
    }

private:
    std::array<std::uint8_t, 16> bytes_{};
    std::size_t size_;
};

/// The fields of an ID or a nonce.
struct Decoded {
    std::uint64_t unix_ms = 0;
    Time time{};
    std::uint64_t machine_id = 0;
    std::uint64_t sequence = 0;
    /// The sequence's bits above 64, which only a wide nonce has.
    std::uint64_t sequence_high = 0;
};

enum class FieldOrder : std::int32_t {
    time_machine_sequence = FENCEPOST_ORDER_TIME_MACHINE_SEQUENCE,
    time_sequence_machine = FENCEPOST_ORDER_TIME_SEQUENCE_MACHINE,
};

/// A layout's numbers, not yet checked. Start from Layout().spec() or a preset's, and change some.
struct LayoutSpec {
    std::uint64_t epoch_ms = 0;
    std::uint64_t tick_ms = 0;
    std::uint32_t time_bits = 0;
    std::uint32_t machine_bits = 0;
    std::uint32_t sequence_bits = 0;
    FieldOrder order = FieldOrder::time_machine_sequence;
};

/// The format of a pool's IDs and nonces.
class Layout {
public:
    /// 42 bits of milliseconds since 2025, 9 of machine ID and 13 of sequence.
    Layout() : Layout(preset("default")) {}

    explicit Layout(const LayoutSpec& spec) : native_(detail::sized<fencepost_layout>()) {
        if (!spec.tick_ms || !spec.time_bits || !spec.machine_bits || !spec.sequence_bits) {
            throw InvalidArgument("a layout's tick and widths must each be at least 1");
        }
        native_.epoch_ms = spec.epoch_ms ? spec.epoch_ms : FENCEPOST_ZERO_MS;
        native_.tick_ms = spec.tick_ms;
        native_.time_bits = spec.time_bits;
        native_.machine_bits = spec.machine_bits;
        native_.sequence_bits = spec.sequence_bits;
        native_.order = static_cast<std::int32_t>(spec.order);
        max_machine_id();  // Throws if the library refuses it.
    }

    static Layout twitter() { return preset("twitter"); }
    static Layout discord() { return preset("discord"); }
    static Layout sonyflake() { return preset("sonyflake"); }
    /// 53 bits, so that a JavaScript number holds an ID.
    static Layout javascript() { return preset("javascript"); }

    /// Copies a layout that the library filled in.
    static Layout from_native(const fencepost_layout* native) {
        if (!native) throw InvalidArgument("a handle was moved from");
        return Layout(*native);
    }

    LayoutSpec spec() const noexcept {
        return {native_.epoch_ms == FENCEPOST_ZERO_MS ? 0 : native_.epoch_ms,
                native_.tick_ms,
                native_.time_bits,
                native_.machine_bits,
                native_.sequence_bits,
                static_cast<FieldOrder>(native_.order)};
    }

    std::uint64_t max_machine_id() const {
        return detail::get<std::uint64_t>(fencepost_layout_max_machine_id, native());
    }

    Decoded decode(std::uint64_t id) const {
        return decoded(detail::fill<fencepost_decoded>(fencepost_layout_decode, native(), id));
    }

    Decoded decode(const Nonce& nonce) const {
        return decoded(detail::fill<fencepost_decoded>(fencepost_layout_decode_nonce, native(),
                                                       nonce.data(), nonce.size()));
    }

    /// The smallest ID of the tick that `time` is in: `id >= first_id_at(t)` selects from then on.
    template <typename Unit>
    std::uint64_t first_id_at(std::chrono::time_point<std::chrono::system_clock, Unit> time) const {
        const auto ms = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
        // A time before 1970 wraps to one past every layout's end, and is refused as that.
        return detail::get<std::uint64_t>(fencepost_layout_first_id_at, native(),
                                          static_cast<std::uint64_t>(ms.count()));
    }

    const fencepost_layout* native() const noexcept { return &native_; }

private:
    explicit Layout(const fencepost_layout& native) noexcept : native_(native) {
        native_.struct_size = sizeof native_;
    }

    static Layout preset(const char* name) {
        return Layout(detail::fill<fencepost_layout>(fencepost_layout_preset, name));
    }

    static Decoded decoded(const fencepost_decoded& from) noexcept {
        return {from.unix_ms, Time(detail::millis(from.unix_ms)), from.machine_id, from.sequence,
                from.sequence_high};
    }

    fencepost_layout native_;
};

enum class Cipher64 : std::int32_t {
    speck = FENCEPOST_CIPHER64_SPECK,
    blowfish = FENCEPOST_CIPHER64_BLOWFISH,
};

/// Maps IDs and nonces one to one, so that they stay unique and reveal nothing. Values are unique
/// only under one key, which has at least 32 bytes. It is not general encryption.
class Cipher {
public:
    Cipher(const std::uint8_t* base_key, std::size_t size, Cipher64 cipher64 = Cipher64::speck)
        : handle_(detail::get<fencepost_cipher*>(fencepost_cipher_new, base_key, size,
                                                 static_cast<std::int32_t>(cipher64))) {}

    explicit Cipher(std::string_view base_key, Cipher64 cipher64 = Cipher64::speck)
        : Cipher(reinterpret_cast<const std::uint8_t*>(base_key.data()), base_key.size(),
                 cipher64) {}

    std::uint64_t encrypt(std::uint64_t id) const {
        return detail::get<std::uint64_t>(fencepost_cipher_encrypt_id, native(), id);
    }
    std::uint64_t decrypt(std::uint64_t id) const {
        return detail::get<std::uint64_t>(fencepost_cipher_decrypt_id, native(), id);
    }
    Nonce encrypt(const Nonce& nonce) const { return map(fencepost_cipher_encrypt, nonce); }
    Nonce decrypt(const Nonce& nonce) const { return map(fencepost_cipher_decrypt, nonce); }

    fencepost_cipher* native() const noexcept { return handle_.get(); }

private:
    template <typename Function>
    Nonce map(Function function, const Nonce& nonce) const {
        std::array<std::uint8_t, 16> bytes{};
        detail::call(function, native(), nonce.data(), nonce.size(), bytes.data());
        return {bytes.data(), nonce.size()};
    }

    detail::Handle<fencepost_cipher, fencepost_cipher_free> handle_;
};

}  // namespace fencepost

#endif
