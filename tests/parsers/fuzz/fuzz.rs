#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    fencepost_parsers::exercise(input);
});
