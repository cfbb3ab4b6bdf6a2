use std::collections::HashSet;
use std::time::UNIX_EPOCH;

use fencepost::strategies::fixed;
use fencepost::{
    Cipher, Cipher64, ErrorKind, FieldOrder, Layout, LayoutSpec, MachineOptions, NonceKind, Width,
};

use super::*;

const WIDTHS: [Width; 3] = [Width::Bits64, Width::Bits96, Width::Bits128];

fn unhex(text: &serde_json::Value) -> Vec<u8> {
    let text = text.as_str().unwrap();
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

#[test]
fn nononcense_values_decode_and_encrypt_bit_for_bit() {
    let lines = include_str!("../../../tests/fixtures/nonce-vectors.jsonl").lines();
    let vectors: Vec<serde_json::Value> =
        lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(vectors.len(), 24);
    for vector in vectors {
        let nonce = unhex(&vector["nonce"]);
        let decoded = Layout::DEFAULT.decode_nonce(&nonce).unwrap();
        let expected =
            ["unix_ms", "machine_id", "sequence"].map(|field| vector[field].as_u64().unwrap());
        assert_eq!([decoded.unix_ms, decoded.machine_id, decoded.sequence as u64], expected);
        if let Some(key) = vector["base_key_ascii"].as_str() {
            let cipher = Cipher::with_cipher64(key.as_bytes(), Cipher64::Blowfish).unwrap();
            assert_eq!(cipher.encrypt(&nonce).unwrap().as_bytes(), unhex(&vector["encrypted"]));
            assert_eq!(cipher.decrypt(unhex(&vector["encrypted"])).unwrap().as_bytes(), nonce);
        }
    }
}

#[test]
fn presets_read_their_formats() {
    let fields = |layout: Layout, id| {
        layout.decode(id).map(|d| (d.unix_ms, d.machine_id, d.sequence)).unwrap()
    };
    assert_eq!(fields(Layout::DISCORD, 175_928_847_299_117_063), (1_462_015_105_796, 1 << 5, 7));
    assert_eq!(
        fields(Layout::TWITTER, 1000 << 22 | 3 << 17 | 4 << 12 | 5),
        (1_288_834_975_657, 3 << 5 | 4, 5)
    );
    assert_eq!(fields(Layout::SONYFLAKE, 100 << 24 | 7 << 16 | 513), (1_409_529_601_000, 513, 7));
    assert!(
        Layout::JAVASCRIPT.decode((1 << 53) - 1).is_ok()
            && Layout::JAVASCRIPT.decode(1 << 53).is_err()
    );
}

fn any_layout(random: &mut fastrand::Rng) -> Layout {
    let mut spec = LayoutSpec::default();
    (spec.epoch_ms, spec.tick_ms) = (random.u64(0..spec.epoch_ms), random.u64(1..4));
    (spec.machine_bits, spec.sequence_bits) = (random.u32(1..10), random.u32(6..13));
    spec.time_bits = random.u32(43..=64 - spec.machine_bits - spec.sequence_bits);
    if random.bool() {
        spec.order = FieldOrder::TimeSequenceMachine;
    }
    Layout::new(spec).unwrap()
}

/// One thread's values of one width, by every kind of call.
fn draw(machine: &fencepost::Machine, width: Width, seed: u64) -> Vec<Vec<u8>> {
    let (mut random, mut values) = (fastrand::Rng::with_seed(seed), Vec::new());
    for _ in 0..40 {
        let (kind, count) =
            ([NonceKind::Sortable, NonceKind::Counter][random.usize(0..2)], random.usize(0..150));
        match random.u8(0..if width == Width::Bits64 { 4 } else { 2 }) {
            0 => values.push(machine.nonce(width, kind).unwrap().as_bytes().to_vec()),
            1 => values.extend(
                machine.nonces(width, kind, count).unwrap().chunks(width.bytes()).map(Vec::from),
            ),
            2 => values.push(machine.next_id().unwrap().to_be_bytes().to_vec()),
            _ => values.extend(
                machine.next_ids(count).unwrap().iter().map(|id| id.to_be_bytes().to_vec()),
            ),
        }
    }
    values
}

#[test]
fn values_are_unique_ordered_and_decodable_across_threads_kinds_and_layouts() {
    let presets =
        [Layout::DEFAULT, Layout::TWITTER, Layout::DISCORD, Layout::SONYFLAKE, Layout::JAVASCRIPT];
    let mut random = fastrand::Rng::with_seed(1);
    let custom: Vec<Layout> = (0..12).map(|_| any_layout(&mut random)).collect();
    for layout in presets.into_iter().chain(custom) {
        let client = client();
        let ids = [0, layout.max_machine_id()];
        let machines = ids.map(|id| {
            client.machine(MachineOptions::new().layout(layout).strategy(fixed(id))).unwrap()
        });
        for width in WIDTHS {
            let seeds = [0, 0, 1].map(|index| (index, random.u64(..)));
            let drawn = std::thread::scope(|scope| {
                let machines = &machines;
                let threads = seeds.map(|(index, seed)| {
                    scope.spawn(move || (index, draw(&machines[index], width, seed)))
                });
                threads.map(|thread| thread.join().unwrap())
            });
            let mut seen = HashSet::new();
            for (index, values) in drawn {
                assert!(values.is_sorted(), "{layout}");
                let window = machines[index].window().unwrap();
                for value in values {
                    let decoded = layout.decode_nonce(&value).unwrap();
                    assert_eq!(decoded.machine_id, ids[index], "{layout}");
                    assert!(
                        (window.not_before_ms..=window.not_after_ms).contains(&decoded.unix_ms),
                        "{layout}"
                    );
                    assert!(seen.insert(value), "{layout}");
                }
            }
        }
    }
}

#[test]
fn every_call_gives_as_many_values_as_asked_and_none_after_a_release() {
    let machine = client().machine(MachineOptions::new().strategy(fixed(7))).unwrap();
    let (width, kind) = (Width::Bits96, NonceKind::Sortable);
    assert_eq!(machine.decode(machine.try_next_id().unwrap()).unwrap().machine_id, 7);
    let nonce = machine.try_nonce(width, kind).unwrap();
    assert_eq!(Layout::DEFAULT.decode_nonce(nonce.as_bytes()).unwrap().machine_id, 7);
    for count in [0, 1, 5] {
        assert_eq!(machine.next_ids(count).unwrap().len(), count);
        assert_eq!(machine.nonces(width, kind, count).unwrap().len(), count * 12);
    }

    machine.release();
    assert!(machine.try_next_id().is_none() && machine.try_nonce(width, kind).is_none());
    for count in [0, 1] {
        assert_eq!(machine.next_ids(count).unwrap_err().kind(), ErrorKind::Disabled);
        assert_eq!(machine.nonces(width, kind, count).unwrap_err().kind(), ErrorKind::Disabled);
    }
}

#[test]
fn a_batch_larger_than_a_tick_waits_and_never_runs_ahead_of_the_clock() {
    let machine = client().machine(MachineOptions::new()).unwrap();
    let ids = machine.next_ids(100_000).unwrap();
    let last = machine.decode(ids[99_999]).unwrap();
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert!(last.unix_ms - machine.decode(ids[0]).unwrap().unix_ms >= 12);
    assert!(last.time() <= std::time::SystemTime::now());
}

#[test]
fn first_id_at_is_the_boundary_of_a_tick() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let layout = any_layout(&mut random);
        let unix_ms = layout.spec().epoch_ms + random.u64(10..1 << 40);
        let first = layout.first_id_at(UNIX_EPOCH + Duration::from_millis(unix_ms)).unwrap();
        let (at, before) = (layout.decode(first).unwrap(), layout.decode(first - 1).unwrap());
        assert_eq!((at.machine_id, at.sequence), (0, 0));
        assert!((at.unix_ms..at.unix_ms + layout.spec().tick_ms).contains(&unix_ms));
        assert_eq!(
            (before.unix_ms + layout.spec().tick_ms, before.machine_id),
            (at.unix_ms, layout.max_machine_id())
        );
    }
}

