//! The weaker sandbox's rules for files.

use std::error::Error;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};

use crate::view::entries;
use crate::{Plan, View};

/// The oldest that will do, from Linux 5.19. Before it, no file can move to another directory.
const OLDEST: ABI = ABI::V2;
const NEWEST: ABI = ABI::V6;

const KERNEL_FILES: [&str; 4] = ["/proc", "/sys", "/dev/random", "/dev/urandom"];
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

type Done = Result<(), Box<dyn Error>>;

/// Whether the kernel's Landlock also covers `truncate`, as it does from Linux 6.2.
pub fn covers_truncation() -> bool {
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    rules.handle_access(AccessFs::Truncate).is_ok()
}

pub fn restrict(plan: &Plan) -> Done {
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))
        .map_err(|_| "this kernel has none, or one from before Linux 5.19")?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;
    let view = &plan.view;
    for root in view.roots() {
        allow_reading(&mut rules, view, root)?;
    }
    for path in KERNEL_FILES {
        allow(&mut rules, Path::new(path), AccessFs::ReadFile | AccessFs::ReadDir)?;
    }
    for path in SINKS {
        allow(&mut rules, Path::new(path), AccessFs::ReadFile | AccessFs::WriteFile)?;
    }
    let all = AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    for path in view.disposable.iter().chain(&view.lasting).chain([&plan.stage]) {
        allow(&mut rules, path, all)?;
    }
    rules.restrict_self()?;
    Ok(())
}

/// A rule holds for all below its path, so a directory with something hidden in it is opened up
/// entry by entry. Names in it can still be listed.
fn allow_reading(rules: &mut RulesetCreated, view: &View, path: &Path) -> Done {
    if path.is_symlink() || !view.shows(path) {
        return Ok(());
    }
    if !view.hidden.iter().any(|hidden| hidden.starts_with(path)) {
        return allow(rules, path, AccessFs::from_read(NEWEST));
    }
    allow(rules, path, AccessFs::ReadDir.into())?;
    entries(path).iter().try_for_each(|entry| allow_reading(rules, view, entry))
}

fn allow(rules: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> Done {
    let Ok(opened) = PathFd::new(path) else { return Ok(()) };
    let access = if path.is_dir() { access } else { access & AccessFs::from_file(NEWEST) };
    rules.add_rule(PathBeneath::new(opened, access))?;
    Ok(())
}
