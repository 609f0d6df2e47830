//! One target for all of the parsers. An input's first byte chooses among them.

#![no_main]

use taskward_actors::fuzz;

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz::any_parser(input));
