//! `cargo xtask`: regenerates the reference page, and for a release the products' cards too.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

const USAGE: &str = "usage: cargo xtask reference   writes docs/checks.md
       cargo xtask release     also certifies the three products, and writes their cards in results/";

/// Each with the options of its card. Proving's needs QEMU and Renode.
const PRODUCTS: [&str; 3] = ["span", "benchkit", "proving --emulator qemu,qemu-riscv,renode"];

/// Builds `hallmark` in `profile`, runs it, and returns its stdout.
fn hallmark(profile: &str, arguments: &str) -> Result<String, Box<dyn Error>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--profile", profile, "--"]).args(arguments.split(' '));
    // Cargo set these for this program. `ring` watches them, and would be built again with all that uses it.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|of| name.to_string_lossy().starts_with(of))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output()?;
    let stdout = String::from_utf8(output.stdout)?;
    match output.status.success() {
        true => Ok(stdout),
        false => Err(format!("`hallmark {arguments}` failed\n{stdout}").into()),
    }
}

fn run(task: &str) -> Result<(), Box<dyn Error>> {
    let (profile, products) = match task {
        "reference" => ("dev", &[][..]),
        "release" => ("release", &PRODUCTS[..]),
        _ => return Err(USAGE.into()),
    };
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    std::fs::write("docs/checks.md", hallmark(profile, "explain --markdown")?)?;
    for product in products {
        let name = product.split(' ').next().unwrap_or(product);
        let arguments = format!("certify {product} --no-past-failures --out results/{name}.json");
        print!("{}", hallmark(profile, &arguments)?);
    }
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(&std::env::args().nth(1).unwrap_or_default());
    outcome
        .inspect_err(|cause| eprintln!("{cause}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
