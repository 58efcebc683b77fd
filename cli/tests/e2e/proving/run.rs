//! `hallmark proving run`, as a firmware engineer uses it.

use std::fs;

use serde_json::json;

use super::site::*;
use crate::bench::{Bench, Ran, names_in, repository, words};

/// The test firmware for `machine`, in one of its modes.
pub fn in_mode(machine: &str, mode: char) -> Vec<u8> {
    let mut elf = firmware(&format!("modes/{machine}.elf"));
    let at = elf.windows(5).position(|text| text == b"MODE=").unwrap();
    elf[at + 5] = mode as u8;
    elf
}

fn run(bench: &Bench, board: &str, mode: char, options: &str) -> Ran {
    fs::write(bench.path("app.elf"), in_mode(board.split_once('-').unwrap().1, mode)).unwrap();
    bench.line(format!("proving run app.elf --board {board} {options}").trim())
}

#[test]
#[ignore = "needs QEMU"]
fn on_each_qemu_board_a_good_boot_is_verified_and_a_fault_after_the_text_is_named() {
    let bench = Bench::new();
    for machine in ["zcu102", "virt", "mps2-an385", "mps2-an505", "riscv32", "riscv64"] {
        let board = format!("qemu-{machine}");
        let good = run(&bench, &board, 'i', "--expect passed").exits(0).says("BOOT_VERIFIED");
        assert!(good.stdout.starts_with("Hallmark test firmware M\nself-test passed\n"));
        // It counts for a while first, and so is not idle.
        run(&bench, &board, 'd', "--expect passed")
            .exits(1)
            .says("the core faulted in read_sensor");
    }
    assert_eq!(names_in(&bench.path("")), ["app.elf"]);
    assert_eq!(names_in(&bench.outside("tmp")), [""; 0]);
}

#[test]
#[ignore = "needs QEMU"]
fn the_verdict_follows_the_text_the_status_and_what_is_allowed() {
    let (bench, board) = (Bench::new(), "qemu-mps2-an385");
    let run = |mode, options| run(&bench, board, mode, options);
    run('0', "").exits(0);
    run('3', "--expect goodbye").exits(3).says("exited with status 3");
    run('0', "--expect farewell").exits(1).says("FAIL  console_contains");
    run('i', "--timeout 0.3").exits(1).says("stopped after 0.3 s").says("has not exited");
    run('z', "").exits(1).says("faulted in read_sensor");
    run('f', "--expect passed --allow-fault read_sensor").exits(0).says("an allowed one");
    run('f', "--expect passed --allow-fault main --allow-reset").exits(1);
    run('r', "--expect passed --allow-reset").exits(0).says("reset in reboot");
    run('e', "--expect passed --send ready? --expect pong").exits(0);
    run('e', "--expect passed --send ? --expect pong --send x --expect pong --timeout 3")
        .exits(1)
        .says("only before the input");
    run('p', "--expect recovered")
        .exits(0)
        .says("went on after each exception; the last was in probe")
        .says("--watch");
    run('e', "--send ready --expect ready").exits(1).says("only as an echo");
    for text in ["passed", "goodbye"] {
        self::run(&bench, board, '0', &format!("--expect {text} --send late"))
            .exits(1)
            .says("before \"late\" could be sent");
    }
    run('e', "--expect passed --send ?").exits(0).says("pong");
}

#[test]
#[ignore = "needs QEMU"]
fn a_fault_does_not_hide_behind_its_handler() {
    for (board, mode, said) in [
        ("qemu-virt", 'k', "locked up at 0x1000"),
        ("qemu-riscv64", 'k', "locked up at 0x0"),
        ("qemu-riscv32", 't', "faulted in read_sensor"),
        ("qemu-mps2-an385", 'v', "faulted in read_sensor"),
        ("qemu-mps2-an505", 'u', "exception 2 has no handler of its own"),
    ] {
        run(&Bench::new(), board, mode, "--expect passed").exits(1).says(said);
    }
}

#[test]
#[ignore = "needs QEMU"]
fn its_pack_and_report_tell_a_stranger_of_the_fault_and_the_build() {
    let bench = Bench::new();
    bench.write("build.json", json!({"source_commit": "0123abc", "toolchain": "as 2.40"}));
    let options = "--expect passed --out pack.json --report junit=junit.xml --manifest build.json";
    let [first, second] = [(); 2].map(|()| {
        let ran = run(&bench, "qemu-riscv32", 'n', options).exits(1);
        ran.stdout.split_whitespace().last().unwrap().to_owned()
    });
    assert_eq!(first, second);
    let verified = bench.line(&format!("verify pack.json --signer {first}")).exits(0);
    verified.says("the core locked up in read_sensor").says("0123abc");
    let junit = fs::read_to_string(bench.path("junit.xml")).unwrap();
    assert!(
        junit.contains("failures=\"1\"") && junit.contains("locked up in read_sensor"),
        "{junit}"
    );
    assert!(junit.contains("self-test passed"));
}

#[test]
#[ignore = "needs QEMU"]
fn a_riscv_test_finisher_gives_its_status_and_the_board_stays() {
    let bench = Bench::new();
    // lui t1, 7; addi t1, t1, 0x777
    let reset = [0x0000_7337_u32, 0x7773_0313].map(u32::to_le_bytes).concat();
    for (instructions, status) in
        [([0x0000_5337_u32, 0x5553_0313], 0), ([0x0009_3337, 0x3333_0313], 9)]
    {
        let mut elf = in_mode("riscv32", 'r');
        let at = elf.windows(8).position(|code| code == reset).unwrap();
        elf[at..at + 8].copy_from_slice(&instructions.map(u32::to_le_bytes).concat());
        fs::write(bench.path("app.elf"), elf).unwrap();
        bench.line("proving run app.elf --board qemu-riscv32").exits(status).says("pass  no_fault");
    }
}

