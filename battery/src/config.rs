//! What a certifier is told, and how that becomes the runner's options.

use std::ffi::OsString;

use hallmark_core::text::suggestion;
use hallmark_core::{Error, require};
use hallmark_runner::{Options, ProductOptions, Suite};
use hallmark_scorecard::Override;

use crate::checks::{self, CATALOG};
use crate::{Battery, Emulator};

#[derive(Clone)]
pub struct Config {
    /// Without what follows from the battery.
    pub options: Options,
    pub battery: Option<Battery>,
    /// `None` leaves the choice to what is installed.
    pub emulators: Option<Vec<Emulator>>,
    /// The program whose fixture servers the B checks use.
    pub hallmark: OsString,
    /// The most that a stranger's card may ask for.
    pub max_cases: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            options: Options::default(),
            battery: None,
            emulators: None,
            hallmark: "hallmark".into(),
            max_cases: 1_000,
        }
    }
}

impl Config {
    pub fn resolve(&self) -> Result<(Options, Suite), Error> {
        check_severities(&self.options.severities.overrides)?;
        let (mut options, emulators) = (self.options.clone(), self.emulators()?);
        if let Some(contract) = self.battery.map(Battery::contract) {
            let files = (contract.files)(&self.hallmark);
            options.product = Some(ProductOptions { spec: &contract.product, emulators, files });
            options.sandbox.shares_scratch = true;
            options.sandbox.has_no_stand_in = true;
        }
        if options.emulators().contains(&Emulator::Renode.name()) {
            options.sandbox.wanted = self.sandbox_for_renode()?;
        }
        if self.battery == Some(Battery::Benchkit) {
            options.sandbox.helpers.push(self.hallmark.clone());
        }
        Ok((options, checks::suite(self.battery)))
    }

    /// A bridge gives Renode a namespace of its own, and no sandbox lets it make one. Only Hallmark's
    /// own bridge goes without the sandbox unasked.
    fn sandbox_for_renode(&self) -> Result<Option<bool>, Error> {
        let is_own = self.options.server.program.as_ref() == Some(&self.hallmark);
        require(!self.options.sandbox.wanted.unwrap_or(!is_own), || {
            "Renode needs a network namespace, which cannot be made in the sandbox; if you trust \
             the server, give --no-sandbox"
                .into()
        })?;
        Ok(Some(false))
    }

    /// The names of those on which the T checks run beside the fixture.
    fn emulators(&self) -> Result<Option<Vec<&'static str>>, Error> {
        if self.battery != Some(Battery::Proving) {
            let problem = || "--emulator is for the battery `proving` only".into();
            return require(self.emulators.is_none(), problem).map(|()| None);
        }
        let is_installed = |emulator: &Emulator| emulator.is_installed(&self.options.server.env);
        let is_used = |emulator: &Emulator| match &self.emulators {
            Some(chosen) => chosen.contains(emulator),
            None => *emulator != Emulator::Renode && is_installed(emulator),
        };
        let name = |emulator: Emulator| {
            require(is_installed(&emulator), || emulator.how_to_install()).map(|()| emulator.name())
        };
        Emulator::ALL.into_iter().filter(is_used).map(name).collect::<Result<_, _>>().map(Some)
    }
}

fn check_severities(overrides: &[Override]) -> Result<(), Error> {
    /// A reason is shown wherever the verdict is.
    const MAX_REASON: usize = 500;
    let rules: Vec<&str> = CATALOG.rules.iter().map(|rule| rule.name).collect();
    for (number, Override { rule, reason, .. }) in overrides.iter().enumerate() {
        require(rules.contains(&rule.as_str()), || {
            format!("there is no rule `{rule}`{}", suggestion(rule, rules.iter().copied()))
        })?;
        require((1..=MAX_REASON).contains(&reason.trim().len()), || {
            format!("the severity of `{rule}` needs a reason, of at most {MAX_REASON} bytes")
        })?;
        require(!overrides.iter().take(number).any(|set| set.rule == *rule), || {
            format!("the rule `{rule}` is given two severities")
        })?;
    }
    Ok(())
}
