//! What the targets share: their entry point, and mutations that keep JSON whole.

pub mod mutate;

/// Runs the property of this name. With `json`, most mutations are of its input's structure.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            hallmark_properties::$name(input);
        });
    };
    ($name:ident, json) => {
        $crate::target!($name);
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            let edited =
                $crate::mutate::edit(&data[..size], seed).filter(|text| text.len() <= most);
            edited
                .map(|text| $crate::mutate::put(&text, data))
                .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, most))
        });
        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            let grafted =
                $crate::mutate::graft(one, other, seed).filter(|text| text.len() <= out.len());
            grafted.map_or(0, |text| $crate::mutate::put(&text, out))
        });
    };
}