#[test]
#[ignore = "needs QEMU"]
fn an_image_that_rests_on_what_the_last_one_left_is_not_verified() {
    let (site, mut unmarked) = (Site::new(), firmware("hello.elf"));
    unmarked[140..144].copy_from_slice(&[0x1F, 0x20, 0x03, 0xD5]);
    site.pin("unmarked", &unmarked, "elf");
    let mut agent = site.agent(QEMU);
    for name in ["hello.elf", "unmarked"] {
        agent.boots(name, "passed");
        agent.does("register_read", json!({"address": "0x200000"}));
    }
    site.close(&mut agent);
    let mark = json!([{"type": "register_eq", "address": "0x200000", "value": "0xc0de0041"}]);
    site.gate(&unmarked, mark).exits(1).says("was last read as 0x0");
}

#[test]
#[ignore = "needs QEMU and u-boot-qemu"]
fn u_boot_answers_a_command_on_arm_and_under_opensbi() {
    for (build, board) in [("qemu_arm64", "qemu-virt"), ("qemu-riscv64_smode", "qemu-riscv64")] {
        let line = format!(
            "proving run /usr/lib/u-boot/{build}/uboot.elf --board {board} --timeout 120 --send version"
        );
        let ran = Bench::new().run(&[&words(&line)[..], &["--expect", "GNU ld"]].concat()).exits(0);
        assert_eq!(ran.stdout.contains("OpenSBI v"), board == "qemu-riscv64");
        ran.says("=> version\nU-Boot 20");
    }
}

#[test]
#[ignore = "needs QEMU, gcc-arm-none-eabi and picolibc-arm-none-eabi"]
fn a_c_program_gives_its_status_and_reaches_no_file() {
    let (bench, source) = (Bench::new(), repository("fixtures/firmware/program.c"));
    bench.write("kept", "kept");
    let build = "arm-none-eabi-gcc -Wall -Wextra -Werror -O1 -mcpu=cortex-m3 -mthumb -o app.elf \
        --specs=picolibc.specs --oslib=semihost --crt0=semihost \
        -Wl,--defsym=__flash=0,--defsym=__flash_size=1M,--defsym=__ram=0x20000000,--defsym=__ram_size=1M";
    let host_file = format!("-DHOST_FILE={:?}", bench.path("kept"));
    let build: Vec<&str> =
        build.split_whitespace().chain([&host_file, source.to_str().unwrap()]).collect();
    bench.outside_program(&build).exits(0);
    let run = |input: &str| {
        bench.run(
            &[
                &words("proving run app.elf --board qemu-mps2-an385 --expect"),
                &["is 42", "--send", input][..],
            ]
            .concat(),
        )
    };
    run("p").exits(0).says("6 times 7 is 42\nBOOT_VERIFIED");
    run("x").exits(42);
    run("f").exits(1).says("faulted in read_sensor").says("data bus error on address 0xf0000000");
    assert!(!run("a").stdout.contains("BOOT_VERIFIED"));
    run("h").exits(0).says("exited with status 0");
    assert_eq!(fs::read_to_string(bench.path("kept")).unwrap(), "kept");
}

#[test]
#[ignore = "needs Renode"]
fn renode_sees_a_fault_and_an_exit_status() {
    let bench = Bench::new();
    run(&bench, "renode-stm32f4", 'f', "--expect passed").exits(1).says("faulted in read_sensor");
    run(&bench, "renode-stm32f4", '3', "").exits(3).says("goodbye").says("pass  no_fault");
    run(&bench, "renode-zcu102", 'n', "--expect passed").exits(1).says("locked up in read_sensor");
}

#[test]
fn what_cannot_run_is_refused_before_any_emulator_starts() {
    let bench = Bench::new();
    fs::write(bench.path("app.elf"), in_mode("riscv64", 'i')).unwrap();
    bench.write("notes.txt", "no firmware");
    for (line, said) in [
        (
            "app.elf --board qemu-riscv32",
            "it is for riscv64, and the board has riscv32. It would load on qemu-riscv64",
        ),
        ("app.elf --board qemu-risc64", "did you mean `qemu-riscv64`"),
        ("app.elf --board mine.toml", "mine.toml"),
        ("notes.txt --board qemu-virt", "ELF header"),
        ("absent.elf --board qemu-virt", "absent.elf"),
        ("app.elf --board qemu-riscv64 --out app.elf", "the firmware, which would be lost"),
        ("app.elf --board qemu-riscv64 --report html=a.html", "expected junit=FILE"),
        ("app.elf --board qemu-riscv64 --timeout 0", "expected seconds"),
        ("app.elf --board qemu-riscv64 --manifest notes.txt", "notes.txt"),
        ("app.elf --board qemu-riscv64", "qemu-system-riscv64 is not on the PATH"),
    ] {
        let mut command = bench.command(&words(&format!("proving run {line}")));
        bench.collect(command.env("PATH", "/none").output().unwrap()).exits(2).says(said);
    }
}

#[test]
#[ignore = "needs binutils for AArch64, Arm and RISC-V"]
fn the_firmware_of_the_modes_is_what_its_source_builds() {
    let bench = Bench::new();
    bench
        .outside_program(&[repository("fixtures/firmware/modes/build").to_str().unwrap(), "."])
        .exits(0);
    let built = names_in(&bench.path(""));
    assert_eq!(built.len(), 7);
    for name in built {
        assert!(
            fs::read(bench.path(&name)).unwrap() == firmware(&format!("modes/{name}")),
            "{name}"
        );
    }
}
