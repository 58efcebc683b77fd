use hallmark_runner::{Concluded, Conclusion, Driver, Spec};
use serde_json::json;

use super::firmware::{Build, CODE, Firmware, MARK, base64, hex_address};
use super::{Lab, Trials, pack, spec};
use crate::Emulator;
use crate::checks::product::Flow;

pub const SPEC: Spec = spec(
    "T19",
    "two emulators",
    check,
    "The same firmware gets the same verdicts on QEMU and on Renode, from a set that holds and from one that does not. It is `na` unless the run has both.",
);

fn check(driver: &mut Driver) -> Concluded {
    let trials = Trials::new(driver);
    let missing = Emulator::ALL.into_iter().filter(|emulator| !trials.has(*emulator));
    let missing: Vec<String> = missing.map(Emulator::how_to_install).collect();
    if !missing.is_empty() {
        return Ok(Conclusion::NotApplicable(format!(
            "it needs --emulator qemu,renode; {}",
            missing.join("; ")
        )));
    }
    trials.generated_times(1, "[A-Za-z]{8}", |lab, letters| agree(lab, letters))?.conclude()
}

fn agree(lab: &mut Lab, letters: &str) -> Flow {
    let (firmware, other) = (Firmware::of(Build::A).renamed(letters), Firmware::of(Build::B));
    let elf = firmware.elf([]);
    let set = |claimed: &Firmware| {
        let more = vec![
            json!({"type": "register_eq", "address": hex_address(MARK), "value": claimed.mark()}),
            json!({"type": "memory_eq", "address": hex_address(CODE), "bytes_b64": base64(&claimed.code)}),
            pack::on_console("console_not_contains", &other.banner),
        ];
        [pack::boot_of(claimed, &elf), more].concat()
    };
    lab.pin("own", &elf, "elf")?;
    for emulator in Emulator::ALL {
        lab.on_emulator(emulator).target = None;
        lab.begin(&[])?;
        lab.boots("own", &firmware)?;
        lab.does("register_read")?;
        lab.memory_is(CODE, &firmware.code)?;
        let pack = lab.close()?;
        lab.gate(&pack, &set(&firmware), &[])?;
        lab.gate(&pack, &set(&other), &["boot_banner", "register_eq", "memory_eq"])?;
    }
    Ok(())
}
