//! The emulators that the T checks can run on.

use std::ffi::OsString;

/// An emulator on which Proving's battery runs, beside the fixture adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emulator {
    /// Its Arm machines. Every T check uses it.
    Qemu,
    /// Its RISC-V machines, which are often in another package.
    QemuRiscv,
    /// It is slow to start, so only T01, T10 and T19 use it.
    Renode,
}

impl Emulator {
    pub(crate) const ALL: [Self; 3] = [Self::Qemu, Self::QemuRiscv, Self::Renode];

    /// As it is written on the command line and on a card.
    pub fn name(self) -> &'static str {
        match self {
            Self::Qemu => "qemu",
            Self::QemuRiscv => "qemu-riscv",
            Self::Renode => "renode",
        }
    }

    /// The one of this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|emulator| emulator.name() == name)
    }

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Qemu => &["qemu-system-aarch64", "qemu-system-arm"],
            Self::QemuRiscv => &["qemu-system-riscv32", "qemu-system-riscv64"],
            Self::Renode => &["renode"],
        }
    }

    /// On the `PATH` of a server that is given `env`.
    pub(crate) fn is_installed(self, env: &[(String, String)]) -> bool {
        let given =
            env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| OsString::from(path));
        let path = given.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        self.programs().iter().all(|program| hallmark_host::on_path(program, &path).is_some())
    }

    pub(crate) fn how_to_install(self) -> String {
        let package = match self {
            Self::Qemu => "Debian's qemu-system-arm",
            Self::QemuRiscv => "Debian's qemu-system-misc",
            Self::Renode => "conda-forge's renode-cli",
        };
        format!("`{}` must be on PATH, from {package}", self.programs().join("` and `"))
    }
}
