//! Loading a 1 MiB ELF and reading it back: through `hallmark serve proving`, and with
//! `gdb-multiarch` on the same QEMU machine. Neither side's start-up is measured.
//!
//! It needs `cargo build --release` first, and QEMU, gdb-multiarch and AArch64 binutils.

use std::error::Error;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use hallmark_evidence::Digest;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const START: usize = 0x10_0000;
const SIZE: usize = 1 << 20;

/// As the bridge starts it, but for the monitor and the UART.
const QEMU: &str = "qemu-system-aarch64 -M xlnx-zcu102,secure=on,virtualization=on -m 2G -S -display none \
    -monitor none -nic none -serial null -chardev socket,id=stub,path=gdb,server=on,wait=off -gdb chardev:stub";

fn command(directory: &Path, line: &str) -> Outcome<Command> {
    let mut words = line.split_whitespace();
    let mut command = match words.next().ok_or("no program")? {
        "hallmark" => Command::new(std::env::current_exe()?.with_file_name("..").join("hallmark")),
        other => Command::new(other),
    };
    command.args(words).current_dir(directory).env("HALLMARK_HOME", directory.join("home"));
    Ok(command)
}

/// A program that is spoken to in lines, and killed at the end.
struct Peer(Child, ChildStdin, BufReader<ChildStdout>);

impl Peer {
    fn start(directory: &Path, line: &str) -> Outcome<Self> {
        let mut child =
            command(directory, line)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        Ok(Self(child, input, BufReader::new(output)))
    }

    /// The first line of the answer that has `end`.
    fn ask(&mut self, text: &str, end: &str) -> Outcome<String> {
        self.1.write_all(format!("{text}\n").as_bytes())?;
        let mut lines = (&mut self.2).lines().map_while(Result::ok);
        Ok(lines.find(|line| line.contains(end)).ok_or("it has ended")?)
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Outcome<Value> {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments, "_meta": meta}});
        let mut answer: Value = self.ask(&request.to_string(), "jsonrpc")?.parse()?;
        let data = answer.pointer_mut("/result/structuredContent/data").map(Value::take);
        Ok(data.ok_or_else(|| answer.to_string())?)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn measure(criterion: &mut Criterion, name: &str, mut round: impl FnMut() -> Outcome) -> Outcome {
    let (mut group, mut outcome) = (criterion.benchmark_group("load and read back 1 MiB"), round());
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(20)
        .measurement_time(Duration::from_secs(10));
    group.bench_function(name, |timer| {
        timer.iter(|| round().unwrap_or_else(|cause| outcome = Err(cause)))
    });
    outcome
}

fn main() -> Outcome {
    let (scratch, mut payload) = (tempfile::tempdir()?, vec![0; SIZE]);
    let (directory, mut criterion) = (scratch.path(), Criterion::default().configure_from_args());
    ChaCha20Rng::seed_from_u64(1).fill_bytes(&mut payload);
    fs::write(directory.join("payload"), &payload)?;
    fs::write(directory.join("big.S"), ".global _start\n_start: .incbin \"payload\"\n")?;
    for line in [
        "aarch64-linux-gnu-as -o big.o big.S",
        "aarch64-linux-gnu-ld -N --no-warn-rwx-segments -Ttext=0x100000 -o big.elf big.o",
        "hallmark proving init bench",
        "hallmark proving pin big.elf --data-dir bench --id big",
        "hallmark proving mandate --data-dir bench --id m --board qemu-zcu102 --tiers T0,T1 --pin big --for 1h --max-loads 1000",
    ] {
        if !command(directory, line)?.stdout(Stdio::null()).status()?.success() {
            return Err(format!("`{line}` failed").into());
        }
    }
    let is_whole = |holds: bool| holds.then_some(()).ok_or("other bytes were read back".into());

    let mut bridge = Peer::start(directory, "hallmark serve proving --data-dir bench")?;
    let opened = bridge.call("session_open", json!({"mandate": "m", "board_id": "qemu-zcu102"}))?;
    let (id, digest) = (opened.get("session_id"), json!(Digest::of_bytes(&payload)));
    bridge.call("target_attest", json!({"session_id": id}))?;
    measure(&mut criterion, "bridge", || {
        // The load reads back by itself, and the client then does once more.
        bridge.call("artifact_load", json!({"session_id": id, "board_id": "qemu-zcu102", "target_id": "a53-0", "artifact_ref": "big.elf", "pin_ref": "big", "artifact_class": "elf"}))?;
        let read = bridge.call(
            "memory_read",
            json!({"session_id": id, "target_id": "a53-0", "address": START, "length": SIZE}),
        )?;
        is_whole(read.get("sha256") == Some(&digest))
    })?;
    drop(bridge);

    let _qemu = Peer::start(directory, QEMU)?;
    std::thread::sleep(Duration::from_secs(2));
    let mut gdb = Peer::start(directory, "gdb-multiarch -q -nx big.elf")?;
    gdb.ask("set confirm off\ntarget remote gdb\necho READY\\n", "READY")?;
    measure(&mut criterion, "gdb-multiarch", || {
        gdb.ask(
            &format!("load\ndump binary memory back {START} {}\necho DONE\\n", START + SIZE),
            "DONE",
        )?;
        let back = fs::read(directory.join("back"))?;
        fs::remove_file(directory.join("back"))?;
        is_whole(back == payload)
    })?;
    criterion.final_summary();
    Ok(())
}
