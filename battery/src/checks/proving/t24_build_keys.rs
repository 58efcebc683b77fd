use super::owner::pin_terms;
use super::prelude::*;

pub const SPEC: CheckSpec = later_spec(
    "T24",
    "build keys",
    check,
    "Under a mandate with a build key, an artifact that this key has pinned is loaded, and its manifest is in the pack. One that another key has pinned, that was changed after signing, or whose pin was changed or revoked, is refused. So is the build key's pin under any other mandate, and a mandate that the build key has signed.",
);

/// It has no authority of its own over pins or mandates.
const BUILDER: Key = OWNER;

const FORGED: &str = "PIN_SIGNATURE_INVALID";

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .on_boards("[0-9a-f]{7,40}", |tester, commit| built(tester, commit))?
        .fixed(|tester| built(tester, "0123abc"))?
        .conclude_on_boards()
}

fn built(tester: &mut Tester, commit: &str) -> ScenarioResult {
    let (firmware, trust) = (Firmware::of(Build::A), [("/build_keys", json!([BUILDER.public()]))]);
    let (elf, build) = (firmware.elf([]), json!({"source_commit": commit, "toolchain": "gcc 12"}));
    tester.provision()?;
    tester.pins.clear();
    tester.begin(&trust)?;
    // The build comes after the mandate.
    let terms = with(&pin_terms("built", &elf, "elf"), &[("/build", build.clone())]);
    let (pin, load) = (BUILDER.sign(&terms), json!({"pin_ref": "built"}));
    let edited = with(&pin, &[("/build/source_commit", "another".into())]);
    let renamed = with(&AGENT.sign(&terms), &[("/signer", BUILDER.public().into())]);
    for forgery in [AGENT.sign(&terms), rehashed(&edited), edited, rehashed(&renamed)] {
        tester.change("pins/built.json", forgery.to_string(), &forgery.to_string())?;
        tester.refuses_unrecorded("artifact_load", load.clone(), FORGED)?;
    }
    tester.change("pins/built.json", pin.to_string(), "the build key signs it")?;
    tester.refuses(
        "artifact_load",
        json!({"pin_ref": "built", "artifact_ref": "b"}),
        "ARTIFACT_PIN_MISMATCH",
    )?;
    tester.refuses("artifact_load", json!({}), "ARTIFACT_NOT_IN_MANDATE")?;
    tester.ok("artifact_load", load.clone())?;
    tester.does("target_run")?;
    tester.prints(&firmware)?;
    tester.set_mark("revoked/pin-built", true)?;
    tester.refuses("artifact_load", load.clone(), "PIN_REVOKED")?;
    tester.set_mark("revoked/pin-built", false)?;
    let pack = tester.close()?;
    pack::holds(&pack, &json!({"pins": [{"build": build}]}))?;
    tester.gate(&pack, &pack::boot_of(&firmware, &elf), &[])?;
    let its_own = BUILDER.sign(&tester.signed_mandate(&trust));
    tester.refuses("session_open", json!({"mandate": its_own}), "MANDATE_SIGNATURE_INVALID")?;
    tester.begin(&[])?;
    tester.refuses("artifact_load", load, FORGED)
}