#[test]
fn ciphers_round_trip_and_batches_match_single_calls() {
    let mut random = fastrand::Rng::with_seed(3);
    for cipher64 in [Cipher64::Speck, Cipher64::Blowfish] {
        let cipher = Cipher::with_cipher64(&[9; 32], cipher64).unwrap();
        assert_eq!(format!("{cipher:?}"), "Cipher { .. }");
        for width in WIDTHS {
            let plain: Vec<u8> = (0..width.bytes() * 100).map(|_| random.u8(..)).collect();
            let mut batch = plain.clone();
            cipher.encrypt_all(width, &mut batch).unwrap();
            for (plain, opaque) in plain.chunks(width.bytes()).zip(batch.chunks(width.bytes())) {
                assert_ne!(plain, opaque);
                assert_eq!(cipher.encrypt(plain).unwrap().as_bytes(), opaque);
            }
            cipher.decrypt_all(width, &mut batch).unwrap();
            assert_eq!(batch, plain);
        }
        let id = random.u64(..);
        assert_eq!(
            cipher.encrypt_id(id).to_be_bytes(),
            cipher.encrypt(id.to_be_bytes()).unwrap().as_bytes()
        );
        assert_eq!(cipher.decrypt_id(cipher.encrypt_id(id)), id);
    }
}
